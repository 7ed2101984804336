"""Decisions while taking a savepoint, and while bringing the stream to an end."""

from __future__ import annotations

from typing import Literal

from airflow_provider_flinkcdc.flink.rest import STATISTICS_CACHE_SECONDS
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.operations.causes import explained
from airflow_provider_flinkcdc.operations.steps import (
    SUBMIT_ATTEMPTS,
    Cancel,
    FindState,
    MarkLog,
    Observed,
    Seen,
    Step,
    TakeSavepoint,
    among,
    joined,
    sentence,
)

PATIENCE_SECONDS = 15
"""How long a restarting job is given to settle, and a stopped one to end."""


def savepoint(step: Step, seen: Seen) -> Step:
    stream, trigger = seen.stream, seen.trigger
    if trigger and trigger.path:
        return _record(step, trigger.path, "savepoint", seen.now).finish(f"It is at {trigger.path}.")
    if stream is None or not stream.job.is_alive:
        return step.blame("The job has ended, so there is no savepoint.").finish("Run `flinkcdc reconcile`.")
    if failure := _savepoint_failure(step, seen):
        return step.blame(f"The savepoint failed: {sentence(failure)}").finish("The job was not stopped.")
    if seen.abort_reason:
        return step.blame(seen.abort_reason).finish("The job was not stopped.")
    if stream.job.steady or step.operation.trigger_id:
        return _ask(step, seen, then_stop=False)
    if _out_of_patience(step, seen):
        return step.blame(f"A failing job cannot take a savepoint: {explained(stream.cause)}").finish("")
    return step.wait("Waiting for the job to settle.")


def stop(step: Step, seen: Seen) -> Step:
    operation, stream, trigger = step.operation, seen.stream, seen.trigger
    if step.state.job_ended:
        return step.enter("work")
    if trigger and trigger.path and not operation.savepoint:
        return _record(step, trigger.path, "savepoint", seen.now).note(since=seen.now)
    if stream and stream.job.is_alive:
        return _stop_live(step, seen, stream)
    if operation.savepoint:
        return _ended(step.at_newest_state(), seen)
    return _account_for_ended(step, seen, stream) if stream else _account_for_forgotten(step, seen)


def mark_log(step: Step, seen: Seen) -> Step:
    """A source that cannot be asked must not keep the stream from stopping."""
    if step.reason_to_give_up(seen) or _out_of_patience(step, seen):
        return step.note(marking_log=False).enter(step.operation.phase)
    return step.do(MarkLog(), "Noting how far the source's log has been read.")


def take_over_last_checkpoint(step: Step, stream: Observed) -> Step:
    if latest := stream.checkpoints.latest:
        step = _record(step, latest.path, "savepoint" if latest.is_savepoint else "checkpoint", latest.taken_at)
    return step.at_newest_state()


def take_over_found(step: Step, found: RestorePoint) -> Step:
    return _record(step, found.path, found.kind, found.taken_at.timestamp())


def _stop_live(step: Step, seen: Seen, stream: Observed) -> Step:
    if step.operation.was_failing is None:
        step = step.note(was_failing=stream.is_failing, stopped_at=seen.now)
    operation = step.operation
    if operation.savepoint:
        if _out_of_patience(step, seen):
            return step.do(Cancel(stream.job.id), "Cancelling the job, which outlived its savepoint.")
        return step.wait("Waiting for the job to end.")
    if operation.load and operation.load.from_empty_state:
        return step.note(cancelling=True).do(Cancel(stream.job.id), "Cancelling the job.")
    if failure := _savepoint_failure(step, seen):
        if operation.was_failing:
            return _cancel_failing(step, stream)
        return step.blame(f"The savepoint failed: {sentence(failure)}").finish(f"Job {stream.job.id} goes on running.")
    # A stop that was asked for may still happen, so from then on it must be seen through.
    if operation.trigger_id:
        return _ask(step, seen, then_stop=True)
    if seen.abort_reason and not operation.cancelling:
        return step.blame(seen.abort_reason).finish(f"The stream is left as it is. {step.unfinished}".strip())
    if operation.cancelling or (not stream.job.steady and _out_of_patience(step, seen)):
        return _cancel_failing(step, stream)
    return _ask(step, seen, then_stop=True) if stream.job.steady else step.wait("Waiting for the job to settle.")


