"""The front door of the core. The command line, tasks and triggers all come through here."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from airflow_provider_flinkcdc.ledger.journal import Journal, Requester, moment
from airflow_provider_flinkcdc.ledger.ledger import LEASE_SECONDS, Ledger
from airflow_provider_flinkcdc.ledger.operation import Origin
from airflow_provider_flinkcdc.ledger.pruning import prune
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord
from airflow_provider_flinkcdc.ledger.refusals import Refusal, Refusals
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.lifecycle import machine
from airflow_provider_flinkcdc.lifecycle.perform import Performer
from airflow_provider_flinkcdc.lifecycle.requests.dispatch import open_request
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener
from airflow_provider_flinkcdc.model.connections import LEDGER_CONN_ID, Connections
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import (
    DeclarationError,
    FlinkCdcError,
    OperationFailed,
    PipelineBusy,
    Refused,
    TimedOut,
    Unreachable,
)
from airflow_provider_flinkcdc.model.requests import (
    Asked,
    Backfill,
    Check,
    Deploy,
    Reconcile,
    Request,
    Resync,
    Rollback,
    Savepoint,
    Stop,
    kind_of,
    request_digest,
)
from airflow_provider_flinkcdc.model.results import CaughtUp, History, OperationReport, Plan, RefusedAttempt, Status
from airflow_provider_flinkcdc.model.verdicts import CheckResult
from airflow_provider_flinkcdc.monitor.aftermath import Aftermath
from airflow_provider_flinkcdc.monitor.catch_up import CatchUp, await_columns
from airflow_provider_flinkcdc.monitor.notifications import Recipients, tell
from airflow_provider_flinkcdc.monitor.status import report, status
from airflow_provider_flinkcdc.monitor.watch import Watch
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.plans import PlanOptions
from airflow_provider_flinkcdc.pipelines.servers import Servers

RESUME_SECONDS = 120
"""How long a caller that has given up goes on driving, so that the stream is not left stopped."""
KILLED = "Its Airflow task was killed"
_LONGEST_TEXT = 4000

Progress = Callable[[str], None]

_log = logging.getLogger(__name__)


def _quiet(*_: object) -> None:
    pass


def _storable(text: str) -> str:
    cut = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
    return cut.encode(errors="backslashreplace").decode()


def _as_stored(asked: Asked) -> Asked:
    return asked.but(where=asked.where and _storable(asked.where), tables=tuple(map(_storable, asked.tables)))


@contextmanager
def _bookkeeping() -> Iterator[None]:
    """What is only for the page must not fail the work that it tells of, whatever goes wrong with it."""
    try:
        yield
    except FlinkCdcError:
        pass
    except Exception as error:
        # Nobody has taken the secrets out of such an error's text.
        _log.warning("The pipeline's page could not be brought up to date: %s", type(error).__name__)


class Control:
    """One caller's handle on one pipeline. Connects lazily, and serves one thread at a time."""

    def __init__(self, name: str, connections: Connections, caller: str, origin: Origin | None = None) -> None:
        self._name = name
        self._caller = caller
        self._origin = origin or Origin()
        self._store = Store(connections.database(LEDGER_CONN_ID))
        self._ledger = Ledger(self._store, name)
        self._journal = Journal(self._store, name)
        self._watch_log = WatchLog(self._store, name)
        self._refusals = Refusals(self._store, name)
        self._servers = Servers(connections)
        self._workloads = Workloads(self._servers, self._ledger)
        self._performer = Performer(self._workloads)
        self._last_report: OperationReport | None = None

    def plan(self, pipeline: Pipeline) -> Plan:
        try:
            self._workloads.take_in_followed()
            return self._workloads.plan(pipeline, self._ledger.read(), PlanOptions()).plan
        finally:
            self._performer.close()

    def status(self) -> Status:
        self._workloads.take_in_followed()
        return self._with_alerts(status(self._workloads, self._journal))

    def watch(self, pipeline: Pipeline) -> Status:
        """Looks for problems and records them. A stream that is behind makes it wait for up to `max_lag`."""
        self._workloads.take_in_followed()
        with _bookkeeping():
            prune(self._store, self._name)
        return self._with_alerts(Watch(self._workloads, self._journal, self._watch_log, pipeline).look())

    def tell(self, recipients: Recipients) -> dict[str, Exception]:
        return tell(self._watch_log, recipients)

    def is_being_driven(self) -> bool:
        record = self._ledger.read()
        return bool(record.open_operation and record.now - record.open_operation.touched_at <= LEASE_SECONDS)

    def deployed(self) -> Definition | None:
        revision = self._ledger.read().state.revision
        return None if revision is None else self._ledger.revision(revision).definition

    def proves_catching_up(self, definition: Definition) -> bool:
        return self._workloads.of(definition).proves_catching_up

    def history(self) -> History:
        state = self._ledger.read().state
        return History(
            pipeline=self._name,
            operations=tuple(map(self._report, self._journal.operations())),
            revision=state.revision,
            revisions=self._journal.revisions(),
            restore_points=tuple(
                point.but(disposed=point.kind == "savepoint" and point.path not in state.savepoints)
                for point in self._journal.restore_points()
            ),
            checks=self._journal.checks(),
            refusals=tuple(
                RefusedAttempt(
                    refused_at=moment(each.refused_at), **each.refusal.model_dump(include={"verb", "caller", "reason"})
                )
                for each in self._refusals.newest()
            ),
        )

    def begin(self, request: Request, *, trying_since: float | None = None) -> OperationReport:
        """Opens an operation, or finds the one that the same request left open. Raises `PipelineBusy` for any other.

        A retry gives `trying_since`, a time before its first try.
        """
        self._ledger.enrol()
        with self._attempt(request):
            opened = self._open(request, trying_since)
        with _bookkeeping():
            # Nobody may have asked for a reconcile, and what changes nothing answers only its own verb.
            is_a_new_turn = opened.changed and opened.kind != "reconcile"
            if request != Reconcile(backs_off=True):
                self._refusals.overtake(None if is_a_new_turn else [opened.kind])
        return opened

    def record_refusal(self, verb: str, asked: Asked, error: FlinkCdcError) -> None:
        """For the page. A ledger that is down must not hide the error itself."""
        refusal = Refusal(
            verb=verb,
            caller=self._caller,
            origin=self._origin,
            asked=_as_stored(asked),
            reason=_storable(str(error)),
            is_outage=not isinstance(error, Refused | DeclarationError | PipelineBusy),
        )
        with _bookkeeping():
            self._ledger.enrol()
            self._refusals.record(refusal)

    @contextmanager
    def _attempt(self, request: Request | Check) -> Iterator[None]:
        try:
            yield
        except (PipelineBusy, OperationFailed, TimedOut):
            # The first may yet get its turn, and the others are an operation's own.
            raise
        except FlinkCdcError as error:
            if isinstance(request, Check):
                self.record_refusal("repair" if request.repair else "check", Asked.of(request.but(repair=False)), error)
            # What stands in the watch's way is an alert, and would crowd all else out of the history.
            elif request != Reconcile(backs_off=True):
                self.record_refusal(kind_of(request), Asked.of(request), error)
            raise

    def _aftermath(self) -> Aftermath:
        return Aftermath(self._workloads, self._journal, self._watch_log)

    def _resynced_already(self, request: Resync, since: float) -> OperationReport | None:
        """Of all operations, only a resync would throw away what an earlier try has done."""
        for record in self._journal.operations():
            earlier = record.operation
            is_own = (earlier.caller, earlier.origin.clearing) == (self._caller, self._origin.clearing)
            if not (is_own and earlier.kind == "resync" and record.started_at >= since):
                continue
            if earlier.failure and request.sinks_are_empty:
                raise Refused(
                    f"{self._name}: an earlier try may have written to the sinks, so a retry could write rows twice."
                    " Nothing was changed. Empty them again, and start a new run."
                )
            return None if earlier.failure else self._report(record)
        return None

    def _open(self, request: Request, trying_since: float | None) -> OperationReport:
        while True:
            # These need neither database.
            if not isinstance(request, Stop | Savepoint):
                self._workloads.take_in_followed()
            record = self._ledger.read()
            if record.open_operation:
                return self._join(record, record.open_operation, request)
            if isinstance(request, Resync) and trying_since and (done := self._resynced_already(request, trying_since)):
                return done
            self._performer.close()
            try:
                opening = open_request(Opener(self._workloads, record, request, self._caller))
            except Refused:
                if isinstance(request, Deploy | Rollback | Backfill):
                    with suppress(FlinkCdcError):
                        await_columns(self._workloads)
                # What looked like a fault may be the work of a caller who got in first, or one that the job has mended.
                if self._ledger.read().version == record.version:
                    raise
                continue
            if opening.step.operation.is_done:
                return self._report(
                    OperationRecord(0, opening.step.operation, None, record.now, record.now, record.now)
                )
            fits = opening.claim.is_free if opening.claim and opening.claim.wanted else None
            operation = opening.step.operation.but(origin=self._origin, asked=Asked.of(request))
            if operation_id := self._ledger.open_operation(
                record, opening.step.state, operation, opening.revision, fits
            ):
                return self.report(operation_id)

    def report(self, operation_id: int) -> OperationReport:
        return self._report(self._ledger.operation(operation_id))

    def advance(self, operation_id: int, *, moves_rows: bool = True) -> OperationReport:
        """Takes one step. An outage is not raised: it shows in the report, and a later step tries again.

        Without `moves_rows`, a step that would read or write rows in this process is left to another caller.
        """
        try:
            is_about_rows = machine.advance(operation_id, self._performer, moves_rows=moves_rows)
            record = self._ledger.operation(operation_id)
            found = self._report(record)
            if not record.is_open:
                with _bookkeeping():
                    self._aftermath().of_operation(record)
            return found.but(driver="task") if is_about_rows else found
        except Unreachable as outage:
            if self._last_report is None or self._last_report.id != operation_id:
                raise
            return self._last_report.but(message=f"Waiting: {outage}", outage=str(outage))

    def begins_with_rows(self, operation_id: int) -> bool:
        """Takes no step."""
        record = self._ledger.read()
        current = record.open_operation
        return bool(current and current.id == operation_id and machine.next_step(self._workloads, record, current)[1])

    def abort(self, operation_id: int, reason: str) -> None:
        """Later steps give up the work and resume the stream. A start that is under way is seen to its end."""
        self._ledger.ask_to_abort(operation_id, reason.rstrip(".") + ".")

    def run(self, request: Request, *, timeout: float, on_progress: Progress = _quiet) -> OperationReport:
        deadline = time.monotonic() + timeout
        try:
            current = self._begin_in_turn(request, deadline, on_progress)
        except PipelineBusy as busy:
            self.record_refusal(kind_of(request), Asked.of(request), busy)
            raise
        try:
            current = self._drive(current, deadline, on_progress)
        except BaseException as interruption:
            # Ctrl-C and Airflow's task timeout, unlike errors, leave this process able to resume the stream.
            if isinstance(interruption, Exception):
                raise
            on_progress(self._give_up(current, "It was interrupted.", on_progress).message)
            raise
        if current.state == "open":
            current = self._give_up(current, f"It ran out of its {timeout:g} seconds.", on_progress)
        if current.state == "open":
            raise TimedOut(
                f"{self._name}: the {current.kind} has not ended after {timeout:g} seconds. {current.message}"
                " It stays open; `flinkcdc reconcile` finishes it."
            )
        if current.state == "failed":
            raise OperationFailed(f"{self._name}: {current.message}")
        return current

    def catch_up(self, tables: Sequence[str] = ()) -> CatchUp:
        return CatchUp(self._workloads, tables, finished=True, exact=True)

    def wait(self, *, timeout: float, tables: Sequence[str] = (), on_progress: Progress = _quiet) -> CaughtUp:
        with self.catch_up(tables) as catch_up:
            caught_up = catch_up.wait(timeout, on_progress)
            self.record_caught_up(catch_up)
        return caught_up

    def record_caught_up(self, catch_up: CatchUp) -> None:
        with _bookkeeping():
            self._aftermath().of_wait(catch_up.lag)

    def check(
        self, pipeline: Pipeline, request: Check, on_progress: Callable[[str, int, int | None], None] = _quiet
    ) -> CheckResult:
        from airflow_provider_flinkcdc.monitor.check import Checker

        def repair(repair: Request) -> None:
            self.run(repair, timeout=request.timeout, on_progress=lambda message: on_progress(message, 0, None))

        current = self._ledger.read().open_operation
        if request.repair and current and current.operation.kind == "repair":
            # The check would wait in vain for a repair that was killed.
            repair(Reconcile())
        requester = Requester(caller=self._caller, origin=self._origin, asked=_as_stored(Asked.of(request)))
        checker = Checker(self._workloads, self._journal, repair, on_progress, requester)
        with self._attempt(request):
            result = checker.check(pipeline, request)
        with _bookkeeping():
            self._refusals.overtake(["check", "repair"] if request.repair else ["check"])
            self._aftermath().of_check([each.name for each in pipeline.checks], result.verdict)
        with _bookkeeping():
            prune(self._store, self._name)
        return result

    def close(self) -> None:
        self._performer.close()
        self._servers.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _with_alerts(self, found: Status) -> Status:
        return found.but(alerts=tuple(each.alert for each in self._watch_log.alerts() if each.alert.state == "firing"))

    def _join(self, record: PipelineRecord, current: OperationRecord, request: Request) -> OperationReport:
        operation = current.operation
        ownerless = record.now - current.touched_at > LEASE_SECONDS
        same = operation.request == request_digest(request) and current.abort_reason is None
        if operation.caller == self._caller and operation.origin.clearing not in (None, self._origin.clearing):
            # A cleared task can be back before its trigger has heard of that, and would be aborted along with it.
            self.abort(current.id, KILLED)
        elif same and (ownerless or operation.caller == self._caller):
            return self._report(current)
        raise PipelineBusy(
            f"{self._name} is held by the {operation.kind} that {operation.caller} began"
            f" {record.now - current.started_at:.0f} seconds ago. {operation.message} Try again once it has ended.",
            current.id,
        )

    def _begin_in_turn(self, request: Request, deadline: float, on_progress: Progress) -> OperationReport:
        """Gives way to an operation that somebody is driving, and finishes one whose driver has died."""
        first_seen: OperationRecord | None = None
        while True:
            try:
                return self.begin(request)
            except PipelineBusy:
                record = self._ledger.read()
                current = record.open_operation
                if current is None:
                    continue
                if first_seen is None or first_seen.id != current.id:
                    first_seen = current
                    on_progress(f"Looking whether {current.operation.caller} is still at its {current.operation.kind}.")
                if current.touched_at != first_seen.touched_at or time.monotonic() > deadline:
                    raise
            if record.now - current.touched_at <= LEASE_SECONDS:
                time.sleep(0.2)
            elif current.operation.request != request_digest(request) or current.abort_reason:
                on_progress(f"Finishing the interrupted {current.operation.kind} first.")
                on_progress(self._drive(self._report(current), deadline, on_progress).message)

    def _drive(self, current: OperationReport, deadline: float, on_progress: Progress) -> OperationReport:
        changed_at = time.monotonic()
        while current.state == "open" and time.monotonic() < deadline:
            previous, current = current, self.advance(current.id)
            if current.state != "open":
                break
            if current.message != previous.message:
                on_progress(current.message)
                changed_at = time.monotonic()
            time.sleep(min(0.03 + (time.monotonic() - changed_at) / 20, 0.5))
        return current

    def _give_up(self, current: OperationReport, reason: str, on_progress: Progress) -> OperationReport:
        self.abort(current.id, reason)
        return self._drive(current, time.monotonic() + RESUME_SECONDS, on_progress)

    def _report(self, record: OperationRecord) -> OperationReport:
        self._last_report = report(self._workloads, record)
        return self._last_report
