"""SQL Server as a mirror's source."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.mssql_dialect import SqlServerDialect, is_finer_than_microseconds
from airflow_provider_flinkcdc.jobs import spelling
from airflow_provider_flinkcdc.jobs.connectors import JDBC, Jar
from airflow_provider_flinkcdc.jobs.debezium import DebeziumSource, field
from airflow_provider_flinkcdc.jobs.feed import Carried, Portable
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

# It holds the JDBC driver too.
_CDC = Jar("the SQL Server CDC connector", "org.apache.flink:flink-sql-connector-sqlserver-cdc:3.5.0", "sqlserver-cdc")
_PLAIN = {
    "bit": Portable("boolean"),
    # It has no sign.
    "tinyint": Portable("integer", 9),
    "smallint": Portable("integer", 16),
    "int": Portable("integer", 32),
    "bigint": Portable("integer", 64),
    "money": Portable("decimal", 19, 4),
    "smallmoney": Portable("decimal", 10, 4),
    "real": Portable("float"),
    "float": Portable("double"),
    "date": Portable("date"),
    "uniqueidentifier": Portable("uuid"),
}
# Places in a row of sys.sp_cdc_help_change_data_capture.
_SCHEMA, _TABLE, _CREATED, _COLUMNS = 0, 1, 12, 14
_quote = SqlServerDialect().quote


@dataclass(frozen=True, kw_only=True)
class Facts:
    database: str
    schema: str
    version: int
    cdc_enabled: bool
    is_owner: bool
    agent_runs: bool | None
    """None if the user may not ask."""
    captured: Mapping[str, frozenset[str]]
    """By table, the columns of its newest capture instance."""


class SqlServerSource(DebeziumSource):
    jars = (_CDC, JDBC)
    connector = "sqlserver-cdc"
    retention_setting = "@retention of sys.sp_cdc_change_job"

    def portable(self, column: Column) -> Portable | None:
        """The log has a datetimeoffset in its own zone, and no old value of text, ntext or image."""
        if is_finer_than_microseconds(column):
            return Portable("text", 27)
        match column.type:
            case "decimal" | "numeric":
                return Portable("decimal", column.precision, column.scale)
            case "datetime" | "datetime2" | "smalldatetime" | "time":
                return Portable("time" if column.type == "time" else "datetime", scale=column.scale)
            case "char" | "nchar":
                return Portable("char", column.length)
            case "varchar" | "nvarchar":
                return Portable("text", column.length)
            case "binary" | "varbinary":
                return Portable("bytes", column.length)
        return _PLAIN.get(column.type)

    def from_log(self, column: Column) -> Carried:
        if not is_finer_than_microseconds(column):
            return super().from_log(column)
        spell, width = (spelling.time_of_day, 16) if column.type == "time" else (spelling.moment, 27)
        return Carried(f"SUBSTRING({spell(field(column.name), 9)}, 1, {width})")

    def reader_options(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, tables: str
    ) -> dict[str, str]:
        return {
            "table-name": rf"{spelling.pattern(address.schema)}\.{tables}",
            "server-time-zone": "UTC",
            # Each poll is a query of every change table.
            "debezium.poll.interval.ms": "500",
        }

    def server_problems(self, mirror: Mirror, database: Database) -> Iterator[Problem]:
        return problems_from(_facts(database), mirror)

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        lacking = mirror.heartbeat and mirror.marker_table not in _facts(database).captured
        return _marker_ddl(database.address.schema, mirror) if lacking else ()

    def log_retention(self, database: Database) -> float | None:
        with suppress(Rejected):
            sql = "SELECT retention FROM msdb.dbo.cdc_jobs WHERE database_id = DB_ID() AND job_type = 'cleanup'"
            return next((60.0 * minutes for (minutes,) in database.rows(sql)), None)
        return None


def problems_from(facts: Facts, mirror: Mirror) -> Iterator[Problem]:
    ask = f"Have a DBA run: USE {_quote(facts.database)};"
    if facts.version < 15:
        message = "A check hashes text as UTF-8, which SQL Server has from 2019 on."
        yield Problem(message=message, fix="Upgrade it. Until then the mirror runs, and checks fail.", warning=True)
    if not facts.cdc_enabled:
        yield Problem(message=f"CDC is not enabled for `{facts.database}`.", fix=f"{ask} EXEC sys.sp_cdc_enable_db;")
    if facts.agent_runs is None:
        message = "Whether SQL Server Agent runs could not be seen. Without it no change is captured."
        yield Problem(message=message, fix="Have a DBA grant the login VIEW SERVER STATE.", warning=True)
    elif not facts.agent_runs:
        fix = "Have a DBA start its service. On Linux: mssql-conf set sqlagent.enabled true, and restart."
        yield Problem(message="SQL Server Agent is not running, so no change is captured.", fix=fix)
    for table in mirror.tables:
        if table.name not in facts.captured:
            message = f"CDC is not enabled for `{table.name}`, or its gating role shuts the user out."
            yield Problem(message=message, fix=f"{ask} {_enabling(facts.schema, table.name)};")
        elif lacking := [column.name for column in table.columns if column.name not in facts.captured[table.name]]:
            instance = _text(f"{facts.schema}_{table.name}"[:90] + f"_{len(table.source.columns)}")
            fix = f"{ask} {_enabling(facts.schema, table.name)}, @capture_instance = {instance};"
            yield Problem(message=f"The capture instance of `{table.name}` lacks {', '.join(lacking)}.", fix=fix)
        for column in table.columns:
            if column.type == "datetime2" and is_finer_than_microseconds(column):
                yield Problem(
                    message=f"`{table.name}`.`{column.name}` has seven digits of a second, so it is copied as text. The"
                    " connector misreads a value before 1677 or after 2262, which a check reports.",
                    fix="As datetime2(6), it would have neither fault.",
                    warning=True,
                )
    if mirror.heartbeat and mirror.marker_table not in facts.captured and not facts.is_owner:
        fix = f"{ask} {'; '.join(_marker_ddl(facts.schema, mirror))}; Or declare `heartbeat: false`."
        yield Problem(message="Only a db_owner may enable CDC for the marker table.", fix=fix)


def _facts(database: Database) -> Facts:
    ((name, version, enabled, is_owner),) = database.rows(
        "SELECT name, CAST(SERVERPROPERTY('ProductMajorVersion') AS INT), is_cdc_enabled, IS_MEMBER('db_owner')"
        " FROM sys.databases WHERE database_id = DB_ID()"
    )
    agent_runs = None
    with suppress(Rejected):
        sql = "SELECT status FROM sys.dm_server_services WHERE servicename LIKE 'SQL Server Agent%'"
        agent_runs = next((status == 4 for (status,) in database.rows(sql)), None)
    # Unlike the cdc schema's own tables, the procedure needs only the right to read what is captured.
    instances = database.rows("EXEC sys.sp_cdc_help_change_data_capture") if enabled else []
    captured = {
        row[_TABLE]: frozenset(part.replace("]]", "]") for part in row[_COLUMNS][1:-1].split("], ["))
        for row in sorted(instances, key=lambda row: row[_CREATED])
        if row[_SCHEMA] == database.address.schema
    }
    return Facts(
        database=name,
        schema=database.address.schema,
        version=version,
        cdc_enabled=bool(enabled),
        is_owner=bool(is_owner),
        agent_runs=agent_runs,
        captured=captured,
    )


def _marker_ddl(schema: str, mirror: Mirror) -> tuple[str, ...]:
    name = f"{_quote(schema)}.{_quote(mirror.marker_table)}"
    columns = "token CHAR(32) PRIMARY KEY, pipeline VARCHAR(100) NOT NULL, written_at BIGINT NOT NULL"
    untracked = f"SELECT 1 FROM sys.tables WHERE object_id = OBJECT_ID({_text(name)}) AND is_tracked_by_cdc = 0"
    return (
        f"IF OBJECT_ID({_text(name)}) IS NULL CREATE TABLE {name} ({columns})",
        f"IF EXISTS ({untracked}) {_enabling(schema, mirror.marker_table)}",
    )


def _enabling(schema: str, table: str) -> str:
    names = f"@source_schema = {_text(schema)}, @source_name = {_text(table)}"
    return f"EXEC sys.sp_cdc_enable_table {names}, @role_name = NULL"


def _text(text: str) -> str:
    return "N'" + text.replace("'", "''") + "'"
