"""What the watch makes of what it sees. Each message says what is wrong, and what to do."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from airflow_provider_flinkcdc.ledger.journal import Journal
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord
from airflow_provider_flinkcdc.lifecycle.causes import explained
from airflow_provider_flinkcdc.lifecycle.step import OUTAGE_SECONDS
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.results import AlertKind, Drift

Finding = tuple[AlertKind, str]

_LEAST_RETENTION = 3600
_MESSAGES_AN_ALERT = 10


def by_kind(findings: Iterable[Finding]) -> dict[AlertKind, str]:
    grouped: dict[AlertKind, list[str]] = {}
    for kind, message in findings:
        grouped.setdefault(kind, []).append(message)
    for messages in grouped.values():
        if len(messages) > _MESSAGES_AN_ALERT:
            messages[_MESSAGES_AN_ALERT - 1 : -1] = [f"And {len(messages) - _MESSAGES_AN_ALERT} more."]
    return {kind: " ".join(messages) for kind, messages in grouped.items()}


def about_job(
    record: PipelineRecord, definition: Definition, stream: Observed | None, max_lag: float
) -> Iterator[Finding]:
    """Of a job that should be running."""
    if stream is None or not stream.job.is_alive:
        cause = explained(stream.cause) if stream else "the cluster does not know it."
        revivals = record.state.revivals
        again = f" It has been brought back {revivals} times in a row." if revivals > 1 else ""
        yield "dead", f"Job {record.state.job_id} has ended: {cause}{again} `flinkcdc reconcile` brings it back."
        return
    job, checkpoints = stream.job, stream.checkpoints
    if stream.is_failing:
        yield "restarting", f"Job {job.id} does not run steadily: {explained(stream.cause)}"
    without_one = job.seen_at - (checkpoints.latest.taken_at if checkpoints.latest else job.started_at)
    pending_for = job.seen_at - (checkpoints.pending_since or job.seen_at)
    overdue = 2 * definition.checkpoint_interval
    if (checkpoints.failure is not None and without_one > overdue) or pending_for > max(max_lag, overdue):
        why = f"The last one failed: {sentence(checkpoints.failure)}" if checkpoints.failure else "One is stuck."
        fix = "Look for a blocked target, or a checkpoint directory that cannot be written."
        yield "checkpoints", f"Job {job.id} has completed no checkpoint for {duration(without_one)}. {why} {fix}"


def about_lag(max_lag: float, lag: float | None) -> Finding:
    evidence = f"The job is {duration(lag)} behind, and has not caught up" if lag else "The job has not caught up"
    return "lag", (
        f"{evidence} within `max_lag`, {duration(max_lag)}. Look for a slow or locked target, or a burst of writes."
        " `flinkcdc wait` returns once it has caught up."
    )


def about_drift(drift: Iterable[Drift]) -> Iterator[Finding]:
    """Two kinds, so that a new column that nobody has decided on does not hide a change that spoils the target."""
    for found in drift:
        yield "harmful_drift" if found.spoils_target or found.kind == "dropped" else "drift", found.message


def about_standing_checks(journal: Journal, compared: Collection[str]) -> Iterator[Finding]:
    """A pass of some rows says nothing of others that were found wrong."""
    suspect_tables = [name for name in journal.suspects() if name in compared]
    standing = journal.standing_verdicts(compared).values()
    failed = dict.fromkeys(suspect_tables, "No check has cleared the rows that were found wrong.")
    failed |= {found.table: found.summary for found in standing if found.verdict == "fail"}
    for table, summary in failed.items():
        yield "check", f"{table}: {summary}"
    if failed:
        yield (
            "check",
            "Run `flinkcdc check --full` to see the rows. `--repair` rewrites them, and deletes the extra ones.",
        )


def about_retention(definition: Definition, retention: float, setting: str, needed_for: float) -> Iterator[Finding]:
    """`needed_for` is the age of the oldest part of the log that the stream has yet to read."""
    kept, interval = f"The source keeps its log for {duration(retention)}", definition.savepoint_interval
    if needed_for > retention / 2:
        left = f"In {duration(retention - needed_for)}" if needed_for < retention else "Once that is purged"
        yield (
            "retention",
            (
                f"{kept}, and the stream needs the last {duration(needed_for)} of it. {left}, only a resync helps."
                f" Let the stream run, or raise `{setting}`."
            ),
        )
    elif retention < max(2 * interval, _LEAST_RETENTION):
        yield (
            "retention",
            (
                f"{kept}, which leaves too little time to recover from an outage or a savepoint. Raise `{setting}` to"
                f" {max(2 * interval, _LEAST_RETENTION):.0f} seconds or more."
            ),
        )


def about_operations(
    record: PipelineRecord, definition: Definition, newest: OperationRecord | None
) -> Iterator[Finding]:
    state, current = record.state, record.open_operation
    if current:
        operation = current.operation
        held = f"The {operation.kind} that {operation.caller} began"
        if record.now - current.touched_at > OUTAGE_SECONDS:
            yield "operation", f"{held} was interrupted. `flinkcdc reconcile` finishes it."
        elif operation.phase.outage and record.now - current.started_at > OUTAGE_SECONDS:
            yield "operation", f"{held} is waiting: {sentence(operation.phase.outage)}"
    elif state.wanted == "running":
        if state.unfinished:
            yield "operation", f"{', '.join(state.unfinished)} may hold wrong rows. {state.how_to_finish}"
        is_due = 0 < definition.savepoint_interval < record.now - state.saved_at
        if is_due and newest and newest.operation.failure and newest.operation.kind in ("reconcile", "savepoint"):
            yield "operation", f"A savepoint is overdue. {newest.operation.message}"
