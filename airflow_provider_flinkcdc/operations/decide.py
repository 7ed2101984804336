"""The one state machine. Pure, so that any process can take the next step."""

from __future__ import annotations

from collections.abc import Callable

from airflow_provider_flinkcdc.flink.rest import Job
from airflow_provider_flinkcdc.ledger.records import Operation, Phase, PipelineState
from airflow_provider_flinkcdc.operations import finishing, slicing, starting, stopping, upgrade, working
from airflow_provider_flinkcdc.operations.steps import Cancel, Seen, Step, joined, sentence

_PHASES: dict[Phase, Callable[[Step, Seen], Step]] = {
    "alter": working.alter,
    "savepoint": stopping.savepoint,
    "slice": slicing.between_slices,
    "stop": stopping.stop,
    "work": working.work,
    "start": starting.start,
    "verify": starting.verify,
    "undo": starting.undo,
    "sweep": finishing.sweep,
    "dispose": finishing.dispose,
}


def decide(state: PipelineState, operation: Operation, seen: Seen) -> Step:
    step = Step(state, operation)
    if operation.unreachable_since is None:
        step = step.note(outage=None)
    if seen.strays:
        return _clear_away(step, seen.strays[0])
    if operation.since is None:
        step = step.note(since=seen.now)
    if operation.marking_log:
        return stopping.mark_log(step, seen)
    step = upgrade.giving_way(step, seen) or _PHASES[operation.phase](step, seen)
    if step.operation.phase == "done" and _stream_died(state, operation, seen):
        return _bring_back(step.note(failure=operation.failure))
    ended_well = step.operation.phase == "done" and not step.operation.failure
    return finishing.after_success(step) if ended_well and operation.phase != "dispose" else step


def decide_blind(state: PipelineState, operation: Operation, outage: str, abort_reason: str | None) -> Step:
    """While the cluster does not answer, an operation can end only if it has nothing asked of the stream."""
    step = Step(state, operation)
    if operation.phase == "dispose":
        return finishing.leave_savepoints(step, outage)
    untouched = operation.phase in ("alter", "savepoint", "slice", "sweep") or (
        operation.phase == "stop" and not (operation.trigger_id or operation.cancelling)
    )
    if abort_reason and untouched:
        return step.blame(f"{abort_reason} {sentence(outage)}").finish(
            f"The stream is left as it is. {step.unfinished}".strip()
        )
    return step.note(outage=outage).wait(f"Waiting: {outage}")


def _stream_died(state: PipelineState, operation: Operation, seen: Seen) -> bool:
    """In a phase that leaves it running, which may be taken up long after. Only a savepoint promises no job."""
    expected = operation.lets_the_stream_run and state.wanted == "running" and operation.kind != "savepoint"
    return expected and not (seen.stream and seen.stream.job.is_alive)


def _bring_back(step: Step) -> Step:
    operation = step.operation
    if operation.kind == "reconcile":
        step = step.note(goal="Brought the stream back.")
    warning = f"Job {step.state.job_id} ended during the {operation.kind}."
    step = step.note(warnings=joined(operation.warnings, (warning,)), outcome=None)
    return step.note(resume=True, savepoint=None, was_failing=None, cancelling=False).enter("stop").wait(warning)


def _clear_away(step: Step, stray: Job) -> Step:
    """It may have written old values over new ones, and brought back rows that were deleted."""
    operation = step.operation
    tables = joined(operation.tables, operation.previous_tables)
    step = step.to_sweep(tables).to_refill(tables)
    if operation.phase == "dispose":
        step = step.enter("sweep")
    if stray.is_alive:
        return step.abandon(stray.id).do(Cancel(stray.id), f"Cancelling job {stray.id}, which was given up earlier.")
    then = "so every table is backfilled" if operation.traits.refills else "and may have written old values"
    warning = f"Job {stray.id} ran after it had been given up, {then}."
    return step.retire(stray.id).note(warnings=joined(operation.warnings, (warning,)))
