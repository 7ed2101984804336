"""What all targets that are SQL databases do alike."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from airflow_provider_flinkcdc.compare import differing, mend, scrub
from airflow_provider_flinkcdc.compare.side import counterpart
from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.databases.predicate import one_expression
from airflow_provider_flinkcdc.databases.treatments import in_target_terms
from airflow_provider_flinkcdc.jobs.target import Sweeping, Target
from airflow_provider_flinkcdc.ledger.records import Exposure
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.mirror import MirroredTable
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

    def holds_other_shards(self, shards: Sequence[MirroredTable]) -> bool:
        table = self.database.describe(shards[0].target)
        others = table and scrub.of_no_shard(self.database, table, shards)
        return bool(
            table
            and others
            and self.database.rows(f"SELECT 1 FROM {self.database.quote(table.name)} WHERE {others} LIMIT 1")
        )

    def has_columns(self, table: str, columns: Collection[str]) -> bool:
        described = self.database.describe(table)
        return described is not None and all(counterpart(name, described.column_names) for name in columns)

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        select_nothing_written(self.database, table, where)

    def sweep_step(
        self, source: Database, table: MirroredTable, where: str | None, after: Key | None, options: Sweeping
    ) -> mend.Swept:
        return mend.sweep_step(
            source,
            self.database,
            table,
            where,
            after,
            rows=options.rows,
            replica=options.replica,
            allowance=options.allowance,
        )

    def stretches(
        self,
        source: Database,
        table: MirroredTable,
        where: str | None,
        after: Key | None,
        rate: int | None,
        *,
        keeps_rows: bool,
    ) -> Iterator[differing.Stretch]:
        return differing.stretches(source, self.database, table, where, after, rate, keeps_rows=keeps_rows)

    def vet_repair(self, source: Database, pipeline: MirrorPipeline, found: TableVerdict) -> None:
        mend.vet_repair(source, self.database, pipeline, found)

    def rewrite(self, source: Database, table: MirroredTable, keys: Sequence[Key], allowance: mend.Allowance) -> int:
        return mend.rewrite(source, self.database, table, keys, allowance)

    def scrub_step(self, source: Database, exposure: Exposure, writers: list[MirroredTable]) -> Key | None:
        column, after = exposure.column, exposure.through
        if not exposure.is_written:
            return scrub.scrub_unwritten_rows(self.database, exposure.target, column, writers, after)
        table = next(writer for writer in writers if writer.name == exposure.table)
        return scrub.scrub_stale_rows(source, self.database, table, column, after, spares_hashes=exposure.is_foreign)


def select_nothing(database: Database, name: str, table: MirroredTable, predicate: str | None) -> None:
    """Has the server judge the columns, and a condition that has been vetted."""
    live = database.describe(name) or table.source
    columns = ", ".join(database.quote(counterpart(c.name, live.column_names) or c.name) for c in table.columns)
    condition = "" if predicate is None else f"{predicate} AND "
    database.rows(f"SELECT {columns} FROM {database.relation(name)} WHERE {condition}1 = 0")


def select_nothing_written(target: Database, table: MirroredTable, where: str | None) -> None:
    predicate = in_target_terms(table, where and one_expression(where, table.engine), target)
    select_nothing(target, table.target, table.as_written, predicate)
