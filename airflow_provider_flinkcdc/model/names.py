"""Names, and lists of them that keep their order."""

from __future__ import annotations

from collections.abc import Sequence


def among(names: tuple[str, ...], allowed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name in allowed)


def without(names: tuple[str, ...], unwanted: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name not in unwanted)


def joined(*groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def counterpart(name: str, names: Sequence[str]) -> str | None:
    """A source column's name in the target, where MySQL ignores case and PostgreSQL folds it."""
    alike = [other for other in names if other.casefold() == name.casefold()]
    return name if name in names else (alike[0] if len(alike) == 1 else None)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
