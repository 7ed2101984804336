"""Decisions while starting the stream, judging its health, and going back if it has none."""

from __future__ import annotations

from urllib.parse import urlsplit

from airflow_provider_flinkcdc.flink.rest import STATISTICS_CACHE_SECONDS, JobState
from airflow_provider_flinkcdc.ledger.records import Load
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.operations import slicing, stopping, upgrade
from airflow_provider_flinkcdc.operations.causes import explained, needs_purged_log, state_is_lost
from airflow_provider_flinkcdc.operations.steps import (
    SUBMIT_ATTEMPTS,
    AwaitCatchUp,
    Cancel,
    FindState,
    Observed,
    Seen,
    Step,
    SubmitStream,
    TakeCheckpoint,
    among,
    joined,
    without,
)

STEADY_SECONDS = 2
"""A reader connects to the source only after its task is running, and most faults show then."""
TOLERATED_FAILURES = 2
TOLERATED_RACES = 6
HEALTH_SECONDS = 300
_VERIFY_ATTEMPTS = 10
_STATISTICS_SECONDS = 10
_REVISIONS_KEPT = 100


def start(step: Step, seen: Seen) -> Step:
    state, operation = step.state, step.operation
    if seen.stream and not state.job_ended:
        return step.enter("verify")
    if seen.strangers:
        return _give_up(step, f"job {seen.strangers[0]}, which the ledger does not know, has the pipeline's name")
    if len(operation.rejections) >= SUBMIT_ATTEMPTS:
        return _give_up(step, operation.rejections[-1])
    if recovering := _recover_lost_job(step, seen):
        return recovering
    restore_from = _restore_path(step)
    if not restore_from and not _from_empty_state(step):
        return step.blame("The stream's state is lost: no savepoint or checkpoint of it can be found.").finish(
            f"Nothing is running. {RESYNC}"
        )
    if state.job_ended:
        step = step.set_state(job_id=seen.new_id, job_ended=False, cluster_url=seen.cluster_url)
        step = step.set_state(restored_from=restore_from).note(job_id=seen.new_id)
    else:
        step = _may_have_run(step, seen)
    if restore_from:
        step = upgrade.with_doubts(step, seen)
    if not _is_new_revision(step):
        step = step.set_state(wanted="running")
    origin = f"from {restore_from}" if restore_from else "from empty state"
    message = f"Starting revision {operation.revision} {origin}."
    return step.note(searched=False).do(SubmitStream(restore_from), message)


def verify(step: Step, seen: Seen) -> Step:
    """No limit counts from the phase's start: its driver may have been away for any time since."""
    operation, stream = step.operation, seen.stream
    if stream is None and not (operation.traits.replays or _from_empty_state(step)):
        # It may have completed a checkpoint before it was lost.
        step = _may_have_run(step, seen) if operation.traits.refills else step
        return step.note(savepoint=None, lost_while_starting=True).enter("stop")
    if stream is None:
        return _may_have_run(step, seen).abandon(step.state.job_id or "").set_state(job_ended=True).enter("start")
    job = stream.job
    unchanged_for = job.seen_at - job.changed_at
    if job.state is JobState.FINISHED:
        return _give_up(step, "it finished, as its sources are bounded. Run such a script with FlinkCdcSqlOperator")
    if not job.is_alive:
        # The cause can reach Flink's cached answer a little after the state does.
        if not stream.failures and seen.now - (operation.ended_at or seen.now) < 5:
            return step.note(ended_at=operation.ended_at or seen.now)
        return _give_up(step, stream.cause)
    if stream.failures and needs_purged_log(stream.cause):
        return _give_up(step, stream.cause)
    tolerated = TOLERATED_RACES if stream.failures and stream.failures[0].may_be_a_race else TOLERATED_FAILURES
    if stream.is_failing and len(stream.failures) > tolerated:
        return _give_up(step, stream.cause)
    if not job.steady:
        if unchanged_for > HEALTH_SECONDS:
            return _give_up(step, f"its tasks have not all run after {HEALTH_SECONDS} s")
        return step.wait(f"Waiting for job {job.id} to run.")
    step = _end_pause(slicing.resumed(step, seen.now), seen.now)
    # A checkpoint that began sooner could complete before the first row has reached a sink.
    if unchanged_for < STEADY_SECONDS:
        return step.wait(f"Waiting for job {job.id} to complete a checkpoint.")
    if operation.steady_as_of != job.changed_at or not (
        seen.trigger and seen.trigger.done and not seen.trigger.failure
    ):
        return _await_checkpoint(step, seen, stream)
    if _writes_elsewhere(operation.load) and not (operation.caught_up or seen.abort_reason or upgrade.is_awaited(step)):
        if len(operation.rejections) >= _VERIFY_ATTEMPTS:
            return _give_up(step, operation.rejections[-1])
        return step.do(AwaitCatchUp(), "Waiting for the new revision to catch up.")
    if _restored_as_expected(step, stream):
        # A user's job that restarts may begin its snapshot anew.
        has_failed = not all(failure.may_be_a_race for failure in stream.failures)
        restarted = operation.load and has_failed and not operation.traits.refills
        return _commit(_may_have_run(step, seen) if restarted else step, seen.now)
    if unchanged_for < _STATISTICS_SECONDS:
        return step
    return step.blame(f"Job {job.id} did not restore {_restore_path(step)}.").enter("undo")


