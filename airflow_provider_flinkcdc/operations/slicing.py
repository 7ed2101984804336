"""Decisions about a backfill's slices: how large each is, when it must give way to the stream, and what comes next."""

from __future__ import annotations

from typing import Literal

from airflow_provider_flinkcdc.ledger.records import Bookmark, Count, Operation, Slicing, Work
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.operations import mass_delete, mending
from airflow_provider_flinkcdc.operations.causes import explained
from airflow_provider_flinkcdc.operations.steps import (
    SUBMIT_ATTEMPTS,
    AwaitCatchUp,
    AwaitReplica,
    CompareRange,
    CutSlice,
    Seen,
    Step,
    SweepRange,
    joined,
    without,
)

BOOKMARK_SECONDS = 24 * 3600
"""After that, whoever asks for the same rows is taken to want them all again."""
_CAUTIOUS_ROWS_PER_SECOND = 20_000
_LONGEST_SLICE_SECONDS = 180
"""Bounds what a failure costs, however long the pause may be."""
_SHARE_OF_THE_PAUSE = 0.7
_GROWTH = 4
_OVERRUNS = 4


def begin(
    step: Step,
    why: Literal["asked", "unfilled"],
    tables: tuple[str, ...],
    where: str | None,
    now: float,
    *,
    from_start: bool = False,
    only_differences: bool = False,
) -> Step:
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
        step = step.note(warnings=joined(operation.warnings, (note,)))
    rate = min(operation.pacing.max_rows_per_second or _CAUTIOUS_ROWS_PER_SECOND, _CAUTIOUS_ROWS_PER_SECOND)
    slicing = Slicing(
        began_at=now,
        rows_at_start=bookmark.rows_copied,
        rows_copied=bookmark.rows_copied,
        rows_compared=bookmark.rows_compared,
        slice_rows=max(int(rate * _slice_seconds(operation) * _SHARE_OF_THE_PAUSE), 1),
    )
    step = step.set_state(bookmark=bookmark).note(backfilling=why, slicing=slicing)
    return step.note(resume=state.wanted == "running").enter("slice").note(caught_up=True)


def between_slices(step: Step, seen: Seen) -> Step:
    operation, bookmark, stream = step.operation, step.state.bookmark, seen.stream
    live = stream if stream and stream.job.is_alive else None
    if reason := step.reason_to_give_up(seen):
        outcome = step.running if live or not operation.resume else "The job has ended. Run `flinkcdc reconcile`."
        return step.blame(reason).finish(f"{outcome} {step.unfinished}".strip())
    if operation.work != Work() or (operation.resume and not live):
        return pause(step, seen.now)
    if bookmark is None or not (bookmark.to_copy or bookmark.to_sweep):
        return _end(step)
    if bookmark.to_copy and live and not operation.caught_up:
        if live.is_failing and len(live.failures) >= SUBMIT_ATTEMPTS:
            return step.blame(f"The job keeps failing: {explained(live.cause)}").finish(step.unfinished)
        return step.do(AwaitCatchUp(), f"Letting the stream catch up. {progress(operation)}")
    # A replica that is far behind would lengthen the pause, and hide deleted rows from the sweep.
    if operation.pacing.replica_conn_id and not operation.replica_ready:
        return step.do(AwaitReplica(), "Waiting for the replica to catch up.")
    if held_up := _before_deleting(step, bookmark, is_flowing=bool(live and not live.is_failing)):
        return held_up
    if not bookmark.to_copy:
        if clean := tuple(name for name in bookmark.to_sweep if operation.counts.get(name, Count()).is_clean):
            return _done_sweeping(step, bookmark.but(swept_through=None), clean)
        return step.do(SweepRange(), f"Removing rows of {bookmark.to_sweep[0]} that the source no longer has.")
    if mending.is_due(operation):
        return pause(step.note(work=Work(mend=True)).sliced(copying_since=None), seen.now)
    if bookmark.only_differences:
        return step.do(CompareRange(), mending.progress(step))
    return step.do(CutSlice(), f"Choosing the next slice of {bookmark.to_copy[0]}.")


def _before_deleting(step: Step, bookmark: Bookmark, *, is_flowing: bool) -> Step | None:
    """None once the rows are counted, and may go."""
    operation = step.operation
    if operation.traits.keeps_rows:
        return None
    tables = bookmark.to_copy if operation.traits.overwrites else bookmark.to_sweep
    if counting := mass_delete.counting(step, tables, bookmark.where):
        return counting
    refusal = mass_delete.refusal(operation.counts, operation.allow_deletes)
    if refusal and is_flowing and not operation.recounted:
        # The deletes may be on their way through the log, which needs no consent.
        return step.note(counts={}, recounted=True, caught_up=False)
    if operation.backfilling == "unfilled":
        return mass_delete.refusing_unasked(step)
    return step.blame(refusal).finish(step.running) if refusal else None


def _done_sweeping(step: Step, bookmark: Bookmark, tables: tuple[str, ...]) -> Step:
    inherited = without(step.state.inherited, tables if bookmark.where is None else ())
    return step.set_state(bookmark=bookmark.but(to_sweep=without(bookmark.to_sweep, tables)), inherited=inherited)


def must_resume(operation: Operation, now: float) -> bool:
    paused_at = operation.slicing.paused_at if operation.slicing else operation.resume and operation.since
    return bool(paused_at and now > paused_at + operation.pacing.max_pause - _resume_allowance(operation))


