"""Names, and lists of them that keep their order."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import filterfalse


def among(names: tuple[str, ...], allowed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter({*allowed}.__contains__, names))


def without(names: tuple[str, ...], unwanted: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filterfalse({*unwanted}.__contains__, names))


def joined(*groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def counterpart(name: str, names: Sequence[str]) -> str | None:
    """A source column's name in the target, where MySQL ignores case and PostgreSQL folds it."""
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
