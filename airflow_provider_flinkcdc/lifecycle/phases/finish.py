"""Once the stream runs as it should, puts right what its log will not bring."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.work import PausedSweep
from airflow_provider_flinkcdc.lifecycle import backfill, mass_delete
from airflow_provider_flinkcdc.lifecycle.actions import AwaitCatchUp, ScrubRows, SweepRows
from airflow_provider_flinkcdc.lifecycle.causes import crash_loop
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen


def finish(step: AnyStep, seen: Seen) -> AnyStep:
    if step.traits.keeps_rows:
        step = step.with_state(step.state.marked(step.state.to_sweep, needs_sweep=False, swept_through=None))
        step = step.set_state(sweep_refusal=None)
    state, stream = step.state, seen.stream
    if not state.unfinished or state.wanted == "stopped":
        return step.end(step.running)
    if stream is None or not stream.job.is_alive:
        return step.blame("The job has ended.").end(step.unfinished)
    if reason := step.reason_to_give_up(seen):
        return step.blame(reason).end(f"{step.running} {step.unfinished}")
    # One that runs may have just recovered from the failures that made the sweep necessary.
    if not stream.job.steady and stream.keeps_failing:
        return step.blame(crash_loop(stream.cause)).end(step.unfinished)
    # Changes that were logged before a column was added arrive without it, and would undo an earlier backfill.
    if not seen.loaded:
        return step.do(AwaitCatchUp(), f"Waiting for the stream to catch up, to finish {', '.join(state.unfinished)}.")
    traits = step.traits
    if state.to_backfill and not traits.backfills:
        return step.blame("A job wrote to the target after it had been given up.").end(step.unfinished)
    if traits.overwrites and state.to_sweep:
        return step.with_state(state.marked(state.to_sweep, needs_backfill=True, needs_sweep=False))
    if isinstance(step.operation.work, PausedSweep):
        return backfill.pause(step.hand_over(resume=True), seen.now)
    if state.to_backfill:
        return backfill.begin(step, "needed", state.to_backfill, None, seen.now)
    if exposure := state.next_exposure:
        return step.do(ScrubRows(), f"Overwriting the original values in {exposure.target}.{exposure.column}.")
    return mass_delete.counting(step, state.to_sweep) or mass_delete.refusing_unasked(step) or _sweep_next(step)


def _sweep_next(step: AnyStep) -> AnyStep:
    tables = step.state.to_sweep
    if clean := tuple(table for table in tables if step.operation.deletes.counts[table].is_clean):
        return step.swept(clean)
    return step.do(SweepRows(tables[0]), f"Removing rows of {tables[0]} that the source no longer has.")
