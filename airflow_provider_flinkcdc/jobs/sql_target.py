"""What all targets that are SQL databases do alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.compare import differing, mend
from airflow_provider_flinkcdc.compare.side import counterpart
from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.databases.predicate import one_expression
from airflow_provider_flinkcdc.databases.treatments import in_target_terms
from airflow_provider_flinkcdc.jobs.target import Sweeping, Target
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.mirror import MARKER_TABLE, MirroredTable
from airflow_provider_flinkcdc.model.verdicts import Key, TableVerdict


class SqlTarget(Target):
    rewrites_rows = True

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self.database = open_database(address)

    def close(self) -> None:
        self.database.close()

    def identity(self) -> str:
        return self.database.identity()

    def table_names(self) -> list[str]:
        return self.database.table_names()

    def holds_rows(self, table: MirroredTable) -> bool:
        database = self.database
        rows = f"SELECT 1 FROM {database.quote(table.target)}"
        existing = table.origin_column and database.describe(table.target)
        if not (table.origin_column and existing and table.origin_column in existing.column_names):
            return bool(database.rows(f"{rows} LIMIT 1"))
        own = f"{rows} WHERE {database.quote(table.origin_column)}".replace("%", "%%")
        return bool(database.rows(f"{own} = %s LIMIT 1", [table.name]))

    def has_marker(self, token: str) -> bool:
        return bool(self.database.rows(f"SELECT 1 FROM {MARKER_TABLE} WHERE token = %s", [token]))

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        select_nothing_written(self.database, table, where)

    def sweep_step(
        self, source: Database, table: MirroredTable, where: str | None, after: Key | None, options: Sweeping
    ) -> mend.Swept:
        return mend.sweep_step(source, self.database, table, where, after, rows=options.rows, replica=options.replica)

    def stretches(
        self, source: Database, table: MirroredTable, where: str | None, after: Key | None, rate: int | None
    ) -> Iterator[differing.Stretch]:
        return differing.stretches(source, self.database, table, where, after, rate)

    def touch_up_step(self, source: Database, table: MirroredTable, after: Key | None, *, rows: int) -> mend.Swept:
        return mend.touch_up_step(source, self.database, table, after, rows=rows)

    def vet_repair(self, source: Database, pipeline: MirrorPipeline, found: TableVerdict) -> None:
        mend.vet_repair(source, self.database, pipeline, found)

    def rewrite(self, source: Database, table: MirroredTable, keys: Sequence[Key]) -> int:
        return mend.rewrite(source, self.database, table, keys)


def select_nothing(database: Database, name: str, table: MirroredTable, where: str | None) -> None:
    """Has the server judge the columns and the condition."""
    live = database.describe(name) or table.source
    columns = ", ".join(database.quote(counterpart(c.name, live.column_names) or c.name) for c in table.columns)
    condition = "" if where is None else f"{one_expression(where)} AND "
    database.rows(f"SELECT {columns} FROM {database.relation(name)} WHERE {condition}1 = 0")


def select_nothing_written(target: Database, table: MirroredTable, where: str | None) -> None:
    select_nothing(target, table.target, table.as_written, in_target_terms(table, where, target.quote))
