"""What starting, verifying and undoing a job have in common."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import Searching, StartPhase, UndoPhase
from airflow_provider_flinkcdc.lifecycle.actions import FindState
from airflow_provider_flinkcdc.lifecycle.causes import explained, needs_purged_log, state_is_lost
from airflow_provider_flinkcdc.lifecycle.restore_points import take_over_found
from airflow_provider_flinkcdc.lifecycle.step import OUTAGE_SECONDS, AnyStep, Seen, SomePhase, Step
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.names import joined, without


def restore_path(step: AnyStep) -> str | None:
    point = step.state.restore_point
    return None if from_empty_state(step) or point is None else point.path


def from_empty_state(step: AnyStep) -> bool:
    load = step.handover.load
    return bool(load and load.from_empty_state)


def is_new_revision(step: AnyStep) -> bool:
    return step.operation.revision != step.state.revision


def may_have_run(step: Step[SomePhase], seen: Seen) -> Step[SomePhase]:
    """The job may have run and been lost. The next follows its new tables from a later position of the log."""
    if load := step.handover.load:
        own = without(load.tables, load.inherited)
        step = step.hand_over(load=load.but(to_sweep=joined(load.to_sweep, own)))
    return step.after_replay(seen)


def recover_lost_job(step: Step[Searching], seen: Seen) -> AnyStep | None:
    """A job that the cluster does not know may have run, and so have moved on a log that cannot be replayed."""
    state, operation = step.state, step.operation
    if seen.stream or state.job_ended or not operation.traits.pins_log or from_empty_state(step):
        return None
    if step.phase.found:
        step = take_over_found(step, step.phase.found).at_newest_state().abandon(state.job_id or "")
        return may_have_run(step, seen).set_state(job_ended=True).enter(step.phase.anew())
    # Without the search, a restore that would skip changes is still refused.
    has_waited = seen.now - (step.phase.unreachable_since or seen.now) > OUTAGE_SECONDS
    if step.phase.searched or step.phase.rejections or has_waited:
        return None
    return step.hand_over(lost_while_starting=True).do(
        FindState(), "Looking for a checkpoint of the job, in case it ran."
    )


def give_up(step: AnyStep, cause: str) -> AnyStep:
    operation = step.operation
    step = step.blame(f"Revision {operation.revision} did not start: {explained(cause)}")
    # The cluster that it is leaving may well read what the new one cannot.
    if needs_purged_log(cause) or (state_is_lost(cause) and (step.handover.going_back or not step.handover.leaving)):
        # The previous revision would need the same state, unless this one did without.
        return step.enter(UndoPhase(state_is_useless=not from_empty_state(step)))
    if is_new_revision(step) or isinstance(step.phase, StartPhase):
        return step.enter(UndoPhase())
    step = step.set_state(log_mark=None)
    # There is nothing better to go back to, and Flink's own restarts succeed once the cause is fixed.
    return step.end(f"Job {step.state.job_id} is left as it is. If its state is at fault: {RESYNC}")
