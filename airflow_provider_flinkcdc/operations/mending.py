"""A backfill of only the differences: what it has found, when that is worth a pause, and when copying is quicker."""

from __future__ import annotations

from airflow_provider_flinkcdc.compare.differing import Stretch
from airflow_provider_flinkcdc.ledger.records import Bookmark, Operation
from airflow_provider_flinkcdc.operations.steps import Step, joined, without

KEYS_A_PAUSE = 25_000
_CHARACTERS_A_PAUSE = 1_000_000
"""The keys wait in the ledger."""
_FEW_KEYS = 1000
_ROWS_COPIED_FOR_ONE_REWRITTEN = 10


def position(step: Step) -> Bookmark | None:
    """How far the comparing has got."""
    slicing = step.operation.slicing
    return (slicing.once_mended if slicing else None) or step.state.bookmark


def is_due(operation: Operation) -> bool:
    """Whether to pause, and rewrite what has been found."""
    slicing = operation.slicing
    if slicing is None or slicing.once_mended is None:
        return False
    keys = [key for found in slicing.differing.values() for key in found]
    is_full = len(keys) >= KEYS_A_PAUSE or sum(len(text) for key in keys for text in key) >= _CHARACTERS_A_PAUSE
    return is_full or not (slicing.once_mended.to_copy and slicing.once_mended.only_differences)


def compared(step: Step, bookmark: Bookmark, stretch: Stretch | None, now: float) -> Step:
    """Takes in the stretch that follows the bookmark. Without one, the table cannot be compared."""
    table, slicing = bookmark.to_copy[0], step.operation.slicing
    differing = dict(slicing.differing) if slicing else {}
    if stretch is None or len(stretch.keys) > max(_FEW_KEYS, stretch.rows / _ROWS_COPIED_FOR_ONE_REWRITTEN):
        why = "has no unique index to compare by in the target" if stretch is None else "differs in too many rows"
        step = step.note(warnings=joined(step.operation.warnings, (f"`{table}` {why}, so the rest was copied.",)))
        return moved_on(step.sliced(once_mended=bookmark.but(only_differences=False)))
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
    return moved_on(step.sliced(differing=differing, once_mended=bookmark, rows_compared=bookmark.rows_compared))


def moved_on(step: Step) -> Step:
    """The bookmark passes no row that is still to be rewritten."""
    slicing = step.operation.slicing
    if slicing is None or slicing.once_mended is None or slicing.differing:
        return step
    bookmark = slicing.once_mended
    swept = without(bookmark.tables, bookmark.to_sweep) if bookmark.where is None else ()
    return step.set_state(bookmark=bookmark, inherited=without(step.state.inherited, swept)).sliced(once_mended=None)


def progress(step: Step) -> str:
    bookmark = position(step)
    return f"Comparing {bookmark.to_copy[0]}. {bookmark.rows_compared:,} rows are done." if bookmark else ""
