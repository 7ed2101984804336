"""A mirror has caught up once its job's report has passed the source's position."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.source import Moment
from airflow_provider_flinkcdc.model.describe import copy_progress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import TableCopy
from airflow_provider_flinkcdc.pipelines.proof import Proof
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

_COPIES_SHOWN = 4


class PositionProof(Proof):
    """Says nothing of held rows, which are in its `report`."""

    def __init__(self, runtime: Runtime, servers: Servers, mirror: Mirror, job: Job, tables: Sequence[str]) -> None:
        super().__init__(runtime, job)
        self._servers = servers
        self._mirror = mirror
        self._tables = tables
        self._moment: Moment | None = None

    def _gather(self) -> Iterator[str]:
        self.close()
        report = yield from self._next_report()
        while copies := [copy for copy in self._copies(report) if copy.reason is None]:
            yield _awaiting(copies)
            report = yield from self._next_report()
        self.covers_every_table = len(self._copies(report)) == len(report.copies)
        # The position of another server would prove nothing.
        source, target = self._servers.databases_of(self._mirror)
        moment = self._moment = source_for(source.address).moment(self._mirror, source)
        self.basis, started = moment.basis, time.monotonic()
        while not moment.is_passed(report := (yield from self._next_report())):
            yield "the stream to reach the source's position"
        self.covers_every_table &= len(self._copies(report)) == len(report.copies)
        # A table may be copied again and again. What was logged after the moment does not count.
        while copies := [copy for copy in self._copies(report) if not (copy.after and moment.precedes(copy.after))]:
            yield _awaiting(copies)
            report = yield from self._next_report()
        self.lag = time.monotonic() - started
        if target.endpoint() is None:
            # Paimon commits only once it hears that a checkpoint is complete, and before it takes the next.
            yield from self._checkpoint()
            yield from self._checkpoint()

    def _copies(self, report: JobReport) -> list[TableCopy]:
        return [copy for copy in report.copies if not self._tables or copy.table in self._tables]

    def _next_report(self) -> Generator[str, None, JobReport]:
        while (report := self._runtime.mirror_report(self._job.id)) is None:
            yield "the job to report its progress"
        self.report = report
        return report

    def close(self) -> None:
        moment, self._moment = self._moment, None
        if moment:
            with suppress(FlinkCdcError):
                moment.close()


def _awaiting(copies: Sequence[TableCopy]) -> str:
    shown = "; ".join(f"{copy.table}: {copy_progress(copy)}" for copy in copies[:_COPIES_SHOWN])
    more = f"; and {len(copies) - _COPIES_SHOWN} more" if copies[_COPIES_SHOWN:] else ""
    return f"the copy to end. {shown}{more}"
