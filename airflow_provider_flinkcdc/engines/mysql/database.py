"""MySQL: connecting and describing."""

from __future__ import annotations

import re
import ssl
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pymysql
from pymysql.constants import CR, ER, FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from airflow_provider_flinkcdc.engines.certificates import ca_file
from airflow_provider_flinkcdc.engines.mysql.cascades import cascading_keys
from airflow_provider_flinkcdc.engines.mysql.commits import unseen_commits
from airflow_provider_flinkcdc.engines.mysql.dialect import MySqlDialect
from airflow_provider_flinkcdc.engines.mysql.statements import SERVER, either, log_status
from airflow_provider_flinkcdc.engines.sql.database import (
    CONNECT_TIMEOUT,
    STATEMENT_TIMEOUT,
    BulkDescribed,
    CascadingKey,
    Row,
    remembered,
)
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.secrets import redact
from airflow_provider_flinkcdc.model.tls import TlsMode

# Shutting down, too many connections, and the client's own "cannot connect" and "connection lost".
_CONNECTION_ERRORS = {0, 1040, 1053, 2003, 2006, 2013, 2055, 4031}
# Duplicate, invalid, unconvertible and out-of-range values, whose messages quote the value.
_DATA_ERRORS = {1062, 1292, 1300, 1366, 1367, 1411, 1525, 1569, 1586, 1690, 1761, 1762, 1859, 1977, 3141, 3854}
# A value may hold quotes itself, so all is masked but a closing name.
_QUOTED_DATA = re.compile(r"""['"].*?( for (?:key|column) '[^']*'(?: at row [0-9]+)?)?\Z""", re.DOTALL)
_BINARY_CHARSET = 63
_RESULT_TYPES = {
    getattr(FIELD_TYPE, code): name
    for name, codes in {
        "bigint": "TINY SHORT INT24 LONG LONGLONG",
        "decimal": "DECIMAL NEWDECIMAL",
        "char": "STRING",
        "varchar": "VARCHAR VAR_STRING ENUM SET NULL",
        "text": "TINY_BLOB BLOB MEDIUM_BLOB LONG_BLOB",
        **{name: name.upper() for name in ("float", "double", "bit", "year", "json", "geometry")},
        **{name: name.upper() for name in ("date", "time", "datetime", "timestamp")},
    }.items()
    for code in codes.split()
}


def connect(address: DatabaseAddress, *, timeout: float = STATEMENT_TIMEOUT, **options: Any) -> Any:
    if address.tls.mode is not TlsMode.OFF:
        # Left to make its own context, PyMySQL loads the machine's authorities each time, and then uses none of them.
        try:
            return _open(address, timeout, ssl=_tls_context(address), **options)
        except pymysql.OperationalError as error:
            if address.tls.is_required or error.args[0] != CR.CR_SSL_CONNECTION_ERROR:
                raise
    return _open(address, timeout, ssl_disabled=True, **options)


def _open(address: DatabaseAddress, timeout: float, **options: Any) -> Any:
    # The greeting is read under the short timeout: a port that accepts and stays silent must not hold us for long.
    connection: Any = pymysql.connect(
        host=address.host,
        port=address.port,
        user=address.user,
        # PyMySQL would encode a str as Latin-1, where the server and the JDBC driver use UTF-8.
        password=address.password.encode(),
        database=address.database,
        charset="utf8mb4",
        connect_timeout=CONNECT_TIMEOUT,
        read_timeout=CONNECT_TIMEOUT,
        write_timeout=timeout,
        **options,
    )
    connection._read_timeout = timeout
    return connection


