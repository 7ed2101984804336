"""Waits that advance an operation: the task's own, or the one that stands in its way.

The triggerer serves all of Airflow's deferred tasks, so it moves no rows. It wakes the task for those steps.
"""

from __future__ import annotations

import asyncio
import time
from typing import Any

from airflow_provider_flinkcdc.control import KILLED, Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.results import OperationReport
from airflow_provider_flinkcdc.triggers.base import PipelineTrigger
from airflow_provider_flinkcdc.triggers.polling import Event, detach, in_thread

GRACE_SECONDS = 300
"""How long an aborted operation is driven on, so that the stream runs again before the task fails."""

LINGER_SECONDS = 15
"""How long a task goes on driving after it has moved rows, since waking it again costs about as much."""


class AdvancingTrigger(PipelineTrigger):
    def __init__(self, *, operation_id: int | None, **shared: Any) -> None:
        super().__init__(**shared)
        self.operation_id = operation_id
        self._saw_rows_at: float | None = None
        self._driver = "same"

    def _arguments(self) -> dict[str, Any]:
        return {"operation_id": self.operation_id}

    def wait_while_rows_move(self) -> Event:
        """In the task that was woken for them. The outcome `defer` hands the operation back."""
        self._saw_rows_at = time.monotonic()
        return self._wait_in_a_task(self._hand_back)

    def _hand_back(self) -> Event | None:
        is_idle = time.monotonic() - (self._saw_rows_at or 0) > LINGER_SECONDS
        is_due = self._driver == "triggerer" or (self._driver == "either" and is_idle)
        return self.handing_over("defer") if is_due else None

    def _advance(self, operation_id: int) -> OperationReport:
        report = self._control.advance(operation_id, moves_rows=self._is_in_a_task)
        self._driver = report.driver
        if report.driver == "task":
            self._saw_rows_at = time.monotonic()
        return report

    @property
    def _needs_its_task(self) -> bool:
        return self._saw_rows_at is not None and not self._is_in_a_task

    def handing_over(self, outcome: str) -> Event:
        is_own = isinstance(self, OperationTrigger)
        return {"outcome": outcome, "is_own": is_own, "arguments": self.serialize()[1]}


class OperationTrigger(AdvancingTrigger):
    """Advances the task's own operation to its end. Aborts it at the deadline, or when the task is killed."""

    operation_id: int
    _aborted_at: float | None = None

    def _look(self) -> Event | None:
        if self._aborted_at is None and time.time() >= self.deadline:
            self._control.abort(self.operation_id, "Its Airflow task ran out of time")
            self._aborted_at = time.time()
        report = self._advance(self.operation_id)
        if report.state != "open":
            return {"outcome": "finished", "report": report.model_dump(mode="json"), "lasting": report.is_lasting}
        self._note(report.message)
        return self.handing_over("rows") if self._needs_its_task else None

    def _overdue(self) -> Event | None:
        return super()._overdue() if self._aborted_at and time.time() >= self._aborted_at + GRACE_SECONDS else None

    async def on_kill(self) -> None:
        """Airflow calls this when a user fails or clears the task, and not when the triggerer shuts down."""
        # Airflow cancels this call after about a second, which is too short to see the stream resume.
        await asyncio.shield(detach(self._wind_down()))

    async def _wind_down(self) -> None:
        await in_thread(self._abort_as_killed)
        successor = TurnTrigger(**self.serialize()[1])
        successor.deadline = time.time() + GRACE_SECONDS
        try:
            async for _ in successor.run():
                pass
        finally:
            await successor.cleanup()

    def _abort_as_killed(self) -> None:
        # A control of its own, as the last poll may be in the middle of a slow step.
        with Control(self.pipeline, AirflowConnections(), self.caller) as control:
            control.abort(self.operation_id, KILLED)


class TurnTrigger(AdvancingTrigger):
    """Helps another caller's operation to its end, since that caller may be dead. It never aborts it.

    :param operation_id: None if it is not known who holds the pipeline; the task then simply tries again.
    """

    _outage = True

    def _look(self) -> Event | None:
        if self.operation_id is not None:
            # Taking steps would look like driving it, and hide whether its own task is moving those rows.
            report = (self._control.report if self._needs_its_task else self._advance)(self.operation_id)
            self._outage = report.outage is not None
            if report.state == "failed":
                self.log.warning("The %s by %s has failed: %s", report.kind, report.caller, report.message)
            if report.state == "open":
                self._note(f"a {report.kind} by {report.caller} holds the pipeline: {report.message}")
                is_left = self._needs_its_task and not self._control.is_being_driven()
                return self.handing_over("rows") if is_left else None
        return {"outcome": "free", "deadline": self.deadline} if time.time() < self.deadline else None

    def _overdue(self) -> Event | None:
        return {"outcome": "busy", "message": self._progress, "outage": self._outage}
