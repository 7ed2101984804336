"""Decisions while starting the stream, judging its health, and going back if it has none."""

from __future__ import annotations

from airflow_provider_flinkcdc.operations.steps import (
    Cancel,
    Observed,
    Seen,
    Step,
    SubmitStream,
    TakeCheckpoint,
    joined,
    sentence,
)
from airflow_provider_flinkcdc.operations.working import SUBMIT_ATTEMPTS

STEADY_SECONDS = 2
"""A reader connects to the source only after its task is running, and most faults show then."""
TOLERATED_FAILURES = 2
"""Readers of one server that start together can trip over a shared pool; a restart clears that."""
HEALTH_SECONDS = 300


def start(step: Step, seen: Seen) -> Step:
    state, operation = step.state, step.operation
    if seen.stream and not state.job_ended:
        return step.enter("verify")
    if seen.strangers:
        return _give_up(step, f"job {seen.strangers[0]}, which the ledger does not know, has the pipeline's name")
    if len(operation.rejections) >= SUBMIT_ATTEMPTS:
        return _give_up(step, operation.rejections[-1])
    restore_from = _restore_path(step)
    if not restore_from and not _from_empty_state(step):
        return step.blame("No savepoint or checkpoint of the stream is known.").finish(
            "Nothing is running. Run `flinkcdc resync` to rebuild the target from the source."
        )
    if state.job_ended:
        step = step.set_state(job_id=seen.new_id, job_ended=False).note(job_id=seen.new_id)
    if not _is_new_revision(step):
        step = step.set_state(wanted="running")
    origin = f"from {restore_from}" if restore_from else "with a fresh snapshot"
    return step.do(SubmitStream(restore_from), f"Starting revision {operation.revision} {origin}.")


def verify(step: Step, seen: Seen) -> Step:
    operation, stream = step.operation, seen.stream
    if stream is None:
        return _start_again(step)
    job = stream.job
    if not job.is_alive:
        # The cause can reach Flink's cached answer a little after the state does.
        if not stream.failures and seen.now - (operation.ended_at or seen.now) < 5:
            return step.note(ended_at=operation.ended_at or seen.now)
        return _give_up(step, stream.cause)
    if len(stream.failures) > TOLERATED_FAILURES:
        return _give_up(step, stream.cause)
    if seen.now - (operation.since or 0) > HEALTH_SECONDS:
        return _give_up(step, stream.cause if stream.failures else f"no checkpoint completed in {HEALTH_SECONDS} s")
    if not job.steady:
        return step.wait(f"Waiting for job {job.id} to run.")
    if operation.steady_as_of != job.changed_at or (seen.trigger and seen.trigger.failure):
        step = step.note(steady_as_of=job.changed_at, trigger_id=seen.new_id)
        return step.do(TakeCheckpoint(), f"Waiting for job {job.id} to complete a checkpoint.")
    if seen.trigger is None:
        return step.do(TakeCheckpoint(), operation.message)
    if not seen.trigger.done or job.seen_at - job.changed_at < STEADY_SECONDS:
        return step
    if not _restored_as_expected(step, stream):
        if job.seen_at - job.changed_at < 10:
            return step
        return step.blame(f"Job {job.id} did not restore {_restore_path(step)}.").enter("undo")
    return _commit(step)


def undo(step: Step, seen: Seen) -> Step:
    """Ends the unhealthy job, and goes back to the revision before it.

    That starts from the savepoint, never from the failed job's checkpoints: the log is replayed from there, which
    rewrites whatever the failed job wrote or left out.
    """
    state = step.state
    if seen.stream and seen.stream.job.is_alive:
        return step.do(Cancel(seen.stream.job.id), "Cancelling the unhealthy job.")
    if not state.job_ended:
        step = step.abandon(state.job_id or "").set_state(job_ended=True)
    if state.wanted == "stopped":
        return step.finish("The stream stays stopped." if state.revision else "Nothing is running.")
    if not _is_new_revision(step):
        return step.finish("Nothing is running. Mend the cause and run `flinkcdc reconcile`, or run `flinkcdc resync`.")
    return step.note(revision=state.revision, load=None, going_back=True).enter("start")


def _give_up(step: Step, cause: str) -> Step:
    operation = step.operation
    step = step.blame(f"Revision {operation.revision} did not start: {sentence(cause)}")
    if _is_new_revision(step) or operation.phase == "start":
        return step.enter("undo")
    # There is nothing better to go back to, and Flink's own restarts succeed once the cause is mended.
    return step.finish(f"Job {step.state.job_id} is left as it is. If its state is at fault, run `flinkcdc resync`.")


def _start_again(step: Step) -> Step:
    """The cluster lost the job. What it had copied is copied again, which misses the rows deleted in between."""
    load = step.operation.load
    if load:
        own = tuple(table for table in load.tables if table not in load.inherited)
        step = step.note(load=load.but(unswept=joined(load.unswept, own)))
    return step.abandon(step.state.job_id or "").set_state(job_ended=True).enter("start")


def _commit(step: Step) -> Step:
    state, operation = step.state, step.operation
    step = step.set_state(wanted="running", revision=operation.revision)
    load = operation.load
    unswept, inexact, inherited = state.unswept, state.inexact, state.inherited
    if load:
        step = step.set_state(load=state.load + 1)
        unswept, inexact = joined(unswept, load.unswept), joined(inexact, load.inexact)
        inherited = joined(tuple(table for table in inherited if table not in load.tables), load.inherited)
    if _from_empty_state(step):
        step = step.set_state(restore_point=None)
    if operation.going_back:
        return step.finish(f"Revision {operation.revision} runs again, as job {state.job_id}.")
    step = step.set_state(
        unswept=tuple(table for table in unswept if table in operation.tables),
        inexact=tuple(table for table in inexact if table in operation.tables),
        inherited=inherited,
    )
    if operation.failure or operation.kind in ("backfill", "repair"):
        return step.finish(f"The stream has resumed, as job {state.job_id}.")
    return step.enter("sweep")


def _restored_as_expected(step: Step, stream: Observed) -> bool:
    expected, checkpoints = _restore_path(step), stream.checkpoints
    # After a restart Flink reports only the latest restore, which is from the job's own checkpoint.
    return expected is None or checkpoints.restored_from == expected or checkpoints.restores > 1


def _restore_path(step: Step) -> str | None:
    point = step.state.restore_point
    return None if _from_empty_state(step) or point is None else point.path


def _from_empty_state(step: Step) -> bool:
    load = step.operation.load
    return bool(load and load.from_empty_state)


def _is_new_revision(step: Step) -> bool:
    return step.operation.revision != step.state.revision
