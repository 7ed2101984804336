"""A backfill's slices: how large each is, and when it must give way to the stream."""

from __future__ import annotations

from typing import Literal

from airflow_provider_flinkcdc.ledger.operation import BackfillRun, Operation
from airflow_provider_flinkcdc.ledger.phases import SlicePhase, StopPhase, WorkPhase
from airflow_provider_flinkcdc.ledger.state import Bookmark
from airflow_provider_flinkcdc.ledger.work import Batch
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, SomePhase, Step
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.names import without
from airflow_provider_flinkcdc.model.verdicts import Key

BOOKMARK_SECONDS = 24 * 3600
"""After that, whoever asks for the same rows is taken to want them all again."""
_CAUTIOUS_ROWS_PER_SECOND = 20_000
_LONGEST_SLICE_SECONDS = 180
"""Bounds what a failure costs, however long the pause may be."""
_LIVE_SLICE_SECONDS = 10
"""The job goes on with one after its caller has given up."""
_SHARE_OF_THE_PAUSE = 0.7
_GROWTH = 4
_OVERRUNS = 4


def begin(
    step: AnyStep,
    why: Literal["asked", "needed"],
    tables: tuple[str, ...],
    where: str | None,
    now: float,
    *,
    from_start: bool = False,
    only_differences: bool = False,
) -> AnyStep:
    state, operation, earlier = step.state, step.operation, step.state.bookmark
    # Where rows are kept, a sweep still finds those that are in the range by a wrong value.
    sweeps = why == "asked" and not operation.traits.overwrites and bool(where or not operation.traits.keeps_rows)
    bookmark = Bookmark(
        tables=tables,
        where=where,
        revision=state.revision,
        load=state.load,
        to_copy=tables,
        to_sweep=tables if sweeps else (),
        only_differences=only_differences,
        moved_at=now,
    )
    if earlier and not from_start and _leads_on_to(earlier, bookmark):
        bookmark = earlier
        verb = "compared" if only_differences else "copied"
        note = f"Went on from an unfinished backfill, which had {verb} {earlier.rows_done:,} rows."
        step = step.warn(note)
    rate = min(operation.pacing.max_rows_per_second or _CAUTIOUS_ROWS_PER_SECOND, _CAUTIOUS_ROWS_PER_SECOND)
    run = BackfillRun(
        why=why,
        began_at=now,
        rows_at_start=bookmark.rows_copied,
        rows_copied=bookmark.rows_copied,
        rows_compared=bookmark.rows_compared,
        slice_rows=max(int(rate * _slice_seconds(operation) * _SHARE_OF_THE_PAUSE), 1),
    )
    step = step.set_state(bookmark=bookmark).note(backfill=run)
    return step.hand_over(resume=state.wanted == "running").enter(SlicePhase(caught_up=True))


def done_sweeping(step: Step[SomePhase], bookmark: Bookmark, tables: tuple[str, ...]) -> Step[SomePhase]:
    step = step.with_state(step.state.marked(tables if bookmark.where is None else (), is_inherited=False))
    return step.set_state(bookmark=bookmark.but(to_sweep=without(bookmark.to_sweep, tables)))


def must_resume(step: AnyStep, now: float) -> bool:
    operation = step.operation
    paused_at = operation.backfill.paused_at if operation.backfill else step.handover.resume and step.phase.since
    return bool(paused_at and now > paused_at + operation.pacing.max_pause - _resume_allowance(operation))


