"""A backfill of only the differences: what it has found, when that is worth a pause, and when copying is quicker."""

from __future__ import annotations

from airflow_provider_flinkcdc.checks.differences import Stretch
from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.state import Bookmark
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.names import without

KEYS_A_PAUSE = 25_000
_CHARACTERS_A_PAUSE = 1_000_000
"""The keys wait in the ledger."""
_FEW_KEYS = 1000
_ROWS_COPIED_FOR_ONE_REWRITTEN = 10


def position(step: AnyStep) -> Bookmark | None:
    """How far the comparing has got."""
    run = step.operation.backfill
    return (run.once_repaired if run else None) or step.state.bookmark


def is_due(operation: Operation) -> bool:
    """Whether to pause, and rewrite what has been found."""
    run = operation.backfill
    if run is None or run.once_repaired is None:
        return False
    keys = [key for found in run.differing.values() for key in found]
    is_full = len(keys) >= KEYS_A_PAUSE or sum(len(text) for key in keys for text in key) >= _CHARACTERS_A_PAUSE
    return is_full or not (run.once_repaired.to_copy and run.once_repaired.only_differences)


def compared(step: AnyStep, bookmark: Bookmark, stretch: Stretch | None, now: float) -> AnyStep:
    """Takes in the stretch that follows the bookmark. Without one, the table cannot be compared."""
    table, run = bookmark.to_copy[0], step.operation.backfill
    differing = dict(run.differing) if run else {}
    if stretch is None or len(stretch.keys) > max(_FEW_KEYS, stretch.rows / _ROWS_COPIED_FOR_ONE_REWRITTEN):
        why = "has no unique index to compare by in the target" if stretch is None else "differs in too many rows"
        step = step.warn(f"`{table}` {why}, so the rest was copied.")
        return moved_on(step.sliced(once_repaired=bookmark.but(only_differences=False)))
    if stretch.keys:
        differing[table] = (*differing.get(table, ()), *stretch.keys)
    ended = (table,) if stretch.through is None else ()
    bookmark = bookmark.but(
        to_copy=without(bookmark.to_copy, ended),
        copied_through=stretch.through,
        to_sweep=without(bookmark.to_sweep, ended if stretch.has_extras else ()),
        rows_compared=bookmark.rows_compared + stretch.rows,
        moved_at=now,
    )
    return moved_on(step.sliced(differing=differing, once_repaired=bookmark, rows_compared=bookmark.rows_compared))


def moved_on(step: AnyStep) -> AnyStep:
    """The bookmark passes no row that is still to be rewritten."""
    run = step.operation.backfill
    if run is None or run.once_repaired is None or run.differing:
        return step
    bookmark = run.once_repaired
    swept = without(bookmark.tables, bookmark.to_sweep) if bookmark.where is None else ()
    step = step.with_state(step.state.marked(swept, is_inherited=False))
    return step.set_state(bookmark=bookmark).sliced(once_repaired=None)


def progress(step: AnyStep) -> str:
    bookmark = position(step)
    return f"Comparing {bookmark.to_copy[0]}. {bookmark.rows_compared:,} rows are done." if bookmark else ""
