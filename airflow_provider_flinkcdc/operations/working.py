"""Decisions while the target is being prepared, and while the stream is stopped for work on it."""

from __future__ import annotations

from airflow_provider_flinkcdc.flink.rest import JobState
from airflow_provider_flinkcdc.ledger.records import Work
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.operations import mass_delete, slicing
from airflow_provider_flinkcdc.operations.steps import (
    SUBMIT_ATTEMPTS,
    AwaitReplica,
    Cancel,
    MendRows,
    Release,
    RewriteRows,
    RunDdl,
    Seen,
    Step,
    SubmitBatch,
    SweepRange,
    SweepRows,
    sentence,
)


def alter(step: Step, seen: Seen) -> Step:
    """The running revision can write to the altered tables too, so this comes before the stream is touched."""
    operation = step.operation
    if reason := step.reason_to_give_up(seen):
        return step.blame(reason).finish(f"The stream was not touched. {step.unfinished}".strip())
    if operation.ddl:
        return step.do(RunDdl(), "Creating and altering tables.")
    if operation.load and (operation.kind == "resync" or step.state.is_retired):
        # The sweep counts again. This spares the stream a start on a source that is plainly the wrong one.
        if counting := mass_delete.counting(step, operation.load.unswept):
            return counting
        command = None if operation.kind == "resync" else "resync"
        if refusal := mass_delete.refusal(operation.counts, operation.allow_deletes, command):
            return step.blame(refusal).finish("The stream was not touched.")
    return step.enter("stop" if operation.resume else "sweep")


def work(step: Step, seen: Seen) -> Step:
    operation = step.operation
    todo = operation.work
    if todo == Work():
        return _after_work(step, seen)
    if operation.failure or operation.cutting_short:
        return _drop_work(step, seen)
    if seen.batch and seen.batch.job.state is JobState.FINISHED:
        step = step.retire(seen.batch.job.id)
        if todo.statements[1:]:
            return step.note(work=todo.but(statements=todo.statements[1:]), batch_id=None, job_seen=False)
        return _after_work(slicing.slice_finished(step, seen.now), seen)
    is_batch = bool(todo.ranges or todo.statements)
    if reason := step.reason_to_give_up(seen, SUBMIT_ATTEMPTS if is_batch else 1):
        return step.blame(reason)
    if is_batch:
        return _copy(step, seen)
    if todo.release:
        return step.set_state(wanted="stopped", is_retired=True).do(Release(), "Freeing what it holds at the source.")
    if (todo.mend or todo.sweep) and not (operation.counts or operation.traits.keeps_rows):
        # The job was lost since the rows were counted, so they are counted again.
        return _after_work(step, seen)
    if todo.mend:
        return _mend(step, seen)
    if todo.sweep:
        return _after_work(step, seen) if slicing.must_resume(operation, seen.now) else _sweep(step)
    return step.do(RewriteRows(), f"Rewriting rows of {todo.rewrites[0].table.name}.")


def _mend(step: Step, seen: Seen) -> Step:
    """Each pause rewrites some rows, even if the stop has used it up. The others wait for the next."""
    found = step.operation.slicing
    if found is None or not found.differing or (found.copying_since and slicing.must_resume(step.operation, seen.now)):
        return _after_work(step.sliced(slices=found.slices + 1) if found else step, seen)
    return step.sliced(copying_since=seen.now).do(MendRows(), f"Rewriting rows of {next(iter(found.differing))}.")


def _sweep(step: Step) -> Step:
    action = SweepRange() if step.operation.backfilling else SweepRows(step.state.unswept[0])
    return step.do(action, "Removing rows that the source no longer has, with the stream stopped.")


def _copy(step: Step, seen: Seen) -> Step:
    operation, batch = step.operation, seen.batch
    if batch and batch.job.state is JobState.FAILING and batch.failures:
        return step.blame(f"The batch job failed: {sentence(batch.cause)}")
    if batch and not batch.job.is_alive:
        if not batch.failures and batch.job.state is JobState.FAILED and _cause_may_follow(step, seen):
            return step.note(ended_at=operation.ended_at or seen.now)
        return step.blame(f"The batch job failed: {sentence(batch.cause)}")
    if batch is None and operation.job_seen:
        return step.blame("The cluster lost the batch job.")
    if slicing.must_resume(operation, seen.now):
        return slicing.slice_overran(step)
    if batch:
        message = f"Copying with batch job {batch.job.id}. {slicing.progress(operation)}"
        return step.note(job_seen=True, rejections=()).wait(message)
    if operation.pacing.replica_conn_id and not operation.replica_ready:
        return step.do(AwaitReplica(), "Waiting for the replica to pass the savepoint.")
    if operation.batch_id is None:
        step = step.note(batch_id=seen.new_id).sliced(copying_since=seen.now)
    return step.do(SubmitBatch(), "Submitting the batch job.")


def _cause_may_follow(step: Step, seen: Seen) -> bool:
    return seen.now - (step.operation.ended_at or seen.now) < 5


def _drop_work(step: Step, seen: Seen) -> Step:
    """The stream must not resume beside a batch job, which would overwrite newer rows with older ones."""
    batch_id = step.operation.batch_id
    if seen.batch and seen.batch.job.is_alive:
        return step.do(Cancel(seen.batch.job.id), "Cancelling the batch job.")
    return _after_work(step.let_go(batch_id, seen.batch) if batch_id else step, seen)


def _after_work(step: Step, seen: Seen) -> Step:
    step = step.note(work=Work(), batch_id=None, cutting_short=False)
    operation = step.operation
    if operation.resume:
        return step.sliced(resuming_since=seen.now).enter("start")
    if operation.backfilling and not operation.failure:
        return step.enter("slice")
    if operation.kind == "retire" and step.state.is_retired:
        rest = "Run it again." if operation.failure else "The target keeps its rows."
        return step.set_state(restore_point=None).finish(f"{operation.outcome or ''} {rest}".strip())
    if operation.kind not in ("stop", "retire"):
        return step.finish(step.running)
    point = step.state.restore_point
    outcome = f"Its state is at {point.path}." if point else f"It has no state to resume from. {RESYNC}"
    return step.set_state(wanted="stopped").finish(outcome)
