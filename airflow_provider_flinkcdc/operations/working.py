"""Decisions while writing to the target: the work with the stream stopped, and the sweep after a fresh copy."""

from __future__ import annotations

from airflow_provider_flinkcdc.flink.rest import JobState
from airflow_provider_flinkcdc.ledger.records import PipelineState, Work
from airflow_provider_flinkcdc.operations.steps import (
    AwaitLoad,
    Cancel,
    RewriteRows,
    Seen,
    Step,
    SubmitBatch,
    SweepRows,
    TouchUpRows,
    sentence,
)

OUTAGE_SECONDS = 60
"""How long work waits for a server before it gives up, so that the stream can resume."""
SUBMIT_ATTEMPTS = 3


def work(step: Step, seen: Seen) -> Step:
    operation = step.operation
    todo = operation.work
    if todo == Work():
        return _after_work(step)
    if operation.failure:
        return _drop_work(step, seen)
    if reason := _reason_to_give_up(step, seen, SUBMIT_ATTEMPTS if todo.copy_tables else 1):
        return step.blame(reason)
    if todo.copy_tables:
        return _copy(step, seen)
    if todo.sweep_tables:
        table = todo.sweep_tables[0]
        return step.do(SweepRows(table, todo.where), f"Removing rows of {table} that the source no longer has.")
    if todo.rewrites:
        return step.do(RewriteRows(), f"Rewriting rows of {todo.rewrites[0].table.name}.")
    return _after_work(step)


def sweep(step: Step, seen: Seen) -> Step:
    state = step.state
    running = f"Job {state.job_id} is running."
    if not state.unfinished:
        return step.finish(running)
    stream = seen.stream
    unfinished = unfinished_tables(state)
    if stream is None or not stream.job.is_alive:
        return step.blame("The job has ended.").finish(unfinished)
    if reason := _reason_to_give_up(step, seen, 1):
        return step.blame(reason).finish(f"{running} {unfinished}")
    if stream.is_failing and len(stream.failures) >= SUBMIT_ATTEMPTS:
        return step.blame(f"The job keeps failing: {sentence(stream.cause)}").finish(unfinished)
    if not seen.loaded:
        return step.do(AwaitLoad(), f"Waiting for the snapshot to end, to go over {', '.join(state.unfinished)}.")
    if not state.unswept:
        return step.do(
            TouchUpRows(state.inexact[0]), f"Rewriting values of {state.inexact[0]} that the snapshot changed."
        )
    return step.do(SweepRows(state.unswept[0]), f"Removing rows of {state.unswept[0]} that the source no longer has.")


def unfinished_tables(state: PipelineState) -> str:
    if not state.unfinished:
        return ""
    return f"{', '.join(state.unfinished)} may still hold stale or inexact rows. Run `flinkcdc reconcile`."


def _reason_to_give_up(step: Step, seen: Seen, attempts: int) -> str | None:
    operation = step.operation
    if len(operation.rejections) >= attempts:
        return f"The {operation.kind} failed: {sentence(operation.rejections[-1])}"
    if operation.unreachable_since and seen.now - operation.unreachable_since > OUTAGE_SECONDS:
        return f"The {operation.kind} failed: {sentence(operation.outage or '')}"
    return seen.abort_reason


def _copy(step: Step, seen: Seen) -> Step:
    operation, batch = step.operation, seen.batch
    if batch is None:
        if operation.job_seen:
            return step.blame("The cluster lost the batch job.")
        return step.note(batch_id=operation.batch_id or seen.new_id).do(SubmitBatch(), "Submitting the batch job.")
    if batch.job.is_alive:
        return step.note(job_seen=True, rejections=()).wait(f"Copying with batch job {batch.job.id}.")
    if batch.job.state is JobState.FINISHED:
        return step.note(work=operation.work.but(copy_tables=()), rejections=(), unreachable_since=None)
    if not batch.failures and batch.job.state is JobState.FAILED and _cause_may_follow(step, seen):
        return step.note(ended_at=operation.ended_at or seen.now)
    return step.blame(f"The batch job failed: {sentence(batch.cause)}")


def _cause_may_follow(step: Step, seen: Seen) -> bool:
    return seen.now - (step.operation.ended_at or seen.now) < 5


def _drop_work(step: Step, seen: Seen) -> Step:
    """The stream must not resume beside a batch job, which would overwrite newer rows with older ones."""
    batch_id = step.operation.batch_id
    if seen.batch and seen.batch.job.is_alive:
        return step.do(Cancel(seen.batch.job.id), "Cancelling the batch job.")
    if batch_id and not seen.batch:
        step = step.abandon(batch_id)
    return _after_work(step)


def _after_work(step: Step) -> Step:
    step = step.note(work=Work(), sweep_cursor=None)
    if step.operation.resume:
        return step.enter("start")
    if step.operation.kind != "stop":
        return step.finish("The stream stays stopped." if step.state.revision else "")
    point = step.state.restore_point
    outcome = f"Its state is at {point.path}." if point else "It has no state to resume from, and needs a resync."
    return step.set_state(wanted="stopped").finish(outcome)
