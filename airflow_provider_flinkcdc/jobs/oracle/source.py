"""Oracle as a mirror's source, through LogMiner."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.oracle_dialect import OracleDialect, is_finer_than_microseconds
from airflow_provider_flinkcdc.jobs import spelling
from airflow_provider_flinkcdc.jobs.connectors import JDBC, Jar
from airflow_provider_flinkcdc.jobs.debezium import DebeziumSource, field
from airflow_provider_flinkcdc.jobs.feed import Carried, Portable
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_CDC = Jar("the Oracle CDC connector", "org.apache.flink:flink-sql-connector-oracle-cdc:3.5.0", "oracle-cdc")
_DRIVER = Jar("Oracle's JDBC driver", "com.oracle.database.jdbc:ojdbc8:19.3.0.0", java_class="oracle.jdbc.OracleDriver")
# The connector keeps a small table of its own, LOG_MINING_FLUSH.
_RIGHTS = ("CREATE TABLE", "FLASHBACK ANY TABLE", "LOGMINING", "SELECT ANY TRANSACTION")
_ROLES = ("EXECUTE_CATALOG_ROLE", "SELECT_CATALOG_ROLE")
# LogMiner passes over longer names in silence, and the connector folds others to upper case.
_MINED_NAME = re.compile(r"[A-Z][A-Z0-9_$#]{0,29}")
_ALREADY_DONE = re.compile("ORA-00955|ORA-32588")
_quote = OracleDialect().quote


@dataclass(frozen=True, kw_only=True)
class Facts:
    user: str
    schema: str
    granted: frozenset[str]
    is_pluggable: bool
    names_its_container: bool
    archives: bool | None
    """None if the user may not ask."""
    logs_minimum: bool | None
    logs_all_columns: bool
    fully_logged: frozenset[str]


class OracleSource(DebeziumSource):
    jars = (_CDC, JDBC, _DRIVER)
    connector = "oracle-cdc"

    def portable(self, column: Column) -> Portable | None:
        """The log lacks a LOB that did not change, and has a zoned timestamp in its own zone."""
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

    def from_log(self, column: Column) -> Carried:
        if is_finer_than_microseconds(column):
            return Carried(spelling.moment(field(column.name), 9))
        value = super().from_log(column)
        # Trimmed, a CHAR of spaces is NULL to Oracle, and so to a backfill and a check.
        return Carried(f"NULLIF({value.sql}, '')") if self.kind(column) == "char" else value

    def reader_options(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, tables: str
    ) -> dict[str, str]:
        return {
            "table-name": tables,
            # The other strategy writes the whole dictionary to the redo log at every switch.
            "debezium.log.mining.strategy": "online_catalog",
            "debezium.database.tablename.case.insensitive": "false",
        }

    def server_problems(self, mirror: Mirror, database: Database) -> Iterator[Problem]:
        return problems_from(_facts(database), mirror)

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        name = mirror.marker_table.upper()
        if not mirror.heartbeat or name in _facts(database).fully_logged:
            return ()
        columns = "TOKEN CHAR(32) PRIMARY KEY, PIPELINE VARCHAR2(100) NOT NULL, WRITTEN_AT NUMBER(18) NOT NULL"
        creation = () if database.describe(name) else (f"CREATE TABLE {database.relation(name)} ({columns})",)
        return (*creation, _logging(database.address.schema, name))

    def run_ddl(self, database: Database, statement: str) -> None:
        try:
            database.execute(statement)
        except Rejected as rejection:
            if not _ALREADY_DONE.search(str(rejection)):
                raise

    def log_retention(self, database: Database) -> float | None:
        """RMAN's policy cannot be seen from here."""
        return None


def problems_from(facts: Facts, mirror: Mirror) -> Iterator[Problem]:
    ask, everywhere = "Have a DBA run:", " CONTAINER=ALL" * facts.is_pluggable
    needed = (*_RIGHTS, *_ROLES, *(["SET CONTAINER"] * facts.is_pluggable))
    if lacking := ", ".join(right for right in needed if right not in facts.granted):
        fix = f"{ask} GRANT {lacking} TO {_quote(facts.user)}{everywhere};"
        yield Problem(message=f"{facts.user} lacks {lacking}.", fix=fix)
    if facts.is_pluggable and not facts.names_its_container:
        message = "This is a pluggable database, and LogMiner runs in its container."
        yield Problem(message=message, fix="Set the connection's extra `container` to the container's service name.")
    if facts.archives is None:
        fix = f"{ask} GRANT SELECT ON V_$DATABASE TO {_quote(facts.user)}{everywhere};"
        yield Problem(message="Whether the database archives its log could not be seen.", fix=fix)
    elif not facts.archives:
        fix = f"{ask} SHUTDOWN IMMEDIATE; STARTUP MOUNT; ALTER DATABASE ARCHIVELOG; ALTER DATABASE OPEN;"
        yield Problem(message="The database does not archive its log.", fix=fix)
    if facts.logs_minimum is False:
        yield Problem(message="Supplemental logging is off.", fix=f"{ask} ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;")
    for table in mirror.tables:
        if not (facts.logs_all_columns or table.name in facts.fully_logged):
            message = f"The log has only the changed columns of `{table.name}`."
            yield Problem(message=message, fix=f"{ask} {_logging(facts.schema, table.name)};")
        for name in (table.name, *(column.name for column in table.columns)):
            if not _MINED_NAME.fullmatch(name):
                message = f"`{name}` is not a plain upper-case name of at most 30 characters, so it would not be mined."
                yield Problem(message=message, fix="Rename it, or leave it out.")


def _facts(database: Database) -> Facts:
    schema = database.address.schema
    ((user, container),) = database.rows("SELECT USER, SYS_CONTEXT('USERENV', 'CON_ID') FROM dual")
    granted = database.rows("SELECT privilege FROM session_privs UNION ALL SELECT role FROM session_roles")
    logged = database.rows(
        "SELECT table_name FROM all_log_groups WHERE owner = %s AND log_group_type = 'ALL COLUMN LOGGING'", [schema]
    )
    mode = minimum = every_column = None
    with suppress(Rejected):
        sql = "SELECT log_mode, supplemental_log_data_min, supplemental_log_data_all FROM v$database"
        ((mode, minimum, every_column),) = database.rows(sql)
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
    )


def _logging(schema: str, table: str) -> str:
    return f"ALTER TABLE {_quote(schema)}.{_quote(table)} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS"
