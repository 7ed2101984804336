"""Counts and deletes the target's rows that the source lacks, a bounded step at a time."""

from __future__ import annotations

import time
from collections.abc import Sequence

from airflow_provider_flinkcdc.checks.repair import Allowance
from airflow_provider_flinkcdc.checks.sweep import Swept
from airflow_provider_flinkcdc.ledger.neighbours import Neighbour
from airflow_provider_flinkcdc.ledger.operation import Count
from airflow_provider_flinkcdc.ledger.work import Batch, KeyRange, PausedSweep
from airflow_provider_flinkcdc.lifecycle import backfill, mass_delete
from airflow_provider_flinkcdc.lifecycle.actions import CountRows
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload
from airflow_provider_flinkcdc.pipelines.ownership import owners
from airflow_provider_flinkcdc.pipelines.workload import SweepOptions

STEP_SECONDS = 2


def allowance_for(step: AnyStep, table: str) -> Allowance:
    return Allowance(mass_delete.rows_left_to_delete(step.operation, table))


def spent(step: AnyStep, table: str, allowance: Allowance) -> AnyStep:
    """Records what was taken from `allowance_for`, and refuses to go on if that was not enough."""
    operation = step.operation
    if allowance.withheld and not operation.traits.keeps_rows:
        raise Refused(mass_delete.outgrown(table))
    if taken := int(allowance_for(step, table).left - allowance.left):
        count = operation.deletes.counts[table]
        return step.deleting(counts={**operation.deletes.counts, table: count.but(deleted=count.deleted + taken)})
    return step


def counted(count: Count, swept: Swept, allowance: Allowance) -> Count:
    """After one more step, whose allowance was nothing."""
    return count.but(
        rows=count.rows + swept.passed,
        stale=count.stale + allowance.withheld,
        misplaced=count.misplaced + len(swept.misplaced),
        through=swept.after,
        is_complete=swept.is_last,
    )


def count(step: AnyStep, workload: AnyWorkload, action: CountRows, neighbours: Sequence[Neighbour]) -> AnyStep:
    counts, writers, started = dict(step.operation.deletes.counts), owners(neighbours), time.monotonic()
    for table in action.tables:
        so_far = counts.get(table) or Count(
            shared_with=writers.get(workload.target_id(table)),
            is_inherited=step.state.holds_undecided_rows(workload.definition, table),
            is_loss_logged=step.state.table(table).is_loss_logged and step.operation.backfilling != "asked",
        )
        while not so_far.is_complete and time.monotonic() - started < STEP_SECONDS:
            nothing = Allowance(0)
            swept = workload.sweep_step(table, action.where, so_far.through, _options(step, nothing))
            counts[table] = so_far = counted(so_far, swept, nothing)
        if not so_far.is_complete:
            break
    return step.deleting(counts=counts)


def sweep_table(step: AnyStep, workload: AnyWorkload, table: str) -> AnyStep:
    step, swept = _sweep(step, workload, table, None, step.state.table(table).swept_through)
    if swept.is_last:
        return step.swept((table,))
    return step.with_state(step.state.marked((table,), swept_through=swept.after))


def sweep_range(step: AnyStep, workload: AnyWorkload, now: float) -> AnyStep:
    bookmark = step.state.bookmark
    if bookmark is None:
        return step
    table = bookmark.to_sweep[0]
    step, swept = _sweep(step, workload, table, bookmark.where, bookmark.swept_through)
    if swept.misplaced and not step.traits.rewrites_rows:
        # Only Flink writes there. The bookmark moves once it has.
        keys = KeyRange(table=table, after=None, through=swept.after, rows=len(swept.misplaced), keys=swept.misplaced)
        return step.note(work=Batch(ranges=(keys,)))
    if swept.needs_pause:
        return step.set_state(bookmark=bookmark.but(swept_through=swept.after, moved_at=now))
    return backfill.swept_to(step, bookmark, swept.after, now)


def _sweep(
    step: AnyStep, workload: AnyWorkload, table: str, where: str | None, after: Key | None
) -> tuple[AnyStep, Swept]:
    started = time.monotonic()
    while True:
        allowance = allowance_for(step, table)
        swept = workload.sweep_step(table, where, after, _options(step, allowance))
        if not swept.needs_pause:
            step = spent(step, table, allowance).tally(rows_removed=step.operation.tally.rows_removed + swept.deleted)
        if swept.misplaced and step.traits.rewrites_rows:
            step = step.rewrote(workload.rows.rewrite(table, swept.misplaced, Allowance(0)))
        if swept.needs_pause or swept.is_last or swept.misplaced:
            return step.note(work=PausedSweep() if swept.needs_pause else None), swept
        if time.monotonic() - started > STEP_SECONDS:
            return step, swept
        after = swept.after


def _options(step: AnyStep, allowance: Allowance) -> SweepOptions:
    pacing = step.operation.pacing
    # Only a backfill has seen the replica catch up.
    replica_conn_id = pacing.replica_conn_id if step.operation.backfilling else None
    return SweepOptions(allowance, not step.state.job_ended, pacing.max_rows_per_second, replica_conn_id)
