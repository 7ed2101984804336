"""One side of a comparison, a table or a query, read by key or in bounded chunks."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from airflow_provider_flinkcdc.compare.pace import Pace
from airflow_provider_flinkcdc.compare.values import NULL_KEY, key_cell, key_text
from airflow_provider_flinkcdc.databases.base import STATEMENT_TIMEOUT, Database, Row
from airflow_provider_flinkcdc.databases.dialect import Cell, Dialect, Kind
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key

MAX_IN_LIST = 1000  # Oracle's limit.
MAX_OR_LIST = 250

Position = tuple[str, ...]
"""A place in one side's own index. Engines and collations order keys differently, so it means nothing elsewhere."""


@dataclass(frozen=True)
class Side:
    database: Database
    alias: str
    """The table's quoted name, or the name that stands for `query`."""
    columns: tuple[Column, ...]
    """The key's columns first."""
    key_kinds: tuple[Kind, ...]
    """The source's, so that both sides spell a key alike."""
    index: tuple[Column, ...] = ()
    """The columns of a unique index within the key. Without one the side cannot be read in chunks."""
    where: str | None = None
    query: str | None = None
    pace: Pace | None = field(default=None, compare=False)

    @property
    def dialect(self) -> Dialect:
        return self.database.dialect

    @property
    def key(self) -> tuple[Column, ...]:
        return self.columns[: len(self.key_kinds)]

    @property
    def has_integer_key(self) -> bool:
        kinds = (*self.key_kinds, *map(self.dialect.kind, self.key))
        return kinds == (Kind.INTEGER,) * 2 and bool(self.index) and self.key[0].type not in ("bit", "bool", "year")

    @cached_property
    def key_cells(self) -> str:
        return ", ".join(map(self.dialect.cell, self.key))

    @cached_property
    def cells(self) -> str:
        return ", ".join(map(self.dialect.cell, self.columns))

    def key_of(self, row: Sequence[Cell]) -> Key:
        """Of a row that starts with the key's cells."""
        if self.key_kinds == (Kind.INTEGER,) and isinstance(first := row[0], str):
            return (first,)
        return tuple(map(key_text, self.key_kinds, row))

    def select(self, what: str, *conditions: str | None, tail: str = "") -> Iterator[Row]:
        condition = " AND ".join(filter(None, conditions))
        relation = self.alias if self.query is None else f"(\n{self.query}\n) {self.alias}"
        sql = f"SELECT {what} FROM {relation}{' WHERE ' * bool(condition)}{condition} {tail}"
        if self.pace and (remaining := self.pace.remaining()) < STATEMENT_TIMEOUT:
            self.database.execute(self.dialect.time_limit(remaining + 0.05))
        try:
            yield from self.database.stream(sql)
        except FlinkCdcError:
            if self.pace and self.pace.expired:
                raise self.pace.timed_out() from None
            raise

    def lookup(self, what: str, keys: Iterable[Key], *conditions: str | None, tail: str = "") -> Iterator[Row]:
        """The rows that the database holds equal to the keys: under some collations, `K5` for `k5`."""
        for matches in self.matching(keys):
            yield from self.select(what, matches, *conditions, tail=tail)

    def present(self, keys: Iterable[Key], *conditions: str | None, tail: str = "") -> set[Key]:
        return set(map(self.key_of, self.lookup(self.key_cells, keys, *conditions, tail=tail)))

    def matching(self, keys: Iterable[Key]) -> Iterator[str]:
        """Conditions that together find the keys. None uses a tuple IN, which SQL Server lacks."""
        names = [self.dialect.quote(column.name) for column in self.key]
        singles: list[str] = []
        clauses: list[str] = []
        for key in keys:
            if len(key) != len(names):
                continue  # Remembered from before the key was redeclared.
            if len(key) == 1 and key[0] != NULL_KEY:
                if literal := self._comparand(0, key[0]):
                    singles.append(literal)
            elif None not in (parts := [self._equals(place, names[place], text) for place, text in enumerate(key)]):
                clauses.append(" AND ".join(filter(None, parts)))
        for start in range(0, len(singles), MAX_IN_LIST):
            yield f"{names[0]} IN ({', '.join(singles[start : start + MAX_IN_LIST])})"
        for start in range(0, len(clauses), MAX_OR_LIST):
            yield f"({' OR '.join(clauses[start : start + MAX_OR_LIST])})"

    def _comparand(self, place: int, text: str) -> str | None:
        return self.dialect.comparand(self.columns[place], key_cell(self.key_kinds[place], text))

    def _equals(self, place: int, name: str, text: str) -> str | None:
        literal = self._comparand(place, text)
        if text == NULL_KEY:
            return f"({name} IS NULL OR {name} = {literal})" if literal else f"{name} IS NULL"
        return literal and f"{name} = {literal}"

    def order(self, direction: str = "ASC") -> str:
        # Qualified, since PostgreSQL would otherwise sort by the selected text of the same name.
        names = (f"{self.alias}.{self.dialect.quote(column.name)} {direction}" for column in self.index)
        return f"ORDER BY {', '.join(names)}"

    def step(self, after: Position | None, rows: int) -> Position | None:
        """The position `rows` rows further on; None if the table ends first."""
        found = list(
            self.select(
                ", ".join(map(self.dialect.cell, self.index)),
                self.between(after, None),
                tail=f"{self.order()} {self.dialect.limit(1, rows - 1)}",
            )
        )
        return tuple(map(key_text, map(self.dialect.kind, self.index), found[0])) if found else None

    def between(self, after: Position | None, through: Position | None) -> str | None:
        bounds = [self.beyond(position, operator) for position, operator in ((after, ">"), (through, "<=")) if position]
        return " AND ".join(bounds) or None

    def beyond(self, position: Position, operator: str) -> str:
        literals = [
            self.dialect.comparand(column, key_cell(self.dialect.kind(column), text))
            for column, text in zip(self.index, position, strict=True)
        ]
        if None in literals:
            raise Refused(f"{self.alias} in {self.database.address} cannot be read on from the key {position}.")
        names = [self.dialect.quote(column.name) for column in self.index]
        return self.dialect.beyond(names, list(filter(None, literals)), operator)

    def chunks(self, sizes: Iterable[int]) -> Iterator[tuple[str | None, int]]:
        """Conditions that cover the side, each with the most rows it spans, handed out at the rate limit."""
        after = None
        for size in sizes:
            started = time.monotonic()
            size = self.pace.portion(size) if self.pace else size
            through = self.step(after, size) if self.index else None
            yield self.between(after, through), size
            if through is None:
                return
            if self.pace:
                self.pace.rest(size, started)
            after = through

    def extent(self) -> tuple[int, int] | None:
        """The lowest and highest value of an integer key; None if there are no rows."""
        name = self.dialect.quote(self.key[0].name)
        ((low, high),) = self.select(f"MIN({name}), MAX({name})")
        return None if low is None else (int(low), int(high))


def table_side(database: Database, table: Table, names: Sequence[str], key_kinds: Sequence[Kind], **rest: Any) -> Side:
    """`names` starts with the key's columns."""
    key = set(names[: len(key_kinds)])
    usable = (
        index
        for index in (table.primary_key, *table.unique_keys)
        if index and set(index) <= key and not any(table.column(name).nullable for name in index)
    )
    database.configure(*database.dialect.exact_session)
    return Side(
        database=database,
        alias=database.quote(table.name),
        columns=tuple(map(table.column, names)),
        key_kinds=tuple(key_kinds),
        index=tuple(database.dialect.sortable(table.column(name)) for name in next(usable, ())),
        **rest,
    )


def counterpart(name: str, names: Sequence[str]) -> str | None:
    """A source column's name in the target, where MySQL ignores case and PostgreSQL folds it."""
    alike = [other for other in names if other.casefold() == name.casefold()]
    return name if name in names else (alike[0] if len(alike) == 1 else None)
