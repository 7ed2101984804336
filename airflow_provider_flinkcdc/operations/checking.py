"""Runs a check against the pipeline's stream, keeps its result, and repairs what it confirms."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from airflow_provider_flinkcdc.compare.check import CheckOutcome, run_check
from airflow_provider_flinkcdc.compare.mend import SWEEP_ROWS, Allowance
from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import SQL_ENGINES
from airflow_provider_flinkcdc.databases.hashing import current_key
from airflow_provider_flinkcdc.databases.patterns import members, spelled_out
from airflow_provider_flinkcdc.databases.resolve import resolve_table
from airflow_provider_flinkcdc.flink.rest import Job
from airflow_provider_flinkcdc.jobs.copied_target import CopiedTarget
from airflow_provider_flinkcdc.jobs.target import Sweeping, Target
from airflow_provider_flinkcdc.ledger.journal import Journal, Suspects
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Count, PipelineState
from airflow_provider_flinkcdc.model import advice
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Refused, Unreachable
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.model.program_declarations import Pipeline
from airflow_provider_flinkcdc.model.requests import Check, Repair
from airflow_provider_flinkcdc.model.results import HeldRow
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.verdicts import CheckResult
from airflow_provider_flinkcdc.operations import held_rows, mass_delete, upgrade
from airflow_provider_flinkcdc.operations.catch_up import CatchUp
from airflow_provider_flinkcdc.operations.lost_columns import excused_columns
from airflow_provider_flinkcdc.operations.ownership import held_routes, owners
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.sweeping import counted
from airflow_provider_flinkcdc.runtimes.session import mirror_jar

_SUSPICIOUS = 4
"""Once more than one in so many of the target's rows that were compared is extra, a repair counts them all."""


class LiveStream:
    """The pipeline's job, as a check needs to see it."""

    def __init__(self, servers: Servers, ledger: Ledger, pipeline: MirrorPipeline, request: Check) -> None:
        self._servers = servers
        self._ledger = ledger
        self._pipeline = pipeline
        self._tables = [table for table in pipeline.tables if table.name in (request.tables or [table.name])]
        self._passed: Job | None = None
        self.basis = "The stream was not shown to have caught up."
        self.held: tuple[HeldRow, ...] = ()
        """They do not keep a check from running: it is there to show them."""

    def catch_up(self, timeout: float) -> None:
        deployed = self._ledger.revision(self._ledger.read().state.revision or 0).definition
        if isinstance(deployed, Mirror):
            self._require_same(deployed)
        elif self._pipeline.tables:
            raise NotCaughtUp("What is deployed under this name is not a mirror. Run `flinkcdc plan`.")
        names = [table.name for table in self._tables]
        with CatchUp(self._servers, self._ledger, names, mended=True) as catch_up:
            self.basis = catch_up.wait(timeout).basis
            self._passed, self.held = catch_up.job, catch_up.held

    def _require_same(self, mirror: Mirror) -> None:
        same_databases = (mirror.source_identity, mirror.target_identity) == (
            self._servers.source(self._pipeline.source_conn_id).identity(),
            self._servers.target_of(self._pipeline).identity(),
        )
        if not same_databases:
            raise NotCaughtUp("The stream was deployed between other databases than these. Run `flinkcdc plan`.")
        if waiting := [table.name for table in self._tables if not _follows(mirror, table)]:
            raise NotCaughtUp(f"The stream does not follow {', '.join(waiting)} as declared. Run `flinkcdc plan`.")
        key_id, source = self._pipeline.hash_key_conn_id, self._servers.source(self._pipeline.source_conn_id)
        if any(table.hash_columns for table in self._tables):
            declared = key_id and current_key(key_id, source.passwords).fingerprint
            if declared != (mirror.hash_key and mirror.hash_key.fingerprint):
                raise NotCaughtUp("The stream does not hash with the key that is declared. Run `flinkcdc plan`.")

    def disturbed(self) -> bool:
        passed, state = self._passed, self._ledger.read().state
        if passed is None or state.job_id != passed.id:
            return True
        try:
            job = self._servers.cluster_of(self._ledger.revision(state.revision or 0).definition).job(passed.id)
        except Unreachable:
            return True
        return job is None or not job.steady or job.changed_at != passed.changed_at


