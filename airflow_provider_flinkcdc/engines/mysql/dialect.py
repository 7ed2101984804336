"""MySQL's SQL for reading, hashing and writing rows exactly."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_provider_flinkcdc.engines.mysql.json_numbers import fragile_numbers
from airflow_provider_flinkcdc.engines.mysql.statements import all_digits, either
from airflow_provider_flinkcdc.engines.sql.dialect import (
    DATE_TIME,
    DATES,
    NUMBER,
    NUMBERS,
    STRINGS,
    Cell,
    Dialect,
    Kind,
)
from airflow_provider_flinkcdc.model.schema import Column

_SPATIAL = "geometry point linestring polygon multipoint multilinestring multipolygon geomcollection geometrycollection"
_LARGE = frozenset(f"text mediumtext longtext blob mediumblob longblob json {_SPATIAL}".split())
_KINDS = {
    name: kind
    for kind, names in {
        Kind.INTEGER: "tinyint smallint mediumint int bigint year bit",
        Kind.DECIMAL: "decimal",
        Kind.FLOAT: "float",
        Kind.DOUBLE: "double",
        Kind.DATE: "date",
        Kind.DATETIME: "datetime timestamp",
        Kind.TIME: "time",
        Kind.CHAR: "char",
        Kind.JSON: "json",
        Kind.UUID: "uuid",
        Kind.BYTES: f"binary varbinary tinyblob blob mediumblob longblob {_SPATIAL}",
    }.items()
    for name in names.split()
}
_UTF8 = ("utf8mb4", "utf8mb3", "utf8", "ascii")
# These have several codes for one character, so text that is converted back may name another row.
_AMBIGUOUS_CHARSETS = ("cp932", "eucjpms", "sjis", "ujis", "big5")
_PLAIN = re.compile(r"[ -&(-\[\]-~]*")  # Printable ASCII without a quote or a backslash.
_EMPTY_LABEL = re.compile(r"enum\(('([^']|'')*',)*''[,)]")
_UNCUT = 2**30
_ZERO_IS_NULL = " with NULL for zero"


def has_binary_labels(column: Column) -> bool:
    return column.type in ("enum", "set") and column.charset is None


def is_zero_date(name: str) -> str:
    return f"(YEAR({name}) * MONTH({name}) * DAYOFMONTH({name}) = 0)"


def _text(value: str) -> str:
    return f"'{value}'" if _PLAIN.fullmatch(value) else f"_utf8mb4 X'{value.encode().hex()}'"


def _joined(parts: Sequence[str]) -> str:
    # As bytes, no part is converted. A binary literal would not do, since it yields to a column's character set.
    return f"CONCAT_WS(CAST(',' AS BINARY), {', '.join(parts)})"


class MySqlDialect(Dialect):
    # Zero dates must be nameable, and a CHAR must not come back padded. How SQL is parsed stays the server's choice.
    exact_session = (
        "SET sql_mode = CONCAT_WS(',', 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', "
        + ", ".join(
            f"IF(FIND_IN_SET('{mode}', @@sql_mode), '{mode}', NULL)"
            for mode in ("ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE")
        )
        + f")/*M! , group_concat_max_len = {_UNCUT}*/",
    )
    block_session = (f"SET group_concat_max_len = {_UNCUT}",)
    read_only_session = ("SET SESSION TRANSACTION READ ONLY",)
    # READ COMMITTED takes no gap locks, which could deadlock with the stream's inserts.
    repair_session = ("SET foreign_key_checks = 0", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def kind(self, column: Column) -> Kind:
        if has_binary_labels(column):
            return Kind.BYTES
        return _KINDS.get(column.type, Kind.TEXT)

    def is_large(self, column: Column) -> bool:
        return column.type in _LARGE or (column.length or 0) > 4096

    def cell(self, column: Column) -> str:
        value = self._value(column)
        return value if self.kind(column) in STRINGS else f"CONCAT({value})"

    def _value(self, column: Column) -> str:
        name, kind = self.quote(column.name), self.kind(column)
        if kind in (Kind.FLOAT, Kind.DOUBLE):
            return f"TRIM(TRAILING '.0' FROM {all_digits(name)})"
        if column.type in ("bit", "year"):
            return f"CAST({name} AS UNSIGNED)"
        if kind in NUMBERS and "zerofill" in column.full_type:
            name = f"({name} + 0)"
        if column.full_type.endswith(_ZERO_IS_NULL):
            name = f"IF({is_zero_date(name)}, NULL, CONCAT({name}))"
        if kind in (Kind.DECIMAL, Kind.DATETIME, Kind.TIME) and column.scale != 0:
            trimmed = f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {name}))"
            return trimmed if column.scale else f"IF(LOCATE('.', {name}), {trimmed}, CONCAT({name}))"
        return name

    def literal(self, column: Column, value: str | bytes) -> str | None:
        kind = self.kind(column)
        if kind is Kind.BYTES:
            return self.binary(value if isinstance(value, bytes) else value.encode())
        if isinstance(value, bytes):
            return f"CONVERT(X'{value.hex()}' USING utf8mb4)" if kind in STRINGS else None
        if kind in NUMBERS:
            if not NUMBER.fullmatch(value):
                return None
            return f"{value}e0" if kind in (Kind.FLOAT, Kind.DOUBLE) and "e" not in value.lower() else value
        if kind in DATES and not DATE_TIME.fullmatch(value):
            return None
        if kind is Kind.JSON and (numbers := fragile_numbers(value)):
            patches = ", ".join(f"{_text(path)}, {number}" for path, number in numbers.items())
            return None if None in numbers.values() else f"JSON_REPLACE({_text(value)}, {patches})"
        return _text(value)

    def comparand(self, column: Column, value: str | bytes) -> str | None:
        literal = self.literal(column, value)
        if literal is None or value.isascii() or column.charset in (None, "utf8mb4"):
            return literal
        # Comparing a column with a character outside its set is an error, not a mismatch.
        return f"CONVERT({literal} USING {column.charset}) COLLATE {column.collation}"

    def can_name(self, column: Column, text: str) -> bool:
        # A query's decimal, which has no declared precision, is compared with more digits than it shows.
        if column.type == "json" or (column.type == "decimal" and column.precision is None):
            return False
        return text.isascii() or column.charset not in _AMBIGUOUS_CHARSETS

    def spelled(self, cell: str) -> str:
        return f"CAST(CONVERT({cell} USING utf8mb4) AS BINARY)"

    def sha256(self, data: str) -> str:
        return f"UNHEX(SHA2({data}, 256))"

    def hex(self, data: str) -> str:
        return f"LOWER(HEX({data}))"

    def concatenated(self, first: str, second: str) -> str:
        return f"CONCAT({first}, {second})"

    def draw_pad(self, size: int) -> tuple[str, ...]:
        return f"SET @flinkcdc_secret = RANDOM_BYTES({size})", "SELECT HEX(@flinkcdc_secret)"

    def store_secret(self, padded: bytes) -> str:
        # MariaDB has XOR only for numbers.
        words = (
            f"LPAD(HEX(CAST(CONV(HEX({self.secret_part(at + 1, 8)}), 16, 10) AS UNSIGNED)"
            f" ^ {int.from_bytes(padded[at : at + 8])}), 16, '0')"
            for at in range(0, len(padded), 8)
        )
        return f"SET @flinkcdc_secret = UNHEX(CONCAT({', '.join(words)}))"

    def secret_part(self, start: int, length: int) -> str:
        return f"SUBSTR(@flinkcdc_secret, {start}, {length})"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def as_bytes(self, column: Column) -> Column:
        return column.model_copy(update={"type": "binary"}) if column.type == "bit" else column

    def without_zero_dates(self, column: Column) -> Column:
        return column.but(full_type=column.full_type + _ZERO_IS_NULL, nullable=True)

    def is_lax(self, column: Column, value: Cell) -> bool:
        # What a session that is not strict stores for a wrong label.
        return column.type == "enum" and value in ("", b"") and not _EMPTY_LABEL.match(column.full_type)

    def hashed(self, column: Column, peer: Column | None, *, large: bool) -> list[str]:
        kind, value = self.kind(column), self._value(column)
        if kind in STRINGS:
            if kind is Kind.BYTES:
                return [f"IFNULL(LENGTH({value}), 'N')", f"MD5({value})"]
            if column.charset not in _UTF8:
                value = f"CONVERT({value} USING utf8mb4)"
            # A concatenation longer than max_allowed_packet would be NULL, and drop out of a sum.
            if large:
                short = f"IF(LENGTH({value}) > 1024, MD5({value}), CAST({value} AS BINARY))"
                return [f"IFNULL(LENGTH({value}), 'N')", short]
            return [f"IFNULL(LENGTH({value}), 'N')" if column.nullable else f"LENGTH({value})", value]
        if kind in (Kind.DECIMAL, Kind.DATETIME, Kind.TIME) and peer and peer.full_type == column.full_type:
            value = self.quote(column.name)
        return [f"IFNULL({value}, 'N')" if column.nullable else value]

    def digest(self, parts: Sequence[str]) -> str:
        return f"CAST(CONV(LEFT(MD5({_joined(parts)}), 15), 16, 10) AS SIGNED)"

    def block_digest(self, parts: Sequence[str]) -> str:
        # Each row passes through a field whose width the server estimates. The NULL makes sure that it fits.
        rows = f"GROUP_CONCAT({_joined([*parts, 'CAST(NULL AS BINARY(1000000))'])})"
        # A pooler may drop the session's setting, and the rest of the rows would then be cut off silently.
        return f"IF(@@group_concat_max_len >= {_UNCUT}, SHA1({rows}), NULL)"

    def json_array(self, value: str) -> str:
        return f"JSON_ARRAYAGG({value})"

    def json_object(self, key: str, value: str) -> str:
        return f"JSON_OBJECTAGG({key}, {value})"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} DIV {divisor})"

    def time_limit(self, seconds: float) -> str:
        millis = max(1, round(seconds * 1000))
        return "SET " + either(f"max_execution_time = {millis}", f"max_statement_time = {millis / 1000}")

    def sortable(self, column: Column) -> Column:
        # An index orders an ENUM or a SET by its number, while `>` with a string compares labels.
        if column.type in ("enum", "set"):
            return column.model_copy(update={"type": "bit", "charset": None})
        return column
