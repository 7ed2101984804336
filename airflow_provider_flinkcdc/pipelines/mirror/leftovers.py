"""What release 0.1.0 has left in a mirror's databases."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.jobs.sql_target import SqlTarget
from airflow_provider_flinkcdc.jobs.target import Target
from airflow_provider_flinkcdc.model.mirror import MARKER_TABLE, Mirror

_HEARTBEAT = re.compile(rf"{MARKER_TABLE}(_\d+)?", re.IGNORECASE)
_CHANGED_VALUES = (
    "Release 0.1.0 changed some values, such as zero dates, and those stay as they are until their rows change."
    " `flinkcdc check --full` finds them."
)
_VIEWS = "SELECT viewname::text FROM pg_views WHERE schemaname = current_schema() AND viewname ~ '^flinkcdc_into_'"


def leftovers(mirror: Mirror, source: Database, target: Target) -> tuple[str, ...]:
    """Warnings. Nothing is dropped, since other pipelines of that release may share them."""
    in_use = MARKER_TABLE if mirror.heartbeat and source.address.engine == "mssql" else None
    found = [
        (source.address, [name for name in filter(_HEARTBEAT.fullmatch, source.table_names()) if name != in_use]),
        (target.address, [*filter(_HEARTBEAT.fullmatch, target.table_names()), *_views(target)]),
    ]
    unused = (
        f"Release 0.1.0 left {', '.join(f'`{name}`' for name in sorted(names))} in {address.conn_id}."
        " Drop what it left once every mirror that uses that connection has been upgraded."
        for address, names in found
        if names
    )
    return (*unused, _CHANGED_VALUES)


def _views(target: Target) -> list[str]:
    if isinstance(target, SqlTarget) and target.address.engine == "postgres":
        return [name for (name,) in target.database.rows(_VIEWS)]
    return []
