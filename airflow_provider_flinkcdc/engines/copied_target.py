"""What all targets that answer no SQL do alike: they are checked and swept through a local copy."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from airflow_provider_flinkcdc.engines.feed import Feed, Part
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import portable_columns
from airflow_provider_flinkcdc.engines.sql.local_copy import LocalCopy
from airflow_provider_flinkcdc.engines.sql_target import select_nothing_written
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.engines.typed_values import cell_of, flink_type, kind_of
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, EngineName
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import ColumnPlan
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table

Record = tuple[str, Mapping[str, Any] | None]
"""Where a row is in the target, and its values; None if it was deleted there."""
Positions = dict[int, int]


class CopiedTarget(Target):
    is_a_log: ClassVar[bool] = False
    """`records` goes on from where it got to."""

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self._open = ExitStack()
        self.swept_copies: dict[MirroredTable, LocalCopy] = {}
        """Kept between the steps of a sweep."""

    @abstractmethod
    def records(self, table: MirroredTable, positions: Positions) -> Iterator[Record]:
        """All that the target holds now. A log moves `positions` on as it is read."""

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
        positions: dict[str, Positions] = {name: {} for name in written}

        def load(copy: LocalCopy, name: str) -> None:
            if not self.is_a_log:
                copy.execute(f"DELETE FROM {copy.quote(name)}")
            values = portable_columns(written[name]).items()
            records = self.records(written[name], positions[name])
            rows = ((at, None if row is None else [cell_of(v, row.get(c)) for c, v in values]) for at, row in records)
            copy.put(name, rows)

        copy = LocalCopy(self.address, [*map(_described, written.values())], load)
        self._open.callback(copy.discard)
        return copy

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        select_nothing_written(self.local_copy([table]), table, where)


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
