"""What all targets that answer no SQL do alike: they are checked and swept through a local copy."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from airflow_provider_flinkcdc.compare import mend
from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.local_copy import HANDLE, LocalCopy
from airflow_provider_flinkcdc.jobs.feed import Feed, Part, Portable
from airflow_provider_flinkcdc.jobs.sql_target import select_nothing_written
from airflow_provider_flinkcdc.jobs.systems import portable_columns
from airflow_provider_flinkcdc.jobs.target import Sweeping, Target
from airflow_provider_flinkcdc.jobs.typed_values import cell_of, flink_type, kind_of
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import ColumnPlan
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key

Record = tuple[str, Mapping[str, Any] | None]
"""Where a row is in the target, and its values; None if it was deleted there."""
Positions = dict[int, int]


class CopiedTarget(Target):
    is_a_log: ClassVar[bool] = False
    """`records` goes on from where it got to."""

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self._open = ExitStack()
        self._swept: dict[MirroredTable, LocalCopy] = {}

    @abstractmethod
    def records(self, table: MirroredTable, positions: Positions) -> Iterator[Record]:
        """All that the target holds now. A log moves `positions` on as it is read."""

    @abstractmethod
    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        """Upserts and deletes the feeds' rows, through a Flink table of this name."""

    def sinks(self, tables: Sequence[tuple[MirroredTable, Sequence[Feed]]]) -> list[Part]:
        return [self.sink(f"{n} to {table.target}", table, feeds) for n, (table, feeds) in enumerate(tables)]

    def limited(self, plan: ColumnPlan, column: Column, value: Portable, source: Engine) -> ColumnPlan:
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

    def sweep_step(
        self, source: Database, table: MirroredTable, where: str | None, after: Key | None, options: Sweeping
    ) -> mend.Swept:
        """Nothing here locks a row, so a delete beside the stream could land after the row has come back."""
        known = self._swept.pop(table, None)
        copy = known or self.local_copy([table])
        origin, side = mend.selected_sides(source, copy, table, table.key, where)
        if known is None or (after is None and options.stream_runs):
            copy.refresh()
        self._swept[table] = copy
        through, passed = mend.stride(side, after, options.rows)
        rows = side.select(f"{side.key_cells}, {HANDLE}", side.between(after, through), side.where)
        handles = {row[-1]: side.key_of(row) for row in rows}
        stale, misplaced = mend.stale_and_misplaced(origin, set(handles.values()))
        doomed = [handle for handle, key in handles.items() if key in stale]
        if not options.allowance.grants(len(doomed)):
            doomed = []
        if doomed and options.stream_runs:
            return mend.Swept(after=after, needs_pause=True)
        if doomed:
            self.delete(table.as_written, doomed)
        if through is None:
            self._swept.pop(table).discard()
        return mend.Swept(
            after=through, looked_up=len(handles), passed=passed, misplaced=misplaced, deleted=len(doomed)
        )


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
