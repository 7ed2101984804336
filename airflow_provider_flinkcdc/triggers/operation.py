"""Waits that advance an operation: the task's own, or the one that stands in its way."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.operations.control import Control
from airflow_provider_flinkcdc.triggers.base import Event, PipelineTrigger

GRACE_SECONDS = 300
"""How long an aborted operation is driven on, so that the stream runs again before the task fails."""

KILLED = "Its Airflow task was killed"

# The event loop holds its tasks only weakly.
_winding_down: set[asyncio.Task[None]] = set()


class OperationTrigger(PipelineTrigger):
    """Advances the task's own operation to its end. Aborts it at the deadline, or when the task is killed."""

    def __init__(self, *, operation_id: int, **shared: Any) -> None:
        super().__init__(**shared)
        self.operation_id = operation_id
        self._aborted = False

    def _arguments(self) -> dict[str, Any]:
        return {"operation_id": self.operation_id}

    def _look(self) -> Event | None:
        if not self._aborted and time.time() >= self.deadline:
            self._control.abort(self.operation_id, "Its Airflow task ran out of time")
            self._aborted = True
        report = self._control.advance(self.operation_id)
        if report.state != "open":
            return {"outcome": "finished", "report": report.model_dump(mode="json")}
        self._note(report.message)
        return None

    def _overdue(self) -> Event | None:
        return super()._overdue() if time.time() >= self.deadline + GRACE_SECONDS else None

    async def on_kill(self) -> None:
        """Airflow calls this when a user fails or clears the task, and not when the triggerer shuts down."""
        # Airflow cancels this call after about a second, which is too short to see the stream resume.
        task = asyncio.create_task(self._wind_down())
        _winding_down.add(task)
        task.add_done_callback(_winding_down.discard)
        await asyncio.shield(task)

    async def _wind_down(self) -> None:
        await asyncio.to_thread(self._abort_as_killed)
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


class TurnTrigger(PipelineTrigger):
    """Helps another caller's operation to its end, since that caller may be dead. It never aborts it.

    :param operation_id: None if it is not known who holds the pipeline; the task then simply tries again.
    """

    def __init__(self, *, operation_id: int | None, **shared: Any) -> None:
        super().__init__(**shared)
        self.operation_id = operation_id
        self._outage = True

    def _arguments(self) -> dict[str, Any]:
        return {"operation_id": self.operation_id}

    def _look(self) -> Event | None:
        if self.operation_id is not None:
            report = self._control.advance(self.operation_id)
            self._outage = report.outage is not None
            if report.state == "failed":
                self.log.warning("The %s by %s has failed: %s", report.kind, report.caller, report.message)
            if report.state == "open":
                self._note(f"a {report.kind} by {report.caller} holds the pipeline: {report.message}")
                return None
        return {"outcome": "free", "deadline": self.deadline} if time.time() < self.deadline else None

    def _overdue(self) -> Event | None:
        return {"outcome": "busy", "message": self._progress, "outage": self._outage}