def slice_overran(step: Step) -> Step:
    operation, slicing = step.operation, step.operation.slicing
    overruns = slicing.overruns + 1 if slicing else 1
    rows = sum(each.rows for each in operation.work.ranges)
    if operation.work.statements or operation.traits.overwrites:
        limit = f"a pause of {operation.pacing.max_pause:g} s"
        return step.blame(f"The batch job cannot be sliced, and has not ended within {limit}. Raise `--max-pause`.")
    if overruns >= _OVERRUNS:
        waiting = operation.pacing.replica_conn_id and not operation.replica_ready
        what = "The replica does not pass the savepoint" if waiting else f"Even a slice of {rows:,} rows is not copied"
        return step.blame(f"{what} within a pause of {operation.pacing.max_pause:g} s. Raise `--max-pause`.")
    step = step.note(cutting_short=True).sliced(overruns=overruns, slice_rows=max(rows // _GROWTH, 1))
    return step.wait("Giving way to the stream, to go on with a smaller slice.")


def slice_finished(step: Step, now: float) -> Step:
    operation, slicing, bookmark = step.operation, step.operation.slicing, step.state.bookmark
    if slicing is None or bookmark is None:
        return step
    ranges = operation.work.ranges
    rows = sum(each.rows for each in ranges)
    if ranges[-1].keys:
        step = step.note(rows_rewritten=operation.rows_rewritten + rows).sliced(overruns=0)
        return swept_to(step, bookmark, ranges[-1].through, now)
    copied = bookmark.rows_copied + rows
    to_copy = without(bookmark.to_copy, tuple(each.table for each in ranges if each.through is None))
    bookmark = bookmark.but(to_copy=to_copy, copied_through=ranges[-1].through, rows_copied=copied, moved_at=now)
    took = max(now - (slicing.copying_since or now), 0.1)
    # Only an overrun shrinks a slice: where a job's start-up fills the pause, smaller ones would be no quicker.
    fitting = int(rows * min(_slice_seconds(operation) * _SHARE_OF_THE_PAUSE / took, _GROWTH))
    expected = max(slicing.rows_expected or 0, copied) if to_copy else copied
    seconds_a_row = (now - slicing.began_at) / max(copied - slicing.rows_at_start, 1)
    return step.set_state(bookmark=bookmark).sliced(
        rows_copied=copied,
        rows_expected=expected,
        seconds_left=(expected - copied) * seconds_a_row if expected > copied or not to_copy else None,
        slices=slicing.slices + 1,
        slice_rows=max(slicing.slice_rows, fitting),
        overruns=0,
    )


def swept_to(step: Step, bookmark: Bookmark, through: Key | None, now: float) -> Step:
    """In the first table that is still to be swept. None is its end."""
    done = bookmark.to_sweep[:1] if through is None else ()
    return _done_sweeping(step, bookmark.but(swept_through=through, moved_at=now), done)


def resumed(step: Step, now: float) -> Step:
    """The stream's tasks are running, which ends the pause, if there was one."""
    operation, slicing = step.operation, step.operation.slicing
    if slicing is None or slicing.paused_at is None:
        return step
    pause, limit = now - slicing.paused_at, operation.pacing.max_pause
    if pause > limit:
        warning = f"A pause outlasted its limit of {limit:g} s: the cluster was slow, or nothing drove the backfill."
        step = step.note(warnings=joined(operation.warnings, (warning,)))
    return step.sliced(
        paused_at=None,
        longest_pause=max(slicing.longest_pause, pause),
        resume_seconds=now - (slicing.resuming_since or now),
    )


def progress(operation: Operation) -> str:
    slicing = operation.slicing
    if slicing is None:
        return ""
    total = f" of about {slicing.rows_expected:,}" if slicing.rows_expected else ""
    left = f"; about {duration(slicing.seconds_left)} left" if slicing.seconds_left else ""
    return f"{slicing.rows_copied:,}{total} rows are done{left}."


def _leads_on_to(earlier: Bookmark, new: Bookmark) -> bool:
    def subject(bookmark: Bookmark) -> object:
        way = bool(bookmark.to_sweep), bookmark.only_differences
        return bookmark.tables, bookmark.where, bookmark.revision, bookmark.load, way

    recent = new.moved_at - earlier.moved_at < BOOKMARK_SECONDS
    return subject(earlier) == subject(new) and recent and earlier.rows_done > 0


def pause(step: Step, now: float) -> Step:
    """With no slice cut, this only brings back a stream that has died."""
    operation = step.operation
    if operation.resume and operation.work != Work():
        step = step.sliced(paused_at=now)
    return step.note(savepoint=None, was_failing=None, cancelling=False).enter("stop")


def _end(step: Step) -> Step:
    state, bookmark = step.state, step.state.bookmark
    # Whatever raised `load` meanwhile may have spoiled the slices that were done by then.
    if bookmark and step.operation.backfilling == "unfilled" and bookmark.load == state.load:
        step = step.set_state(unfilled=without(state.unfilled, bookmark.tables))
    if step.operation.backfilling == "asked":
        # The consent was for the tables that were asked for.
        step = step.note(allow_deletes=0)
    return step.set_state(bookmark=None, sweep_refusal=None).note(backfilling=None, counts={}).enter("sweep")


def _slice_seconds(operation: Operation) -> float:
    return min(operation.pacing.max_pause - 1.5 * _resume_allowance(operation), _LONGEST_SLICE_SECONDS)


def _resume_allowance(operation: Operation) -> float:
    """For cancelling the batch job and starting the stream."""
    measured = operation.slicing and operation.slicing.resume_seconds
    return min(1.5 * measured + 2 if measured else 15, 0.4 * operation.pacing.max_pause)
