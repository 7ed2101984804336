"""The readers of a mirror's batch job."""

from __future__ import annotations

import zlib
from contextlib import suppress
from dataclasses import replace

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.mysql_dialect import MySqlDialect
from airflow_provider_flinkcdc.flink.sql import create_table, identifier
from airflow_provider_flinkcdc.jobs.feed import Carried, Feed, Part, Piece
from airflow_provider_flinkcdc.jobs.mysql import jdbc
from airflow_provider_flinkcdc.jobs.mysql.ddl import quote
from airflow_provider_flinkcdc.jobs.mysql.types import for_select
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror

# The driver's sign to stream a result, not to hold it.
_ROW_BY_ROW = str(-(2**31))
# A key range must mean here what it meant in the session that found its bounds.
_READING_SESSION = ",".join([jdbc.UTC_SESSION, *(sql.removeprefix("SET ") for sql in MySqlDialect.exact_session)])
# Waking up takes a tenth of a millisecond or more, which would swamp a shorter sleep.
_SHORTEST_SLEEP = 0.004


def end_batch_reads(mirror: Mirror, source: Database) -> None:
    """Lets a batch job that is cancelling or failing end now. Would fail one that is running.

    The driver closes a result by reading the rest of it, and a throttled one comes no faster for that.
    """
    sql = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"
    for (connection,) in source.rows(f"{sql} AND LOCATE(%s, info)", [_tag(mirror)]):
        # It may have ended meanwhile.
        with suppress(Rejected):
            source.execute(f"KILL CONNECTION {int(connection)}")


def _tag(mirror: Mirror) -> str:
    """Tells this mirror's queries from all others in the source's process list."""
    return f"flinkcdc backfill {zlib.crc32(f'{mirror.name} {mirror.target_identity}'.encode()):08x}"


def rows(
    mirror: Mirror, source: DatabaseAddress, reader: str, piece: Piece, seconds_per_row: float, *, portable: bool
) -> tuple[Part, Feed]:
    table = mirror.table(piece.table)
    fields = {}
    for place, column in enumerate(table.columns):
        field = for_select(column, quote(column.name))
        if portable and column.type == "bit":
            field = Carried(f"CAST({quote(column.name)} + 0 AS CHAR)")
        if seconds_per_row and column.name == table.key[0]:
            # Flink would drop a column that only slept.
            field = replace(field, sql=f"IF({_sleep(seconds_per_row)}, {field.sql}, {field.sql})")
        fields[f"flinkcdc {place}"] = field
    selected = ", ".join(f"{field.sql} AS {quote(name)}" for name, field in fields.items())
    query = f"SELECT {selected} FROM {quote(table.name)} WHERE {piece.condition or 'TRUE'}"
    # Without escape processing, the driver leaves the braces in a condition alone.
    options = jdbc.jdbc_options(source, _READING_SESSION, processEscapeCodesForPrepStmts="false") | {
        "table-name": _as_table_name(table.name, query, _tag(mirror)),
        "scan.fetch-size": _ROW_BY_ROW,
    }
    # A DOUBLE is written as text, which keeps the sign of zero.
    written = {name: "BYTES" if field.type == "BYTES" else "STRING" for name, field in fields.items()}
    values = {
        column.name: Carried(f"CAST({identifier(name)} AS {type_})", type_)
        for column, (name, type_) in zip(table.columns, written.items(), strict=True)
    }
    ddl = create_table(reader, {name: field.type for name, field in fields.items()}, options)
    return Part((ddl,)), Feed(values, identifier(reader))


def _sleep(seconds: float) -> str:
    """Takes this long on average. Rows are drawn, not counted: a counter makes MySQL gather the whole result first."""
    if seconds >= _SHORTEST_SLEEP:
        return f"SLEEP({seconds})"
    return f"RAND() < {seconds / _SHORTEST_SLEEP} AND SLEEP({_SHORTEST_SLEEP})"


def _as_table_name(table: str, query: str, tag: str) -> str:
    """The connector takes no query, only a name to put between backticks: so this starts and ends with a name.

    MySQL drops the two joins when it plans, and streams the query's rows.
    """
    clause = f"{quote(table)} AS `{tag}` RIGHT JOIN ({query}) AS `chosen` ON FALSE CROSS JOIN (SELECT 1) AS `once`"
    return clause[1:-1]
