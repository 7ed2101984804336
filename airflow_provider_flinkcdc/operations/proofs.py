"""Evidence that one unbroken run of a job has passed the present moment."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from airflow_provider_flinkcdc.flink.rest import Job
from airflow_provider_flinkcdc.jobs.source import Moment
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.model.describe import copy_progress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.operations.observe import new_id
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.runtimes.session import mirror_jar

_COPIES_SHOWN = 4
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
        self.report: JobReport | None = None
        """The latest of a mirror's job."""
        self.covers_every_table = True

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


class PositionProof(Proof):
    """Says nothing of held rows, which are in its `report`."""

    def __init__(self, servers: Servers, mirror: Mirror, job: Job, tables: Sequence[str]) -> None:
        super().__init__(servers, mirror, job)
        self._servers = servers
        self._mirror = mirror
        self._tables = tables
        self._moment: Moment | None = None

    def _gather(self) -> Iterator[str]:
        self.close()
        report = yield from self._next_report()
        while copies := [copy for copy in report.copies if not self._tables or copy.table in self._tables]:
            shown = "; ".join(f"{copy.table}: {copy_progress(copy)}" for copy in copies[:_COPIES_SHOWN])
            more = f"; and {len(copies) - _COPIES_SHOWN} more" if copies[_COPIES_SHOWN:] else ""
            yield f"the copy to end. {shown}{more}"
            report = yield from self._next_report()
        self.covers_every_table = not report.copies
        # The position of another server would prove nothing.
        source, target = self._servers.databases_of(self._mirror)
        moment = self._moment = source_for(source.address).moment(self._mirror, source)
        self.basis, self.proves, started = moment.basis, moment.proves, time.monotonic()
        while not moment.is_passed((yield from self._next_report())):
            yield "the stream to reach the source's position"
        self.lag = time.monotonic() - started
        if target.endpoint() is None:
            # Paimon commits only once it hears that a checkpoint is complete, and before it takes the next.
            yield from self._checkpoint()
            yield from self._checkpoint()

    def _next_report(self) -> Generator[str, None, JobReport]:
        while (report := mirror_jar.report(self._cluster, self._job.id)) is None:
            yield "the job to report its progress"
        self.report = report
        return report

    def close(self) -> None:
        moment, self._moment = self._moment, None
        if moment:
            with suppress(FlinkCdcError):
                moment.close()


class ElapsedTimeEstimate(Proof):
    basis = (
        "This job reports no position, so this rests on elapsed time, not on proof: by Flink's metrics each"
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


def start_proof(servers: Servers, definition: Definition, job: Job, tables: Sequence[str] = ()) -> Proof:
    if isinstance(definition, Mirror):
        return PositionProof(servers, definition, job, tables)
    return ElapsedTimeEstimate(servers, definition, job)
