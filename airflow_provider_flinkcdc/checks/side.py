"""One side of a comparison, a table or a query, read by key or in bounded chunks."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.engines.registry import may_become_null
from airflow_provider_flinkcdc.engines.sql.database import STATEMENT_TIMEOUT, Database, Row
from airflow_provider_flinkcdc.engines.sql.dialect import DATES, NUMBERS, STRINGS, Cell, Dialect, Kind
from airflow_provider_flinkcdc.engines.sql.treatments import disguised_query
from airflow_provider_flinkcdc.engines.sql.values import NULL_KEY, key_cell, key_text
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.mirror import DELETED_AT, MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key

MAX_IN_LIST = 1000  # Oracle's limit.
MAX_OR_LIST = 250
_MAX_PADDING = 255
_SCAN_ROWS = 250_000
_TEXTS = (Kind.TEXT, Kind.CHAR)
_VERBATIM = (*_TEXTS, Kind.UUID, Kind.INTEGER)
"""A key of these kinds is spelled as its cell is."""

Position = tuple[str, ...]
"""A place in one side's own index. Engines and collations order keys differently, so it means nothing elsewhere."""


class Origin(NamedTuple):
    """Picks one shard's rows out of the table that gathers them."""

    column: str
    literal: str


@dataclass(frozen=True)
class Side:
    database: Database
    alias: str
    """The table's quoted name, or the name that stands for `query`."""
    columns: tuple[Column, ...]
    """The key's columns first."""
    key_kinds: tuple[Kind, ...]
    """The same on both sides, so that they spell a key alike."""
    index: tuple[Column, ...] = ()
    """The columns of a unique index within the key. Without one the side cannot be read in chunks."""
    where: str | None = None
    query: str | None = None
    origin: Origin | None = None
    pace: Pace | None = field(default=None, compare=False)
    table: str = ""
    stamps: tuple[Column, ...] = ()
    """A target's `_deleted_at` and `_synced_at`, where the mirror writes them."""
    shows_deleted: bool = False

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

    def reading(self, query: str | None) -> Side:
        """From this query, if there is one, in place of its table."""
        return self if query is None else replace(self, alias="q", query=query)

    def on(self, replica: Database) -> Side:
        replica.keep_secret(self.database.secret)
        return replace(self, database=replica)

    def key_of(self, row: Sequence[Cell]) -> Key:
        """Of a row that starts with the key's cells."""
        if self.key_kinds == (Kind.INTEGER,) and isinstance(first := row[0], str):
            return (first,)
        return tuple(map(key_text, self.key_kinds, row))

    def within(self, *conditions: str | None) -> str:
        """All of them, and that the row is this side's."""
        own = self.origin and f"{self.dialect.quote(self.origin.column)} = {self.origin.literal}"
        is_live = self.marks_deletes and not self.shows_deleted and f"{self.dialect.quote(DELETED_AT)} IS NULL"
        return " AND ".join(filter(None, (own, is_live or None, *conditions)))

    @property
    def marks_deletes(self) -> bool:
        return any(stamp.name == DELETED_AT for stamp in self.stamps)

    def select(self, what: str, *conditions: str | None, tail: str = "") -> Iterator[Row]:
        return self.rows(self.statement(what, *conditions, tail=tail))

    def statement(self, what: str, *conditions: str | None, tail: str = "") -> str:
        condition = self.within(*conditions)
        relation = self.alias if self.query is None else f"(\n{self.query}\n) {self.alias}"
        return f"SELECT {what} FROM {relation}{' WHERE ' * bool(condition)}{condition} {tail}"

    def rows(self, sql: str) -> Iterator[Row]:
        remaining = self.pace.remaining() if self.pace else STATEMENT_TIMEOUT
        if remaining < STATEMENT_TIMEOUT and (time_limit := self.dialect.time_limit(remaining + 0.05)):
            self.database.execute(time_limit)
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
        lists: dict[str, list[str]] = {}
        clauses: list[str] = []
        for key in keys:
            if len(key) == 1 and key[0] != NULL_KEY and not self._may_be_padded[0]:
                expression, literal = self._term(0, key[0])
                if literal:
                    lists.setdefault(expression, []).append(literal)
            elif None not in (parts := [self._equals(place, text) for place, text in enumerate(key)]):
                clauses.append(" AND ".join(filter(None, parts)))
        for expression, literals in lists.items():
            for start in range(0, len(literals), MAX_IN_LIST):
                yield f"{expression} IN ({', '.join(literals[start : start + MAX_IN_LIST])})"
        for start in range(0, len(clauses), MAX_OR_LIST):
            yield f"({' OR '.join(clauses[start : start + MAX_OR_LIST])})"

    @cached_property
    def _names(self) -> list[str]:
        return [self.dialect.quote(column.name) for column in self.key]

    @cached_property
    def _may_be_padded(self) -> list[bool]:
        return [
            kind is Kind.CHAR and (column.type == "varchar" or column.type.endswith("text"))
            for kind, column in zip(self.key_kinds, self.key, strict=True)
        ]

    def _term(self, place: int, text: str) -> tuple[str, str | None]:
        """An expression, and what it equals in the key's rows: None if there can be no such row."""
        column, kind, dialect = self.columns[place], self.key_kinds[place], self.dialect
        value = key_cell(kind, text)
        if kind is Kind.UUID and dialect.kind(column) in _TEXTS and not (column.collation or "").endswith("_ci"):
            return dialect.spelled(f"LOWER({dialect.cell(column)})"), dialect.binary(text.lower().encode())
        if dialect.can_name(column, text):
            return self._names[place], dialect.comparand(column, value)
        cell = f"RTRIM({dialect.cell(column)})" if kind is Kind.CHAR else dialect.cell(column)
        return dialect.spelled(cell), dialect.binary(value if isinstance(value, bytes) else value.encode())

    def _equals(self, place: int, text: str) -> str | None:
        name = self._names[place]
        expression, literal = self._term(place, text)
        condition = literal and f"{expression} = {literal}"
        if literal and expression == name and self._may_be_padded[place]:
            # The range lets the index serve.
            padded = self.dialect.comparand(self.columns[place], text + " " * _MAX_PADDING)
            condition = f"{name} BETWEEN {literal} AND {padded} AND RTRIM({name}) = {literal}"
        if text == NULL_KEY:
            return f"({name} IS NULL OR {condition})" if condition else f"{name} IS NULL"
        return condition

    def holding(self, keys: Collection[Key]) -> set[Key]:
        """Which of the keys a scan finds. It does not rest on `matching`, and so shows where that fails."""
        narrowed = None
        first, texts = self.key[0], {key[0] for key in keys}
        is_verbatim = self.key_kinds[0] is self.dialect.kind(first) and self.key_kinds[0] in _VERBATIM
        if is_verbatim and all(text != NULL_KEY and self.dialect.can_name(first, text) for text in texts):
            cell = self.dialect.spelled(self.dialect.cell(first))
            literals = [self.dialect.binary(text.encode()) for text in texts]
            lists = (literals[start : start + MAX_IN_LIST] for start in range(0, len(literals), MAX_IN_LIST))
            narrowed = "(" + " OR ".join(f"{cell} IN ({', '.join(some)})" for some in lists) + ")"
        rows = (
            row for span, _ in self.chunks(repeat(_SCAN_ROWS)) for row in self.select(self.key_cells, span, narrowed)
        )
        return {key for key in map(self.key_of, rows) if key in keys}

    def order(self, direction: str = "ASC") -> str:
        # Qualified, since PostgreSQL would otherwise sort by the selected text of the same name.
        names = (f"{self.alias}.{self.dialect.quote(column.name)} {direction}" for column in self.index)
        return f"ORDER BY {', '.join(names)}"

    def step(self, after: Position | None, rows: int, counting: str | None = None) -> Position | None:
        """The position `rows` rows further on, of those that match `counting`; None if the table ends first."""
        found = list(
            self.select(
                ", ".join(map(self.dialect.cell, self.index)),
                self.between(after, None),
                counting,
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


def facing_sides(
    source: tuple[Database, Table, Sequence[str]],
    target: tuple[Database, Table, Sequence[str]],
    key: int,
    origin_column: str | None = None,
    **rest: Any,
) -> tuple[Side, Side]:
    """Each side's names are in the same order, and the first `key` of them are the key's."""
    ours, theirs = (
        [database.dialect.kind(table.column(name)) for name in names] for database, table, names in (source, target)
    )
    key_kinds = []
    for name, kind, other in zip(source[2][:key], ours, theirs, strict=False):
        if kind in NUMBERS | DATES and other in STRINGS and not (kind is Kind.INTEGER and other in _TEXTS):
            raise Refused(
                f"The key `{name}` of `{source[1].name}` is {kind.name.lower()} in the source and {other.name.lower()}"
                " in the target, where one value has many spellings, so rows cannot be matched. Give both one type, or"
                " compare two queries that cast it."
            )
        key_kinds.append(Kind.UUID if kind in _TEXTS and other is Kind.UUID else kind)

    def side(database: Database, table: Table, names: Sequence[str], peers: Sequence[Kind]) -> Side:
        plain = table_side(database, table, names, key_kinds, **rest)
        values = (
            _facing(database.dialect, column, peer)
            for column, peer in zip(plain.columns[key:], peers[key:], strict=True)
        )
        return replace(plain, columns=(*plain.key, *values))

    expected = _with_null_for_zero_dates(side(*source, theirs), target[0].address.engine)
    if origin_column is None:
        return expected, side(*target, ours)
    database, gathered, names = target
    shard, origin = _shard_of(database, gathered, origin_column, source[1].name)
    return expected, replace(side(database, shard, names, ours), origin=origin)


def _facing(dialect: Dialect, column: Column, peer: Kind) -> Column:
    if peer is Kind.BYTES:
        return dialect.as_bytes(column)
    return dialect.as_text(column) if peer is Kind.TEXT else column


def _with_null_for_zero_dates(source: Side, target: EngineName) -> Side:
    engine = source.database.address.engine
    values = (
        source.dialect.without_zero_dates(column) if may_become_null(column, engine, target) else column
        for column in source.columns[len(source.key) :]
    )
    return replace(source, columns=(*source.key, *values))


def _shard_of(database: Database, table: Table, origin_column: str, shard: str) -> tuple[Table, Origin]:
    """Among one shard's rows, an index is unique without the origin."""
    name = counterpart(origin_column, table.column_names)
    literal = name and database.dialect.comparand(table.column(name), shard)
    if not (name and literal):
        raise Refused(f"`{table.name}` in {database.address} has no text column `{origin_column}` for the origin.")
    primary, *unique = (tuple(c for c in index if c != name) for index in (table.primary_key, *table.unique_keys))
    return table.but(primary_key=primary, unique_keys=tuple(unique)), Origin(name, literal)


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
        alias=database.relation(table.name),
        table=table.name,
        columns=tuple(map(table.column, names)),
        key_kinds=tuple(key_kinds),
        index=tuple(database.dialect.sortable(table.column(name)) for name in next(usable, ())),
        **rest,
    )


def with_stamps(copy: Side, table: MirroredTable, described: Table) -> Side:
    return replace(copy, stamps=tuple(described.column(name) for name in table.stamps))


def as_the_target_should_be(source: Database, table: MirroredTable) -> tuple[Table, str | None]:
    """The source's table with its hashes and masks in place, and the query that gives those, if it has any."""
    query = disguised_query(source, table)
    described = source.describe_query(query) if query and (table.hashed or table.masked) else ()
    disguised = {c.name: c for c in described if table.disguise_of(c.name)}
    return table.source.but(columns=tuple(disguised.get(c.name, c) for c in table.source.columns)), query
