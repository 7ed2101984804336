"""The rows that a user's expectations run on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SettledRows:
    """The target's rows of the settled sample, as ordinary Python values."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
