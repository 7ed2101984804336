"""A trigger whose polls block, and so run in threads."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

Event = dict[str, Any]
"""JSON. It has an `outcome`, and carries all that the task needs to go on."""

T = TypeVar("T")

# The event loop holds its tasks only weakly.
_detached: set[asyncio.Task[Any]] = set()


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Runs on after the trigger has ended."""
    task = asyncio.create_task(work)
    _detached.add(task)
    task.add_done_callback(_detached.discard)
    return task


async def in_thread(work: Callable[[], T]) -> T:
    # Airflow 3.2.0 looks a connection up only from asgiref's threads. Those swallow a cancellation's reason.
    return await asyncio.shield(detach(sync_to_async(work, thread_sensitive=False)()))


class PollingTrigger(BaseTrigger):
    @abstractmethod
    def _poll(self) -> Event | None:
        """None if the wait goes on."""

    @abstractmethod
    def _pause(self) -> float:
        """Seconds until the next poll."""

    async def run(self) -> AsyncIterator[TriggerEvent]:
        try:
            while (event := await in_thread(self._poll)) is None:
                await asyncio.sleep(self._pause())
        except asyncio.CancelledError:
            # Airflow 3.2 has no `on_kill`, and cancels a trigger alike for a user's act and for its own shutdown.
            if not hasattr(BaseTrigger, "on_kill") and hasattr(self, "on_kill") and (ti := self.task_instance):
                # A triggerer that is shutting down may never answer.
                await asyncio.wait([detach(self._kill_unless_deferred(ti))], timeout=1)
            raise
        yield TriggerEvent(event)  # type: ignore[no-untyped-call]

    async def _kill_unless_deferred(self, ti: Any) -> None:
        from airflow.sdk.execution_time.comms import GetTaskStates, TaskStatesResult
        from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS

        question = GetTaskStates(dag_id=ti.dag_id, run_ids=[ti.run_id], task_ids=[ti.task_id], map_index=ti.map_index)
        answer = await SUPERVISOR_COMMS.asend(question)
        if isinstance(answer, TaskStatesResult) and "deferred" not in answer.task_states.get(ti.run_id, {}).values():
            self.log.info("Trigger cancelled by user action, as its task is no longer deferred.")
            await self.on_kill()
