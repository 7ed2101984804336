"""SQL Server as a mirror's source."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from airflow_provider_flinkcdc.engines.mssql import job
from airflow_provider_flinkcdc.engines.mssql.captures import Capture, enabling, last_captured, newest_captures
from airflow_provider_flinkcdc.engines.mssql.dialect import SqlServerDialect, is_finer_than_microseconds, text_literal
from airflow_provider_flinkcdc.engines.mssql.engine import CDC_JAR, url
from airflow_provider_flinkcdc.engines.mssql.heartbeat import Heartbeat, NextScan, heartbeat_ddl
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.engines.source import Moment, Source
from airflow_provider_flinkcdc.engines.source_tables import table_problems
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Refused, Rejected
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.mirror import HEARTBEAT_TABLE, Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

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
_quote = SqlServerDialect().quote


@dataclass(frozen=True, kw_only=True)
class Facts:
    database: str
    schema: str
    version: int
    cdc_enabled: bool
    is_owner: bool
    reads_changes: bool
    sees_scans: bool
    agent_runs: bool | None
    """None if the user may not ask."""
    captured: Mapping[str, Capture]


class SqlServerSource(Source):
    jars = (CDC_JAR,)
    keeps_earlier_position = False
    retention_setting = "@retention of sys.sp_cdc_change_job"
    needs_heartbeat = True
    # The reader keeps to an integer's old width, and could wrap a value.
    alike_types = ({"char", "nchar"}, {"varchar", "nvarchar"}, {"varbinary"})
    unicode_types = ("nchar", "nvarchar")
    select = staticmethod(job.select)
    key_column = staticmethod(job.key_column)

    def is_widened(self, before: Column, after: Column) -> bool:
        # A BINARY pads what it is given, and the collation chooses the code page.
        is_recoded = before.collation != after.collation and after.type not in self.unicode_types
        return after.type != "binary" and not is_recoded and super().is_widened(before, after)

    def portable(self, column: Column) -> Portable | None:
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

    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        heartbeats = {"heartbeat_table": HEARTBEAT_TABLE} if mirror.heartbeat else {}
        return Endpoint(
            engine="mssql",
            driver="com.microsoft.sqlserver.jdbc.SQLServerDriver",
            url=f"{url(address)};applicationName=flinkcdc;socketTimeout=3600000",
            user=address.user,
            password=address.password,
            session=job.READING_SESSION,
            log={"schema": engine_of(address).schema(address), **heartbeats},
        )

    def position(self, mirror: Mirror, database: Database) -> str:
        """A capture instance that has just been made begins past all that is captured so far."""
        captured, places = newest_captures(database), [last_captured(database)]
        for name in mirror.table_names:
            if not (start := captured[name].start if name in captured else None):
                raise Refused(f"SQL Server is not yet capturing `{name}`. See that its capture job runs, and retry.")
            places.append(start)
        return max(places).hex()

    def moment(self, mirror: Mirror, database: Database) -> Moment:
        return Heartbeat(database, mirror.name) if mirror.heartbeat else NextScan(database)

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        facts = _facts(database)
        return [
            *_server_problems(facts, mirror, database.address.user),
            *_capture_problems(facts, mirror),
            *table_problems(self, mirror, database),
        ]

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        lacking = mirror.heartbeat and HEARTBEAT_TABLE not in _facts(database).captured
        return heartbeat_ddl(database.schema) if lacking else ()

    def log_retention(self, database: Database) -> float | None:
        with suppress(Rejected):
            sql = "SELECT retention FROM msdb.dbo.cdc_jobs WHERE database_id = DB_ID() AND job_type = 'cleanup'"
            return next((60.0 * minutes for (minutes,) in database.rows(sql)), None)
        return None


def _server_problems(facts: Facts, mirror: Mirror, user: str) -> Iterator[Problem]:
    ask = _asking(facts)
    if {"]", "#"} & set(facts.database):
        message = f"The connector cannot name the database `{facts.database}`, for its `]` or `#`."
        yield Problem(message=message, fix="Rename the database.")
    if facts.version < 15:
        message = "A check hashes text as UTF-8, which SQL Server has from 2019 on."
        yield Problem(message=message, fix="Upgrade it. Until then the mirror runs, and checks fail.", warning=True)
    if not facts.cdc_enabled:
        yield Problem(message=f"CDC is not enabled for `{facts.database}`.", fix=f"{ask} EXEC sys.sp_cdc_enable_db;")
    elif not facts.reads_changes:
        fix = f"{ask} GRANT SELECT ON SCHEMA::cdc TO {_quote(user)};"
        yield Problem(message=f"{user} may not read the change tables.", fix=fix)
    if not (mirror.heartbeat or facts.sees_scans):
        message = f"Without heartbeats, a wait follows the capture job's scans, which {user} may not see."
        yield Problem(message=message, fix=f"{ask} GRANT {_state_right(facts.version)} TO {_quote(user)};")
    if facts.agent_runs is None:
        message = "Whether SQL Server Agent runs could not be seen. Without it no change is captured."
        yield Problem(message=message, fix="Have a DBA grant the login VIEW SERVER STATE.", warning=True)
    elif not facts.agent_runs:
        fix = "Have a DBA start its service. On Linux: mssql-conf set sqlagent.enabled true, and restart."
        yield Problem(message="SQL Server Agent is not running, so no change is captured.", fix=fix)


def _capture_problems(facts: Facts, mirror: Mirror) -> Iterator[Problem]:
    ask = _asking(facts)
    for table in mirror.tables:
        enable, capture = enabling(facts.schema, table.name), facts.captured.get(table.name)
        if capture is None:
            message = f"CDC is not enabled for `{table.name}`, or its gating role shuts the user out."
            yield Problem(message=message, fix=f"{ask} {enable};")
        elif lacking := [column.name for column in table.columns if column.name not in capture.columns]:
            instance = text_literal(f"{facts.schema}_{table.name}"[:90] + f"_{len(table.source.columns)}")
            fix = f"{ask} {enable}, @capture_instance = {instance};"
            yield Problem(message=f"The capture instance of `{table.name}` lacks {', '.join(lacking)}.", fix=fix)
    if mirror.heartbeat and HEARTBEAT_TABLE not in facts.captured and not facts.is_owner:
        fix = (
            f"{ask} {'; '.join(heartbeat_ddl(facts.schema))}; and let the user read and write that table."
            " Or declare `heartbeat: false`."
        )
        yield Problem(message="Only a db_owner may enable CDC for the heartbeat table.", fix=fix)


def _asking(facts: Facts) -> str:
    return f"Have a DBA run: USE {_quote(facts.database)};"


def _state_right(version: int) -> str:
    return "VIEW DATABASE PERFORMANCE STATE" if version >= 16 else "VIEW DATABASE STATE"


def _facts(database: Database) -> Facts:
    ((name, version, enabled, is_owner, reads_changes),) = database.rows(
        "SELECT name, CAST(SERVERPROPERTY('ProductMajorVersion') AS INT), is_cdc_enabled, IS_MEMBER('db_owner'),"
        " HAS_PERMS_BY_NAME('cdc', 'SCHEMA', 'SELECT') FROM sys.databases WHERE database_id = DB_ID()"
    )
    right = [_state_right(version)]
    sees_scans = database.rows(
        "SELECT 1 FROM sys.fn_my_permissions(NULL, 'DATABASE') WHERE permission_name = %s", right
    )
    agent_runs = None
    with suppress(Rejected):
        sql = "SELECT status FROM sys.dm_server_services WHERE servicename LIKE 'SQL Server Agent%'"
        agent_runs = next((status == 4 for (status,) in database.rows(sql)), None)
    return Facts(
        database=name,
        schema=database.schema,
        version=version,
        cdc_enabled=bool(enabled),
        is_owner=bool(is_owner),
        reads_changes=bool(reads_changes),
        sees_scans=bool(sees_scans),
        agent_runs=agent_runs,
        captured=newest_captures(database) if enabled else {},
    )
