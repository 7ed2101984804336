"""SQL Server's SQL for reading and hashing rows exactly. Hashing needs the UTF-8 collations of SQL Server 2019."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_provider_flinkcdc.engines.sql.dialect import DATE_TIME, DATES, NUMBER, NUMBERS, STRINGS, Dialect, Kind
from airflow_provider_flinkcdc.model.schema import Column

_KINDS = {
    name: kind
    for kind, names in {
        Kind.INTEGER: "bit tinyint smallint int bigint",
        Kind.DECIMAL: "decimal numeric money smallmoney",
        Kind.FLOAT: "real",
        Kind.DOUBLE: "float",
        Kind.DATE: "date",
        Kind.DATETIME: "datetime datetime2 smalldatetime datetimeoffset",
        Kind.TIME: "time",
        Kind.CHAR: "char nchar",
        Kind.UUID: "uniqueidentifier",
        Kind.BYTES: "binary varbinary image timestamp",
    }.items()
    for name in names.split()
}
_PLAIN = re.compile(r"[ -&(-\[\]-~]*")  # Printable ASCII without a quote or a backslash, which can join two lines.
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


def is_finer_than_microseconds(column: Column) -> bool:
    """No target has such a type, so the value is copied and compared as text."""
    return column.type in ("datetime2", "time") and (column.scale or 0) > 6


def text_literal(text: str) -> str:
    return "N'" + text.replace("'", "''") + "'"


class SqlServerDialect(Dialect):
    read_only_session = repair_session = ()
    date_order = "SET DATEFORMAT ymd"
    """Otherwise the login's language decides whether a datetime's '2026-01-02' is in February."""

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def kind(self, column: Column) -> Kind:
        return Kind.TEXT if is_finer_than_microseconds(column) else _KINDS.get(column.type, Kind.TEXT)

    def is_large(self, column: Column) -> bool:
        bounded = column.type in ("uniqueidentifier", "datetime2", "time", "timestamp")
        return self.kind(column) in STRINGS and not bounded and (column.length or 4097) > 4096

    def cell(self, column: Column) -> str:
        name, kind = self.quote(column.name), self.kind(column)
        if column.type == "datetimeoffset":
            name = f"CAST(SWITCHOFFSET({name}, '+00:00') AS DATETIME2(7))"
        moment = f"CONVERT(VARCHAR(27), {name}, 121)"
        if is_finer_than_microseconds(column):
            return moment
        if kind in (Kind.DATETIME, Kind.TIME):
            width = 19 if kind is Kind.DATETIME else 8
            return f"LEFT({moment}, {width}) + {_without_last_zeros(f'SUBSTRING({moment}, {width + 1}, 8)')}"
        if kind is Kind.DECIMAL and column.scale:
            # As text, money keeps only two of its four digits.
            exact = f"CAST({name} AS DECIMAL(19, 4))" if column.type.endswith("money") else name
            return _without_last_zeros(f"CAST({exact} AS VARCHAR(41))")
        return {
            Kind.INTEGER: f"CAST({name} AS VARCHAR(41))",
            Kind.DECIMAL: f"CAST({name} AS VARCHAR(41))",
            Kind.FLOAT: f"CONVERT(VARCHAR(32), CAST({name} AS FLOAT), 3)",
            Kind.DOUBLE: f"CONVERT(VARCHAR(32), {name}, 3)",
            Kind.DATE: f"CONVERT(CHAR(10), {name}, 23)",
            Kind.CHAR: f"RTRIM(CAST({name} AS NVARCHAR(MAX)))",
            Kind.UUID: f"LOWER(CAST({name} AS CHAR(36)))",
            Kind.BYTES: f"CAST({name} AS VARBINARY(MAX))",
        }.get(kind, f"CAST({name} AS NVARCHAR(MAX))")

    def literal(self, column: Column, value: str | bytes) -> str | None:
        kind = self.kind(column)
        if kind is Kind.BYTES:
            return self.binary(value if isinstance(value, bytes) else value.encode())
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        if kind in NUMBERS:
            return text if NUMBER.fullmatch(text) else None
        if kind in DATES or column.type == "datetime2":
            # With a T, it is read alike in every language. As its own type, a datetime's .003 finds itself.
            return f"TRY_CAST('{text.replace(' ', 'T')}' AS {column.full_type})" if DATE_TIME.fullmatch(text) else None
        if kind is Kind.UUID and not _UUID.fullmatch(text):
            return None
        if _PLAIN.fullmatch(text):
            # An N before it would keep a varchar's index from being used.
            return f"'{text}'"
        return f"CAST({self.binary(text.encode('utf-16-le'))} AS NVARCHAR(MAX))"

    def can_name(self, column: Column, text: str) -> bool:
        return self.kind(column) is not Kind.TEXT or column.type in ("varchar", "nvarchar", "datetime2", "time")

    def spelled(self, cell: str) -> str:
        return f"CAST({_utf8(cell)} AS VARBINARY(MAX))"

    def sha256(self, data: str) -> str:
        return f"HASHBYTES('SHA2_256', {data})"

    def hex(self, data: str) -> str:
        return f"LOWER(CONVERT(VARCHAR(64), {data}, 2))"

    def concatenated(self, first: str, second: str) -> str:
        return f"({first} + {second})"

    def store_secret(self, padded: bytes) -> str:
        return f"EXEC sp_set_session_context N'flinkcdc_secret', {self.binary(padded)}"

    def secret_part(self, start: int, length: int) -> str:
        return f"SUBSTRING(CAST(SESSION_CONTEXT(N'flinkcdc_secret') AS VARBINARY(8000)), {start}, {length})"

    def binary(self, value: bytes) -> str:
        return f"0x{value.hex()}"

    def hashed(self, column: Column, peer: Column | None, *, large: bool) -> list[str]:
        kind, value = self.kind(column), self.cell(column)
        if kind not in STRINGS:
            return [f"COALESCE({value}, 'N')"]
        value = value if kind is Kind.BYTES else _utf8(value)
        length = f"COALESCE(CAST(DATALENGTH({value}) AS VARCHAR(20)), 'N')"
        if kind is Kind.BYTES:
            return [length, _md5(value)]
        return [length, f"CASE WHEN DATALENGTH({value}) > 1024 THEN {_md5(value)} ELSE {value} END" if large else value]

    def digest(self, parts: Sequence[str]) -> str:
        # CONCAT_WS takes from 2 to 254 values.
        while len(parts) > 200:
            parts = [f"CONCAT_WS(',', {', '.join(parts[:200])})", *parts[200:]]
        joined = f"CONCAT_WS(',', {', '.join(parts)}, CAST(NULL AS VARCHAR(1)))"
        return f"CONVERT(BIGINT, CONVERT(BINARY(8), '0' + LEFT({_md5(joined)}, 15), 2))"

    def divide(self, dividend: str, divisor: int) -> str:
        # A constant past 32 bits would be a decimal, and the quotient too.
        return f"({dividend} / CAST({divisor} AS BIGINT))"

    def modulo(self, dividend: str, divisor: int) -> str:
        return f"({dividend} % {divisor})"

    def digest_sum(self, digest: str) -> str:
        return f"SUM(CAST({digest} AS DECIMAL(38, 0)))"

    def day(self, cell: str) -> str:
        return f"LEFT({cell}, 10)"

    def group_by_first(self, expression: str) -> str:
        return f"GROUP BY {expression}"

    def total(self, column: Column) -> str:
        name = self.quote(column.name)
        return self.digest_sum(name) if self.kind(column) is Kind.INTEGER else f"SUM({name})"

    def limit(self, count: int, offset: int = 0) -> str:
        return f"OFFSET {offset} ROWS FETCH NEXT {count} ROWS ONLY"

    def any_rows(self, count: int) -> str:
        return f"ORDER BY (SELECT NULL) {self.limit(count)}"


def _without_last_zeros(text: str) -> str:
    """Of text with a point and no space. Before 2022, RTRIM trims only spaces."""
    for character in "0.":
        text = f"REPLACE(RTRIM(REPLACE({text}, '{character}', ' ')), ' ', '{character}')"
    return text


def _utf8(text: str) -> str:
    return f"CAST(CAST({text} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2_UTF8 AS VARCHAR(MAX))"


def _md5(data: str) -> str:
    return f"LOWER(CONVERT(CHAR(32), HASHBYTES('MD5', {data}), 2))"
