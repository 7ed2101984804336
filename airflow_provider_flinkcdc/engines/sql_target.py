"""What all targets that are SQL databases do alike."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Collection, Sequence

from airflow_provider_flinkcdc.engines.registry import open_database, source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, ColumnPlan, TablePlan
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.schema import Table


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
        others = table and of_no_shard(self.database, table, shards)
        return bool(
            table
            and others
            and self.database.rows(f"SELECT 1 FROM {self.database.quote(table.name)} WHERE {others} LIMIT 1")
        )

    def has_columns(self, table: str, columns: Collection[str]) -> bool:
        described = self.database.describe(table)
        return described is not None and all(counterpart(name, described.column_names) for name in columns)

    @abstractmethod
    def definition(self, table: MirroredTable, column: str) -> str:
        """The type that `creation` gives a column that is not part of the key."""

    def written_keys(self, table: TablePlan) -> TablePlan | None:
        database, reading = self.database, source_for(self.address)
        described, planned = database.describe(table.target), {column.name: column for column in table.columns}
        names = [planned[part.column].target for part in table.key]
        if described is None or not all(counterpart(name, described.column_names) for name in names):
            return None
        own = [described.column(counterpart(name, described.column_names) or name) for name in names]
        origin = table.origin_column and counterpart(table.origin_column, described.column_names)
        shard = origin and database.dialect.comparand(described.column(origin), table.name)
        return TablePlan(
            name=table.name,
            relation=database.quote(table.target),
            target=table.target,
            columns=tuple(
                ColumnPlan(
                    name=column.name, target=column.name, kind=planned[part.column].kind, select=reading.select(column)
                )
                for column, part in zip(own, table.key, strict=True)
            ),
            key=tuple(map(reading.key_column, own)),
            condition=f"{database.quote(origin)} = {shard}" if origin else None,
        )

    def recorded_position(self, pipeline: str) -> str | None:
        query = f"SELECT progress FROM {POSITION_TABLE} WHERE pipeline = %s AND subject = ''"
        rows = self.database.rows(query, [pipeline]) if self.database.describe(POSITION_TABLE) else []
        return next((json.loads(progress)["position"] for (progress,) in rows), None)

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        select_nothing_written(self.database, table, where)


def select_nothing(database: Database, name: str, table: MirroredTable, predicate: str | None) -> None:
    """Has the server judge the columns, and a condition that has been vetted."""
    live = database.describe(name) or table.source
    columns = ", ".join(database.quote(counterpart(c.name, live.column_names) or c.name) for c in table.columns)
    condition = "" if predicate is None else f"{predicate} AND "
    database.rows(f"SELECT {columns} FROM {database.relation(name)} WHERE {condition}1 = 0")


def select_nothing_written(target: Database, table: MirroredTable, where: str | None) -> None:
    predicate = in_target_terms(table, where and one_expression(where, table.engine), target)
    select_nothing(target, table.target, table.as_written, predicate)


def of_no_shard(target: Database, table: Table, shards: Sequence[MirroredTable]) -> str | None:
    name = shards and counterpart(shards[0].origin_column or "", table.column_names)
    if not name:
        return None
    origins = filter(None, (target.dialect.comparand(table.column(name), shard.name) for shard in shards))
    return f"NOT {target.dialect.one_of(target.quote(name), list(origins))}"
