"""Oracle's SQL for reading and hashing rows exactly."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_provider_flinkcdc.engines.sql.dialect import DATE_TIME, DATES, NUMBER, NUMBERS, STRINGS, Dialect, Kind
from airflow_provider_flinkcdc.model.schema import Column

_KINDS = {
    "number": Kind.DECIMAL,
    "float": Kind.DECIMAL,
    "binary_float": Kind.FLOAT,
    "binary_double": Kind.DOUBLE,
    # It has a time of day.
    "date": Kind.DATETIME,
    "timestamp": Kind.DATETIME,
    "timestamp with time zone": Kind.DATETIME,
    "timestamp with local time zone": Kind.DATETIME,
    "char": Kind.CHAR,
    "nchar": Kind.CHAR,
    "raw": Kind.BYTES,
    "blob": Kind.BYTES,
}
_LOBS = ("clob", "nclob", "blob")
# Without the S, a year before 1 would read as one after it. The sign of any other is a space.
SECONDS = "SYYYY-MM-DD HH24:MI:SS"
_WITH_A_POINT = "'NLS_NUMERIC_CHARACTERS=''.,'''"
_NOT_FINITE = "BINARY_DOUBLE_NAN, 'NaN', BINARY_DOUBLE_INFINITY, 'Infinity', -BINARY_DOUBLE_INFINITY, '-Infinity'"
_PLAIN = re.compile(r"[ -&(-~]*")
_MAX_LIST = 1000
_MAX_TEXT = 4000


def is_finer_than_microseconds(column: Column) -> bool:
    """No target has such a type, so the value is copied and compared as text."""
    return column.type == "timestamp" and (column.scale or 0) > 6


class OracleDialect(Dialect):
    """Oracle has no empty string: it stores NULL, and so that is what a mirror copies and a check expects."""

    exact_session = ("ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_SORT = BINARY NLS_COMP = BINARY",)
    read_only_session = repair_session = ()

    def opening(self, schema: str) -> str:
        """What a session runs first. With these formats, a `where` compares a time with text as other engines do."""
        seconds = SECONDS.removeprefix("S")
        return (
            f"ALTER SESSION SET TIME_ZONE = '+00:00' CURRENT_SCHEMA = {self.quote(schema)} NLS_CALENDAR = 'GREGORIAN'"
            f" NLS_DATE_FORMAT = '{seconds}' NLS_TIMESTAMP_FORMAT = '{seconds}.FF'"
            f" NLS_TIMESTAMP_TZ_FORMAT = '{seconds}.FF TZH:TZM'"
        )

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def kind(self, column: Column) -> Kind:
        if column.type == "number" and column.scale == 0:
            return Kind.INTEGER
        return Kind.TEXT if is_finer_than_microseconds(column) else _KINDS.get(column.type, Kind.TEXT)

    def is_large(self, column: Column) -> bool:
        return column.type in _LOBS or (column.length or 0) > 4096

    def cell(self, column: Column) -> str:
        name, kind = self.quote(column.name), self.kind(column)
        if is_finer_than_microseconds(column):
            return f"LTRIM(TO_CHAR({name}, '{SECONDS}.FF9'))"
        if kind in (Kind.FLOAT, Kind.DOUBLE):
            wide = f"TO_BINARY_DOUBLE({name})"
            return f"DECODE({wide}, {_NOT_FINITE}, TRIM(TO_CHAR({wide}, '9D9999999999999999EEEE', {_WITH_A_POINT})))"
        if kind in NUMBERS:
            # Oracle writes a half as `.5`. It knows only nine groups, so \10 is the first and a zero.
            text = f"TO_CHAR({name}, 'TM9', {_WITH_A_POINT})"
            return text if kind is Kind.INTEGER else rf"REGEXP_REPLACE({text}, '^(-?)[.]', '\10.')"
        if column.type == "date":
            return f"LTRIM(TO_CHAR({name}, '{SECONDS}'))"
        if kind is Kind.DATETIME:
            moment = f"SYS_EXTRACT_UTC({name})" if column.type.endswith("zone") else name
            return f"RTRIM(RTRIM(LTRIM(TO_CHAR({moment}, '{SECONDS}.FF9')), '0'), '.')"
        if kind is Kind.CHAR:
            # Trimmed to nothing, a blank one would be NULL.
            return f"NVL(RTRIM({name}), SUBSTR({name}, 1, 1))"
        return name if column.type in (*_LOBS, "raw", "varchar2", "nvarchar2") else f"TO_CHAR({name})"

    def literal(self, column: Column, value: str | bytes) -> str | None:
        kind = self.kind(column)
        if not value:
            return "' '" if kind is Kind.CHAR else None
        if kind is Kind.BYTES:
            return self.binary(value if isinstance(value, bytes) else value.encode())
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        if kind in NUMBERS:
            return text if NUMBER.fullmatch(text) else None
        if kind in DATES or is_finer_than_microseconds(column):
            if not DATE_TIME.fullmatch(text) or text.startswith("0000"):
                return None
            moment = f"TIMESTAMP '{text}{' 00:00:00' * (len(text) == 10)}'"
            # Otherwise the column would be converted, and its index not used.
            return f"CAST({moment} AS DATE)" if column.type == "date" else moment
        if _PLAIN.fullmatch(text):
            return f"'{text}'"
        units = text.encode("utf-16-be").hex(" ", 2).split()
        escaped = "UNISTR('" + "".join(f"\\{unit}" for unit in units) + "')"
        # Only two values of fixed width are compared without their padding.
        return f"CAST({escaped} AS NCHAR({len(units)}))" if kind is Kind.CHAR else escaped

    def can_name(self, column: Column, text: str) -> bool:
        return self.kind(column) is not Kind.TEXT or column.type in ("varchar2", "nvarchar2", "timestamp")

    def spelled(self, cell: str) -> str:
        return f"UTL_I18N.STRING_TO_RAW({cell}, 'AL32UTF8')"

    def sha256(self, data: str) -> str:
        return f"CASE WHEN {data} IS NOT NULL THEN STANDARD_HASH({data}, 'SHA256') END"

    def hex(self, data: str) -> str:
        return f"LOWER(RAWTOHEX({data}))"

    def concatenated(self, first: str, second: str) -> str:
        return f"CASE WHEN {second} IS NOT NULL THEN UTL_RAW.CONCAT({first}, {second}) END"

    def store_secret(self, padded: bytes) -> str:
        return f"CALL DBMS_SESSION.SET_CONTEXT('CLIENTCONTEXT', 'flinkcdc_secret', '{padded.hex()}')"

    def secret_part(self, start: int, length: int) -> str:
        return f"HEXTORAW(SUBSTR(SYS_CONTEXT('CLIENTCONTEXT', 'flinkcdc_secret'), {2 * start - 1}, {2 * length}))"

    def select(self, expression: str) -> str:
        return f"SELECT {expression} FROM dual"

    def binary(self, value: bytes) -> str:
        return f"HEXTORAW('{value.hex()}')"

    def hashed(self, column: Column, peer: Column | None, *, large: bool) -> list[str]:
        """Where this gives other parts than the target does, the row is fetched and compared instead."""
        kind, value = self.kind(column), self.cell(column)
        if kind not in STRINGS:
            return [f"NVL({value}, 'N')"]
        if column.type in _LOBS:
            return [f"CASE WHEN {value} IS NULL THEN 'N' ELSE 'LOB' END"]
        if kind is Kind.BYTES:
            return [f"NVL(TO_CHAR(LENGTH(RAWTOHEX({value})) / 2), 'N')", f"NVL2({value}, {_md5(value)}, NULL)"]
        value = f"TO_CHAR({value})" if column.type.startswith("n") else value
        short = f"CASE WHEN LENGTHB({value}) > 1024 THEN {_md5(value)} ELSE {value} END" if large else value
        return [f"NVL(TO_CHAR(LENGTHB({value})), 'N')", short]

    def digest(self, parts: Sequence[str]) -> str:
        """Text holds 4,000 bytes, so a longer row gets a digest that no other engine gives."""
        size = " + ".join(f"NVL(LENGTHB({part}), 0)" for part in parts)
        # `||` takes NULL for nothing, and so would keep the comma. An empty part is NULL here, and not elsewhere.
        joined = " || ".join("','" if part == "''" else f"NVL2({part}, ',' || {part}, NULL)" for part in parts)
        number = f"TO_NUMBER(SUBSTR({_md5(f'SUBSTR({joined}, 2)')}, 1, 15), '{'x' * 15}')"
        return f"(CASE WHEN {size} < {_MAX_TEXT - len(parts)} THEN {number} ELSE -1 END)"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"TRUNC({dividend} / {divisor})"

    def group_by_first(self, expression: str) -> str:
        return f"GROUP BY {expression}"

    def total(self, column: Column) -> str:
        # The driver would fetch a fraction as a float.
        return f"TO_CHAR(SUM({self.quote(column.name)}), 'TM9')"

    def one_of(self, expression: str, literals: Sequence[str]) -> str:
        lists = (literals[start : start + _MAX_LIST] for start in range(0, len(literals), _MAX_LIST))
        return "(" + " OR ".join(Dialect.one_of(self, expression, some) for some in lists) + ")"

    def limit(self, count: int, offset: int = 0) -> str:
        return f"OFFSET {offset} ROWS FETCH NEXT {count} ROWS ONLY"


def _md5(value: str) -> str:
    return f"LOWER(RAWTOHEX(STANDARD_HASH({value}, 'MD5')))"
