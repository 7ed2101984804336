"""The backfill DAG's timetable, and the plugin without which Airflow would not store it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.plugins_manager import AirflowPlugin
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

if TYPE_CHECKING:
    from pendulum import DateTime


class DaysOnRequest(Timetable):
    """Days in UTC, for `airflow backfill`, and never a scheduled run.

    Airflow backfills only a periodic DAG, and its own periodic timetables all schedule. Scheduled runs that merely
    skipped would not do: a backfill passes over the days that have a run.
    """

    description = "On request, or by day with airflow backfill"
    can_be_scheduled = False

    @property
    def summary(self) -> str:
        return "On request"

    def infer_manual_data_interval(self, *, run_after: DateTime) -> DataInterval:
        return _day_of(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        # The DAG has `catchup=False`, so only a backfill asks for past days.
        if not (restriction.catchup and restriction.earliest and restriction.latest):
            return None
        day = _day_of(last_automated_data_interval.end if last_automated_data_interval else restriction.earliest)
        return DagRunInfo.interval(*day) if day.start <= restriction.latest else None


def _day_of(moment: DateTime) -> DataInterval:
    start = moment.in_timezone("UTC").start_of("day")
    return DataInterval(start, start.add(days=1))


class TimetablePlugin(AirflowPlugin):
    name = "flinkcdc_timetable"
    timetables = [DaysOnRequest]  # noqa: RUF012
