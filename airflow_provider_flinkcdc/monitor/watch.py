"""One look by the watch: the pipeline's status, its problems, and what could not be looked into."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from airflow_provider_flinkcdc.checks import held_rows
from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.ledger.journal import Journal
from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, NotCaughtUp
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.results import AlertKind, Status
from airflow_provider_flinkcdc.monitor import alerts, status
from airflow_provider_flinkcdc.monitor.catch_up import CatchUp
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.placement import other_job_problems

_OF_THE_JOB: tuple[AlertKind, ...] = ("dead", "restarting", "checkpoints", "lag", "held")
_ESTIMATE_SECONDS = 20
"""What an answer from Flink's metrics takes at best, with some to spare."""
_LONGEST_WAIT = 600
"""A longer `max_lag` is judged over several looks, so that no look holds up `reconcile` for long."""


class Watch:
    def __init__(self, workloads: Workloads, journal: Journal, log: WatchLog, pipeline: Pipeline) -> None:
        self._workloads = workloads
        self._ledger = ledger = workloads.ledger
        self._journal = journal
        self._log = log
        self._pipeline = pipeline
        self._record = ledger.read()
        self._status, self._workload = status.recorded(workloads, journal, self._record)
        self._stream: Observed | None = None
        self._problems: list[alerts.Finding] = []
        self._unknown: set[AlertKind] = set()

    def look(self) -> Status:
        """Records what it saw. A server that does not answer is one more problem, and is not raised."""
        if self._record.state.is_retired and not self._record.open_operation:
            self._status = self._status.but(phase="retired")
        elif self._workload:
            self._look_at(self._workload)
        self._log.record(self._status, alerts.by_kind(self._problems), self._unknown)
        return self._status

    def _look_at(self, workload: AnyWorkload) -> None:
        record = self._record
        self._note(alerts.about_operations(record, workload.definition, next(iter(self._journal.operations(1)), None)))
        self._note(alerts.about_standing_checks(self._journal, self._compared(workload)))
        with self._asking(*_OF_THE_JOB, "operation", "retention"):
            self._look_at_job(workload)
        with self._asking("drift", "harmful_drift", "retention", "lag", "held"):
            self._status = status.with_source_facts(record, workload, self._status)
            workload.require_same_databases()
            if self._status.drift is None:
                self._unknown.update(("drift", "harmful_drift"))
            self._note(alerts.about_drift(self._status.drift or ()))
            self._note(self._about_the_log(workload))
        if self._status.phase == "unknown" and "unreachable" not in dict(self._problems):
            with self._asking("lag", "held"):
                self._measure_lag(workload)
        if self._ledger.read().version != record.version:
            # An operation has come in between, and may be what stopped the job.
            self._unknown.update((*_OF_THE_JOB, "operation"))
            self._problems = [found for found in self._problems if found[0] not in self._unknown]
            if self._status.phase in ("dead", "failing", "behind"):
                self._status = self._status.but(phase="changing")

    def _look_at_job(self, workload: AnyWorkload) -> None:
        record, state = self._record, self._record.state
        self._status, self._stream = status.with_job_facts(record, workload, self._status)
        if self._status.phase == "changing":
            self._unknown.update(_OF_THE_JOB)
            return
        others = other_job_problems(workload.runtime, record.name, state)
        self._note(("operation", str(problem)) for problem in others)
        if state.wanted == "running":
            self._note(alerts.about_job(record, workload.definition, self._stream, self._pipeline.max_lag))
        if self._status.phase in ("dead", "failing") or self._status.awaits_upgrade:
            self._unknown.update(("lag", "held"))

    def _measure_lag(self, workload: AnyWorkload) -> None:
        """A copy takes as long as it takes, so it is not held to `max_lag`."""
        record, max_lag = self._record, self._pipeline.max_lag
        patience = min(max_lag, _LONGEST_WAIT if record.loaded or workload.reports_progress else _ESTIMATE_SECONDS)
        if workload.reports_progress:
            self._status = status.measured(self._workloads, record, workload, self._status, patience)
            if self._status.held_rows:
                self._note([("held", held_rows.in_words(self._status.held_rows))])
        else:
            self._status = self._status.but(phase="behind" if record.loaded else "unknown")
            with suppress(NotCaughtUp), CatchUp(self._workloads) as catch_up:
                catch_up.wait(patience + _ESTIMATE_SECONDS)
                self._status = self._status.but(phase="streaming")
        if self._status.phase == "behind" and (patience == max_lag or self._behind_for() >= max_lag):
            self._note([alerts.about_lag(max_lag, self._status.lag_seconds)])

    def _behind_for(self) -> float:
        since = self._log.last_caught_up_at()
        return 0 if since is None else self._record.now - since

    def _about_the_log(self, workload: AnyWorkload) -> Iterator[alerts.Finding]:
        for slot in workload.slots(self._record.first_server_id):
            if shortage := slot.shortage():
                yield "retention", shortage
        if workload.definition.source_conn_id is None:
            return
        source = self._workloads.servers.source(workload.definition.source_conn_id)
        engine = source_for(source.address)
        if retention := engine.log_retention(source):
            yield from alerts.about_retention(
                workload.definition, retention, engine.retention_setting, self._log_needed_for()
            )

    def _log_needed_for(self) -> float:
        """A checkpoint is as old as the position that it holds, unless the stream was behind when it was taken."""
        state, stream, now = self._record.state, self._stream, self._record.now
        latest = stream and stream.checkpoints.latest
        saved_at = (
            latest.taken_at if latest else state.restore_point.taken_at.timestamp() if state.restore_point else now
        )
        last = self._log.last_reading(measured=True)
        return max(now - saved_at, self._behind_for() if last and last.status.phase == "behind" else 0)

    def _compared(self, workload: AnyWorkload) -> list[str]:
        return [*workload.definition.mirrored_names, *(check.name for check in self._pipeline.checks)]

    def _note(self, findings: Iterable[alerts.Finding]) -> None:
        self._problems.extend(findings)

    @contextmanager
    def _asking(self, *at_stake: AlertKind) -> Iterator[None]:
        """Alerts of these kinds neither start nor clear for want of an answer."""
        try:
            yield
        except FlinkCdcError as error:
            self._note([("unreachable", sentence(str(error)))])
            self._unknown.update(at_stake)
