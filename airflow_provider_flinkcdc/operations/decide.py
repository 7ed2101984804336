"""The one state machine: stop, work, start, verify, sweep. Pure, so that any process can take the next step."""

from __future__ import annotations

from collections.abc import Callable

from airflow_provider_flinkcdc.ledger.records import Operation, Phase, PipelineState
from airflow_provider_flinkcdc.operations import starting, stopping, working
from airflow_provider_flinkcdc.operations.steps import Cancel, Seen, Step, sentence

_PHASES: dict[Phase, Callable[[Step, Seen], Step]] = {
    "savepoint": stopping.savepoint,
    "stop": stopping.stop,
    "work": working.work,
    "start": starting.start,
    "verify": starting.verify,
    "undo": starting.undo,
    "sweep": working.sweep,
}


def decide(state: PipelineState, operation: Operation, seen: Seen) -> Step:
    step = Step(state, operation)
    if operation.unreachable_since is None:
        step = step.note(outage=None)
    if seen.strays:
        return step.do(Cancel(seen.strays[0]), f"Cancelling job {seen.strays[0]}, which was given up earlier.")
    if operation.since is None:
        step = step.note(since=seen.now)
    return _PHASES[operation.phase](step, seen)


def decide_blind(state: PipelineState, operation: Operation, outage: str, abort_reason: str | None) -> Step:
    """While the cluster does not answer, an operation can end only if it has asked nothing of the stream yet."""
    step = Step(state, operation)
    untouched = operation.phase == "savepoint" or (
        operation.phase == "stop" and not (operation.trigger_id or operation.cancelling)
    )
    if abort_reason and untouched:
        return step.blame(f"{abort_reason} {sentence(outage)}").finish("The stream was not touched.")
    return step.note(outage=outage).wait(f"Waiting: {outage}")