def slice_overran(step: Step[WorkPhase], batch: Batch) -> AnyStep:
    operation, run = step.operation, step.operation.backfill
    overruns = run.overruns + 1 if run else 1
    rows = sum(each.rows for each in batch.ranges)
    if batch.statements or operation.traits.overwrites:
        limit = f"a pause of {operation.pacing.max_pause:g} s"
        return step.blame(f"The batch job cannot be sliced, and has not ended within {limit}. Raise `--max-pause`.")
    if overruns >= _OVERRUNS:
        waiting = operation.pacing.replica_conn_id and not step.phase.replica_ready
        what = "The replica does not pass the savepoint" if waiting else f"Even a slice of {rows:,} rows is not copied"
        return step.blame(f"{what} within a pause of {operation.pacing.max_pause:g} s. Raise `--max-pause`.")
    step = step.track(cutting_short=True).sliced(overruns=overruns, slice_rows=max(rows // _GROWTH, 1))
    return step.wait("Giving way to the stream, to go on with a smaller slice.")


def slice_finished(step: Step[SomePhase], batch: Batch, now: float) -> Step[SomePhase]:
    operation, run, bookmark = step.operation, step.operation.backfill, step.state.bookmark
    if run is None or bookmark is None:
        return step
    ranges = batch.ranges
    rows = sum(each.rows for each in ranges)
    if ranges[-1].keys:
        step = step.rewrote(rows).sliced(overruns=0)
        return swept_to(step, bookmark, ranges[-1].through, now)
    copied = bookmark.rows_copied + rows
    to_copy = without(bookmark.to_copy, tuple(each.table for each in ranges if each.through is None))
    bookmark = bookmark.but(to_copy=to_copy, copied_through=ranges[-1].through, rows_copied=copied, moved_at=now)
    took = max(now - (run.copying_since or now), 0.1)
    # Only an overrun shrinks a slice: where a job's start-up fills the pause, smaller ones would be no quicker.
    fitting = int(rows * min(_slice_seconds(operation) * _SHARE_OF_THE_PAUSE / took, _GROWTH))
    expected = max(run.rows_expected or 0, copied) if to_copy else copied
    seconds_a_row = (now - run.began_at) / max(copied - run.rows_at_start, 1)
    return step.set_state(bookmark=bookmark).sliced(
        rows_copied=copied,
        rows_expected=expected,
        seconds_left=(expected - copied) * seconds_a_row if expected > copied or not to_copy else None,
        slices=run.slices + 1,
        slice_rows=max(run.slice_rows, fitting),
        overruns=0,
    )


def swept_to(step: Step[SomePhase], bookmark: Bookmark, through: Key | None, now: float) -> Step[SomePhase]:
    """In the first table that is still to be swept. None is its end."""
    done = bookmark.to_sweep[:1] if through is None else ()
    return done_sweeping(step, bookmark.but(swept_through=through, moved_at=now), done)


def resumed(step: Step[SomePhase], now: float) -> Step[SomePhase]:
    """The stream's tasks are running, which ends the pause, if there was one."""
    operation, run = step.operation, step.operation.backfill
    if run is None or run.paused_at is None:
        return step
    pause, limit = now - run.paused_at, operation.pacing.max_pause
    if pause > limit:
        warning = f"A pause outlasted its limit of {limit:g} s: the cluster was slow, or nothing drove the backfill."
        step = step.warn(warning)
    return step.sliced(
        paused_at=None,
        longest_pause=max(run.longest_pause, pause),
        resume_seconds=now - (run.resuming_since or now),
    )


def progress(operation: Operation) -> str:
    run = operation.backfill
    if run is None:
        return ""
    total = f" of about {run.rows_expected:,}" if run.rows_expected else ""
    left = f"; about {duration(run.seconds_left)} left" if run.seconds_left else ""
    return f"{run.rows_copied:,}{total} rows are done{left}."


def _leads_on_to(earlier: Bookmark, new: Bookmark) -> bool:
    def subject(bookmark: Bookmark) -> object:
        way = bool(bookmark.to_sweep), bookmark.only_differences
        return bookmark.tables, bookmark.where, bookmark.revision, bookmark.load, way

    recent = new.moved_at - earlier.moved_at < BOOKMARK_SECONDS
    return subject(earlier) == subject(new) and recent and earlier.rows_done > 0


def pause(step: AnyStep, now: float) -> AnyStep:
    """With no slice cut, this only brings back a stream that has died."""
    operation = step.operation
    if step.handover.resume and operation.work:
        step = step.sliced(paused_at=now)
    return step.note(savepoint=None).enter(StopPhase())


def _slice_seconds(operation: Operation) -> float:
    if operation.pacing.live:
        return _LIVE_SLICE_SECONDS
    return min(operation.pacing.max_pause - 1.5 * _resume_allowance(operation), _LONGEST_SLICE_SECONDS)


def _resume_allowance(operation: Operation) -> float:
    """For cancelling the batch job and starting the stream."""
    measured = operation.backfill and operation.backfill.resume_seconds
    return min(1.5 * measured + 2 if measured else 15, 0.4 * operation.pacing.max_pause)
