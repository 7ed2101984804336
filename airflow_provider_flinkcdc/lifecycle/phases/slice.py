"""Between a backfill's pauses: counts, lets the stream catch up, and cuts the next slice. After the last, it sweeps."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.operation import Count
from airflow_provider_flinkcdc.ledger.phases import FinishPhase, SlicePhase
from airflow_provider_flinkcdc.ledger.state import Bookmark
from airflow_provider_flinkcdc.ledger.work import Batch, Differences
from airflow_provider_flinkcdc.lifecycle import backfill, differences, mass_delete
from airflow_provider_flinkcdc.lifecycle.actions import (
    AwaitCatchUp,
    AwaitReplica,
    CompareRange,
    CutSlice,
    RepairDifferences,
    RewriteLive,
    SweepRange,
)
from airflow_provider_flinkcdc.lifecycle.causes import crash_loop
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step


def between_slices(step: Step[SlicePhase], seen: Seen) -> AnyStep:
    operation, bookmark, live = step.operation, step.state.bookmark, seen.live_stream
    if reason := step.reason_to_give_up(seen):
        outcome = step.running if live or not step.handover.resume else "The job has ended. Run `flinkcdc reconcile`."
        return step.blame(reason).end(f"{outcome} {step.unfinished}".strip())
    if isinstance(operation.work, Batch) and operation.work.live_id:
        if not live:
            return backfill.pause(step.note(work=None), seen.now)
        if live.keeps_failing:
            return step.blame(crash_loop(live.cause)).end(step.unfinished)
        return step.do(RewriteLive(operation.work), f"Rewriting beside the stream. {backfill.progress(operation)}")
    if operation.work or (step.handover.resume and not live):
        return backfill.pause(step, seen.now)
    if bookmark is None or not (bookmark.to_copy or bookmark.to_sweep):
        return _end(step)
    if bookmark.to_copy and live and not step.phase.caught_up:
        if live.keeps_failing:
            return step.blame(crash_loop(live.cause)).end(step.unfinished)
        return step.do(AwaitCatchUp(), f"Letting the stream catch up. {backfill.progress(operation)}")
    # A replica that is far behind would lengthen the pause, and hide deleted rows from the sweep.
    if operation.pacing.replica_conn_id and not step.phase.replica_ready:
        return step.do(AwaitReplica(), "Waiting for the replica to catch up.")
    if held_up := _before_deleting(step, bookmark, is_flowing=bool(live and not live.is_failing)):
        return held_up
    if not bookmark.to_copy:
        if clean := tuple(name for name in bookmark.to_sweep if operation.deletes.counts.get(name, Count()).is_clean):
            return backfill.done_sweeping(step, bookmark.but(swept_through=None), clean)
        return step.do(SweepRange(), f"Removing rows of {bookmark.to_sweep[0]} that the source no longer has.")
    if differences.is_due(operation) and operation.pacing.live:
        return step.do(RepairDifferences(), "Rewriting the rows that differ.")
    if differences.is_due(operation):
        return backfill.pause(step.note(work=Differences()).sliced(copying_since=None), seen.now)
    if bookmark.only_differences:
        return step.do(CompareRange(), differences.progress(step))
    return step.do(CutSlice(), f"Choosing the next slice of {bookmark.to_copy[0]}.")


def _before_deleting(step: Step[SlicePhase], bookmark: Bookmark, *, is_flowing: bool) -> AnyStep | None:
    """None once the rows are counted, and may go."""
    operation = step.operation
    if operation.traits.keeps_rows:
        return None
    tables = bookmark.to_copy if operation.traits.overwrites else bookmark.to_sweep
    if counting := mass_delete.counting(step, tables, bookmark.where):
        return counting
    refusal = mass_delete.refusal(operation.deletes.counts, operation.deletes.allowed)
    if refusal and is_flowing and not operation.deletes.recounted:
        # The deletes may be on their way through the log, which needs no consent.
        return step.deleting(counts={}, recounted=True).track(caught_up=False)
    if operation.backfilling == "needed":
        return mass_delete.refusing_unasked(step)
    return step.blame(refusal).end(step.running) if refusal else None


def _end(step: Step[SlicePhase]) -> AnyStep:
    state, bookmark = step.state, step.state.bookmark
    # Whatever raised `load` meanwhile may have spoiled the slices that were done by then.
    if bookmark and step.operation.backfilling == "needed" and bookmark.load == state.load:
        step = step.with_state(state.marked(bookmark.tables, needs_backfill=False))
    if step.operation.backfilling == "asked":
        # The consent was for the tables that were asked for.
        step = step.deleting(allowed=0)
    return step.set_state(bookmark=None, sweep_refusal=None).sliced(why=None).deleting(counts={}).enter(FinishPhase())