def _cancel_failing(step: Step, stream: Observed) -> Step:
    """A crash-looping job cannot take a savepoint, yet its fix has to be deployed."""
    if step.state.runs_as_found:
        # Started by hand, it may well discard its checkpoints when it is cancelled.
        return step.blame(f"The adopted job is failing, and took no savepoint: {sentence(stream.cause)}").finish(
            "It was not touched. Mend the cause, and run this again."
        )
    if step.operation.resume and not (stream.checkpoints.latest or step.state.restore_point):
        return step.blame(f"The job is failing and has no checkpoint: {sentence(stream.cause)}").finish(
            f"It was not touched. {RESYNC}"
        )
    return step.note(cancelling=True).do(Cancel(stream.job.id), "Cancelling the failing job.")


def _ask(step: Step, seen: Seen, *, then_stop: bool) -> Step:
    message = "Stopping the job with a savepoint." if then_stop else "Taking a savepoint."
    if seen.trigger:
        return step.wait(message)
    return step.note(trigger_id=step.operation.trigger_id or seen.new_id).do(TakeSavepoint(then_stop), message)


def _savepoint_failure(step: Step, seen: Seen) -> str | None:
    if step.operation.rejections:
        return step.operation.rejections[-1]
    return seen.trigger.failure if seen.trigger else None


def _account_for_ended(step: Step, seen: Seen, stream: Observed) -> Step:
    """The job ended, and no savepoint of ours is known: go on from its last checkpoint."""
    if step.operation.ended_at is None:
        step = step.note(ended_at=seen.now)
    # A cached answer could name a checkpoint that a later one has replaced.
    if seen.now - (step.operation.ended_at or 0) <= STATISTICS_CACHE_SECONDS + 0.5:
        # The job can end a moment before its savepoint's result is there.
        return step if step.operation.trigger_id else step.wait("Reading the job's last state.")
    return _ended(take_over_last_checkpoint(step, stream).after_replay(seen), seen)


def _account_for_forgotten(step: Step, seen: Seen) -> Step:
    """The cluster lost the job, whose state may still be in its storage."""
    operation, found = step.operation, step.operation.found
    # A deploy that starts from empty state still needs the old state, should it have to go back.
    unwanted = operation.kind == "resync" and operation.load
    if not (operation.searched or unwanted or len(operation.rejections) >= SUBMIT_ATTEMPTS):
        if seen.abort_reason and operation.outage:
            return step.blame(f"{seen.abort_reason} {sentence(operation.outage)}").finish(
                "The cluster has lost the job. Run `flinkcdc reconcile`."
            )
        return step.do(FindState(), "The cluster has lost the job. Looking for its newest checkpoint.")
    if found:
        step = take_over_found(step, found)
    elif operation.rejections and not (operation.searched or unwanted):
        warning = f"The lost job's checkpoints could not be listed: {sentence(operation.rejections[-1])}"
        step = step.note(warnings=(*operation.warnings, warning))
    # A savepoint that we did not just ask for may be old. Where that would lose changes, the search leaves it out.
    if found and (found.kind == "checkpoint" or operation.trigger_id or not operation.traits.replays):
        return _ended(step.at_newest_state().after_replay(seen), seen)
    if not (operation.traits.replays or operation.lost_while_starting or unwanted):
        return _ended(step.set_state(restore_point=None), seen)
    # Replaying the log from older state is harmless, but for tables that it does not know, or that have changed.
    reshaped = among(step.state.reshaped, operation.previous_tables)
    return _ended(step.to_sweep(operation.previous_tables).to_refill(reshaped), seen)


def _ended(step: Step, seen: Seen) -> Step:
    return step.let_go(step.state.job_id or "", seen.stream).set_state(job_ended=True).enter("work")


def _record(step: Step, path: str, kind: Literal["savepoint", "checkpoint"], taken_at: float) -> Step:
    state, operation = step.state, step.operation
    ran = operation.revision if operation.lost_while_starting else state.revision
    point = RestorePoint(path=path, kind=kind, job_id=state.job_id or "", revision=ran or 0, taken_at=moment(taken_at))
    if kind == "savepoint":
        step = step.set_state(savepoints=joined(state.savepoints, (path,)), saved_at=taken_at)
    return step.set_state(restore_point=point).note(savepoint=path if kind == "savepoint" else None)


def _out_of_patience(step: Step, seen: Seen) -> bool:
    return seen.now - (step.operation.since or 0) > PATIENCE_SECONDS
