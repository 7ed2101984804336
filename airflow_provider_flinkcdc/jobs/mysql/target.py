"""MySQL as a mirror's target."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from airflow_provider_flinkcdc.flink.sql import identifier
from airflow_provider_flinkcdc.jobs.connectors import JDBC
from airflow_provider_flinkcdc.jobs.feed import Feed, Part, query
from airflow_provider_flinkcdc.jobs.mysql import alter, ddl, jdbc, preflight
from airflow_provider_flinkcdc.jobs.sql_target import SqlTarget
from airflow_provider_flinkcdc.jobs.target import Alteration
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table


class MySqlTarget(SqlTarget):
    jars = (JDBC, jdbc.DRIVER_JAR)

    def creation(self, table: MirroredTable) -> str:
        return ddl.target_ddl(table)

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        existing = self.database.describe(table.target)
        return alter.alteration(table, existing, copied_so_far, self.database) if existing else None

    def run_ddl(self, statement: str) -> None:
        ddl.run(self.database, statement)

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        return preflight.target_problems(tables, self.database, altered)

    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        definition = jdbc.sink_table(name, self.address, table.target, feeds[0].types, table.key)
        return Part((definition,), (f"INSERT INTO {identifier(name)} {query(feeds)}",))
