"""Carries out the state machine's actions on the databases. Each takes a bounded step, and says how far it got."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import assert_never

from airflow_provider_flinkcdc.compare.differing import Stretch
from airflow_provider_flinkcdc.compare.mend import Allowance
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.operations import mending
from airflow_provider_flinkcdc.operations.original_values import column_id, writers_of
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import (
    AwaitReplica,
    CompareRange,
    CountRows,
    MendRows,
    RewriteRows,
    RowAction,
    RunDdl,
    ScrubRows,
    Step,
    SweepRange,
    SweepRows,
)
from airflow_provider_flinkcdc.operations.sweeping import STEP_SECONDS, Sweeper, allowance_for, spent

_COMPARING_SECONDS = 10
"""Longer, since a scan learns how to read a table as it goes, and the stream is running."""
_KEYS_AT_ONCE = 1000


def perform_on_rows(action: RowAction, step: Step, servers: Servers, ledger: Ledger, now: float) -> Step:
    if isinstance(action, RewriteRows):
        return _rewrite(step, servers)
    revision = ledger.revision(step.operation.revision or 0)
    if isinstance(action, CountRows):
        return Sweeper(servers, revision.definition).count(step, action, ledger.neighbours())
    if isinstance(action, SweepRows):
        return Sweeper(servers, revision.definition).sweep_table(step, action.table)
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
            return Sweeper(servers, mirror).sweep_range(step, now)
        case ScrubRows():
            return _scrub(step, servers, mirror, ledger.next_revision_number() - 1)
        case _:
            assert_never(action)


def _run_ddl(step: Step, servers: Servers, mirror: Mirror) -> Step:
    source, target = servers.databases_of(mirror)
    statements, started = list(step.operation.ddl), time.monotonic()
    while statements and time.monotonic() - started < STEP_SECONDS:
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
            walks[name] = target.stretches(
                reader, table, at.where, at.copied_through, rate, keeps_rows=step.operation.traits.keeps_rows
            )
        step = mending.compared(step, at, next(walks[name], None), now)
        if mending.is_due(step.operation) or time.monotonic() - started > _COMPARING_SECONDS:
            break
    return step


def _mend(step: Step, servers: Servers, mirror: Mirror) -> Step:
    slicing, (source, target) = step.operation.slicing, servers.databases_of(mirror)
    differing, rewritten, started = dict(slicing.differing) if slicing else {}, 0, time.monotonic()
    while differing and time.monotonic() - started < STEP_SECONDS / 2:
        name, keys = next(iter(differing.items()))
        allowance = allowance_for(step, name)
        rewritten += target.rewrite(source, mirror.table(name), keys[:_KEYS_AT_ONCE], allowance)
        step = spent(step, name, allowance)
        differing[name] = keys[_KEYS_AT_ONCE:]
        if not differing[name]:
            del differing[name]
    step = step.note(rows_rewritten=step.operation.rows_rewritten + rewritten)
    return mending.moved_on(step.sliced(differing=differing))


def _scrub(step: Step, servers: Servers, mirror: Mirror, newest_revision: int) -> Step:
    (source, target), started = servers.databases_of(mirror), time.monotonic()
    while (exposure := step.state.next_exposure) and time.monotonic() - started < STEP_SECONDS:
        state, place = step.state, (exposure.target, exposure.column)
        through = target.scrub_step(source, exposure, writers_of(mirror, *place))
        rest = tuple(each for each in state.exposures if each != exposure)
        step = step.set_state(exposures=(exposure.but(through=through), *rest) if through else rest)
        if all((each.target, each.column) != place for each in step.state.due_exposures):
            step = step.set_state(scrubbed={**state.scrubbed, column_id(mirror, *place): newest_revision})
    return step


def _rewrite(step: Step, servers: Servers) -> Step:
    operation = step.operation
    rows, *later = operation.work.rewrites
    count = servers.target(rows.target_conn_id).rewrite(
        servers.source(rows.source_conn_id), rows.table, rows.keys, Allowance()
    )
    return step.note(work=operation.work.but(rewrites=tuple(later)), rows_rewritten=operation.rows_rewritten + count)
