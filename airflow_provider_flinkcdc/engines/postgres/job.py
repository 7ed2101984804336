"""How a mirror's job reads and writes PostgreSQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.postgres.dialect import PostgresDialect
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.job_plan import KeyColumn
from airflow_provider_flinkcdc.model.schema import Column

_quote = PostgresDialect().quote

# The log spells a value as its session would print it, so the copier and the log's reader both have these.
_SPELLING = (
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;"
    " SET bytea_output = 'hex'; SET standard_conforming_strings = on; SET statement_timeout = 0"
)
READING_SESSION = (f"{_SPELLING}; SET jit = off",)
# A TaskManager that vanishes closes no connection, so only a timeout frees the rows that it had locked.
WRITING_SESSION = (
    f"{_SPELLING}; SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '120s';"
    " SET default_transaction_isolation = 'read committed'",
)


def select(column: Column) -> str:
    return _quote(column.name)


def key_column(column: Column) -> KeyColumn:
    """The server reads an untyped literal as the column's own type."""
    name = _quote(column.name)
    at_value = "decode({}, 'hex')" if column.type == "bytea" else "{}"
    return KeyColumn(column=column.name, quoted=name, bound=f"{name}::text", at_bound="{}", at_value=at_value)


def end_of_log(database: Database) -> int:
    """A position past every commit so far, which the log's reader will reach."""
    ((written, flushed),) = database.rows(
        "SELECT pg_current_wal_insert_lsn() - '0/0', pg_current_wal_flush_lsn() - '0/0'"
    )
    if written > flushed:
        # Only flushed WAL is sent. A transaction with an id has it flushed soon, and changes no table.
        database.rows("SELECT txid_current()")
    return int(written)
