"""MySQL as a mirror's target."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from airflow_provider_flinkcdc.engines.mysql import alter, ddl, jdbc, job, preflight
from airflow_provider_flinkcdc.engines.mysql.flavours import as_the_server_has_it, in_its_words
from airflow_provider_flinkcdc.engines.mysql.foreign import decimal_digits, foreign_problems, in_mysql_terms
from airflow_provider_flinkcdc.engines.mysql.statements import is_mariadb
from airflow_provider_flinkcdc.engines.portable import TIMES_WITH_A_DATE, Portable
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget
from airflow_provider_flinkcdc.engines.target import Alteration
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, ColumnPlan, Endpoint, Rule
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table


class MySqlTarget(SqlTarget):
    jars = (jdbc.DRIVER_JAR,)

    def creation(self, table: MirroredTable) -> str:
        return in_its_words(ddl.target_ddl(self._own(table)), self.database)

    def definition(self, table: MirroredTable, column: str) -> str:
        own = as_the_server_has_it(in_mysql_terms(table), self.database, keeps_collations=table.engine == "mysql")
        return ddl.type_ddl(ddl.target_column(own, own.source.column(column)))

    def knows_collations_of(self, source: Database) -> bool:
        return source.address.engine != "mysql" or is_mariadb(source) == is_mariadb(self.database)

    def index_ddl(self, table: MirroredTable, name: str, columns: Sequence[str]) -> str:
        parts = ddl.index_parts(self._own(table), columns)
        return f"ALTER TABLE {ddl.quote(table.target)} ADD INDEX {ddl.quote(name)} ({parts})"

    def index_drop(self, table: str, name: str) -> str:
        return f"ALTER TABLE {ddl.quote(table)} DROP INDEX {ddl.quote(name)}"

    def _own(self, table: MirroredTable) -> MirroredTable:
        with self.cataloguing():
            return as_the_server_has_it(in_mysql_terms(table), self.database)

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        existing = self.database.describe(table.target)
        found = alter.alteration(self._own(table), existing, copied_so_far, self.database) if existing else None
        return found and replace(found, sql=in_its_words(found.sql, self.database))

    def run_ddl(self, statement: str) -> None:
        ddl.run(self.database, statement)

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        foreign = [problem for table in tables for problem in foreign_problems(table)]
        return foreign + preflight.target_problems([*map(self._own, tables)], self.database, altered)

    def position_table_ddl(self) -> str:
        text = "VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL"
        return (
            f"CREATE TABLE IF NOT EXISTS {POSITION_TABLE} (\n  pipeline {text},\n  subject {text},\n"
            "  run CHAR(36) CHARACTER SET ascii NOT NULL,\n  progress LONGTEXT CHARACTER SET utf8mb4 NOT NULL,\n"
            "  PRIMARY KEY (pipeline, subject)\n) ENGINE=InnoDB ROW_FORMAT=DYNAMIC"
        )

    def endpoint(self) -> Endpoint:
        return jdbc.endpoint(self.address, job.WRITING_SESSION, socketTimeout="600000")

    def limited(self, plan: ColumnPlan, column: Column, value: Portable, source: EngineName) -> ColumnPlan:
        plan = super().limited(plan, column, value, source)
        # MySQL rounds a fraction that does not fit, even in strict mode.
        return plan.but(scale=decimal_digits(value)[1]) if value.kind == "decimal" else plan

    def rules(self, column: Column, value: Portable, source: EngineName) -> tuple[Rule, ...]:
        if source == "mysql":
            return ("empty_label",) if column.type == "enum" else ()
        if value.kind in TIMES_WITH_A_DATE:
            return ("calendar",)
        return ("finite",) if value.kind in ("decimal", "float", "double") else ()
