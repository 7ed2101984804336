"""Submits the job, under an id that was recorded first."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import StartPhase, VerifyPhase
from airflow_provider_flinkcdc.lifecycle import upgrade
from airflow_provider_flinkcdc.lifecycle.actions import SubmitStream
from airflow_provider_flinkcdc.lifecycle.new_job import (
    from_empty_state,
    give_up,
    is_new_revision,
    may_have_run,
    recover_lost_job,
    restore_path,
)
from airflow_provider_flinkcdc.lifecycle.step import SUBMIT_ATTEMPTS, AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.advice import RESYNC


def start(step: Step[StartPhase], seen: Seen) -> AnyStep:
    state, operation = step.state, step.operation
    if seen.why_lost and step.phase.rejections:
        return give_up(step, step.phase.rejections[-1])
    # A cluster that has lost the job will not run it again.
    if not state.job_ended and (seen.stream or seen.why_lost):
        return step.enter(VerifyPhase())
    if step.handover.losses >= SUBMIT_ATTEMPTS:
        return give_up(step, f"it was lost {SUBMIT_ATTEMPTS} times as it started: {step.handover.last_loss}")
    if seen.unknown_jobs:
        return give_up(step, f"job {seen.unknown_jobs[0]}, which the ledger does not know, has the pipeline's name")
    if len(step.phase.rejections) >= SUBMIT_ATTEMPTS:
        return give_up(step, step.phase.rejections[-1])
    if recovering := recover_lost_job(step, seen):
        return recovering
    restore_from = restore_path(step)
    if not restore_from and not from_empty_state(step):
        return step.blame("The stream's state is lost: no savepoint or checkpoint of it can be found.").end(
            f"Nothing is running. {RESYNC}"
        )
    if state.job_ended:
        step = step.set_state(job_id=seen.new_id, job_ended=False, cluster_url=seen.cluster_url)
        step = step.set_state(restored_from=restore_from).note(job_id=seen.new_id)
    else:
        step = may_have_run(step, seen)
    if restore_from:
        step = upgrade.with_unfinished_tables(step, seen)
    if not is_new_revision(step):
        step = step.set_state(wanted="running")
    origin = f"from {restore_from}" if restore_from else "from empty state"
    message = f"Starting revision {operation.revision} {origin}."
    return step.track(searched=False).do(SubmitStream(restore_from), message)
