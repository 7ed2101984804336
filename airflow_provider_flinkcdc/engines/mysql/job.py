"""How a mirror's job reads and writes MySQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.mysql.dialect import MySqlDialect
from airflow_provider_flinkcdc.engines.mysql.statements import all_digits, either
from airflow_provider_flinkcdc.engines.mysql.types import BINARIES
from airflow_provider_flinkcdc.model.job_plan import KeyColumn
from airflow_provider_flinkcdc.model.schema import Column

_dialect = MySqlDialect()
_UTC = "SET time_zone = '+00:00'"

# A key range must mean here what it meant in the session that found its bounds.
READING_SESSION = (
    _UTC,
    *MySqlDialect.exact_session,
    f"SET net_write_timeout = 3600, {either('max_execution_time', 'max_statement_time')} = 0",
)
# Strict, so that nothing is cut to fit; without NO_ZERO_DATE, so that whatever the source holds may be written.
# READ COMMITTED takes no gap locks, over which the copier's threads would deadlock.
# A TaskManager that vanishes closes no connection, so only `wait_timeout` frees the rows that it had locked.
WRITING_SESSION = (
    f"{_UTC}, foreign_key_checks = 0, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES',"
    " innodb_lock_wait_timeout = 20, lock_wait_timeout = 20, wait_timeout = 120",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
)


def select(column: Column) -> str:
    name = _dialect.quote(column.name)
    if column.type == "float" or (column.type == "double" and (column.scale is not None or _is_padded(column))):
        return all_digits(name)
    if column.type in ("bit", "year"):
        return f"CAST({name} AS UNSIGNED)"
    return f"{name} + 0" if _is_padded(column) else name


def key_column(column: Column) -> KeyColumn:
    name = _dialect.quote(column.name)
    bound, at_bound, at_value = select(column), "{}", None
    if column.type in ("enum", "set"):
        # An index orders these by their number.
        bound, at_bound, at_value = f"CAST({name} AS UNSIGNED)", "CAST({} AS UNSIGNED)", "{}"
    elif column.charset:
        # Some character sets have several codes for one character, so only the bytes mark a place.
        own = f"USING {column.charset}) COLLATE {column.collation}"
        bound, at_bound, at_value = f"HEX({name})", f"CONVERT(UNHEX({{}}) {own}", f"CONVERT({{}} {own}"
    elif column.type in BINARIES:
        bound, at_bound = f"HEX({name})", "UNHEX({})"
    elif column.type in ("float", "double"):
        at_bound = "({} + 0e0)"
    elif column.type == "decimal":
        at_bound = f"CAST({{}} AS DECIMAL({column.precision}, {column.scale}))"
    elif column.type == "time":
        at_bound = "CAST({} AS TIME(6))"
    elif column.type.endswith("int") or column.type in ("bit", "year"):
        is_unsigned = column.type == "bit" or "unsigned" in column.full_type
        at_bound = f"CAST({{}} AS {'UNSIGNED' if is_unsigned else 'SIGNED'})"
    return KeyColumn(column=column.name, quoted=name, bound=bound, at_bound=at_bound, at_value=at_value or at_bound)


def _is_padded(column: Column) -> bool:
    return column.charset is None and "zerofill" in column.full_type
