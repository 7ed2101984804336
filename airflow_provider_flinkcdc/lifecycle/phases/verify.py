"""Judges the new job, and makes it the pipeline's if it is healthy."""

from __future__ import annotations

from urllib.parse import urlsplit

from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.phases import (
    FinishPhase,
    SlicePhase,
    StartPhase,
    StopPhase,
    UndoPhase,
    VerifyPhase,
)
from airflow_provider_flinkcdc.lifecycle import backfill, upgrade
from airflow_provider_flinkcdc.lifecycle.actions import AwaitCatchUp, TakeCheckpoint
from airflow_provider_flinkcdc.lifecycle.causes import needs_purged_log
from airflow_provider_flinkcdc.lifecycle.new_job import (
    from_empty_state,
    give_up,
    may_have_run,
    restore_path,
)
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, SomePhase, Step
from airflow_provider_flinkcdc.model.flink_jobs import JobState, Observed
from airflow_provider_flinkcdc.model.names import among, joined, without

STEADY_SECONDS = 2
"""A reader connects to the source only after its task is running, and most faults show then."""
TOLERATED_FAILURES = 2
TOLERATED_RACES = 6
HEALTH_SECONDS = 300
_VERIFY_ATTEMPTS = 10
_STATISTICS_SECONDS = 10


def verify(step: Step[VerifyPhase], seen: Seen) -> AnyStep:
    """No limit counts from the phase's start: its driver may have been away for any time since."""
    operation, stream = step.operation, seen.stream
    if stream is None and seen.why_lost:
        step = step.hand_over(losses=step.handover.losses + 1, last_loss=seen.why_lost)
    if stream is None and not (operation.traits.replays or from_empty_state(step)):
        # It may have completed a checkpoint before it was lost.
        step = may_have_run(step, seen) if operation.traits.backfills else step
        return step.note(savepoint=None).hand_over(lost_while_starting=True).enter(StopPhase())
    if stream is None:
        return may_have_run(step, seen).abandon(step.state.job_id or "").set_state(job_ended=True).enter(StartPhase())
    job = stream.job
    unchanged_for = job.seen_at - job.changed_at
    if job.obstacle:
        return give_up(step, job.obstacle)
    if job.state is JobState.FINISHED:
        return give_up(step, "it finished, as its sources are bounded. Run such a script with FlinkCdcSqlOperator")
    if not job.is_alive:
        # The cause can reach Flink's cached answer a little after the state does.
        if not stream.failures and seen.now - (step.phase.ended_at or seen.now) < 5:
            return step.track(ended_at=step.phase.ended_at or seen.now)
        return give_up(step, stream.cause)
    if stream.failures and needs_purged_log(stream.cause):
        return give_up(step, stream.cause)
    tolerated = TOLERATED_RACES if stream.failures and stream.failures[0].may_be_a_race else TOLERATED_FAILURES
    if stream.is_failing and len(stream.failures) > tolerated:
        return give_up(step, stream.cause)
    if not job.steady:
        if unchanged_for > HEALTH_SECONDS:
            return give_up(step, f"its tasks have not all run after {HEALTH_SECONDS} s")
        return step.wait(f"Waiting for job {job.id} to run.")
    step = _end_pause(backfill.resumed(step, seen.now), seen.now)
    # A checkpoint that began sooner could complete before the first row has reached a sink.
    if unchanged_for < STEADY_SECONDS:
        return step.wait(f"Waiting for job {job.id} to complete a checkpoint.")
    if step.phase.steady_as_of != job.changed_at or not (
        seen.trigger and seen.trigger.done and not seen.trigger.failure
    ):
        return _await_checkpoint(step, seen, stream)
    if _writes_elsewhere(step.handover.load) and not (
        step.phase.caught_up or seen.abort_reason or upgrade.is_awaited(step)
    ):
        if len(step.phase.rejections) >= _VERIFY_ATTEMPTS:
            return give_up(step, step.phase.rejections[-1])
        return step.do(AwaitCatchUp(), "Waiting for the new revision to catch up.")
    if _restored_as_expected(step, stream):
        # A custom job that restarts may begin its snapshot anew.
        has_failed = not all(failure.may_be_a_race for failure in stream.failures)
        restarted = step.handover.load and has_failed and not operation.traits.backfills
        return _commit(may_have_run(step, seen) if restarted else step, seen.now)
    if unchanged_for < _STATISTICS_SECONDS:
        return step
    return step.blame(f"Job {job.id} did not restore {restore_path(step)}.").enter(UndoPhase())


