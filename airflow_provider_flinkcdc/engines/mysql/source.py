"""MySQL as a mirror's source."""

from __future__ import annotations

from functools import partial

from airflow_provider_flinkcdc.engines.mysql import jdbc, job, positions, preflight, preflight_fit, types
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.source import LogPosition, Moment, Source
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column


class MySqlSource(Source):
    jars = (jdbc.CDC_JAR, jdbc.DRIVER_JAR)
    retention_setting = "binlog_expire_logs_seconds"
    # A CHAR stands alone, since it loses trailing spaces.
    alike_types = (
        {*types.INTEGERS},
        {"char"},
        {*types.TEXTS} - {"char"},
        {*types.BINARIES} - {"binary"},
        {"enum"},
        {"set"},
    )
    logs_renames = True
    folds_column_case = True
    logs_generated_columns = True
    mirrors_keyless = True
    samples = staticmethod(types.samples)
    select = staticmethod(job.select)
    key_column = staticmethod(job.key_column)

    def is_widened(self, before: Column, after: Column) -> bool:
        return preflight_fit.holds(after, before)

    def has_an_order(self, column: Column) -> bool:
        return column.type not in types.GEOMETRIES and super().has_an_order(column)

    def is_unlogged(self, column: Column) -> bool:
        """The log has an address as bytes, and the server is left to spell it."""
        return column.type in types.ADDRESSES

    def portable(self, column: Column) -> Portable | None:
        return types.portable(column)

    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        log = {
            "host": address.host_for_flink.strip("[]"),
            "port": str(address.port_for_flink),
            "database": address.database,
            "ssl_mode": jdbc.ssl_mode(address),
            "server_id": str(first_server_id),
            "server_uuid": mirror.source_identity.partition("/")[0],
        }
        return jdbc.endpoint(address, job.READING_SESSION).but(log=log)

    def position(self, mirror: Mirror, database: Database) -> str:
        return positions.end_of_log(database)

    def moment(self, mirror: Mirror, database: Database) -> Moment:
        place_of = partial(positions.Place.of, deployed_on=mirror.source_identity.partition("/")[0])
        return LogPosition(place_of(positions.end_of_log(database)), place_of)

    def has_logged(self, mirror: Mirror, database: Database, position: str) -> bool:
        applied = positions.Place.of(position, deployed_on=mirror.source_identity.partition("/")[0])
        return positions.Place.of(positions.end_of_log(database)) >= applied

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        return preflight.source_problems(mirror, database)

    def log_retention(self, database: Database) -> float | None:
        return preflight.log_retention(database)
