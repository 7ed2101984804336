"""A custom job reports no position, so Flink's metrics have to do."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator

from airflow_provider_flinkcdc.pipelines.proof import Proof

_METRICS_SECONDS = 11
"""Flink's metrics are up to ten seconds old."""


class ElapsedTimeEstimate(Proof):
    basis = (
        "This job reports no position, so this rests on elapsed time, not on proof: by Flink's metrics each"
        " reader of a log was idle, or less far behind than the time waited, and a later checkpoint completed."
    )

    def _gather(self) -> Iterator[str]:
        started = time.monotonic()
        while True:
            # A blocked sink also makes a reader look idle, and so does a snapshot that waits for a checkpoint.
            yield from self._checkpoint()
            before = yield from self._fresh_metric("numRecordsOut")
            until = time.monotonic() + _METRICS_SECONDS
            while time.monotonic() < until:
                yield "Flink's metrics to show that the reader has caught up"
            waited = time.monotonic() - started - _METRICS_SECONDS
            emitted = yield from self._fresh_metric("numRecordsOut")
            behind = self._readers_behind(waited)
            if emitted and all(count == before.get(reader) for reader, count in emitted.items() if reader in behind):
                break
        yield from self._checkpoint()

    def _readers_behind(self, seconds: float) -> set[str]:
        """A generator reports no age, and has nothing to catch up with."""
        fetched = self._runtime.source_metric(self._job.id, "currentFetchEventTimeLag")
        emitted = self._runtime.source_metric(self._job.id, "currentEmitEventTimeLag")
        # A snapshot stamps its rows as it fetches them. The log's times are whole seconds, so they look older.
        behind = {reader for reader, age in fetched.items() if not 0.02 < age / 1000 < seconds}
        return behind | {reader for reader, age in emitted.items() if reader not in fetched and age / 1000 >= seconds}

    def _fresh_metric(self, name: str) -> Generator[str, None, dict[str, float]]:
        # The first request only makes Flink go and fetch.
        self._runtime.source_metric(self._job.id, name)
        until = time.monotonic() + 1
        while time.monotonic() < until:
            yield "Flink's metrics"
        return self._runtime.source_metric(self._job.id, name)
