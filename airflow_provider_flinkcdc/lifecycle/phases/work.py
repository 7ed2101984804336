"""Works on the target. The stream is stopped, unless that is a repair of a SQL target."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import SlicePhase, StartPhase, WorkPhase
from airflow_provider_flinkcdc.ledger.work import Batch, Differences, Retirement, Rewrites
from airflow_provider_flinkcdc.lifecycle import backfill, hidden_columns
from airflow_provider_flinkcdc.lifecycle.actions import (
    AwaitReplica,
    Cancel,
    Release,
    RepairDifferences,
    RewriteRows,
    SubmitBatch,
    SweepRange,
    SweepRows,
)
from airflow_provider_flinkcdc.lifecycle.step import SUBMIT_ATTEMPTS, AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.advice import RESYNC, sentence
from airflow_provider_flinkcdc.model.flink_jobs import JobState


def work(step: Step[WorkPhase], seen: Seen) -> AnyStep:
    operation, todo = step.operation, step.operation.work
    if todo is None:
        return _after_work(step, seen)
    if operation.failure or step.phase.cutting_short:
        return _drop_work(step, seen)
    if isinstance(todo, Batch):
        return _run_batch(step, seen, todo)
    if reason := step.reason_to_give_up(seen):
        return step.blame(reason)
    if isinstance(todo, Retirement):
        return step.set_state(wanted="stopped", is_retired=True).do(Release(), "Freeing what it holds at the source.")
    if isinstance(todo, Rewrites):
        return step.do(RewriteRows(todo), f"Rewriting rows of {todo.tables[0].table.name}.")
    if not (operation.deletes.counts or operation.traits.keeps_rows):
        # The job was lost since the rows were counted, so they are counted again.
        return _after_work(step, seen)
    if isinstance(todo, Differences):
        return _repair_differences(step, seen)
    return _after_work(step, seen) if backfill.must_resume(step, seen.now) else _sweep(step)


def _run_batch(step: Step[WorkPhase], seen: Seen, todo: Batch) -> AnyStep:
    if seen.batch and seen.batch.job.state is JobState.FINISHED:
        step = step.saw_end_of(seen.batch.job.id)
        if todo.statements[1:]:
            return step.note(work=todo.but(statements=todo.statements[1:])).track(batch_id=None, batch_seen=False)
        return _after_work(backfill.slice_finished(step, todo, seen.now), seen)
    if reason := step.reason_to_give_up(seen, SUBMIT_ATTEMPTS):
        return step.blame(reason)
    return _copy(step, seen, todo)


def _repair_differences(step: Step[WorkPhase], seen: Seen) -> AnyStep:
    """Each pause rewrites some rows, even if the stop has used it up. The others wait for the next."""
    found = step.operation.backfill
    if found is None or not found.differing or (found.copying_since and backfill.must_resume(step, seen.now)):
        return _after_work(step.sliced(slices=found.slices + 1) if found else step, seen)
    return step.sliced(copying_since=seen.now).do(
        RepairDifferences(), f"Rewriting rows of {next(iter(found.differing))}."
    )


def _sweep(step: Step[WorkPhase]) -> AnyStep:
    action = SweepRange() if step.operation.backfilling else SweepRows(step.state.to_sweep[0])
    return step.do(action, "Removing rows that the source no longer has, with the stream stopped.")


def _copy(step: Step[WorkPhase], seen: Seen, todo: Batch) -> AnyStep:
    operation, batch = step.operation, seen.batch
    if batch and (batch.job.obstacle or (batch.job.state is JobState.FAILING and batch.failures)):
        return step.blame(f"The batch job failed: {sentence(batch.cause)}")
    if batch and not batch.job.is_alive:
        if not batch.failures and batch.job.state is JobState.FAILED and _cause_may_follow(step, seen):
            return step.track(ended_at=step.phase.ended_at or seen.now)
        return step.blame(f"The batch job failed: {sentence(batch.cause)}")
    if batch is None and step.phase.batch_seen:
        return step.blame("The cluster lost the batch job.")
    if backfill.must_resume(step, seen.now):
        return backfill.slice_overran(step, todo)
    if batch:
        message = f"Copying with batch job {batch.job.id}. {backfill.progress(operation)}"
        return step.track(batch_seen=True, rejections=()).wait(message)
    if tables := hidden_columns.in_doubt(step):
        return hidden_columns.unvouched(step, tables[0])
    if operation.pacing.replica_conn_id and not step.phase.replica_ready:
        return step.do(AwaitReplica(), "Waiting for the replica to pass the savepoint.")
    if step.phase.batch_id is None:
        step = step.track(batch_id=seen.new_id).sliced(copying_since=seen.now)
    return step.do(SubmitBatch(todo), "Submitting the batch job.")


def _cause_may_follow(step: Step[WorkPhase], seen: Seen) -> bool:
    return seen.now - (step.phase.ended_at or seen.now) < 5


def _drop_work(step: Step[WorkPhase], seen: Seen) -> AnyStep:
    """The stream must not resume beside a batch job, which would overwrite newer rows with older ones."""
    batch_id = step.phase.batch_id
    if seen.batch and seen.batch.job.is_alive:
        return step.do(Cancel(seen.batch.job.id), "Cancelling the batch job.")
    return _after_work(step.let_go(batch_id, seen.batch) if batch_id else step, seen)


def _after_work(step: Step[WorkPhase], seen: Seen) -> AnyStep:
    step = step.note(work=None).hand_over(is_vouched_for=False)
    operation = step.operation
    if step.handover.resume:
        return step.sliced(resuming_since=seen.now).enter(StartPhase())
    if operation.backfilling and not operation.failure:
        return step.enter(SlicePhase())
    if operation.kind == "retire" and step.state.is_retired:
        rest = "Run it again." if operation.failure else "The target keeps its rows."
        return step.set_state(restore_point=None).end(f"{step.phase.freed} {rest}".strip())
    if operation.kind not in ("stop", "retire"):
        return step.end(step.running)
    point = step.state.restore_point
    outcome = f"Its state is at {point.path}." if point else f"It has no state to resume from. {RESYNC}"
    return step.set_state(wanted="stopped").end(outcome)
