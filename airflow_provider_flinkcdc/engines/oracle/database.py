"""Oracle: connecting and describing. Tables are those of one schema, the user's unless the connection names another."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import oracledb

from airflow_provider_flinkcdc.engines.oracle.dialect import OracleDialect
from airflow_provider_flinkcdc.engines.sql.database import CONNECT_TIMEOUT, STATEMENT_TIMEOUT, Database, Row
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.secrets import redact

_CONNECTION_ERRORS = re.compile(r"DPY-(1001|4011|4024|6\d+)|ORA-(01033|01034|01089|03113|03114|03135|125\d\d)")
_WHOLE_LOBS = {
    oracledb.DB_TYPE_CLOB: oracledb.DB_TYPE_LONG,
    oracledb.DB_TYPE_NCLOB: oracledb.DB_TYPE_LONG_NVARCHAR,
    oracledb.DB_TYPE_BLOB: oracledb.DB_TYPE_LONG_RAW,
}
_RESULT_TYPES = {
    "varchar": "varchar2",
    "nvarchar": "nvarchar2",
    "timestamp_tz": "timestamp with time zone",
    "timestamp_ltz": "timestamp with local time zone",
}


class OracleDatabase(Database):
    dialect: OracleDialect = OracleDialect()

    def relation(self, name: str) -> str:
        return f"{self.quote(self.schema)}.{self.quote(name)}"

    def _connect(self) -> Any:
        address = self.address
        connection = oracledb.connect(
            user=address.user,
            password=address.password,
            host=address.host,
            port=address.port,
            service_name=address.database,
            tcp_connect_timeout=CONNECT_TIMEOUT,
        )
        connection.autocommit = True
        connection.call_timeout = STATEMENT_TIMEOUT * 1000
        connection.outputtypehandler = _lobs_as_values
        with connection.cursor() as cursor:
            cursor.execute(self.dialect.opening(self.schema))
        return connection

    def _translate(self, error: Exception) -> FlinkCdcError | None:
        if not isinstance(error, oracledb.Error | OSError):
            return None
        # From 23ai on, a failed conversion quotes the value.
        reason = re.sub(r"(?<=^ORA-01722).*", ": invalid number", str(error).partition("\n")[0])
        message = redact(f"{self.address}: {reason}", [self.address.password])
        lost = isinstance(error, OSError) or _CONNECTION_ERRORS.match(reason)
        return Unreachable(message) if lost else Rejected(message)

    def _bound(self, sql: str, params: Sequence[Any] | None) -> tuple[Any, ...]:
        return _numbered(sql, params), params

    def identity(self) -> str:
        facts = ", ".join(f"SYS_CONTEXT('USERENV', '{name}')" for name in ("DB_NAME", "DBID", "CON_NAME"))
        return "/".join([*map(str, self.rows(f"SELECT {facts} FROM dual")[0]), self.schema])

    def table_identity(self, name: str) -> Row:
        return (self.identity(), name)

    def table_names(self) -> list[str]:
        rows = self.rows(
            "SELECT table_name FROM all_tables WHERE owner = %s AND nested = 'NO' AND secondary = 'N'"
            " AND temporary = 'N' AND dropped = 'NO' AND iot_name IS NULL AND table_name <> 'LOG_MINING_FLUSH'"
            " ORDER BY table_name",
            [self.schema],
        )
        return [name for (name,) in rows]

    def describe(self, name: str) -> Table | None:
        columns = self.rows(
            "SELECT column_name, data_type, CASE WHEN char_length > 0 THEN char_length ELSE data_length END,"
            " data_precision, data_scale, nullable, virtual_column, default_length FROM all_tab_cols"
            " WHERE owner = %s AND table_name = %s AND hidden_column = 'NO' ORDER BY column_id",
            [self.schema, name],
        )
        if not columns:
            return None
        keys: dict[tuple[str, str], list[str]] = defaultdict(list)
        for constraint, kind, column in self.rows(
            "SELECT k.constraint_name, k.constraint_type, c.column_name FROM all_constraints k JOIN all_cons_columns c"
            " ON c.owner = k.owner AND c.constraint_name = k.constraint_name WHERE k.owner = %s AND k.table_name = %s"
            " AND k.constraint_type IN ('P', 'U') AND k.status = 'ENABLED' ORDER BY k.constraint_name, c.position",
            [self.schema, name],
        ):
            keys[constraint, kind].append(column)
        return Table(
            name=name,
            columns=tuple(map(_column, columns)),
            primary_key=next((tuple(names) for (_, kind), names in keys.items() if kind == "P"), ()),
            unique_keys=tuple(tuple(names) for (_, kind), names in keys.items() if kind == "U"),
        )

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        with self.cursor() as cursor:
            cursor.parse(f"SELECT * FROM (\n{sql}\n) q WHERE 1 = 0")
            return tuple(map(_result_column, cursor.description))

    def estimate_rows(self, table: str, condition: str | None = None) -> int | None:
        sql = "SELECT num_rows FROM all_tables WHERE owner = %s AND table_name = %s"
        return next((rows or None for (rows,) in self.rows(sql, [self.schema, table])), None)

    def indexed_times(self, table: str) -> dict[str, bool]:
        rows = self.rows(
            "SELECT c.column_name FROM all_ind_columns i JOIN all_tab_cols c ON c.owner = i.table_owner"
            " AND c.table_name = i.table_name AND c.column_name = i.column_name WHERE i.table_owner = %s"
            " AND i.table_name = %s AND i.column_position = 1 AND SUBSTR(c.data_type, 1, 4) IN ('DATE', 'TIME')",
            [self.schema, table],
        )
        return {name: False for (name,) in rows}


def _numbered(sql: str, params: Sequence[Any] | None) -> str:
    numbers = count(1)
    return sql if params is None else re.sub("%[%s]", lambda mark: f":{next(numbers)}" if mark[0] == "%s" else "%", sql)


def _lobs_as_values(cursor: Any, metadata: Any) -> Any:
    whole = _WHOLE_LOBS.get(metadata.type_code)
    return whole and cursor.var(whole, arraysize=cursor.arraysize)


def _column(row: Row) -> Column:
    name, data_type, length, precision, scale, nullable, virtual, default_length = row
    type_ = re.sub(r"\(\d+\)", "", data_type).lower()
    is_sized = type_ in ("char", "nchar", "varchar2", "nvarchar2", "raw")
    digits = f"({precision or '*'},{scale})" if type_ == "number" and scale is not None else ""
    return Column(
        name=name,
        type=type_,
        full_type=data_type + (f"({length})" if is_sized else digits),
        nullable=nullable == "Y",
        length=length if is_sized else None,
        precision=precision,
        scale=scale,
        generated=virtual == "YES",
        has_default=bool(default_length),
    )


def _result_column(field: Any) -> Column:
    name = field.type.name.removeprefix("DB_TYPE_").lower()
    type_ = _RESULT_TYPES.get(name, name)
    # A computed number has a precision of 0, whatever its scale says.
    return Column(name=field.name, type=type_, full_type=type_, scale=field.scale if field.precision else None)
