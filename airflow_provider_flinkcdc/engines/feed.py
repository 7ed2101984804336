"""A mirror's rows in Flink SQL, for a target that is written through its connector."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Carried:
    """A Flink SQL expression, and its type."""

    sql: str
    type: str = "STRING"


@dataclass(frozen=True)
class Feed:
    """One source table's rows in Flink SQL: its changes, without the old half of an update, or a part of it."""

    values: Mapping[str, Carried]
    """By column, in the table's order."""
    relation: str
    """All that follows FROM."""

    @property
    def types(self) -> dict[str, str]:
        return {name: value.type for name, value in self.values.items()}


@dataclass(frozen=True)
class Part:
    """What a target's connector adds to a job."""

    setup: tuple[str, ...] = ()
    inserts: tuple[str, ...] = ()
    config: Mapping[str, str] = field(default_factory=dict)


def query(feeds: Iterable[Feed], convert: Callable[[str, Carried], str] = lambda _, value: value.sql) -> str:
    """`convert` gives the expression for a column's name and value."""
    return " UNION ALL ".join(
        f"SELECT {', '.join(convert(*column) for column in feed.values.items())} FROM {feed.relation}" for feed in feeds
    )
