"""A run's data interval as a range of rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC
from typing import TYPE_CHECKING

from airflow_provider_flinkcdc.engines.registry import engine_of, open_database
from airflow_provider_flinkcdc.engines.sql.dialect import DATES
from airflow_provider_flinkcdc.engines.sql.patterns import spelled_out
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.hooks import FlinkCdcDatabaseHook
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError

if TYPE_CHECKING:
    from airflow.sdk import Context


def within_interval(pipeline: Pipeline, where: str | None, column: str | None, context: Context) -> str | None:
    """`where`, narrowed to the rows whose `column` lies in the interval, if a column is named."""
    if column is None:
        return where
    start, end = context.get("data_interval_start"), context.get("data_interval_end")
    if not (start and end and start < end):
        raise DeclarationError(
            "`interval_column` needs a data interval, and this run has none or an empty one. Nothing was changed."
            " Give a manual run a logical date, and a DAG of your own a CronDataIntervalTimetable."
        )
    if pipeline.backfills_by != "tables":
        raise DeclarationError(
            "`interval_column` is for a mirror. Give a `backfill_script` the interval in `variables`."
        )
    mirror, connections = pipeline._as_compared(), AirflowConnections()
    source, target = connections.database(mirror.source_conn_id), connections.database(mirror.target_conn_id)
    # Where the format has no fraction, both ends are floored, so intervals still tile.
    spelling = engine_of(source).time_format
    low, high = (f"'{moment.astimezone(UTC):{spelling}}'" for moment in (start, end))
    name = _as_both_sides_read(source, target, column)
    interval = f"{name} >= {low} AND {name} < {high}"
    return interval if where is None else f"{one_expression(where, source.engine)} AND {interval}"


def _as_both_sides_read(source: DatabaseAddress, target: DatabaseAddress, column: str) -> str:
    if source.engine == target.engine:
        return open_database(source).quote(column)
    if not re.fullmatch(r"[^\W\d]\w*", column):
        raise DeclarationError(f"{source.engine} and {target.engine} do not quote `{column}` alike. Use `where`.")
    return column


def require_moments(pipeline: MirrorPipeline, tables: Sequence[str], name: str) -> None:
    """MySQL would compare a number or text with the interval too, and quietly select other rows, or none."""
    with FlinkCdcDatabaseHook(pipeline.source_conn_id).get_conn() as source:
        source.is_source = True
        # The backfill itself reports a table or a column that is not there.
        for table in filter(
            None, map(source.describe, tables or [table.name for table in spelled_out(pipeline, source).tables])
        ):
            for column in table.columns:
                if column.name.lower() == name.lower() and source.dialect.kind(column) not in DATES:
                    raise DeclarationError(
                        f"`interval_column` must be a DATE, DATETIME or TIMESTAMP, and `{table.name}`.`{column.name}`"
                        f" is {column.full_type}. Nothing was changed. Write the range in `where`."
                    )
