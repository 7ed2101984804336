"""PostgreSQL's SQL for reading, hashing and writing rows exactly."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime

from airflow_provider_flinkcdc.engines.sql.dialect import DATE_TIME, DATES, NUMBER, NUMBERS, STRINGS, Dialect, Kind
from airflow_provider_flinkcdc.model.schema import Column

_INTEGER_RANGES = {"int2": range(-(2**15), 2**15), "int4": range(-(2**31), 2**31), "int8": range(-(2**63), 2**63)}
_KINDS = {
    **dict.fromkeys((*_INTEGER_RANGES, "bool"), Kind.INTEGER),
    "numeric": Kind.DECIMAL,
    "float4": Kind.FLOAT,
    "float8": Kind.DOUBLE,
    "date": Kind.DATE,
    "timestamp": Kind.DATETIME,
    "timestamptz": Kind.DATETIME,
    "time": Kind.TIME,
    "interval": Kind.TIME,
    "bpchar": Kind.CHAR,
    "uuid": Kind.UUID,
    "json": Kind.JSON,
    "jsonb": Kind.JSON,
    "bytea": Kind.BYTES,
}
_SECRET = "flinkcdc.secret"
_PLAIN_TEXTS = ("text", "varchar", "citext", "name", "enum")
_LABEL = re.compile(r"'((?:[^']|'')*)'")
_UUID = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
_TIME_OF_DAY = re.compile(r"([01][0-9]|2[0-3]):.*|24:00:00")


class PostgresDialect(Dialect):
    # Compiling a statement that runs once over one chunk costs more than it saves.
    read_only_session = ("SET default_transaction_read_only = on", "SET jit = off")
    repair_session = ("SET lock_timeout = '50s'",)
    insert_clause = "OVERRIDING SYSTEM VALUE VALUES"

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def kind(self, column: Column) -> Kind:
        if column.type == "bit" and column.length and column.length <= 64:
            return Kind.INTEGER
        return _KINDS.get(column.type, Kind.TEXT)

    def is_large(self, column: Column) -> bool:
        return self.kind(column) in STRINGS and column.type != "uuid" and (column.length or 4097) > 4096

    def cell(self, column: Column) -> str:
        name = self.quote(column.name)
        if column.type == "bit" and self.kind(column) is Kind.INTEGER:
            return f"mod({name}::int8::numeric + {2**64}, {2**64})::text"
        # A composite value with a NULL in it `IS NULL` too.
        printed = f"CASE num_nulls({name}) WHEN 0 THEN concat({name}) END"
        return {
            "bytea": name,
            "bool": f"{name}::int::text",
            "numeric": f"trim_scale({name})::text",
            "float4": f"replace({name}::float8::text, 'e+', 'e')",
            "float8": f"replace({name}::text, 'e+', 'e')",
            "timestamptz": f"({name} AT TIME ZONE 'UTC')::text",
        }.get(column.type, f"{name}::text" if self._casts_as_it_prints(column) else printed)

    def _casts_as_it_prints(self, column: Column) -> bool:
        """An `inet`, for one, does not."""
        return column.type in _PLAIN_TEXTS or self.kind(column) is not Kind.TEXT

    def as_text(self, column: Column) -> Column:
        return column.but(type="varbit") if column.type in ("bit", "interval") else column

    def literal(self, column: Column, value: str | bytes) -> str | None:
        kind = self.kind(column)
        if kind is Kind.BYTES:
            return self.binary(value if isinstance(value, bytes) else value.encode())
        if isinstance(value, bytes):
            return f"convert_from(decode('{value.hex()}', 'hex'), 'UTF8')" if kind in STRINGS else None
        if not _can_hold(column, kind, value):
            return None
        if column.type == "bit" and kind is Kind.INTEGER:
            return f"B'{int(value):0{column.length}b}'"
        return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"

    def can_name(self, column: Column, text: str) -> bool:
        # Text that an unknown type or the database's encoding cannot hold would fail the whole statement.
        kind = self.kind(column)
        if kind is Kind.JSON or (kind is Kind.TEXT and column.type not in _PLAIN_TEXTS):
            return False
        return text.isascii() or kind is Kind.BYTES or column.charset in ("UTF8", "SQL_ASCII")

    def spelled(self, cell: str) -> str:
        return f"convert_to({cell}, 'UTF8')"

    def sha256(self, data: str) -> str:
        return f"sha256({data})"

    def hex(self, data: str) -> str:
        return f"encode({data}, 'hex')"

    def concatenated(self, first: str, second: str) -> str:
        return f"({first} || {second})"

    def draw_pad(self, size: int) -> tuple[str, ...]:
        # Some bits of a UUID are fixed.
        drawn = f"left(string_agg(md5(gen_random_uuid()::text || gen_random_uuid()), ''), {2 * size})"
        return (f"SELECT set_config('{_SECRET}', {drawn}, false) FROM generate_series(0, {size // 16})",)

    def store_secret(self, padded: bytes) -> str:
        bits = f"('x' || current_setting('{_SECRET}'))::bit({8 * len(padded)}) # X'{padded.hex()}'"
        # The first four bytes are the length.
        return f"SELECT set_config('{_SECRET}', encode(substr(varbit_send({bits}), 5), 'hex'), false) IS NULL"

    def secret_part(self, start: int, length: int) -> str:
        return f"(SELECT substr(decode(current_setting('{_SECRET}'), 'hex'), {start}, {length}))"

    def binary(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def hashed(self, column: Column, peer: Column | None, *, large: bool) -> list[str]:
        kind, value = self.kind(column), self.cell(column)
        if kind not in STRINGS:
            return [f"COALESCE({value}, 'N')" if column.nullable else value]
        length = f"COALESCE(octet_length({value})::text, 'N')"
        if kind is Kind.BYTES:
            return [length, f"md5({value})"]
        if large:
            value = f"CASE WHEN octet_length({value}) > 1024 THEN md5(convert_to({value}, 'UTF8')) ELSE {value} END"
        # Columns of different collations cannot be joined into one string otherwise.
        return [length, f'{value} COLLATE "C"']

    def digest(self, parts: Sequence[str]) -> str:
        # A function takes at most 100 arguments.
        while len(parts) > 90:
            parts = [f"concat_ws(',', {', '.join(parts[:90])})", *parts[90:]]
        return f"('x' || left(md5(convert_to(concat_ws(',', {', '.join(parts)}), 'UTF8')), 15))::bit(60)::int8"

    def json_array(self, value: str) -> str:
        return f"json_agg({value})::text"

    def json_object(self, key: str, value: str) -> str:
        return f"json_object_agg({key}, {value})::text"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} / {divisor})" if divisor < 2**63 else f"div({dividend}, {divisor})"

    def time_limit(self, seconds: float) -> str:
        return f"SET statement_timeout = {max(1, round(seconds * 1000))}"

    def total(self, column: Column) -> str:
        if column.type == "float4":
            return f"SUM({self.quote(column.name)}::float8)"
        return f"SUM({self.cell(column)}::numeric)" if column.type in ("bool", "bit") else super().total(column)

    def beyond(self, names: Sequence[str], literals: Sequence[str], operator: str) -> str:
        # Only this form starts an index scan at the position.
        return f"(({', '.join(names)}) {operator} ({', '.join(literals)}))"


def _can_hold(column: Column, kind: Kind, value: str) -> bool:
    """Naming a value that the type lacks is an error here, where MySQL would just find no row."""
    if kind is Kind.INTEGER:
        allowed = _INTEGER_RANGES.get(column.type) or range(2 ** (column.length or 1))
        return bool(re.fullmatch(r"-?[0-9]{1,20}", value)) and int(value) in allowed
    if kind in NUMBERS:
        return bool(NUMBER.fullmatch(value)) or value in ("NaN", "Infinity", "-Infinity")
    if kind in DATES:
        if not DATE_TIME.fullmatch(value):
            return bool(re.fullmatch(r"-?infinity|[0-9]{4,}-[-0-9:. ]+( BC)?", value))
        try:
            datetime.fromisoformat(value)
        except ValueError:
            return False
    if column.type == "enum":
        return value.replace("'", "''") in _LABEL.findall(column.full_type)
    if column.type == "time":
        return bool(_TIME_OF_DAY.fullmatch(value))
    return bool(_UUID.fullmatch(value)) if column.type == "uuid" else "\0" not in value
