"""Counts and deletes the target's rows that the source lacks, a bounded step at a time."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.compare.mend import SWEEP_ROWS, Allowance, Swept, query_sweep_step
from airflow_provider_flinkcdc.jobs.target import Sweeping
from airflow_provider_flinkcdc.ledger.neighbours import Neighbour
from airflow_provider_flinkcdc.ledger.records import Count, KeyRange, Work
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.operations import mass_delete, slicing
from airflow_provider_flinkcdc.operations.ownership import owners
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import CountRows, Step

STEP_SECONDS = 2


def allowance_for(step: Step, table: str) -> Allowance:
    return Allowance(mass_delete.rows_left_to_delete(step.operation, table))


def spent(step: Step, table: str, allowance: Allowance) -> Step:
    """Records what was taken from `allowance_for`, and refuses to go on if that was not enough."""
    operation = step.operation
    if allowance.withheld and not operation.traits.keeps_rows:
        raise Refused(mass_delete.outgrown(table))
    if taken := int(allowance_for(step, table).left - allowance.left):
        count = operation.counts[table]
        return step.note(counts={**operation.counts, table: count.but(deleted=count.deleted + taken)})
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


@dataclass(frozen=True)
class Sweeper:
    servers: Servers
    definition: Definition

    def count(self, step: Step, action: CountRows, neighbours: Sequence[Neighbour]) -> Step:
        counts, writers, started = dict(step.operation.counts), owners(neighbours), time.monotonic()
        for table in action.tables:
            count = counts.get(table) or Count(
                shared_with=writers.get(self._target_id(table)),
                is_inherited=step.state.holds_undecided_rows(self.definition, table),
            )
            while not count.is_complete and time.monotonic() - started < STEP_SECONDS:
                nothing = Allowance(0)
                swept = self._step(step, table, action.where, count.through, nothing)
                counts[table] = count = counted(count, swept, nothing)
            if not count.is_complete:
                break
        return step.note(counts=counts)

    def sweep_table(self, step: Step, table: str) -> Step:
        step, swept = self._sweep(step, table, None, step.state.mended_through)
        return step.swept((table,)) if swept.is_last else step.set_state(mended_through=swept.after)

    def sweep_range(self, step: Step, now: float) -> Step:
        bookmark = step.state.bookmark
        if bookmark is None:
            return step
        table = bookmark.to_sweep[0]
        step, swept = self._sweep(step, table, bookmark.where, bookmark.swept_through)
        if swept.misplaced and not step.operation.traits.rewrites_rows:
            # Only Flink writes there. The bookmark moves once it has.
            keys = KeyRange(
                table=table, after=None, through=swept.after, rows=len(swept.misplaced), keys=swept.misplaced
            )
            return step.note(work=Work(ranges=(keys,)))
        if swept.needs_pause:
            return step.set_state(bookmark=bookmark.but(swept_through=swept.after, moved_at=now))
        return slicing.swept_to(step, bookmark, swept.after, now)

    def _sweep(self, step: Step, table: str, where: str | None, after: Key | None) -> tuple[Step, Swept]:
        started = time.monotonic()
        while True:
            allowance = allowance_for(step, table)
            swept = self._step(step, table, where, after, allowance)
            if not swept.needs_pause:
                step = spent(step, table, allowance).note(rows_removed=step.operation.rows_removed + swept.deleted)
            step, after = self._rewrite_misplaced(step, table, swept), swept.after
            if swept.needs_pause or swept.is_last or swept.misplaced:
                return step.note(work=Work(sweep=swept.needs_pause)), swept
            if time.monotonic() - started > STEP_SECONDS:
                return step, swept

    def _rewrite_misplaced(self, step: Step, table: str, swept: Swept) -> Step:
        mirror, operation = self.definition, step.operation
        if not (swept.misplaced and operation.traits.rewrites_rows and isinstance(mirror, Mirror)):
            return step
        source, target = self.servers.databases_of(mirror)
        rewritten = target.rewrite(source, mirror.table(table), swept.misplaced, Allowance(0))
        return step.note(rows_rewritten=operation.rows_rewritten + rewritten)

    def _step(self, step: Step, table: str, where: str | None, after: Key | None, allowance: Allowance) -> Swept:
        servers, definition, pacing = self.servers, self.definition, step.operation.pacing
        if isinstance(definition, Program):
            ends = servers.source(definition.source_conn_id or ""), servers.swept(definition.target_conn_id or "")
            return query_sweep_step(*ends, definition.sweeps[definition.table_names.index(table)], after, allowance)
        (source, target), rate, started = servers.databases_of(definition), pacing.max_rows_per_second, time.monotonic()
        # Only a backfill has seen the replica catch up.
        reader = servers.reader_of(definition, pacing.replica_conn_id if step.operation.backfilling else None)
        options = Sweeping(min(rate or SWEEP_ROWS, SWEEP_ROWS), reader, not step.state.job_ended, allowance)
        swept = target.sweep_step(source, definition.table(table), where, after, options)
        if rate:
            time.sleep(max(started + swept.looked_up / rate - time.monotonic(), 0))
        return swept

    def _target_id(self, table: str) -> str:
        definition = self.definition
        if isinstance(definition, Mirror):
            return table_id(definition.target_identity, definition.table(table).target)
        identity = self.servers.swept(definition.target_conn_id or "").identity()
        return table_id(identity, definition.sweeps[definition.table_names.index(table)].table)
