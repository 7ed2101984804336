"""MySQL as a mirror's source."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.engines.mysql import job
from airflow_provider_flinkcdc.jobs.connectors import Jar
from airflow_provider_flinkcdc.jobs.feed import Portable
from airflow_provider_flinkcdc.jobs.mysql import ddl, jdbc, preflight, types
from airflow_provider_flinkcdc.jobs.source import Moment, Source
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import Endpoint, JobReport, KeyColumn
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_CDC = Jar("the MySQL CDC connector", "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0", connector="mysql-cdc")


@dataclass(frozen=True)
class _LogMoment(Moment):
    place: tuple[int, int]

    def is_passed(self, report: JobReport) -> bool:
        return job.place_in_log(report.position) >= self.place


class MySqlSource(Source):
    jars = (_CDC, jdbc.DRIVER_JAR)
    retention_setting = "binlog_expire_logs_seconds"

    def portable(self, column: Column) -> Portable | None:
        return types.portable(column)

    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        log = {
            "host": jdbc.host(address).strip("[]"),
            "port": str(jdbc.port(address)),
            "database": address.database,
            "ssl_mode": jdbc.ssl_mode(address),
            "server_id": str(first_server_id),
            "server_uuid": mirror.source_identity.partition("/")[0],
        }
        return jdbc.endpoint(address, job.READING_SESSION).but(log=log)

    def select(self, column: Column) -> str:
        return job.select(column)

    def key_column(self, column: Column) -> KeyColumn:
        return job.key_column(column)

    def position(self, mirror: Mirror, database: Database) -> str:
        _, *place = database.log_position()
        if not place:
            raise Refused(f"{database.address} keeps no binary log (log_bin is OFF).")
        return ":".join(place)

    def moment(self, mirror: Mirror, database: Database) -> Moment:
        return _LogMoment(job.place_in_log(self.position(mirror, database)))

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        return preflight.source_problems(mirror, database)

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        return ()

    def run_ddl(self, database: Database, statement: str) -> None:
        ddl.run(database, statement)

    def log_retention(self, database: Database) -> float | None:
        return preflight.log_retention(database)
