"""Carries out the state machine's actions on rows. Each takes a bounded step, and says how far it got."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import assert_never

from airflow_provider_flinkcdc.checks import repair
from airflow_provider_flinkcdc.checks.differences import Stretch
from airflow_provider_flinkcdc.checks.repair import Allowance, writable
from airflow_provider_flinkcdc.checks.sweep import delete_extra_rows
from airflow_provider_flinkcdc.engines.copied_target import CopiedTarget
from airflow_provider_flinkcdc.ledger.work import Rewrites
from airflow_provider_flinkcdc.lifecycle import differences, sweep
from airflow_provider_flinkcdc.lifecycle.actions import (
    CompareRange,
    CountRows,
    RepairDifferences,
    RewriteRows,
    RowAction,
    ScrubRows,
    SweepRange,
    SweepRows,
)
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.lifecycle.sweep import STEP_SECONDS
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.pipelines.workload import Rows

_COMPARING_SECONDS = 10
"""Longer, since a scan learns how to read a table as it goes, and the stream is running."""
_KEYS_AT_ONCE = 1000


def perform_on_rows(action: RowAction, step: AnyStep, workloads: Workloads, now: float) -> AnyStep:
    if isinstance(action, RewriteRows):
        return _rewrite(step, action.work, workloads.servers)
    workload = workloads.at(step.operation.revision)
    match action:
        case CountRows():
            return sweep.count(step, workload, action, workloads.ledger.neighbours())
        case SweepRows(table):
            return sweep.sweep_table(step, workload, table)
        case SweepRange():
            return sweep.sweep_range(step, workload, now)
        case CompareRange():
            return _compare_range(step, workload.rows, now)
        case RepairDifferences():
            return _repair_differences(step, workload.rows)
        case ScrubRows():
            return _scrub(step, workload.rows, workloads.ledger.next_revision_number() - 1)
        case _:
            assert_never(action)


def _compare_range(step: AnyStep, rows: Rows, now: float) -> AnyStep:
    started = time.monotonic()
    walks: dict[str, Iterator[Stretch]] = {}
    while (at := differences.position(step)) and at.to_copy and at.only_differences:
        name = at.to_copy[0]
        if name not in walks:
            walks[name] = rows.differences(at, step.operation.pacing)
        step = differences.compared(step, at, next(walks[name], None), now)
        if differences.is_due(step.operation) or time.monotonic() - started > _COMPARING_SECONDS:
            break
    return step


def _repair_differences(step: AnyStep, rows: Rows) -> AnyStep:
    run, started = step.operation.backfill, time.monotonic()
    differing = dict(run.differing) if run else {}
    while differing and time.monotonic() - started < STEP_SECONDS / 2:
        name, keys = next(iter(differing.items()))
        allowance = sweep.allowance_for(step, name)
        step = sweep.spent(step.rewrote(rows.rewrite(name, keys[:_KEYS_AT_ONCE], allowance)), name, allowance)
        differing[name] = keys[_KEYS_AT_ONCE:]
        if not differing[name]:
            del differing[name]
    return differences.moved_on(step.sliced(differing=differing))


def _scrub(step: AnyStep, rows: Rows, newest_revision: int) -> AnyStep:
    started = time.monotonic()
    while (exposure := step.state.next_exposure) and time.monotonic() - started < STEP_SECONDS:
        state, through = step.state, rows.scrub(exposure)
        rest = tuple(each for each in state.table(exposure.table).exposures if each != exposure)
        state = state.marked((exposure.table,), exposures=(exposure.but(through=through), *rest) if through else rest)
        if all((each.target, each.column) != (exposure.target, exposure.column) for each in state.due_exposures):
            state = state.but(scrubbed={**state.scrubbed, rows.column_id(exposure): newest_revision})
        step = step.with_state(state)
    return step


def _rewrite(step: AnyStep, work: Rewrites, servers: Servers) -> AnyStep:
    rows, later = work.tables[0], work.tables[1:]
    source, target = servers.source(rows.source_conn_id), servers.target(rows.target_conn_id)
    if isinstance(target, CopiedTarget):
        delete_extra_rows(source, target, rows.table, rows.keys)
        count = len(rows.keys)
    else:
        count = repair.rewrite(source, writable(target, rows.table.name), rows.table, rows.keys, Allowance())
    return step.note(work=work.but(tables=later) if later else work.then).rewrote(count)
