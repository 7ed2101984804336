"""MySQL as a mirror's source."""

from __future__ import annotations

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.jobs.connectors import JDBC, Jar
from airflow_provider_flinkcdc.jobs.feed import Feed, Part, Piece, Portable
from airflow_provider_flinkcdc.jobs.mysql import batch, ddl, jdbc, preflight, stream, types
from airflow_provider_flinkcdc.jobs.source import Source
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_CDC = Jar("the MySQL CDC connector", "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0", connector="mysql-cdc")


class MySqlSource(Source):
    jars = (_CDC, JDBC, jdbc.DRIVER_JAR)
    restores_other_tables = True
    retention_setting = "binlog_expire_logs_seconds"

    def portable(self, column: Column) -> Portable | None:
        return types.portable(column)

    def changes(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, to: Engine
    ) -> tuple[Part, dict[str, Feed]]:
        return stream.changes(mirror, address, first_server_id)

    def rows(
        self, mirror: Mirror, address: DatabaseAddress, name: str, piece: Piece, seconds_per_row: float, to: Engine
    ) -> tuple[Part, Feed]:
        return batch.rows(mirror, address, name, piece, seconds_per_row, portable=to != "mysql")

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        return preflight.source_problems(mirror, database)

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        lacking = mirror.heartbeat and mirror.marker_table not in database.table_names()
        return (ddl.marker_ddl(mirror.marker_table),) if lacking else ()

    def run_ddl(self, database: Database, statement: str) -> None:
        ddl.run(database, statement)

    def log_retention(self, database: Database) -> float | None:
        return preflight.log_retention(database)

    def end_batch_reads(self, mirror: Mirror, database: Database) -> None:
        batch.end_batch_reads(mirror, database)
