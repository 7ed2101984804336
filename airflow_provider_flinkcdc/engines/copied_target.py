"""What all targets that answer no SQL do alike: they are checked and swept through a local copy."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from airflow_provider_flinkcdc.engines.feed import Feed, Part
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import portable_columns
from airflow_provider_flinkcdc.engines.sql.dialect import Kind
from airflow_provider_flinkcdc.engines.sql.local_copy import LocalCopy, Rows
from airflow_provider_flinkcdc.engines.sql_target import select_nothing_written
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.engines.typed_values import cell_of, flink_type, kind_of
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, EngineName
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import ColumnPlan
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key

Record = tuple[str, Mapping[str, Any] | None]
"""Where a row is in the target, and its values; None if it was deleted there."""
Positions = dict[int, int]
BETWEEN_KEYS = "\N{SYMBOL FOR UNIT SEPARATOR}"
_SPELLED_ALIKE = (Kind.INTEGER, Kind.CHAR, Kind.TEXT, Kind.UUID, Kind.DATE)
"""In a key of these kinds, a target's text is a check's."""


class CopiedTarget(Target):
    is_a_log: ClassVar[bool] = False
    """`records` goes on from where it got to."""
    largest_sample: ClassVar[int] = 0
    """Up to so many rows, it reads them by key. A row's handle is then its key, joined by `BETWEEN_KEYS`."""

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self._open = ExitStack()
        self.swept_copies: dict[MirroredTable, LocalCopy] = {}
        """Kept between the steps of a sweep."""

    @abstractmethod
    def records(self, table: MirroredTable, positions: Positions) -> Iterator[Record]:
        """All that the target holds now. A log moves `positions` on as it is read."""

    def records_at(self, table: MirroredTable, handles: Sequence[str]) -> Iterator[Record]:
        """Those that are there. Only for a target that has a `largest_sample`, as is the next."""
        raise NotImplementedError

    def random_records(self, table: MirroredTable, count: int, seed: int) -> Iterator[Record]:
        """All, if it has no more."""
        raise NotImplementedError

    @abstractmethod
    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        """Upserts and deletes the feeds' rows, through a Flink table of this name."""

    def sinks(self, tables: Sequence[tuple[MirroredTable, Sequence[Feed]]]) -> list[Part]:
        return [self.sink(f"{n} to {table.target}", table, feeds) for n, (table, feeds) in enumerate(tables)]

    def limited(self, plan: ColumnPlan, column: Column, value: Portable, source: EngineName) -> ColumnPlan:
        """Flink makes NULL of a decimal that is too long, and rounds nothing that it carries as text."""
        plan = super().limited(plan, column, value, source)
        if value.kind == "integer" or flink_type(value).startswith("DECIMAL"):
            digits = (value.size or 0) - (value.scale or 0) if value.kind == "decimal" else None
            return plan.but(rules=(*plan.rules, "finite"), digits=digits)
        return plan.but(scale=None)

    def delete(self, table: MirroredTable, handles: Sequence[str]) -> None:
        """With the stream stopped."""
        raise Refused(f"{self.address} is overwritten, and no row of it is deleted by itself.")

    def close(self) -> None:
        self._open.close()

    def local_copy(self, tables: Sequence[MirroredTable]) -> LocalCopy:
        present = set(self.table_names())
        written = {table.target: table.as_written for table in tables if table.target in present}
        copy = LocalCopy(self.address, [*map(_described, written.values())], _Reading(self, written))
        self._open.callback(copy.discard)
        return copy

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        select_nothing_written(self.local_copy([table]), table, where)


class _Reading:
    """A `LocalCopy`'s origin."""

    def __init__(self, target: CopiedTarget, tables: Mapping[str, MirroredTable]) -> None:
        self._target = target
        self._tables = tables
        self._positions: dict[str, Positions] = {name: {} for name in tables}

    def load(self, copy: LocalCopy, table: str) -> None:
        if not self._target.is_a_log:
            copy.execute(f"DELETE FROM {copy.quote(table)}")
        copy.put(table, self._cells(table, self._target.records(self._tables[table], self._positions[table])))

    def finds_by_key(self, table: str, sample: int) -> bool:
        key = map(portable_columns(self._tables[table]).__getitem__, self._tables[table].key)
        return sample < self._target.largest_sample and all(
            v.kind != "boolean" and kind_of(v) in _SPELLED_ALIKE for v in key
        )

    def handle_of(self, key: Key) -> str:
        return BETWEEN_KEYS.join(key)

    def rows_at(self, table: str, handles: Sequence[str]) -> Rows:
        return self._cells(table, self._target.records_at(self._tables[table], handles))

    def random_rows(self, table: str, count: int, seed: int) -> Rows:
        return self._cells(table, self._target.random_records(self._tables[table], count, seed))

    def _cells(self, table: str, records: Iterator[Record]) -> Rows:
        values = portable_columns(self._tables[table]).items()
        return ((at, None if row is None else [cell_of(v, row.get(c)) for c, v in values]) for at, row in records)


def _described(table: MirroredTable) -> Table:
    columns = tuple(
        Column(
            name=name,
            type=kind_of(value).name.lower(),
            full_type=value.kind,
            length=value.size if value.kind in ("char", "text", "bytes") else None,
            nullable=name not in table.key,
            collation=table.source.column(name).collation,
        )
        for name, value in portable_columns(table).items()
    )
    return Table(name=table.target, columns=columns, primary_key=table.key)
