"""MySQL: connecting and describing."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pymysql

from airflow_provider_flinkcdc.databases.base import CONNECT_TIMEOUT, STATEMENT_TIMEOUT, Database, Row
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.secrets import redact

# Shutting down, too many connections, and the client's own "cannot connect" and "connection lost".
_CONNECTION_ERRORS = {0, 1040, 1053, 2003, 2006, 2013, 2055, 4031}


def connect(address: DatabaseAddress, *, timeout: float = STATEMENT_TIMEOUT, **options: Any) -> Any:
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
        ssl_ca=address.ssl_ca,
        ssl_verify_cert=bool(address.ssl_ca) or None,
        ssl_verify_identity=bool(address.ssl_ca) or None,
        **options,
    )
    connection._read_timeout = timeout
    return connection


class MySql(Database):
    def _connect(self) -> Any:
        return connect(self.address, autocommit=True, init_command="SET time_zone = '+00:00'")

    def _translate(self, error: Exception) -> FlinkCdcError | None:
        if not isinstance(error, pymysql.MySQLError | OSError):
            return None
        message = redact(f"{self.address}: {error.args[-1] or 'the connection was lost'}", [self.address.password])
        lost = isinstance(error, OSError) or error.args[0] in _CONNECTION_ERRORS
        return Unreachable(message) if lost else Rejected(message)

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def identity(self) -> str:
        ((server, database),) = self.rows("SELECT @@server_uuid, DATABASE()")
        return f"{server}/{database}"

    def table_names(self) -> list[str]:
        return [name for name, _ in self.rows("SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'")]

    def describe(self, name: str) -> Table | None:
        columns = self.rows(
            "SELECT column_name, data_type, column_type, is_nullable, character_maximum_length, numeric_precision,"
            " COALESCE(numeric_scale, datetime_precision), character_set_name, collation_name, extra,"
            " column_default IS NOT NULL, /*!80003 srs_id, */ NULL FROM information_schema.columns"
            " WHERE table_schema = DATABASE() AND table_name = %s ORDER BY ordinal_position",
            [name],
        )
        if not columns:
            return None
        keys: dict[str, list[str]] = defaultdict(list)
        for index, column in self.rows(
            "SELECT index_name, COALESCE(column_name, '(expression)') FROM information_schema.statistics"
            " WHERE table_schema = DATABASE() AND table_name = %s AND non_unique = 0 ORDER BY index_name, seq_in_index",
            [name],
        ):
            keys[index].append(column)
        return Table(
            name=name,
            columns=tuple(map(_column, columns)),
            primary_key=tuple(keys.pop("PRIMARY", ())),
            unique_keys=tuple(map(tuple, keys.values())),
        )


def _column(row: Row) -> Column:
    name, type_, full_type, nullable, length, precision, scale, charset, collation, extra, default, srid, *_ = row
    return Column(
        name=name,
        type=type_,
        full_type=full_type,
        nullable=nullable == "YES",
        length=length,
        precision=precision,
        scale=scale,
        charset=charset,
        collation=collation,
        generated="STORED GENERATED" in extra or "VIRTUAL GENERATED" in extra,
        has_default=bool(default) or "auto_increment" in extra,
        srid=srid,
    )
