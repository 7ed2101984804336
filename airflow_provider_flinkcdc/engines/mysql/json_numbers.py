"""The numbers in a JSON text that MySQL's parser would change.

It reads each as a double, and may miss the last digit. `JSON_REPLACE` puts such a number in exactly.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

_SAFE_DIGITS = 15
_MAX_DIGITS, _MAX_SCALE = 65, 30


class _Number(str):
    pass


def fragile_numbers(text: str) -> dict[str, str | None]:
    """By path, a literal for each; None if MySQL has no such number. Text that is no JSON is the server's to refuse."""
    try:
        document = json.loads(text, parse_float=_Number, parse_int=_Number)
        return {path: _literal(number) for path, number in _numbers(document, "$") if _is_fragile(number)}
    except (ValueError, ArithmeticError, RecursionError):
        return {}


def _numbers(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, _Number):
        yield path, value.lower()
    elif isinstance(value, list):
        for place, member in enumerate(value):
            yield from _numbers(member, f"{path}[{place}]")
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _numbers(member, f"{path}.{json.dumps(key, ensure_ascii=False)}")


def _is_fragile(number: str) -> bool:
    if number.lstrip("-").isdigit():
        return not -(2**63) <= int(number) < 2**64
    return "e" in number or _is_padded(number) or sum(map(str.isdigit, number)) > _SAFE_DIGITS


def _is_padded(number: str) -> bool:
    return "." in number and number.endswith("0") and not number.endswith(".0")


def _literal(number: str) -> str | None:
    value, double = Decimal(number), float(number)
    is_double = value == Decimal(repr(double))
    prints_alike = "e" in number or ("." in number and not _is_padded(number) and 1e-15 <= abs(double) < 1e15)
    scale = max(0, -int(value.as_tuple().exponent))
    if not (is_double and prints_alike) and scale <= _MAX_SCALE and value.adjusted() + scale < _MAX_DIGITS:
        return f"{value:f}"
    return f"{double:.17e}" if is_double else None
