"""A wait for one job of a bounded script."""

from __future__ import annotations

import time
from contextlib import closing
from functools import cached_property
from typing import Any

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from airflow_provider_flinkcdc.triggers.polling import Event, PollingTrigger, in_thread

CANCEL_SECONDS = 60
"""How long past its deadline a task waits to see the job end."""


class SqlJobTrigger(PollingTrigger):
    """Fires when the job has ended. Cancels it at the deadline, or when the task is killed.

    It knows neither the script nor its credentials, so it reports the job's state and never a failure's text.

    :param deadline: In seconds since the epoch, so that a triggerer's restart does not extend it.
    """

    def __init__(self, *, flink_conn_id: str, job_id: str, deadline: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.flink_conn_id = flink_conn_id
        self.job_id = job_id
        self.deadline = deadline
        self._began = time.monotonic()
        self._news = ""

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"flink_conn_id": self.flink_conn_id, "job_id": self.job_id, "deadline": self.deadline}
        return f"{type(self).__module__}.{type(self).__name__}", arguments

    def wait(self) -> Event:
        """Waits in this thread instead of the triggerer."""
        while (event := self._poll()) is None:
            time.sleep(self._pause())
        return event

    async def on_kill(self) -> None:
        await in_thread(self._give_up)

    @cached_property
    def _address(self) -> ClusterAddress:
        return AirflowConnections().cluster(self.flink_conn_id)

    def _pause(self) -> float:
        return min(0.1 + (time.monotonic() - self._began) / 10, 5)

    def _poll(self) -> Event | None:
        overdue = time.time() >= self.deadline
        try:
            with closing(open_runtime(self._address)) as runtime:
                job = runtime.job(self.job_id)
            if job is None or job.obstacle or not job.is_alive:
                was_cut_short = overdue and job is not None and job.state is JobState.CANCELED
                return self._event(job.state if job else None, overdue=was_cut_short)
            self._tell(f"Job {job.id} is {job.state}.")
            if overdue:
                self._cancel()
        except FlinkCdcError as error:
            # Giving up here would leave the job running unwatched.
            self._tell(str(error))
        return self._event(JobState.RUNNING, overdue=True) if time.time() >= self.deadline + CANCEL_SECONDS else None

    def _event(self, state: JobState | None, *, overdue: bool) -> Event:
        outcome = state.value if state else None
        return {"outcome": outcome, "overdue": overdue, "deadline": self.deadline}

    def _cancel(self) -> None:
        with closing(open_runtime(self._address)) as runtime:
            runtime.cancel(self.job_id)

    def _give_up(self) -> None:
        """No task will come back for the job's cluster."""
        with closing(open_runtime(self._address)) as runtime:
            runtime.cancel(self.job_id)
            runtime.remove_cluster(self.job_id)

    def _tell(self, news: str) -> None:
        if news != self._news:
            self._news = news
            self.log.info("%s", news)
