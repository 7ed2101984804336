"""Rows are counted before any is deleted, and a mass delete needs consent."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from airflow_provider_flinkcdc.ledger.operation import Count, Operation
from airflow_provider_flinkcdc.lifecycle.actions import CountRows
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.advice import EXISTING_ROWS
from airflow_provider_flinkcdc.pipelines.ownership import END_SHARING, shared_with

SMALL_TABLE = 100
"""One with fewer rows may lose all but the last without consent."""


def counting(step: AnyStep, tables: tuple[str, ...], where: str | None = None) -> AnyStep | None:
    """None once all of them are counted."""
    counts = step.operation.deletes.counts
    uncounted = tuple(table for table in tables if not (table in counts and counts[table].is_complete))
    if not uncounted:
        return None
    return step.do(CountRows(uncounted, where), f"Counting the rows of {uncounted[0]} that the source no longer has.")


def refusal(counts: Mapping[str, Count], allowed: int, command: str | None = None) -> str | None:
    """Why these rows may not be deleted. `command` goes before the option, if the caller's own will not do."""
    for table, count in counts.items():
        if count.stale and count.shared_with:
            lacking = f"{count.stale:,} of its rows are not in this one's source. No row was deleted."
            return f"{shared_with(count.shared_with, f'the target of `{table}`')} {lacking} {END_SHARING}"
        if count.stale and count.is_inherited:
            lacking = f"The source lacks {count.stale:,} of its rows. No row was deleted."
            return f"The target of `{table}` held rows before this pipeline came. {lacking} {EXISTING_ROWS}"
    mass = _mass(counts)
    total = sum(count.stale for count in mass.values())
    if total <= allowed:
        return None
    losses = ", and ".join(f"{count.stale:,} of the {count.rows:,} rows of `{name}`" for name, count in mass.items())
    consent = f"--allow-deletes {total}"
    how = f"run `flinkcdc {command} {consent}`" if command else f"run it again with `{consent}`"
    return (
        f"That would delete {losses} from the target, since the source lacks them. No row was deleted. See first"
        f" whether the source is right. To delete them, {how} (in Airflow, `allow_deletes`)."
    )


def refusing_unasked(step: AnyStep) -> AnyStep | None:
    """For a sweep that nobody asked for by name. The tables stay unfinished, and waits say why."""
    operation = step.operation
    tables = " ".join(f"--table {shlex.quote(table)}" for table in _mass(operation.deletes.counts))
    command = f"backfill {tables}" if operation.traits.backfills else "resync"
    reason = refusal(operation.deletes.counts, operation.deletes.allowed, command)
    return step.set_state(sweep_refusal=reason).blame(reason).end(step.running) if reason else None


def rows_left_to_delete(operation: Operation, table: str) -> int:
    """The source may lose more rows after the count. This keeps that from becoming a mass delete."""
    count = operation.deletes.counts.get(table)
    if count is None or not count.is_complete or count.shared_with or count.is_inherited or operation.traits.keeps_rows:
        return 0
    spare = operation.deletes.allowed - sum(each.stale for each in _mass(operation.deletes.counts).values())
    return max(_most_without_consent(count), count.stale + spare) - count.deleted


def outgrown(table: str) -> str:
    return (
        f"The source has lost more rows of `{table}` since they were counted, so the deleting stopped. See whether the"
        " source is right, and run it again."
    )


def _mass(counts: Mapping[str, Count]) -> dict[str, Count]:
    return {table: count for table, count in counts.items() if count.stale > _most_without_consent(count)}


def _most_without_consent(count: Count) -> int:
    if count.is_loss_logged:
        return count.rows
    return count.rows // 2 if count.rows >= SMALL_TABLE else max(count.rows - 1, 0)
