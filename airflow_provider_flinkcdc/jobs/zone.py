"""What Flink's own time zone does to a snapshot."""

from __future__ import annotations

import re
from collections.abc import Callable

from airflow_provider_flinkcdc.flink.clients import SqlClient
from airflow_provider_flinkcdc.jobs.mysql.preflight_columns import TOUCHED_UP, place
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_NOON_IN_JANUARY_AND_JULY = (1_705_320_000, 1_721_044_800)


def zone_warnings(gateway: SqlClient, mirror: Mirror, is_datetime: Callable[[Column], bool]) -> list[Problem]:
    """The snapshot reads a DATETIME through the JVM's own zone. The gateway's stands in for the TaskManagers'."""
    exposed = [place(t, column.name) for t in mirror.tables for column in t.columns if is_datetime(column)]
    if not exposed:
        return []
    hours = " || '/' || ".join(
        f"SUBSTRING(CAST(TO_TIMESTAMP_LTZ({noon}, 0) AS STRING), 12, 5)" for noon in _NOON_IN_JANUARY_AND_JULY
    )
    with gateway.session() as session:
        # The planner works constants out, so no job is needed.
        ((plan,),) = session.execute(f"EXPLAIN SELECT {hours}")
    if re.search(r"(\d\d:\d\d)/\1", plan):
        return []
    return [
        Problem(
            message="Flink runs in a time zone with daylight saving, so the snapshot adds an hour to a DATETIME "
            f"in the hour that this zone skips each spring: {', '.join(exposed)}.",
            fix=f"{TOUCHED_UP} To spare it that, add `-Duser.timezone=UTC` to Flink's `env.java.opts.all`.",
            warning=True,
            inexact=tuple(table.name for table in mirror.tables if any(map(is_datetime, table.columns))),
        )
    ]