def _await_checkpoint(step: Step[VerifyPhase], seen: Seen, stream: Observed) -> AnyStep:
    trigger = seen.trigger
    if trigger and trigger.failure:
        step = step.track(rejections=(*step.phase.rejections, trigger.failure))
    if len(step.phase.rejections) >= _VERIFY_ATTEMPTS:
        return give_up(step, step.phase.rejections[-1])
    if step.phase.steady_as_of != stream.job.changed_at or trigger is None or trigger.failure:
        step = step.track(steady_as_of=stream.job.changed_at, trigger_id=seen.new_id, since=seen.now)
        return step.do(TakeCheckpoint(), f"Waiting for job {stream.job.id} to complete a checkpoint.")
    if seen.now - (step.phase.since or 0) > HEALTH_SECONDS:
        return give_up(step, f"a checkpoint has not completed in {HEALTH_SECONDS} s")
    return step


def _writes_elsewhere(load: Load | None) -> bool:
    """Its backfill waits for the stream in any case. Waiting first leaves the way back open."""
    return bool(load and not load.tables and (load.reshaped or load.retargeted))


def _restored_as_expected(step: AnyStep, stream: Observed) -> bool:
    expected, checkpoints = restore_path(step), stream.checkpoints
    # After a restart Flink reports only the latest restore, which is from the job's own checkpoint.
    if expected is None or checkpoints.restores > 1:
        return True
    # Flink fills in a file system's default scheme and authority.
    return urlsplit(checkpoints.restored_from or "").path == urlsplit(expected).path


def _end_pause(step: Step[SomePhase], now: float) -> Step[SomePhase]:
    tally = step.operation.tally
    if tally.stopped_at is None:
        return step
    return step.tally(stopped_at=None, longest_pause=max(tally.longest_pause or 0, now - tally.stopped_at))


def _commit(step: AnyStep, now: float) -> AnyStep:
    operation, handover = step.operation, step.handover
    if handover.load:
        step = _take_on(step, handover.load, now)
    state = step.state.but(earlier_job=None) if handover.upgrades else step.state
    dropped = without(tuple(state.tables), handover.tables)
    state = state.marked(dropped, needs_backfill=False, needs_sweep=False, swept_through=None)
    step = step.with_state(
        state.succeeded_by(operation.revision).but(wanted="running", log_mark=None, is_retired=False)
    )
    step = step.hand_over(load=None, leaving=None, lost_while_starting=False, losses=0, previous_tables=handover.tables)
    if not operation.failure:
        return step.enter(SlicePhase() if operation.backfilling else FinishPhase())
    outcome = f"Revision {operation.revision} runs again" if handover.going_back else "The stream has resumed"
    return step.end(f"{outcome}, as job {state.job_id}. {step.unfinished}".strip())


def _take_on(step: AnyStep, load: Load, now: float) -> AnyStep:
    """Records which tables the new revision has left unfinished."""
    state = step.state
    if load.from_empty_state:
        state = state.but(restore_point=None, saved_at=now).marked(state.tables, is_reshaped=False)
        if state.load == load.planned_at:
            state = state.marked(state.tables, needs_backfill=False)
    state = state.marked((*load.tables, *load.retargeted), is_inherited=False)
    state = state.marked(load.inherited, is_inherited=True, needs_sweep=False).marked(load.reshaped, is_reshaped=True)
    step = step.with_state(state).must_sweep(load.to_sweep, inherited_too=True)
    step = step.with_state(step.state.marked(among(load.unwanted, step.state.to_sweep), is_loss_logged=True))
    return step.must_backfill(joined(load.reshaped, load.retargeted))
