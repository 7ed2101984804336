"""Takes a savepoint, and leaves the job running."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import SavepointPhase, Triggering
from airflow_provider_flinkcdc.lifecycle.actions import TakeSavepoint
from airflow_provider_flinkcdc.lifecycle.causes import explained
from airflow_provider_flinkcdc.lifecycle.restore_points import out_of_patience, record_state
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.advice import sentence


def savepoint(step: Step[SavepointPhase], seen: Seen) -> AnyStep:
    stream, trigger = seen.stream, seen.trigger
    if trigger and trigger.path:
        return record_state(step, trigger.path, "savepoint", seen.now).end(f"It is at {trigger.path}.")
    if stream is None or not stream.job.is_alive:
        return step.blame("The job has ended, so there is no savepoint.").end("Run `flinkcdc reconcile`.")
    if failure := savepoint_failure(step, seen):
        return step.blame(f"The savepoint failed: {sentence(failure)}").end("The job was not stopped.")
    if seen.abort_reason:
        return step.blame(seen.abort_reason).end("The job was not stopped.")
    if stream.job.steady or step.phase.trigger_id:
        return ask_for_savepoint(step, seen, then_stop=False)
    if out_of_patience(step, seen):
        return step.blame(f"A failing job cannot take a savepoint: {explained(stream.cause)}").end("")
    return step.wait("Waiting for the job to settle.")


def ask_for_savepoint(step: Step[Triggering], seen: Seen, *, then_stop: bool) -> AnyStep:
    message = "Stopping the job with a savepoint." if then_stop else "Taking a savepoint."
    if seen.trigger:
        return step.wait(message)
    return step.track(trigger_id=step.phase.trigger_id or seen.new_id).do(TakeSavepoint(then_stop), message)


def savepoint_failure(step: Step[Triggering], seen: Seen) -> str | None:
    if step.phase.rejections:
        return step.phase.rejections[-1]
    return seen.trigger.failure if seen.trigger else None
