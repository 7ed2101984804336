"""Oracle as a mirror's source, through LogMiner."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from airflow_provider_flinkcdc.engines.oracle import job
from airflow_provider_flinkcdc.engines.oracle.dialect import OracleDialect, is_finer_than_microseconds
from airflow_provider_flinkcdc.engines.oracle.engine import CDC_JAR, DRIVER_JAR, container_of, url
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import engine_of, open_database
from airflow_provider_flinkcdc.engines.source import LogPosition, Moment, Source
from airflow_provider_flinkcdc.engines.source_tables import table_problems
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.job_plan import Endpoint
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_RIGHTS = ("LOGMINING", "SELECT ANY TRANSACTION", "EXECUTE_CATALOG_ROLE", "SELECT_CATALOG_ROLE")
_LONGEST_NAME = 30
_LONGEST_INLINE = {"raw": 2000, "varchar": 4000, "varchar2": 4000, "nvarchar2": 2000}
_quote = OracleDialect().quote


@dataclass(frozen=True, kw_only=True)
class Facts:
    user: str
    schema: str
    granted: frozenset[str]
    """Where LogMiner runs."""
    is_pluggable: bool
    names_its_container: bool
    archives: bool | None
    """None if the user may not ask."""
    logs_minimum: bool | None
    logs_all_columns: bool
    fully_logged: frozenset[str]
    redo_threads: int


class OracleSource(Source):
    jars = (CDC_JAR, DRIVER_JAR)
    keeps_earlier_position = False
    # The reader keeps to an integer's old width, and could wrap a value.
    alike_types = ({"char", "nchar"}, {"varchar2", "nvarchar2"}, {"raw"})
    unicode_types = ("nchar", "nvarchar2")
    select = staticmethod(job.select)
    key_column = staticmethod(job.key_column)

    def portable(self, column: Column) -> Portable | None:
        """The log lacks a LOB that did not change, and an extended string is one."""
        if (column.length or 0) > _LONGEST_INLINE.get(column.type, 2000):
            return None
        if is_finer_than_microseconds(column):
            return Portable("text", 29)
        match column.type:
            case "number" if column.scale == 0:
                digits = column.precision or 38
                return Portable("integer", 32 if digits < 10 else 64) if digits < 19 else Portable("decimal", digits, 0)
            case "number" if column.scale is not None and 0 < column.scale <= (column.precision or 38):
                return Portable("decimal", column.precision or 38, column.scale)
            case "number" | "float":
                return Portable("decimal")
            case "binary_float":
                return Portable("float")
            case "binary_double":
                return Portable("double")
            case "date" | "timestamp":
                return Portable("datetime", scale=column.scale or 0)
            case "char" | "nchar":
                return Portable("char", column.length)
            case "varchar" | "varchar2" | "nvarchar2":
                return Portable("text", column.length)
            case "raw":
                return Portable("bytes", column.length)
        return None

    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        return Endpoint(
            engine="oracle",
            driver=DRIVER_JAR.java_class,
            url=url(address),
            user=address.user,
            password=address.password,
            session=job.reading_session(engine_of(address).schema(address)),
            log={"url": url(container_of(address)), "schema": engine_of(address).schema(address)},
        )

    def position(self, mirror: Mirror, database: Database) -> str:
        return job.position(database)

    def moment(self, mirror: Mirror, database: Database) -> Moment:
        moment = LogPosition(job.current_scn(database), job.applied_through)
        if mirror.heartbeat:
            job.move_log_on(database)
        return moment

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        facts = _facts(database)
        return [*_server_problems(facts), *_mining_problems(facts, mirror), *table_problems(self, mirror, database)]


def _server_problems(facts: Facts) -> Iterator[Problem]:
    ask, everywhere = "Have a DBA run:", " CONTAINER=ALL" * facts.is_pluggable
    if lacking := ", ".join(right for right in _RIGHTS if right not in facts.granted):
        fix = f"{ask} GRANT {lacking} TO {_quote(facts.user)}{everywhere};"
        yield Problem(message=f"{facts.user} lacks {lacking}.", fix=fix)
    if facts.is_pluggable and not facts.names_its_container:
        message = "This is a pluggable database, and LogMiner runs in its container."
        yield Problem(message=message, fix="Set the connection's extra `container` to the container's service name.")
    if facts.archives is None:
        fix = f"{ask} GRANT SELECT_CATALOG_ROLE TO {_quote(facts.user)}{everywhere};"
        yield Problem(message="Whether the database archives its log could not be seen.", fix=fix)
    elif not facts.archives:
        fix = f"{ask} SHUTDOWN IMMEDIATE; STARTUP MOUNT; ALTER DATABASE ARCHIVELOG; ALTER DATABASE OPEN;"
        yield Problem(message="The database does not archive its log.", fix=fix)
    if facts.logs_minimum is False:
        yield Problem(message="Supplemental logging is off.", fix=f"{ask} ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;")
    if facts.redo_threads > 1:
        message = "This is a RAC database. A change that another instance has yet to write to its log would be missed."
        yield Problem(message=message, fix="Mirror a database that has one instance.")


def _mining_problems(facts: Facts, mirror: Mirror) -> Iterator[Problem]:
    for table in mirror.tables:
        if not (facts.logs_all_columns or table.name in facts.fully_logged):
            relation = f"{_quote(facts.schema)}.{_quote(table.name)}"
            fix = f"Have a DBA run: ALTER TABLE {relation} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS;"
            yield Problem(message=f"The log has only the changed columns of `{table.name}`.", fix=fix)
        # An excluded column counts too.
        for name in (table.name, *table.source.column_names):
            if len(name.encode()) > _LONGEST_NAME:
                message = f"`{name}` is longer than {_LONGEST_NAME} bytes, so `{table.name}` would not be mined."
                yield Problem(message=message, fix="Rename it, or leave the table out.")


def _facts(database: Database) -> Facts:
    schema = database.schema
    ((user, container),) = database.rows("SELECT USER, SYS_CONTEXT('USERENV', 'CON_ID') FROM dual")
    with open_database(container_of(database.address)) as mined:
        granted = mined.rows("SELECT privilege FROM session_privs UNION ALL SELECT role FROM session_roles")
    logged = database.rows(
        "SELECT table_name FROM all_log_groups WHERE owner = %s AND log_group_type = 'ALL COLUMN LOGGING'", [schema]
    )
    mode = minimum = every_column = threads = None
    with suppress(Rejected):
        ((mode, minimum, every_column, threads),) = database.rows(
            "SELECT log_mode, supplemental_log_data_min, supplemental_log_data_all,"
            " (SELECT COUNT(*) FROM v$thread WHERE enabled <> 'DISABLED') FROM v$database"
        )
    return Facts(
        user=user,
        schema=schema,
        granted=frozenset(name for (name,) in granted),
        is_pluggable=int(container) > 2,
        names_its_container="container" in database.address.options,
        archives=None if mode is None else mode == "ARCHIVELOG",
        logs_minimum=None if minimum is None else minimum != "NO",
        logs_all_columns=every_column == "YES",
        fully_logged=frozenset(name for (name,) in logged),
        redo_threads=threads or 1,
    )
