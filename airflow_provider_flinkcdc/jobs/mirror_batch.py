"""A mirror's batch job, which upserts the source's current rows."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_provider_flinkcdc.databases.predicate import one_expression
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table, identifier
from airflow_provider_flinkcdc.jobs import mysql_jdbc
from airflow_provider_flinkcdc.jobs.mirror_target import quote
from airflow_provider_flinkcdc.jobs.mysql_types import for_select
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable

# The driver's sign to stream a result, not to hold it.
_ROW_BY_ROW = str(-(2**31))


def batch_script(
    mirror: Mirror, source: DatabaseAddress, target: DatabaseAddress, tables: Sequence[str], where: str | None
) -> Script:
    """`tables` are source names, all of them when empty. MySQL evaluates `where`, in UTC."""
    known = [table.name for table in mirror.tables]
    for name in tables:
        if name not in known:
            raise DeclarationError(f"{mirror.name} does not mirror a table `{name}`.{did_you_mean(name, known)}")
    condition = "TRUE" if where is None else one_expression(where)
    setup: list[str] = []
    inserts = []
    for table in mirror.tables:
        if not tables or table.name in tables:
            *ddl, insert = _copy(table, source, target, condition)
            setup += ddl
            inserts.append(insert)
    config = {
        **mysql_jdbc.EXACT_SQL,
        "pipeline.name": f"{mirror.name}-backfill",
        "execution.runtime-mode": "batch",
        "parallelism.default": "1",
        "table.exec.resource.default-parallelism": "1",
        "restart-strategy.type": "none",
    }
    return Script(config=config, setup=tuple(setup), inserts=tuple(inserts), secrets=(source.password, target.password))


def _copy(table: MirroredTable, source: DatabaseAddress, target: DatabaseAddress, condition: str) -> list[str]:
    """The reader's DDL, the writer's, and the INSERT."""
    reader, writer = f"for {table.target}", f"to {table.target}"
    fields = {
        f"flinkcdc {number}": for_select(column, quote(column.name)) for number, column in enumerate(table.columns)
    }
    selected = ", ".join(f"{field.sql} AS {quote(name)}" for name, field in fields.items())
    # Without escape processing, the driver leaves the braces in `where` alone.
    options = mysql_jdbc.jdbc_options(source, mysql_jdbc.UTC_SESSION, processEscapeCodesForPrepStmts="false") | {
        "table-name": _as_table_name(table.name, f"SELECT {selected} FROM {quote(table.name)} WHERE {condition}"),
        "scan.fetch-size": _ROW_BY_ROW,
    }
    # A DOUBLE is written as text, which keeps the sign of zero.
    written = {name: "BYTES" if field.type == "BYTES" else "STRING" for name, field in fields.items()}
    values = ", ".join(f"CAST({identifier(name)} AS {type_})" for name, type_ in written.items())
    sink_columns = {column.name: type_ for column, type_ in zip(table.columns, written.values(), strict=True)}
    return [
        create_table(reader, {name: field.type for name, field in fields.items()}, options),
        mysql_jdbc.sink_table(writer, target, table.target, sink_columns, table.key),
        f"INSERT INTO {identifier(writer)} SELECT {values} FROM {identifier(reader)}",
    ]


def _as_table_name(table: str, query: str) -> str:
    """The connector takes no query, only a name to put between backticks: so this starts and ends with a name.

    MySQL drops the two joins when it plans, and streams the query's rows.
    """
    clause = f"{quote(table)} AS `unread` RIGHT JOIN ({query}) AS `chosen` ON FALSE CROSS JOIN (SELECT 1) AS `once`"
    return clause[1:-1]
