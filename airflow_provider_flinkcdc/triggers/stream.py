"""Waits for the stream."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.triggers.base import PipelineTrigger
from airflow_provider_flinkcdc.triggers.polling import Event

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.monitor.catch_up import CatchUp


class JobStateTrigger(PipelineTrigger):
    """Waits until the pipeline's current job is in one of `states`."""

    def __init__(self, *, states: list[str], **shared: Any) -> None:
        super().__init__(**shared)
        self.states = states

    def _arguments(self) -> dict[str, Any]:
        return {"states": self.states}

    def _look(self) -> Event | None:
        status = self._control.status()
        if status.job_state in self.states:
            fields = {"version", "pipeline", "wanted", "job_id", "job_state", "job_url"}
            return {"outcome": "met", "result": status.model_dump(mode="json", include=fields)}
        self._note(f"the job is {status.job_state}" if status.job_state else f"there is no job ({status.phase})")
        return None


class CaughtUpTrigger(PipelineTrigger):
    """Waits until the target holds everything that the source had committed when the wait began.

    After a triggerer's restart it waits for a later position, which proves no less than the first would have.
    """

    def __init__(self, *, tables: list[str], **shared: Any) -> None:
        super().__init__(**shared)
        self.tables = tables

    def _arguments(self) -> dict[str, Any]:
        return {"tables": self.tables}

    @cached_property
    def _catch_up(self) -> CatchUp:
        return self._resources.enter_context(self._control.catch_up(self.tables))

    def _look(self) -> Event | None:
        try:
            caught_up = self._catch_up.poll()
        except NotCaughtUp as error:
            if self._control.status().phase == "stopped":
                return {"outcome": "stopped", "message": str(error)}
            raise
        if caught_up:
            self._control.record_caught_up(self._catch_up)
            return {"outcome": "met", "result": caught_up.model_dump(mode="json")}
        self._note(self._catch_up.waiting_for)
        return None