def undo(step: Step, seen: Seen) -> Step:
    """Ends the unhealthy job, and goes back to the revision before it.

    That starts from the savepoint, never from the failed job's checkpoints: the log is replayed from there, which
    rewrites whatever the failed job took from the log or left out. Where the log cannot be replayed, the failed job's
    last checkpoint is all there is, and the tables are backfilled and swept.
    """
    state, operation = step.state, step.operation
    if seen.stream and seen.stream.job.is_alive:
        return step.do(Cancel(seen.stream.job.id), "Cancelling the unhealthy job.")
    if recovering := _recover_lost_job(step, seen):
        return recovering
    if seen.stream and not (state.job_ended or operation.traits.replays or _from_empty_state(step)):
        ended_at = operation.ended_at or seen.now
        if seen.now - ended_at <= STATISTICS_CACHE_SECONDS + 0.5:
            return step.note(ended_at=ended_at).wait("Reading the job's last state.")
        step = stopping.take_over_last_checkpoint(step, seen.stream)
    if operation.traits.refills and _goes_on_from_failed_job(step):
        # A refill alone would leave the rows whose deletion that job has skipped.
        step = step.to_sweep(operation.previous_tables).to_refill(operation.previous_tables)
    if not state.job_ended:
        step = step.let_go(state.job_id or "", seen.stream).set_state(job_ended=True)
    if state.wanted == "stopped":
        return step.finish("The stream stays stopped." if state.revision else "Nothing is running.")
    if operation.state_is_useless:
        return step.finish("Nothing is running.")
    if operation.upgrades and state.earlier_job and _from_empty_state(step):
        # Only release 0.1.0 could go on from the state that is left.
        return step.finish("Nothing is running. Once the cause is mended, run it again.")
    if not _is_new_revision(step):
        return step.finish("Nothing is running. Once the cause is mended, run `flinkcdc reconcile`.")
    going_back = step.note(revision=state.revision, tables=operation.previous_tables, load=None, going_back=True)
    return going_back.enter("start")


def _recover_lost_job(step: Step, seen: Seen) -> Step | None:
    """A job that the cluster does not know may have run, and so have moved on a log that cannot be replayed."""
    state, operation = step.state, step.operation
    if seen.stream or state.job_ended or not operation.traits.pins_log or _from_empty_state(step):
        return None
    if operation.found:
        step = stopping.take_over_found(step, operation.found).at_newest_state().abandon(state.job_id or "")
        return _may_have_run(step, seen).set_state(job_ended=True).enter(operation.phase)
    if operation.searched or operation.rejections:
        return None
    return step.note(lost_while_starting=True).do(FindState(), "Looking for a checkpoint of the job, in case it ran.")


def _goes_on_from_failed_job(step: Step) -> bool:
    """Its own checkpoint, or that of a lost job of the same untried revision."""
    state, point = step.state, step.state.restore_point
    if point is None or step.operation.traits.replays or _from_empty_state(step):
        return False
    is_own = point.job_id == state.job_id and not state.job_ended
    return is_own or (point.revision == step.operation.revision and _is_new_revision(step))


def _end_pause(step: Step, now: float) -> Step:
    operation = step.operation
    if operation.stopped_at is None:
        return step
    return step.note(stopped_at=None, longest_pause=max(operation.longest_pause or 0, now - operation.stopped_at))


