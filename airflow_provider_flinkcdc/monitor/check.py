"""Runs a check against the pipeline's stream, keeps its result, and repairs what it confirms."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from airflow_provider_flinkcdc.checks import held_rows
from airflow_provider_flinkcdc.checks.check import CheckOutcome, run_check
from airflow_provider_flinkcdc.checks.repair import Allowance, vet_repair
from airflow_provider_flinkcdc.checks.sweep import SWEEP_ROWS, Sweeping, target_sweep_step
from airflow_provider_flinkcdc.engines.copied_target import CopiedTarget
from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.patterns import members, spelled_out
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.ledger.journal import Journal, Requester, Suspects
from airflow_provider_flinkcdc.ledger.operation import Count
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle import mass_delete, upgrade
from airflow_provider_flinkcdc.lifecycle.sweep import counted
from airflow_provider_flinkcdc.model import advice
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.requests import Backfill, Check, Repair
from airflow_provider_flinkcdc.model.results import HeldRow
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.verdicts import CheckResult
from airflow_provider_flinkcdc.monitor.catch_up import CatchUp, await_columns
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.ownership import held_routes, owners

_SUSPICIOUS = 4
"""Once more than one in so many of the target's rows that were compared is extra, a repair counts them all."""


class LiveStream:
    """The pipeline's job, as a check needs to see it."""

    def __init__(self, workloads: Workloads, pipeline: MirrorPipeline, request: Check) -> None:
        self._workloads = workloads
        self._ledger = workloads.ledger
        self._pipeline = pipeline
        self._tables = [table for table in pipeline.tables if table.name in (request.tables or [table.name])]
        self._passed: Job | None = None
        self.basis = "The stream was not shown to have caught up."
        self.held: tuple[HeldRow, ...] = ()
        """They do not keep a check from running: it is there to show them."""

    def catch_up(self, timeout: float) -> None:
        self._workloads.at(self._ledger.read().state.revision).require_following(self._pipeline, self._tables)
        names = [table.name for table in self._tables]
        with CatchUp(self._workloads, names, finished=True) as catch_up:
            self.basis = catch_up.wait(timeout).basis
            self._passed, self.held = catch_up.job, catch_up.held

    def disturbed(self) -> bool:
        passed, state = self._passed, self._ledger.read().state
        if passed is None or state.job_id != passed.id:
            return True
        try:
            job = self._workloads.at(state.revision).runtime.job(passed.id)
        except Unreachable:
            return True
        return job is None or not job.steady or job.changed_at != passed.changed_at


