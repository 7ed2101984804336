"""Carries out the state machine's actions on the databases. Each takes a bounded step, and says how far it got."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import assert_never

from airflow_provider_flinkcdc.compare.differing import Stretch
from airflow_provider_flinkcdc.compare.mend import SWEEP_ROWS, Swept, query_sweep_step
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.jobs.target import Sweeping
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Work
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Program
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.operations import mending
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import (
    AwaitReplica,
    CompareRange,
    MendRows,
    RewriteRows,
    RowAction,
    RunDdl,
    Step,
    SweepRange,
    SweepRows,
    TouchUpRows,
    without,
)

_STEP_SECONDS = 2
_COMPARING_SECONDS = 10
"""Longer, since a scan learns how to read a table as it goes, and the stream is running."""
_KEYS_AT_ONCE = 1000


def perform_on_rows(action: RowAction, step: Step, servers: Servers, ledger: Ledger, now: float) -> Step:
    if isinstance(action, RewriteRows):
        return _rewrite(step, servers)
    revision = ledger.revision(step.operation.revision or 0)
    if isinstance(action, SweepRows) and isinstance(revision.definition, Program):
        return _sweep_by_query(step, servers, revision.definition, action.table)
    mirror = revision.mirror
    match action:
        case RunDdl():
            return _run_ddl(step, servers, mirror)
        case AwaitReplica():
            return _await_replica(step, servers, mirror)
        case CompareRange():
            return _compare_range(step, servers, mirror, now)
        case MendRows():
            return _mend(step, servers, mirror)
        case SweepRange():
            return _sweep_range(step, servers, mirror, now)
        case SweepRows(table):
            step, swept = _sweep(step, servers, mirror, table, None, step.state.mended_through)
            return _swept_through(step, swept)
        case TouchUpRows(table):
            return _touch_up(step, servers, mirror, table)
        case _:
            assert_never(action)


def _run_ddl(step: Step, servers: Servers, mirror: Mirror) -> Step:
    source, target = servers.databases_of(mirror)
    statements, started = list(step.operation.ddl), time.monotonic()
    while statements and time.monotonic() - started < _STEP_SECONDS:
        statement = statements.pop(0)
        if statement.side == "source":
            source_for(source.address).run_ddl(source, statement.sql)
        else:
            target.run_ddl(statement.sql)
    return step.note(ddl=tuple(statements))


def _await_replica(step: Step, servers: Servers, mirror: Mirror) -> Step:
    """Once the stream has stopped, the source's present position lies at or past the savepoint's."""
    operation = step.operation
    source, replica = servers.source(mirror.source_conn_id), servers.reader_of(mirror, operation.pacing.replica_conn_id)
    position = operation.replica_position or source.log_position()
    applied = replica.has_applied(position)
    if applied is None:
        raise Refused(f"{replica.address} no longer replicates from {source.address}")
    return step.note(replica_position=position, replica_ready=applied)


def _compare_range(step: Step, servers: Servers, mirror: Mirror, now: float) -> Step:
    pacing, started = step.operation.pacing, time.monotonic()
    reader, target = servers.reader_of(mirror, pacing.replica_conn_id), servers.databases_of(mirror)[1]
    walks: dict[str, Iterator[Stretch]] = {}
    while (at := mending.position(step)) and at.to_copy and at.only_differences:
        name = at.to_copy[0]
        if name not in walks:
            table, rate = mirror.table(name), pacing.max_rows_per_second
            walks[name] = target.stretches(reader, table, at.where, at.copied_through, rate)
        step = mending.compared(step, at, next(walks[name], None), now)
        if mending.is_due(step.operation) or time.monotonic() - started > _COMPARING_SECONDS:
            break
    return step


def _mend(step: Step, servers: Servers, mirror: Mirror) -> Step:
    slicing, (source, target) = step.operation.slicing, servers.databases_of(mirror)
    differing, rewritten, started = dict(slicing.differing) if slicing else {}, 0, time.monotonic()
    while differing and time.monotonic() - started < _STEP_SECONDS / 2:
        name, keys = next(iter(differing.items()))
        rewritten += target.rewrite(source, mirror.table(name), keys[:_KEYS_AT_ONCE])
        differing[name] = keys[_KEYS_AT_ONCE:]
        if not differing[name]:
            del differing[name]
    step = step.note(rows_rewritten=step.operation.rows_rewritten + rewritten)
    return mending.moved_on(step.sliced(differing=differing))


def _sweep_range(step: Step, servers: Servers, mirror: Mirror, now: float) -> Step:
    bookmark = step.state.bookmark
    if bookmark is None:
        return step
    table = bookmark.to_sweep[0]
    step, swept = _sweep(step, servers, mirror, table, bookmark.where, bookmark.swept_through)
    if swept.is_last and bookmark.where is None:
        step = step.set_state(inherited=without(step.state.inherited, (table,)))
    to_sweep = bookmark.to_sweep[swept.is_last :]
    return step.set_state(bookmark=bookmark.but(swept_through=swept.after, to_sweep=to_sweep, moved_at=now))


def _swept_through(step: Step, swept: Swept) -> Step:
    return step.set_state(mended_through=swept.after, unswept=step.state.unswept[swept.is_last :])


def _sweep_by_query(step: Step, servers: Servers, program: Program, name: str) -> Step:
    source, target = servers.source(program.source_conn_id or ""), servers.swept(program.target_conn_id or "")
    swept = query_sweep_step(source, target, program.sweeps[program.table_names.index(name)], step.state.mended_through)
    return _swept_through(step.note(rows_removed=step.operation.rows_removed + swept.deleted), swept)


def _sweep(
    step: Step, servers: Servers, mirror: Mirror, table: str, where: str | None, after: Key | None
) -> tuple[Step, Swept]:
    pacing, (source, target) = step.operation.pacing, servers.databases_of(mirror)
    # Only a backfill has seen the replica catch up.
    reader = servers.reader_of(mirror, pacing.replica_conn_id if step.operation.backfilling else None)
    rate = pacing.max_rows_per_second
    options = Sweeping(rows=min(rate or SWEEP_ROWS, SWEEP_ROWS), replica=reader, stream_runs=not step.state.job_ended)
    started, looked_up = time.monotonic(), 0
    while True:
        swept = target.sweep_step(source, mirror.table(table), where, after, options)
        step, after = step.note(rows_removed=step.operation.rows_removed + swept.deleted), swept.after
        looked_up += swept.looked_up
        if rate:
            time.sleep(max(started + looked_up / rate - time.monotonic(), 0))
        if swept.needs_pause or swept.is_last:
            return step.note(work=Work(sweep=swept.needs_pause)), swept
        if time.monotonic() - started > _STEP_SECONDS:
            return step, swept


def _touch_up(step: Step, servers: Servers, mirror: Mirror, table: str) -> Step:
    state, rate, started = step.state, step.operation.pacing.max_rows_per_second, time.monotonic()
    rows = min(rate or SWEEP_ROWS, SWEEP_ROWS)
    source, target = servers.databases_of(mirror)
    swept = target.touch_up_step(source, mirror.table(table), state.mended_through, rows=rows)
    if rate:
        time.sleep(max(started + swept.looked_up / rate - time.monotonic(), 0))
    step = step.note(rows_rewritten=step.operation.rows_rewritten + swept.rewritten)
    return step.set_state(mended_through=swept.after, inexact=state.inexact[0 if swept.after else 1 :])


def _rewrite(step: Step, servers: Servers) -> Step:
    operation = step.operation
    rows, *later = operation.work.rewrites
    count = servers.target(rows.target_conn_id).rewrite(servers.source(rows.source_conn_id), rows.table, rows.keys)
    return step.note(work=operation.work.but(rewrites=tuple(later)), rows_rewritten=operation.rows_rewritten + count)