def _await_checkpoint(step: Step, seen: Seen, stream: Observed) -> Step:
    operation, trigger = step.operation, seen.trigger
    if trigger and trigger.failure:
        step = step.note(rejections=(*operation.rejections, trigger.failure))
    if len(step.operation.rejections) >= _VERIFY_ATTEMPTS:
        return _give_up(step, step.operation.rejections[-1])
    if operation.steady_as_of != stream.job.changed_at or trigger is None or trigger.failure:
        step = step.note(steady_as_of=stream.job.changed_at, trigger_id=seen.new_id, since=seen.now)
        return step.do(TakeCheckpoint(), f"Waiting for job {stream.job.id} to complete a checkpoint.")
    if seen.now - (operation.since or 0) > HEALTH_SECONDS:
        return _give_up(step, f"a checkpoint has not completed in {HEALTH_SECONDS} s")
    return step


def _writes_elsewhere(load: Load | None) -> bool:
    """Its backfill waits for the stream in any case. Waiting first leaves the way back open."""
    return bool(load and not load.tables and (load.reshaped or load.retargeted))


def _give_up(step: Step, cause: str) -> Step:
    operation = step.operation
    step = step.blame(f"Revision {operation.revision} did not start: {explained(cause)}")
    # The cluster that it is leaving may well read what the new one cannot.
    if needs_purged_log(cause) or (state_is_lost(cause) and (operation.going_back or not operation.leaving)):
        # The previous revision would need the same state, unless this one did without.
        return step.note(state_is_useless=not _from_empty_state(step)).enter("undo")
    if _is_new_revision(step) or operation.phase == "start":
        return step.enter("undo")
    step = step.set_state(log_mark=None)
    # There is nothing better to go back to, and Flink's own restarts succeed once the cause is mended.
    return step.finish(f"Job {step.state.job_id} is left as it is. If its state is at fault: {RESYNC}")


def _may_have_run(step: Step, seen: Seen) -> Step:
    """The job may have run and been lost. The next follows its new tables from a later position of the log."""
    operation = step.operation
    if load := operation.load:
        own = without(load.tables, load.inherited)
        step = step.note(load=load.but(unswept=joined(load.unswept, own)))
    return step.after_replay(seen)


def _commit(step: Step, now: float) -> Step:
    operation = step.operation
    if operation.load:
        step = _take_on(step, operation.load, now)
    if operation.upgrades:
        step = step.set_state(earlier_job=None)
    state = step.state
    if state.revision and _is_new_revision(step):
        step = step.set_state(earlier_revisions=(*state.earlier_revisions, state.revision)[-_REVISIONS_KEPT:])
    step = step.set_state(
        wanted="running",
        revision=operation.revision,
        log_mark=None,
        is_retired=False,
        unswept=among(state.unswept, operation.tables),
        unfilled=among(state.unfilled, operation.tables),
    ).note(load=None, leaving=None, lost_while_starting=False, previous_tables=operation.tables)
    if not operation.failure:
        return step.enter("slice" if operation.backfilling else "sweep")
    outcome = f"Revision {operation.revision} runs again" if operation.going_back else "The stream has resumed"
    return step.finish(f"{outcome}, as job {state.job_id}. {step.unfinished}".strip())


def _take_on(step: Step, load: Load, now: float) -> Step:
    """Records what the new revision has left to mend."""
    state = step.state
    if load.from_empty_state:
        step = step.set_state(restore_point=None, saved_at=now, reshaped=())
        if state.load == load.planned_at:
            step = step.set_state(unfilled=())
    step = step.set_state(unswept=without(state.unswept, load.inherited))
    kept = without(state.inherited, joined(load.tables, load.retargeted))
    step = step.set_state(inherited=joined(kept, load.inherited), reshaped=joined(step.state.reshaped, load.reshaped))
    return step.to_sweep(load.tables, unswept=load.unswept).to_refill(joined(load.reshaped, load.retargeted))


def _restored_as_expected(step: Step, stream: Observed) -> bool:
    expected, checkpoints = _restore_path(step), stream.checkpoints
    # After a restart Flink reports only the latest restore, which is from the job's own checkpoint.
    if expected is None or checkpoints.restores > 1:
        return True
    # Flink fills in a file system's default scheme and authority.
    return urlsplit(checkpoints.restored_from or "").path == urlsplit(expected).path


def _restore_path(step: Step) -> str | None:
    point = step.state.restore_point
    return None if _from_empty_state(step) or point is None else point.path


def _from_empty_state(step: Step) -> bool:
    load = step.operation.load
    return bool(load and load.from_empty_state)


def _is_new_revision(step: Step) -> bool:
    return step.operation.revision != step.state.revision
