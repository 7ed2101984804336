"""MySQL as a mirror's target."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from airflow_provider_flinkcdc.flink.sql import identifier
from airflow_provider_flinkcdc.jobs.connectors import JDBC
from airflow_provider_flinkcdc.jobs.feed import Feed, Part, query
from airflow_provider_flinkcdc.jobs.mysql import alter, ddl, jdbc, preflight
from airflow_provider_flinkcdc.jobs.mysql.foreign import foreign_problems, in_mysql_terms
from airflow_provider_flinkcdc.jobs.sql_target import SqlTarget
from airflow_provider_flinkcdc.jobs.target import Alteration
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table


class MySqlTarget(SqlTarget):
    jars = (JDBC, jdbc.DRIVER_JAR)

    def creation(self, table: MirroredTable) -> str:
        return ddl.target_ddl(in_mysql_terms(table))

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        existing = self.database.describe(table.target)
        return alter.alteration(in_mysql_terms(table), existing, copied_so_far, self.database) if existing else None

    def run_ddl(self, statement: str) -> None:
        ddl.run(self.database, statement)

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        foreign = [problem for table in tables for problem in foreign_problems(table)]
        return foreign + preflight.target_problems([*map(in_mysql_terms, tables)], self.database, altered)

    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        definition = jdbc.sink_table(name, self.address, table.target, feeds[0].types, table.key)
        return Part((definition,), (f"INSERT INTO {identifier(name)} {query(feeds)}",))