@dataclass(frozen=True)
class Checker:
    servers: Servers
    ledger: Ledger
    journal: Journal
    run_repair: Callable[[Repair], object]
    on_progress: Callable[[str, int, int | None], None]

    def check(self, declared: Pipeline, request: Check) -> CheckResult:
        if not (declared.tables or declared.checks):
            raise DeclarationError(f"{declared.locate()}: there is nothing to compare. Declare `checks`.")
        self.ledger.enrol()
        upgrade.require_done(self.ledger.read().state, self._deployed())
        pipeline = declared if isinstance(declared, MirrorPipeline) else declared._as_compared()
        if isinstance(deployed := self._deployed(), Mirror) and deployed.existing_rows == "keep":
            pipeline = pipeline.but(existing_rows="keep")
        every_table = EVERY_TABLE in request.tables
        pipeline = spelled_out(pipeline, self.servers.source(pipeline.source_conn_id))
        shards = [(table.name, table.origin_column and table.target_name) for table in pipeline.tables]
        chosen = [name for name in request.tables if name != EVERY_TABLE] + [name for name, _ in shards] * every_table
        request = request.but(tables=members(chosen, shards))
        first = self._once(pipeline, request)
        tables = {table.name for table in pipeline.tables}
        keys = {name: tuple(found) for name, found in first.confirmed.items() if found and name in tables}
        if not (request.repair and keys):
            return first.result
        source, target = self.servers.source(pipeline.source_conn_id), self.servers.target_of(pipeline)
        for found in first.result.tables:
            if found.table in keys:
                target.vet_repair(source, pipeline, found)
        self._vet_deletes(pipeline, first.result, request)
        _refuse_large_repair(pipeline, first.result, set(keys), request.allow_deletes)
        self.run_repair(Repair(pipeline=pipeline, keys=keys))
        # The repaired keys are suspects now, so the second check looks at each of them as well.
        return self._once(pipeline, request, repaired={name: len(found) for name, found in keys.items()}).result

    def _deployed(self) -> Definition | None:
        revision = self.ledger.read().state.revision
        return self.ledger.revision(revision).definition if revision else None

    def _once(self, pipeline: MirrorPipeline, request: Check, repaired: dict[str, int] | None = None) -> CheckOutcome:
        record = self.ledger.read()
        if record.state.revision is None and record.open_operation and record.open_operation.operation.revision:
            raise Refused(f"{pipeline.name} is being deployed for the first time. Check it once that has ended.")
        stream = LiveStream(self.servers, self.ledger, pipeline, request)
        outcome = run_check(
            pipeline,
            request,
            self.servers.connections,
            stream=stream if record.state.revision else None,
            local_copy=self._local_copy(pipeline),
            suspects=self._suspects(record.state),
            on_progress=self.on_progress,
            ignored=excused_columns(self.ledger, record.state, self.servers.source(pipeline.source_conn_id)),
        )
        outcome = replace(outcome, result=held_rows.in_verdict(outcome.result, stream.held))
        if repaired:
            tables = tuple(table.but(repaired=repaired.get(table.table, 0)) for table in outcome.result.tables)
            outcome = replace(outcome, result=outcome.result.but(tables=tables))
        deployed, compared = self._deployed(), {table.table for table in outcome.result.tables}
        if isinstance(deployed, Mirror) and not compared >= {*deployed.table_names}:
            outcome = replace(outcome, result=outcome.result.but(partial=outcome.result.partial or "tables"))
        self.journal.record_check(_without_values(outcome.result), outcome.suspects)
        return outcome

    def _suspects(self, state: PipelineState) -> dict[str, Suspects]:
        suspects, deployed = self.journal.suspects(), self._deployed()
        # If the job cannot be asked, the check's wait says so.
        with suppress(Unreachable):
            if isinstance(deployed, Mirror) and state.job_id and not state.job_ended:
                report = mirror_jar.report(self.servers.cluster_of(deployed), state.job_id)
                return held_rows.among_suspects(suspects, deployed, report.held if report else ())
        return suspects

    def _vet_deletes(self, pipeline: MirrorPipeline, result: CheckResult, request: Check) -> None:
        """A repair deletes the extra rows that were found. From a sample, a few repairs would delete them all."""
        source, target = self.servers.source(pipeline.source_conn_id), self.servers.target_of(pipeline)
        writers, counts = owners(self.ledger.neighbours()), {}
        deployed, state = self._deployed(), self.ledger.read().state
        identity, written = target.identity(), {route.target for route in held_routes(self.ledger, state)}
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
            is_inherited = deployed is not None and state.holds_undecided_rows(deployed, table.name)
            if owner or is_inherited:
                counts[found.table] = Count(
                    stale=found.extra, rows=found.compared, shared_with=owner, is_inherited=is_inherited
                )
            elif found.extra * _SUSPICIOUS > found.compared - found.missing:
                counts[found.table] = _count(source, target, table, request.where)
        if refusal := mass_delete.refusal(counts, request.allow_deletes):
            raise Refused(f"{pipeline.name}: {refusal}")

    def _local_copy(self, pipeline: MirrorPipeline) -> Database | None:
        if self.servers.connections.database(pipeline.target_conn_id).engine in SQL_ENGINES:
            return None
        target, source = self.servers.target_of(pipeline), self.servers.source(pipeline.source_conn_id)
        if pipeline.checks or not isinstance(target, CopiedTarget):
            raise DeclarationError(f"{pipeline.locate('checks')}: {target.address} cannot answer a `target_query`.")
        resolved = (resolve_table(pipeline, index, source) for index in range(len(pipeline.tables)))
        return target.local_copy([table for table in resolved if isinstance(table, MirroredTable)])


def _count(source: Database, target: Target, table: MirroredTable, where: str | None) -> Count:
    count = Count()
    while not count.is_complete:
        options = Sweeping(SWEEP_ROWS, source, True, Allowance(0))
        count = counted(count, target.sweep_step(source, table, where, count.through, options), options.allowance)
    return count


def _follows(mirror: Mirror, declared: MirrorTable) -> bool:
    if declared.name not in mirror.table_names:
        return False
    table = mirror.table(declared.name)
    treated = (dict(table.renamed), set(table.hashed), dict(table.masked))
    if treated != (declared.rename_columns, set(declared.hash_columns), declared.mask_columns):
        return False
    return (table.target, table.key) == (declared.target_name, declared.key or table.source.primary_key)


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
