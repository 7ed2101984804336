"""Decisions once the stream runs as it should: mending what it cannot bring, and disposing of old savepoints."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.records import Operation, PipelineState
from airflow_provider_flinkcdc.operations import mass_delete, slicing
from airflow_provider_flinkcdc.operations.causes import explained
from airflow_provider_flinkcdc.operations.steps import (
    SUBMIT_ATTEMPTS,
    AwaitCatchUp,
    Dispose,
    ScrubRows,
    Seen,
    Step,
    SweepRows,
    joined,
    sentence,
)


def sweep(step: Step, seen: Seen) -> Step:
    if step.operation.traits.keeps_rows:
        step = step.set_state(unswept=(), sweep_refusal=None)
    state, stream = step.state, seen.stream
    if not state.unfinished or state.wanted == "stopped":
        return step.finish(step.running)
    if stream is None or not stream.job.is_alive:
        return step.blame("The job has ended.").finish(step.unfinished)
    if reason := step.reason_to_give_up(seen):
        return step.blame(reason).finish(f"{step.running} {step.unfinished}")
    # One that runs may have just recovered from the failures that made the sweep necessary.
    if not stream.job.steady and len(stream.failures) >= SUBMIT_ATTEMPTS:
        return step.blame(f"The job keeps failing: {explained(stream.cause)}").finish(step.unfinished)
    # Changes that were logged before a column was added arrive without it, and would undo an earlier backfill.
    if not seen.loaded:
        return step.do(AwaitCatchUp(), f"Waiting for the stream to catch up, to go over {', '.join(state.unfinished)}.")
    traits = step.operation.traits
    if state.unfilled and not traits.refills:
        return step.blame("A job wrote to the target after it had been given up.").finish(step.unfinished)
    if traits.overwrites and state.unswept:
        return step.set_state(unfilled=joined(state.unfilled, state.unswept), unswept=())
    if step.operation.work.sweep:
        return slicing.pause(step.note(resume=True), seen.now)
    if state.unfilled:
        return slicing.begin(step, "unfilled", state.unfilled, None, seen.now)
    if exposure := state.next_exposure:
        return step.do(ScrubRows(), f"Overwriting the original values in {exposure.target}.{exposure.column}.")
    return mass_delete.counting(step, state.unswept) or mass_delete.refusing_unasked(step) or _sweep_next(step)


def _sweep_next(step: Step) -> Step:
    unswept = step.state.unswept
    if clean := tuple(table for table in unswept if step.operation.counts[table].is_clean):
        return step.swept(clean)
    return step.do(SweepRows(unswept[0]), f"Removing rows of {unswept[0]} that the source no longer has.")


def surplus_savepoints(state: PipelineState, operation: Operation) -> tuple[str, ...]:
    needed = (state.restored_from, state.restore_point and state.restore_point.path)
    return tuple(path for path in state.savepoints[: -operation.keep_savepoints] if path not in needed)


def after_success(step: Step) -> Step:
    if not surplus_savepoints(step.state, step.operation):
        return step
    return step.note(outcome=step.operation.message).enter("dispose")


def dispose(step: Step, seen: Seen) -> Step:
    """Never fails the operation: what stays is tried again after the next one."""
    operation = step.operation
    untried = surplus_savepoints(step.state, operation)[len(operation.rejections) :]
    if untried and len(operation.rejections) < SUBMIT_ATTEMPTS and not (operation.outage or seen.abort_reason):
        return step.do(Dispose(untried[0]), "Disposing of old savepoints.")
    given_up = seen.abort_reason if untried else None
    return leave_savepoints(step, operation.outage or next(iter(operation.rejections), given_up))


def leave_savepoints(step: Step, fault: str | None) -> Step:
    operation = step.operation
    if fault:
        step = step.note(warnings=(*operation.warnings, f"An old savepoint was not disposed of: {sentence(fault)}"))
    return step.enter("done").wait(operation.outcome or operation.goal)
