"""A column's type in no engine's terms, so that any source can feed any target."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Literal

from airflow_provider_flinkcdc.model.schema import Column

TIMES_WITH_A_DATE = ("date", "datetime", "instant")
_ALSO_HELD = (("char", "text"), ("uuid", "text"), ("uuid", "char"), ("json", "text"), ("instant", "datetime"))


@dataclass(frozen=True)
class Portable:
    """A value travels as bytes if its kind is `bytes`, and otherwise as text.

    That is `-12.50`, `1.0E-7`, `1` for true, `2024-01-31`, `23:59:59.123456`, and `2024-01-31 23:59:59.123456` for a
    `datetime` and, in UTC, for an `instant`.
    """

    kind: Literal[
        "boolean", "integer", "decimal", "float", "double", "date", "time", "datetime", "instant",
        "char", "text", "uuid", "json", "bytes",
    ]  # fmt: skip
    size: int | None = None
    """Bits of an integer with its sign, digits of a decimal, characters or bytes of a string. None: unbounded."""
    scale: int | None = None
    """Digits after the point, of a decimal or of a time's seconds."""

    def holds(self, other: Portable) -> bool:
        """Whether every value of `other` reads back the same from this."""
        fraction_fits = (self.scale or 0) >= (other.scale or 0)
        if self.kind == "decimal" and other.kind in ("integer", "decimal", "boolean"):
            return self.size is None or (self._whole_digits >= other._whole_digits and fraction_fits)
        if (other.kind, self.kind) in (("boolean", "integer"), ("float", "double")):
            return True
        size = 36 if other.kind == "uuid" else other.size
        long_enough = self.size is None or (size is not None and self.size >= size)
        return (other.kind == self.kind or (other.kind, self.kind) in _ALSO_HELD) and long_enough and fraction_fits

    @property
    def _whole_digits(self) -> float:
        if self.kind == "decimal":
            return (self.size or math.inf) - (self.scale or 0)
        return len(str(2 ** ((self.size or 1) - 1)))


def labels(column: Column) -> list[str]:
    """Of an ENUM or SET, each as it stands between its quotes in DDL."""
    return re.findall(r"'((?:[^']|'')*)'", column.full_type)
