"""What release 0.1.0 has left in a mirror's databases."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.mirror import HEARTBEAT_TABLE, Mirror

UPGRADE_CHANGE = "Replace the job of release 0.1.0."
_HEARTBEAT = re.compile(rf"{HEARTBEAT_TABLE}(_\d+)?", re.IGNORECASE)
_CHANGED_VALUES = (
    "Release 0.1.0 changed some values, such as zero dates, and those stay as they are until their rows change."
    " `flinkcdc check --full` finds them."
)


def leftovers(mirror: Mirror, source: Database, target: Target) -> tuple[str, ...]:
    """Warnings. Nothing is dropped, since other pipelines of that release may share them."""
    in_use = HEARTBEAT_TABLE if mirror.heartbeat and source_for(source.address).needs_heartbeat else None
    found = [
        (source.address, [name for name in filter(_HEARTBEAT.fullmatch, source.table_names()) if name != in_use]),
        (target.address, [*filter(_HEARTBEAT.fullmatch, target.table_names()), *target.earlier_views()]),
    ]
    unused = (
        f"Release 0.1.0 left {', '.join(f'`{name}`' for name in sorted(names))} in {address.conn_id}."
        " Drop what it left once every mirror that uses that connection has been upgraded."
        for address, names in found
        if names
    )
    return (*unused, _CHANGED_VALUES)
