"""Cancels an unhealthy new revision, and goes back to the one before it."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import StartPhase, UndoPhase
from airflow_provider_flinkcdc.lifecycle.actions import Cancel
from airflow_provider_flinkcdc.lifecycle.new_job import from_empty_state, is_new_revision, recover_lost_job
from airflow_provider_flinkcdc.lifecycle.restore_points import take_over_last_checkpoint
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.flink_jobs import STATISTICS_CACHE_SECONDS


def undo(step: Step[UndoPhase], seen: Seen) -> AnyStep:
    """It starts from the savepoint, never from the failed job's checkpoints.

    The log is replayed from there, which rewrites whatever that job took from the log or left out. Where the log cannot
    be replayed, its last checkpoint is all there is, and the tables are backfilled and swept.
    """
    state, operation = step.state, step.operation
    if seen.stream and seen.stream.job.is_alive:
        return step.do(Cancel(seen.stream.job.id), "Cancelling the unhealthy job.")
    if recovering := recover_lost_job(step, seen):
        return recovering
    if seen.stream and not (state.job_ended or operation.traits.replays or from_empty_state(step)):
        ended_at = step.phase.ended_at or seen.now
        if seen.now - ended_at <= STATISTICS_CACHE_SECONDS + 0.5:
            return step.track(ended_at=ended_at).wait("Reading the job's last state.")
        step = take_over_last_checkpoint(step, seen.stream)
    if operation.traits.backfills and _goes_on_from_failed_job(step):
        # A backfill alone would leave the rows whose deletion that job has skipped.
        step = step.must_sweep(step.handover.previous_tables).must_backfill(step.handover.previous_tables)
    if not state.job_ended:
        step = step.let_go(state.job_id or "", seen.stream).set_state(job_ended=True)
    if state.wanted == "stopped":
        return step.end("The stream stays stopped." if state.revision else "Nothing is running.")
    if step.phase.state_is_useless:
        return step.end("Nothing is running.")
    if step.handover.upgrades and state.earlier_job and from_empty_state(step):
        # Only release 0.1.0 could go on from the state that is left.
        return step.end("Nothing is running. Once the cause is fixed, run it again.")
    if not is_new_revision(step):
        return step.end("Nothing is running. Once the cause is fixed, run `flinkcdc reconcile`.")
    going_back = step.note(revision=state.revision).hand_over(
        tables=step.handover.previous_tables, load=None, going_back=True, losses=0
    )
    return going_back.enter(StartPhase())


def _goes_on_from_failed_job(step: Step[UndoPhase]) -> bool:
    """Its own checkpoint, or that of a lost job of the same untried revision."""
    state, point = step.state, step.state.restore_point
    if point is None or step.traits.replays or from_empty_state(step):
        return False
    is_own = point.job_id == state.job_id and not state.job_ended
    return is_own or (point.revision == step.operation.revision and is_new_revision(step))
