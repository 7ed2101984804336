"""A check's deadline and rate limit."""

from __future__ import annotations

import threading
import time

from airflow_provider_flinkcdc.model.errors import TimedOut


class Pace:
    def __init__(self, timeout: float, rows_per_second: int | None = None) -> None:
        self.timeout = timeout
        self.rows_per_second = rows_per_second
        self._deadline = time.monotonic() + timeout
        self._abandoned = threading.Event()

    @property
    def expired(self) -> bool:
        return self._abandoned.is_set() or time.monotonic() >= self._deadline

    def remaining(self) -> float:
        """Raises `TimedOut` once there is none."""
        if self.expired:
            raise self.timed_out()
        return self._deadline - time.monotonic()

    def timed_out(self) -> TimedOut:
        return TimedOut(f"The check ran out of its {self.timeout:g} s. Give it a longer timeout, or less to compare.")

    def abandon(self) -> None:
        """Stops the other side's thread at its next statement."""
        self._abandoned.set()

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            self._abandoned.wait(min(seconds, self.remaining()))

    def rest(self, rows: int, started: float) -> None:
        """Holds work on `rows` rows, begun at `started`, to the rate limit."""
        if self.rows_per_second:
            self.sleep(started + rows / self.rows_per_second - time.monotonic())

    def portion(self, rows: int) -> int:
        """At most a second's worth, so that a limited check does not come in bursts."""
        return min(rows, self.rows_per_second or rows)