def _tls_context(address: DatabaseAddress) -> ssl.SSLContext:
    """Given one, PyMySQL refuses a server without TLS, from its version 1.2 on."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = address.tls.mode is TlsMode.VERIFY_FULL
    if address.tls.verifies:
        context.load_verify_locations(ca_file(address))
    else:
        context.verify_mode = ssl.CERT_NONE
    return context


_COLUMN = (
    "column_name, data_type, column_type, is_nullable = 'YES', character_maximum_length, numeric_precision,"
    " COALESCE(numeric_scale, datetime_precision), character_set_name, collation_name,"
    " INSTR(extra, 'STORED GENERATED') OR INSTR(extra, 'VIRTUAL GENERATED'),"
    " column_default IS NOT NULL /*M! AND column_default <> 'NULL'*/ OR INSTR(extra, 'auto_increment'),"
    " /*!80003 srs_id, */ NULL"
)
_IN_HOME = "table_schema = COALESCE(%s, DATABASE())"
_TABLES = "('BASE TABLE', 'SYSTEM VERSIONED')"
_OF_TABLE = f"{_IN_HOME} AND table_name = %s"


class MySqlDatabase(BulkDescribed):
    dialect = MySqlDialect()
    logs_every_change = False
    home_key = "database"
    columns_query = f"SELECT {_COLUMN} FROM information_schema.columns WHERE {_OF_TABLE} ORDER BY ordinal_position"

    def _connect(self) -> Any:
        return connect(self.address, autocommit=True, init_command="SET time_zone = '+00:00'")

    def _translate(self, error: Exception) -> FlinkCdcError | None:
        if not isinstance(error, pymysql.MySQLError | OSError):
            return None
        reason = str(error.args[-1] or "the connection was lost")
        if error.args[0] in _DATA_ERRORS:
            reason = _QUOTED_DATA.sub(r"'***'\1", reason)
        if error.args[0] == ER.DBACCESS_DENIED_ERROR:
            reason += ". Check the database's name, and grant the user at least SELECT on it."
        message = redact(f"{self.address}: {reason}", [self.address.password])
        lost = isinstance(error, OSError) or error.args[0] in _CONNECTION_ERRORS
        return Unreachable(message) if lost and "CERTIFICATE_VERIFY_FAILED" not in reason else Rejected(message)

    @remembered
    def identity(self) -> str:
        ((server, database),) = self.rows(f"SELECT {SERVER}, DATABASE()")
        return f"{server}/{database}"

    def carries_on(self, identity: str) -> bool:
        """A promoted replica has the GTIDs of the server that it followed. The job sees if they are enough."""
        server, _, database = identity.partition("/")
        has_followed = either("OR @@gtid_mode = 'ON' AND INSTR(@@global.gtid_executed, server) > 0", "")
        query = f"SELECT DATABASE(), {SERVER} = server {has_followed} FROM (SELECT CAST(%s AS BINARY) AS server) given"
        return bool(server) and self.rows(query, [server]) == [(database, 1)]

    def table_identity(self, name: str) -> Row:
        ((folds_case,),) = self.rows("SELECT @@lower_case_table_names")
        home, bare_name = self.locate(name)
        place = (home or self.own_home, bare_name)
        return (self.identity().partition("/")[0], *(map(str.lower, place) if folds_case else place))

    @remembered
    def table_names(self) -> list[str]:
        return [name for name, _ in self.rows(f"SHOW FULL TABLES WHERE Table_type IN {_TABLES}")]

    def view_names(self) -> list[str]:
        return sorted(name for name, _ in self.rows(f"SHOW FULL TABLES WHERE Table_type NOT IN {_TABLES}"))

    @remembered
    def tables_everywhere(self) -> Collection[tuple[str, str]]:
        own = "'mysql', 'sys', 'information_schema', 'performance_schema'"
        query = f"SELECT table_schema, table_name FROM information_schema.tables WHERE table_type IN {_TABLES}"
        return set(self.rows(f"{query} AND table_schema NOT IN ({own})"))

    @remembered
    def indexes(self, table: str) -> Mapping[str, tuple[str, ...]]:
        found = self._indexes(_OF_TABLE + " AND index_type IN ('BTREE', 'HASH')", self.locate(table))
        return {name: columns for (_, name), columns in found.items()}

    def unsteady_functions(self, names: Collection[str]) -> list[str]:
        query = "SELECT LOWER(routine_name) FROM information_schema.routines WHERE is_deterministic = 'NO'"
        own = self.rows(f"{query} AND routine_schema = DATABASE()") if names else []
        return sorted(name for name in names if (name,) in own)

    def unlogged_cascades(self, table: str) -> list[CascadingKey]:
        return cascading_keys(self, table)

    def _describe(self, home: str | None, name: str | None) -> dict[str, Table]:
        scope, place = (_IN_HOME, [home]) if name is None else (_OF_TABLE, [home, name])
        columns: dict[str, list[Column]] = defaultdict(list)
        query = f"SELECT table_name, {_COLUMN} FROM information_schema.columns WHERE {scope} ORDER BY ordinal_position"
        for table, *column in self.rows(query, place):
            columns[table].append(Column.of(column))
        keys: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
        for (table, index), key in self._indexes(f"{scope} AND non_unique = 0", place).items() if columns else ():
            keys[table][index] = key
        return {
            table: Table(
                name=table,
                columns=tuple(own),
                primary_key=keys[table].pop("PRIMARY", ()),
                unique_keys=tuple(keys[table].values()),
            )
            for table, own in columns.items()
        }

    def _indexes(self, condition: str, params: Sequence[object]) -> dict[tuple[str, str], tuple[str, ...]]:
        found: dict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)
        for table, index, column in self.rows(
            "SELECT table_name, index_name, COALESCE(column_name, '(expression)') FROM information_schema.statistics"
            f" WHERE {condition} ORDER BY index_name, seq_in_index",
            params,
        ):
            found[table, index] += (column,)
        return found

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        with self.cursor() as cursor:
            cursor.execute(f"SELECT * FROM (\n{sql}\n) q LIMIT 0")
            # The DB-API description does not tell text from bytes.
            return tuple(map(_result_column, cursor._result.fields))

    @remembered
    def estimate_rows(self, table: str, condition: str | None = None) -> int | None:
        # information_schema's figure is cached for a day.
        with self.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute(f"EXPLAIN SELECT 1 FROM {self.relation(table)} WHERE {condition or 'TRUE'}")
            plan = cursor.fetchone()
            return round(int(plan.get("rows") or 0) * float(plan.get("filtered") or 100) / 100) or None

    def indexed_times(self, table: str) -> dict[str, bool]:
        rows = self.rows(
            f"SELECT column_name, extra FROM information_schema.columns WHERE {_OF_TABLE}"
            " AND data_type IN ('datetime', 'timestamp') AND column_key <> ''",
            self.locate(table),
        )
        return {name: "on update" in extra.lower() for name, extra in rows}

    def log_position(self) -> tuple[str, ...]:
        ((server,),) = self.rows(f"SELECT {SERVER}")
        return (server, *(str(part) for row in self.rows(log_status(self)) for part in row[:2]))

    def unseen_commits(self, table: str) -> Iterator[None]:
        return unseen_commits(self)

    def has_applied(self, position: tuple[str, ...]) -> bool | None:
        with self.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute("SHOW REPLICA STATUS")
            channels = [row for row in cursor.fetchall() if row.get("Source_UUID") == position[0]]
        if not channels or len(position) < 3:
            return None
        file, offset = channels[0]["Relay_Source_Log_File"], int(channels[0]["Exec_Source_Log_Pos"])
        return (len(file), file, offset) >= (len(position[1]), position[1], int(position[2]))

    def write_lax(self, sql: str, values: int) -> None:
        verb, _, rest = sql.partition(" ")
        self.execute(f"{verb} IGNORE {rest}")
        # IGNORE turns every error into a warning, and each of those values gives one.
        if len(warnings := self.rows("SHOW WARNINGS")) > values:
            codes = ", ".join(str(code) for _, code, _ in warnings)
            raise Rejected(f"{self.address}: the row would be changed or skipped (MySQL's errors {codes}).")

    def stream(self, sql: str) -> Iterator[Row]:
        with self.cursor(SSCursor) as cursor:
            cursor.execute(sql)
            yield from cursor.fetchall_unbuffered()


def _result_column(field: Any) -> Column:
    type_ = _RESULT_TYPES.get(field.type_code, "text")
    if field.charsetnr == _BINARY_CHARSET:
        type_ = {"char": "binary", "varchar": "varbinary", "text": "blob"}.get(type_, type_)
    return Column(name=field.name, type=type_, full_type=f"{type_} zerofill" if field.flags & FLAG.ZEROFILL else type_)
