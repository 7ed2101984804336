"""Stops the job with a savepoint and sees it end, or finds the state of one that has ended already."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import StopPhase, WorkPhase
from airflow_provider_flinkcdc.lifecycle import hidden_columns
from airflow_provider_flinkcdc.lifecycle.actions import Cancel, FindState
from airflow_provider_flinkcdc.lifecycle.phases.savepoint import ask_for_savepoint, savepoint_failure
from airflow_provider_flinkcdc.lifecycle.restore_points import (
    out_of_patience,
    record_state,
    take_over_found,
    take_over_last_checkpoint,
)
from airflow_provider_flinkcdc.lifecycle.step import SUBMIT_ATTEMPTS, AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.advice import RESYNC, sentence
from airflow_provider_flinkcdc.model.flink_jobs import STATISTICS_CACHE_SECONDS, Observed


def stop(step: Step[StopPhase], seen: Seen) -> AnyStep:
    operation, stream, trigger = step.operation, seen.stream, seen.trigger
    if step.state.job_ended:
        return step.enter(WorkPhase())
    if trigger and trigger.path and not operation.savepoint:
        return record_state(step, trigger.path, "savepoint", seen.now).track(since=seen.now)
    if stream and stream.job.is_alive:
        if not step.phase.has_asked and (tables := hidden_columns.in_doubt(step)):
            return hidden_columns.ask_the_stream(step, seen, stream, tables)
        return _stop_live(step, seen, stream)
    if operation.savepoint:
        return _ended(step.at_newest_state(), seen)
    return _account_for_ended(step, seen, stream) if stream else _account_for_forgotten(step, seen)


def _stop_live(step: Step[StopPhase], seen: Seen, stream: Observed) -> AnyStep:
    if step.phase.was_failing is None:
        step = step.track(was_failing=stream.is_failing).tally(stopped_at=seen.now)
    operation = step.operation
    if operation.savepoint:
        if out_of_patience(step, seen):
            return step.do(Cancel(stream.job.id), "Cancelling the job, which outlived its savepoint.")
        return step.wait("Waiting for the job to end.")
    if step.handover.load and step.handover.load.from_empty_state:
        return step.track(cancelling=True).do(Cancel(stream.job.id), "Cancelling the job.")
    if failure := savepoint_failure(step, seen):
        if step.phase.was_failing:
            return _cancel_failing(step, stream)
        return step.blame(f"The savepoint failed: {sentence(failure)}").end(f"Job {stream.job.id} goes on running.")
    # A stop that was asked for may still happen, so from then on it must be seen through.
    if step.phase.trigger_id:
        return ask_for_savepoint(step, seen, then_stop=True)
    if seen.abort_reason and not step.phase.cancelling:
        return step.blame(seen.abort_reason).end(f"The stream is left as it is. {step.unfinished}".strip())
    if step.phase.cancelling or (not stream.job.steady and out_of_patience(step, seen)):
        return _cancel_failing(step, stream)
    return (
        ask_for_savepoint(step, seen, then_stop=True)
        if stream.job.steady
        else step.wait("Waiting for the job to settle.")
    )


def _cancel_failing(step: Step[StopPhase], stream: Observed) -> AnyStep:
    """A crash-looping job cannot take a savepoint, yet its fix has to be deployed."""
    if step.state.runs_as_found:
        # Started by hand, it may well discard its checkpoints when it is cancelled.
        return step.blame(f"The adopted job is failing, and took no savepoint: {sentence(stream.cause)}").end(
            "It was not touched. Fix the cause, and run this again."
        )
    # The state of one that has no JobManager yet is searched for afterwards.
    if step.handover.resume and stream.job.has_started and not (stream.checkpoints.latest or step.state.restore_point):
        return step.blame(f"The job is failing and has no checkpoint: {sentence(stream.cause)}").end(
            f"It was not touched. {RESYNC}"
        )
    return step.track(cancelling=True).do(Cancel(stream.job.id), "Cancelling the failing job.")


def _account_for_ended(step: Step[StopPhase], seen: Seen, stream: Observed) -> AnyStep:
    """The job ended, and no savepoint of ours is known: go on from its last checkpoint."""
    if step.phase.ended_at is None:
        step = step.track(ended_at=seen.now)
    # A cached answer could name a checkpoint that a later one has replaced.
    if seen.now - (step.phase.ended_at or 0) <= STATISTICS_CACHE_SECONDS + 0.5:
        # The job can end a moment before its savepoint's result is there.
        return step if step.phase.trigger_id else step.wait("Reading the job's last state.")
    return _ended(take_over_last_checkpoint(step, stream).after_replay(seen), seen)


def _account_for_forgotten(step: Step[StopPhase], seen: Seen) -> AnyStep:
    """The cluster lost the job, whose state may still be in its storage."""
    operation, found = step.operation, step.phase.found
    # A deploy that starts from empty state still needs the old state, should it have to go back.
    unwanted = operation.kind == "resync" and step.handover.load
    if not (step.phase.searched or unwanted or len(step.phase.rejections) >= SUBMIT_ATTEMPTS):
        if seen.abort_reason and step.phase.outage:
            return step.blame(f"{seen.abort_reason} {sentence(step.phase.outage)}").end(
                "The cluster has lost the job. Run `flinkcdc reconcile`."
            )
        return step.do(FindState(), "The cluster has lost the job. Looking for its newest checkpoint.")
    if found:
        step = take_over_found(step, found)
    elif step.phase.rejections and not (step.phase.searched or unwanted):
        warning = f"The lost job's checkpoints could not be listed: {sentence(step.phase.rejections[-1])}"
        step = step.warn(warning)
    # A savepoint that we did not just ask for may be old. Where that would lose changes, the search leaves it out.
    if found and (found.kind == "checkpoint" or step.phase.trigger_id or not operation.traits.replays):
        return _ended(step.at_newest_state().after_replay(seen), seen)
    if not (operation.traits.replays or step.handover.lost_while_starting or unwanted):
        return _ended(step.set_state(restore_point=None), seen)
    # Replaying the log from older state is harmless, but for tables that it does not know, or that have changed.
    reshaped = tuple(name for name in step.handover.previous_tables if step.state.table(name).is_reshaped)
    return _ended(step.must_sweep(step.handover.previous_tables).must_backfill(reshaped), seen)


def _ended(step: AnyStep, seen: Seen) -> AnyStep:
    return step.let_go(step.state.job_id or "", seen.stream).set_state(job_ended=True).enter(WorkPhase())
