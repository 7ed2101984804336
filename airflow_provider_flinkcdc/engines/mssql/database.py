"""SQL Server: connecting and describing. Tables are those of one schema, `dbo` unless the connection names another."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pymssql

from airflow_provider_flinkcdc.engines.mssql import freetds
from airflow_provider_flinkcdc.engines.mssql.dialect import SqlServerDialect, text_literal
from airflow_provider_flinkcdc.engines.sql.database import CONNECT_TIMEOUT, STATEMENT_TIMEOUT, Database, Row
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.secrets import redact

# FreeTDS's own: timed out, read or write failed, cannot connect, unexpected end, and a dead process.
_CONNECTION_ERRORS = {20002, 20003, 20004, 20006, 20009, 20017, 20047}
# Failed conversions and duplicate keys, whose messages quote the value.
_DATA_ERRORS = {245, 248, 2601, 2627, 2628}
_SIZED = ("char", "varchar", "nchar", "nvarchar", "binary", "varbinary")
_TIMED = ("time", "datetime2", "datetimeoffset")


class SqlServerDatabase(Database):
    dialect = SqlServerDialect()

    def relation(self, name: str) -> str:
        return f"{self.quote(self.schema)}.{self.quote(name)}"

    def _connect(self) -> Any:
        address = self.address
        with freetds.configured_for(address):
            connection = pymssql.connect(
                server=address.host,
                port=str(address.port),
                user=address.user,
                password=address.password,
                database=address.database,
                login_timeout=CONNECT_TIMEOUT,
                timeout=STATEMENT_TIMEOUT,
                autocommit=True,
            )
        with connection.cursor() as cursor:
            cursor.execute(SqlServerDialect.date_order)
        return connection

    def _translate(self, error: Exception) -> FlinkCdcError | None:
        if not isinstance(error, pymssql.Error):
            return None
        # A failed login has its number and message in a tuple.
        number, *rest = error.args[0] if isinstance(error.args[0], tuple) else error.args
        text = rest[0].decode(errors="replace") if rest and isinstance(rest[0], bytes) else str(number)
        reason = " ".join((text.partition("DB-Lib error message")[0] or text).split())
        if number in _DATA_ERRORS:
            reason = re.sub(r"['(].*", "'***'", reason)
        message = redact(f"{self.address}: {reason}", [self.address.password])
        lost = number in _CONNECTION_ERRORS or isinstance(error, pymssql.InterfaceError)
        return Unreachable(message) if lost else Rejected(message)

    def _bound(self, sql: str, params: Sequence[Any] | None) -> tuple[Any, ...]:
        return (_filled(sql, params),)

    def identity(self) -> str:
        """The family survives a restore and a failover, which keep the log's positions too."""
        sql = "SELECT CAST(family_guid AS CHAR(36)), DB_NAME() FROM sys.database_recovery_status"
        return "/".join([*self.rows(f"{sql} WHERE database_id = DB_ID()")[0], self.schema])

    def table_identity(self, name: str) -> Row:
        return self.rows("SELECT @@SERVERNAME, DB_NAME(), OBJECT_ID(%s)", [self.relation(name)])[0]

    def table_names(self) -> list[str]:
        sql = "SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID(%s) AND is_ms_shipped = 0 ORDER BY name"
        return [name for (name,) in self.rows(sql, [self.schema])]

    def describe(self, name: str) -> Table | None:
        columns = self.rows(
            "SELECT name, COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)), max_length, [precision], scale,"
            " is_nullable, collation_name, is_computed, CASE WHEN default_object_id <> 0 OR is_identity = 1 THEN 1"
            " ELSE 0 END FROM sys.columns WHERE object_id = OBJECT_ID(%s) ORDER BY column_id",
            [self.relation(name)],
        )
        if not columns:
            return None
        keys: dict[tuple[int, bool], list[str]] = defaultdict(list)
        for index, primary, column in self.rows(
            "SELECT i.index_id, i.is_primary_key, COL_NAME(c.object_id, c.column_id) FROM sys.indexes i"
            " JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id"
            " WHERE i.object_id = OBJECT_ID(%s) AND i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0"
            " AND c.key_ordinal > 0 ORDER BY i.index_id, c.key_ordinal",
            [self.relation(name)],
        ):
            keys[index, primary].append(column)
        return Table(
            name=name,
            columns=tuple(map(_column, columns)),
            primary_key=next((tuple(names) for (_, primary), names in keys.items() if primary), ()),
            unique_keys=tuple(tuple(names) for (_, primary), names in keys.items() if not primary),
        )

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        # The function reports a bad query as a row, so the server is made to judge it first.
        self.rows(f"SELECT * FROM (\n{sql}\n) q WHERE 1 = 0")
        columns = self.rows(
            "SELECT name, TYPE_NAME(system_type_id), max_length, [precision], scale, is_nullable, collation_name, 0, 0"
            " FROM sys.dm_exec_describe_first_result_set(%s, NULL, 0) ORDER BY column_ordinal",
            [sql],
        )
        return tuple(map(_column, columns))

    def estimate_rows(self, table: str, condition: str | None = None) -> int | None:
        sql = "SELECT SUM([rows]) FROM sys.partitions WHERE object_id = OBJECT_ID(%s) AND index_id IN (0, 1)"
        ((rows,),) = self.rows(sql, [self.relation(table)])
        return rows or None

    def indexed_times(self, table: str) -> dict[str, bool]:
        rows = self.rows(
            "SELECT c.name FROM sys.index_columns i JOIN sys.columns c ON c.object_id = i.object_id"
            " AND c.column_id = i.column_id WHERE i.object_id = OBJECT_ID(%s) AND i.key_ordinal = 1"
            " AND TYPE_NAME(c.system_type_id) IN ('datetime', 'datetime2', 'smalldatetime')",
            [self.relation(table)],
        )
        return {name: False for (name,) in rows}


def _filled(sql: str, params: Sequence[str | int] | None) -> str:
    """Given parameters, even None, pymssql replaces each `%s` and `%d`, inside strings too, and knows no `%%`."""
    if params is None:
        return sql
    return sql % tuple(text_literal(value) if isinstance(value, str) else int(value) for value in params)


def _column(row: Row) -> Column:
    name, type_, size, precision, scale, nullable, collation, computed, has_default = row
    length = size // (2 if type_.startswith("n") else 1) if type_ in _SIZED and size > 0 else None
    if type_ in _SIZED:
        full_type = f"{type_}({length or 'max'})"
    elif type_ in ("decimal", "numeric"):
        full_type = f"{type_}({precision},{scale})"
    else:
        full_type = f"{type_}({scale})" if type_ in _TIMED else type_
    return Column(
        name=name,
        type=type_,
        full_type=full_type,
        nullable=bool(nullable),
        length=length,
        precision=precision or None,
        scale=scale,
        collation=collation,
        generated=bool(computed),
        has_default=bool(has_default),
    )
