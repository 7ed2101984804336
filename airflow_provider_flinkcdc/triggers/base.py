"""A wait that runs the same in the triggerer and in a worker."""

from __future__ import annotations

import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, LeaseLost, Unreachable
from airflow_provider_flinkcdc.triggers.polling import Event, PollingTrigger, in_thread


class PipelineTrigger(PollingTrigger):
    """Polls one pipeline until there is an event. Its arguments are stored and logged, so none is a secret.

    :param pipeline: The pipeline's name.
    :param caller: Who is asking, as shown to others.
    :param deadline: In seconds since the epoch, so that a triggerer's restart does not extend it.
    :param interval: Seconds between polls.
    """

    def __init__(self, *, pipeline: str, caller: str, deadline: float, interval: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.pipeline = pipeline
        self.caller = caller
        self.deadline = deadline
        self.interval = interval
        self._progress = "nothing has answered yet"
        self._is_in_a_task = False
        self._resources = ExitStack()
        # A cancelled trigger is cleaned up while its last poll may still be running in another thread.
        self._polling = threading.Lock()

    def serialize(self) -> tuple[str, dict[str, Any]]:
        shared = {name: getattr(self, name) for name in ("pipeline", "caller", "deadline", "interval")}
        return f"{type(self).__module__}.{type(self).__name__}", shared | self._arguments()

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """The subclass's own."""

    @abstractmethod
    def _look(self) -> Event | None:
        """One blocking look. None if the wait goes on."""

    def _overdue(self) -> Event | None:
        """Called in place of another wait once the deadline has passed."""
        return {"outcome": "timeout", "message": self._progress}

    def _pause(self) -> float:
        return self.interval

    async def cleanup(self) -> None:
        await in_thread(self._close)

    def wait(self) -> Event:
        """Waits in this thread instead of the triggerer."""
        return self._wait_in_a_task(lambda: None)

    def _wait_in_a_task(self, instead: Callable[[], Event | None]) -> Event:
        self._is_in_a_task = True
        try:
            while (event := self._poll() or instead()) is None:
                time.sleep(self.interval)
            return event
        finally:
            self._close()

    @cached_property
    def _control(self) -> Control:
        return self._resources.enter_context(Control(self.pipeline, AirflowConnections(), self.caller))

    def _poll(self) -> Event | None:
        with self._polling:
            try:
                if event := self._look():
                    return event
            except (Unreachable, LeaseLost) as error:
                self._note(str(error))
            except FlinkCdcError as error:
                return {"outcome": "error", "message": str(error), "final": isinstance(error, DeclarationError)}
            return self._overdue() if time.time() >= self.deadline else None

    def _note(self, progress: str) -> None:
        if progress != self._progress:
            self._progress = progress
            self.log.info("%s", progress)

    def _close(self) -> None:
        with self._polling:
            self._resources.close()
