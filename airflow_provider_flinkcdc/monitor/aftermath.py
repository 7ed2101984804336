"""The reading with which an operation, a check or a wait ends, so that the page need not wait for the watch.

It starts no alert. It clears those that it can see to be over, and leaves the rest to the watch.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import get_args

from airflow_provider_flinkcdc.checks import held_rows
from airflow_provider_flinkcdc.ledger.journal import Journal
from airflow_provider_flinkcdc.ledger.records import OperationRecord
from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.model.results import AlertKind, Status
from airflow_provider_flinkcdc.model.verdicts import Verdict
from airflow_provider_flinkcdc.monitor import alerts, status
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.placement import other_job_problems

_DESCRIBING_THE_SOURCE = ("deploy", "adopt", "rollback", "resync")
_BEHIND_SECONDS = 10
_CHECK_PATIENCE = 1
_RECENT_SECONDS = 300


class Aftermath:
    def __init__(self, workloads: Workloads, journal: Journal, log: WatchLog) -> None:
        self._workloads = workloads
        self._journal = journal
        self._log = log
        self._record = workloads.ledger.read()
        self._last = (last := log.last_reading()) and last.status
        self._is_recent = last is not None and self._record.now - last.taken_at.timestamp() < _RECENT_SECONDS
        self._judged: set[AlertKind] = set()
        self._findings: list[alerts.Finding] = []

    def of_operation(self, ended: OperationRecord) -> None:
        """It asks only the job: the databases may be down, and a caller should not wait for the stream."""
        operation = ended.operation
        if not (found := self._look()):
            return
        if operation.kind in _DESCRIBING_THE_SOURCE and not operation.failure:
            self._judged.add("unreachable")
            if self._last and self._last.revision != found.revision:
                self._judged.update(("drift", "harmful_drift"))
        self._finish(operation.kind, found)

    def of_check(self, query_checks: Collection[str], verdict: Verdict) -> None:
        # First, as this needs no server that could be down.
        revision = self._record.state.revision
        mirrored = self._workloads.ledger.revision(revision).definition.mirrored_names if revision else ()
        findings = alerts.about_standing_checks(self._journal, [*mirrored, *query_checks])
        self._log.revise(alerts.by_kind(findings), ["check"])
        if found := self._look(verdict):
            self._finish("check", found)

    def of_wait(self, lag: float | None) -> None:
        last = self._last
        says_so = self._is_recent and last and (last.job_id, last.phase) == (self._record.state.job_id, "streaming")
        if says_so and last and not last.held_rows and (last.lag_seconds is not None or lag is None):
            return
        if found := self._look():
            if found.phase in ("streaming", "behind", "unknown"):
                found = found.but(phase="streaming", lag_seconds=None if lag is None else round(lag, 2))
                self._judged.add("lag")
            self._finish("wait", found)

    def _look(self, checked: Verdict | None = None) -> Status | None:
        """None if there is no stream to tell of, or if the next operation will."""
        record = self._record
        found, workload = status.recorded(self._workloads, self._journal, record)
        if workload is None or record.open_operation:
            return None
        if record.state.is_retired:
            self._judged.update(get_args(AlertKind))
            return found.but(phase="retired")
        found, stream = status.with_job_facts(record, workload, found)
        self._judged.update(("dead", "restarting", "checkpoints"))
        if record.state.wanted == "running":
            self._findings += alerts.about_job(record, workload.definition, stream, max_lag=0)
        else:
            self._judged.update(("lag", "held"))
        self._judge_operations(workload)
        if self._last and self._last.revision == found.revision:
            found = found.but(drift=self._last.drift)
        if found.phase != "unknown" or found.awaits_upgrade:
            return found
        if checked and workload.reports_progress:
            measured = status.measured(self._workloads, record, workload, found, _CHECK_PATIENCE)
            self._judged.update(("lag", "held", "unreachable") if measured.phase == "streaming" else ())
            # A stream that the check has just seen catch up is not behind for taking over a second to do it again.
            if measured.phase != "behind" or checked == "inconclusive":
                return measured
        return self._as_reported(workload, found)

    def _judge_operations(self, workload: AnyWorkload) -> None:
        record = self._record
        if any(each.alert.kind == "operation" and not each.alert.cleared_at for each in self._log.alerts()):
            newest = next(iter(self._journal.operations(1)), None)
            self._findings += alerts.about_operations(record, workload.definition, newest)
            others = other_job_problems(workload.runtime, record.name, record.state)
            self._findings += (("operation", str(problem)) for problem in others)
            self._judged.add("operation")

    def _as_reported(self, workload: AnyWorkload, found: Status) -> Status:
        record, last = self._record, self._last
        was_behind = last and (last.job_id, last.phase) == (found.job_id, "behind")
        if not workload.reports_progress:
            return found.but(phase="behind" if was_behind else "streaming" if record.loaded else "unknown")
        report = workload.report(found.job_id or "")
        if report is None:
            return found
        self._judged.add("held")
        found = status.with_progress(record, workload, found, report)
        if report.copies:
            return found.but(phase="snapshot")
        is_behind = was_behind or record.now - (report.pending_since or record.now) > _BEHIND_SECONDS
        return found.but(phase="behind" if is_behind else "streaming")

    def _finish(self, after: str, found: Status) -> None:
        if found.held_rows:
            self._findings.append(("held", held_rows.in_words(found.held_rows)))
        if "unreachable" in self._judged and found.drift is None:
            found = found.but(drift=())
        # An operation that has come in between may be what stopped the job.
        if self._workloads.ledger.read().version == self._record.version:
            self._log.record_after(after, found, alerts.by_kind(self._findings), self._judged)
