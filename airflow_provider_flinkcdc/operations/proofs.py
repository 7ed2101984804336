"""Evidence that one unbroken run of a job has passed the present moment."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import suppress

from airflow_provider_flinkcdc.flink.rest import Job
from airflow_provider_flinkcdc.jobs.markers import Markers
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.operations.observe import new_id
from airflow_provider_flinkcdc.operations.servers import Servers

_REWRITE_SECONDS = 0.5
_METRICS_SECONDS = 11
"""Flink's metrics are up to ten seconds old."""


class Proof(ABC):
    """Void once the job restarts: it then replays the log from an earlier point."""

    basis: str
    proves: bool

    def __init__(self, servers: Servers, definition: Definition, job: Job) -> None:
        self._cluster = servers.cluster_of(definition)
        self._job = job
        self._stages = self._gather()
        self.waiting_for = ""
        self.lag: float | None = None
        """Seconds until the stream passed the starting moment, once it has."""

    def is_about(self, job: Job | None) -> bool:
        return job is not None and job.steady and (job.id, job.changed_at) == (self._job.id, self._job.changed_at)

    def poll(self) -> bool:
        """Whether the evidence is complete."""
        try:
            self.waiting_for = next(self._stages)
        except StopIteration:
            self._stages = self._gather()
            return self.is_about(self._cluster.job(self._job.id))
        except BaseException:
            # A generator that raised would look finished.
            self._stages = self._gather()
            raise
        return False

    def close(self) -> None:  # noqa: B027 - only some proofs leave anything behind
        pass

    @abstractmethod
    def _gather(self) -> Iterator[str]:
        """Yields what it is waiting for, until the evidence is complete."""

    def _checkpoint(self) -> Iterator[str]:
        """Sinks flush at a checkpoint, so one that begins now covers all that the reader has emitted."""
        trigger_id = new_id()
        while True:
            trigger = self._cluster.trigger(self._job.id, "checkpoints", trigger_id)
            if trigger and trigger.done and not trigger.failure:
                return
            if trigger is None or trigger.failure:
                trigger_id = new_id()
                self._cluster.take_checkpoint(self._job.id, trigger_id)
            yield "a checkpoint to complete"


class MarkerProof(Proof):
    basis = "A marker row travelled from the source to the target, and a later checkpoint completed."
    proves = True

    def __init__(self, servers: Servers, mirror: Mirror, job: Job, *, loaded: bool) -> None:
        super().__init__(servers, mirror, job)
        self._markers = Markers(mirror, servers.source(mirror.source_conn_id))
        self._target = servers.target_of(mirror)
        self._loaded = loaded
        self._token = ""

    def _gather(self) -> Iterator[str]:
        self.close()
        self._token = new_id()
        self._markers.write(self._token)
        started = time.monotonic()
        rewritten = None
        while not self._target.has_marker(self._token):
            # The job passes on only updates, which no snapshot has. One that precedes the snapshot is never seen.
            if rewritten is None or (not self._loaded and time.monotonic() - rewritten > _REWRITE_SECONDS):
                self._markers.touch(self._token)
                rewritten = time.monotonic()
            if self._target.shows_rows_at_checkpoints:
                yield from self._checkpoint()
            yield "the stream to reach a marker" if self._loaded else "the snapshot to end"
        self.lag = time.monotonic() - started
        yield from self._checkpoint()

    def close(self) -> None:
        if self._token:
            with suppress(FlinkCdcError):
                self._markers.remove(self._token)


class ElapsedTimeEstimate(Proof):
    basis = (
        "No marker travels through this job, so this rests on elapsed time, not on proof: by Flink's metrics each"
        " reader of a log was idle, or less far behind than the time waited, and a later checkpoint completed."
    )
    proves = False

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
        fetched = self._cluster.source_metric(self._job.id, "currentFetchEventTimeLag")
        emitted = self._cluster.source_metric(self._job.id, "currentEmitEventTimeLag")
        # A snapshot stamps its rows as it fetches them. The log's times are whole seconds, so they look older.
        behind = {reader for reader, age in fetched.items() if not 0.02 < age / 1000 < seconds}
        return behind | {reader for reader, age in emitted.items() if reader not in fetched and age / 1000 >= seconds}

    def _fresh_metric(self, name: str) -> Generator[str, None, dict[str, float]]:
        # The first request only makes Flink go and fetch.
        self._cluster.source_metric(self._job.id, name)
        until = time.monotonic() + 1
        while time.monotonic() < until:
            yield "Flink's metrics"
        return self._cluster.source_metric(self._job.id, name)


def start_proof(servers: Servers, definition: Definition, job: Job, *, loaded: bool) -> Proof:
    if isinstance(definition, Mirror) and definition.heartbeat:
        return MarkerProof(servers, definition, job, loaded=loaded)
    return ElapsedTimeEstimate(servers, definition, job)