@dataclass(frozen=True)
class Checker:
    workloads: Workloads
    journal: Journal
    run_repair: Callable[[Repair | Backfill], object]
    on_progress: Callable[[str, int, int | None], None]
    requester: Requester

    def check(self, declared: Pipeline, request: Check) -> CheckResult:
        if not (declared.tables or declared.checks):
            raise DeclarationError(f"{declared.locate()}: there is nothing to compare. Declare `checks`.")
        self.workloads.ledger.enrol()
        await_columns(self.workloads, request.timeout)
        deployed, pipeline = self._deployed(), declared._as_compared()
        upgrade.require_done(self.workloads.ledger.read().state, deployed.definition if deployed else None)
        if deployed and deployed.rules.traits.keeps_rows:
            pipeline = pipeline.but(existing_rows="keep")
        every_table = EVERY_TABLE in request.tables
        pipeline = spelled_out(pipeline, self.workloads.servers.source(pipeline.source_conn_id))
        pipeline = deployed.in_present_names(pipeline) if deployed else pipeline
        shards = [(table.name, table.origin_column and table.target_name) for table in pipeline.tables]
        chosen = [name for name in request.tables if name != EVERY_TABLE] + [name for name, _ in shards] * every_table
        request = request.but(tables=members(chosen, shards))
        first = self._once(pipeline, request)
        return self._repaired(pipeline, request, first) if request.repair else first.result

    def _repaired(self, pipeline: MirrorPipeline, request: Check, first: CheckOutcome) -> CheckResult:
        servers, deployed = self.workloads.servers, self._deployed()
        source, target = servers.source(pipeline.source_conn_id), servers.target_of(pipeline)
        tables = {table.name for table in pipeline.tables}
        wrong = {
            t.table: n for t in first.result.tables if t.table in tables and (n := t.missing + t.extra + t.different)
        }
        # Where no single row can be written, the whole table is.
        whole = tuple(name for name in wrong if target.overwrites or name not in first.confirmed)
        keys = {name: tuple(first.confirmed[name]) for name in wrong if name not in whole}
        if not wrong:
            return first.result
        if whole and deployed is None:
            raise Refused(f"{pipeline.name} has never been deployed, and only its job can rewrite `{whole[0]}`.")
        for found in first.result.tables:
            if found.table in keys and isinstance(target, SqlTarget):
                vet_repair(source, target.database, pipeline, found)
        self._vet_deletes(
            pipeline, first.result.but(tables=tuple(t for t in first.result.tables if t.table in keys)), request
        )
        _refuse_large_repair(pipeline, first.result, set(keys), request.allow_deletes)
        if whole and deployed:
            pause = deployed.rules.pacing.max_pause
            self.run_repair(
                Backfill(tables=whole, from_start=True, allow_deletes=request.allow_deletes, max_pause=pause)
            )
        if keys:
            self.run_repair(Repair(pipeline=pipeline, keys=keys))
        # The repaired keys are suspects now, so the second check looks at each of them as well.
        return self._once(pipeline, request, repaired=wrong | {name: len(found) for name, found in keys.items()}).result

    def _deployed(self) -> AnyWorkload | None:
        revision = self.workloads.ledger.read().state.revision
        return self.workloads.at(revision) if revision else None

    def _once(self, pipeline: MirrorPipeline, request: Check, repaired: dict[str, int] | None = None) -> CheckOutcome:
        record = self.workloads.ledger.read()
        if record.state.revision is None and record.open_operation and record.open_operation.operation.revision:
            raise Refused(f"{pipeline.name} is being deployed for the first time. Check it once that has ended.")
        stream = LiveStream(self.workloads, pipeline, request)
        outcome = run_check(
            pipeline,
            request,
            self.workloads.servers.connections,
            stream=stream if record.state.revision else None,
            local_copy=self._local_copy(pipeline),
            suspects=self._suspects(record.state),
            on_progress=self.on_progress,
            ignored=self._excused_columns(pipeline, record.state),
        )
        outcome = replace(outcome, result=held_rows.in_verdict(outcome.result, stream.held))
        if repaired:
            tables = tuple(table.but(repaired=repaired.get(table.table, 0)) for table in outcome.result.tables)
            outcome = replace(outcome, result=outcome.result.but(tables=tables))
        deployed, compared = self._deployed(), {table.table for table in outcome.result.tables}
        if deployed and not compared >= {*deployed.definition.mirrored_names}:
            outcome = replace(outcome, result=outcome.result.but(partial=outcome.result.partial or "tables"))
        self.journal.record_check(_without_values(outcome.result), outcome.suspects, self.requester)
        return outcome

    def _excused_columns(self, pipeline: MirrorPipeline, state: PipelineState) -> dict[str, tuple[str, ...]]:
        source = self.workloads.servers.source(pipeline.source_conn_id)
        return self.workloads.at(state.revision).excused_columns(state, source) if state.revision else {}

    def _suspects(self, state: PipelineState) -> dict[str, Suspects]:
        suspects, deployed = self.journal.suspects(), self._deployed()
        # If the job cannot be asked, the check's wait says so.
        with suppress(Unreachable):
            if deployed and state.job_id and not state.job_ended:
                return deployed.with_held_rows(suspects, state.job_id)
        return suspects

    def _vet_deletes(self, pipeline: MirrorPipeline, result: CheckResult, request: Check) -> None:
        """A repair deletes the extra rows that were found. From a sample, a few repairs would delete them all."""
        source, target = (
            self.workloads.servers.source(pipeline.source_conn_id),
            self.workloads.servers.target_of(pipeline),
        )
        writers, counts = owners(self.workloads.ledger.neighbours()), {}
        deployed, state = self._deployed(), self.workloads.ledger.read().state
        identity, written = target.identity(), {route.target for route in held_routes(self.workloads.ledger, state)}
        places = {table.name: at for at, table in enumerate(pipeline.tables)}
        for found in (each for each in result.tables if each.table in places and each.verdict == "fail"):
            table = resolve_table(pipeline, places[found.table], source)
            if not isinstance(table, MirroredTable):
                continue
            target_id = table_id(identity, table.target)
            owner = writers.get(target_id)
            if owner and target_id not in written:
                raise Refused(
                    f"{pipeline.name}: `{table.target}` belongs to the pipeline {owner}. Nothing was changed."
                )
            is_inherited = deployed is not None and state.holds_undecided_rows(deployed.definition, table.name)
            if owner or is_inherited:
                counts[found.table] = Count(
                    stale=found.extra, rows=found.compared, shared_with=owner, is_inherited=is_inherited
                )
            elif found.extra * _SUSPICIOUS > found.compared - found.missing:
                counts[found.table] = _count(source, target, table, request.where)
        if refusal := mass_delete.refusal(counts, request.allow_deletes):
            raise Refused(f"{pipeline.name}: {refusal}")

    def _local_copy(self, pipeline: MirrorPipeline) -> Database | None:
        if engine_of(self.workloads.servers.connections.database(pipeline.target_conn_id)).database:
            return None
        target, source = (
            self.workloads.servers.target_of(pipeline),
            self.workloads.servers.source(pipeline.source_conn_id),
        )
        if pipeline.checks or not isinstance(target, CopiedTarget):
            raise DeclarationError(f"{pipeline.locate('checks')}: {target.address} cannot answer a `target_query`.")
        resolved = (resolve_table(pipeline, index, source) for index in range(len(pipeline.tables)))
        return target.local_copy([table for table in resolved if isinstance(table, MirroredTable)])


def _count(source: Database, target: Target, table: MirroredTable, where: str | None) -> Count:
    count = Count()
    while not count.is_complete:
        options = Sweeping(SWEEP_ROWS, source, True, Allowance(0))
        count = counted(
            count, target_sweep_step(source, target, table, where, count.through, options), options.allowance
        )
    return count


def _refuse_large_repair(pipeline: MirrorPipeline, result: CheckResult, tables: set[str], allow_deletes: int) -> None:
    rows = sum(table.missing + table.extra + table.different for table in result.tables if table.table in tables)
    limit = pipeline.check_options.max_repair_rows
    if rows > limit:
        options = " ".join(f"--table {name}" for name in sorted(tables))
        options += f" --allow-deletes {allow_deletes}" * bool(allow_deletes)
        raise Refused(
            f"{pipeline.name}: {rows:,} rows differ, and a repair takes at most {limit:,} (`max_repair_rows`)."
            f" Nothing was changed. {advice.backfill(options)}"
        )


def _without_values(result: CheckResult) -> CheckResult:
    """Values that were shown to the caller, also by an expectation's message, are not kept."""
    tables = tuple(
        table.but(
            examples=tuple(example.but(values=None) for example in table.examples),
            expectations=tuple(outcome.but(message="") for outcome in table.expectations),
        )
        for table in result.tables
    )
    return result.but(tables=tables)
