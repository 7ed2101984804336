"""A mirror: the provider plans its job, which tells how far it is."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress

from airflow_provider_flinkcdc.checks.held_rows import among_suspects
from airflow_provider_flinkcdc.checks.sweep import SWEEP_ROWS, Sweeping, Swept, target_sweep_step
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.registry import open_target, source_for, source_named, table_at, target_class
from airflow_provider_flinkcdc.engines.source import Slot, Source
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.ledger.journal import Suspects
from airflow_provider_flinkcdc.ledger.operation import Rules, Traits
from airflow_provider_flinkcdc.ledger.records import PipelineRecord, Revision
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.ledger.work import Batch, KeyRange, Rewrites
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.datasets import Lineage
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoint, Job, Vertex
from airflow_provider_flinkcdc.model.job_plan import JobPlan, JobReport
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.requests import Backfill, Pacing, Repair
from airflow_provider_flinkcdc.model.results import Drift, Problem
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.mirror import adoption, backfill, position_table
from airflow_provider_flinkcdc.pipelines.mirror.costs import own_pacing
from airflow_provider_flinkcdc.pipelines.mirror.drift import drift_of, is_followed_by_a_deploy
from airflow_provider_flinkcdc.pipelines.mirror.followed import followed_by_the_job, in_present_names, renamed_like
from airflow_provider_flinkcdc.pipelines.mirror.following import require_following
from airflow_provider_flinkcdc.pipelines.mirror.hidden_columns import declared_hidden
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import (
    fingerprint_of,
    stream_plan,
    with_missing_indexes,
    with_sweeps,
    with_target_names,
)
from airflow_provider_flinkcdc.pipelines.mirror.lineage import mirror_lineage
from airflow_provider_flinkcdc.pipelines.mirror.lost_columns import excused_columns
from airflow_provider_flinkcdc.pipelines.mirror.planner import MirrorPlanner
from airflow_provider_flinkcdc.pipelines.mirror.proof import PositionProof
from airflow_provider_flinkcdc.pipelines.mirror.resolve import declaration_of
from airflow_provider_flinkcdc.pipelines.mirror.rows import MirrorRows
from airflow_provider_flinkcdc.pipelines.mirror.type_rules import with_following
from airflow_provider_flinkcdc.pipelines.plans import Planned, PlanOptions
from airflow_provider_flinkcdc.pipelines.proof import Proof
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.pipelines.workload import Submission, SweepOptions, Upgrade, Workload
from airflow_provider_flinkcdc.runtimes.runtime import LostJob


class MirrorWorkload(Workload[MirrorPipeline, Mirror]):
    reports_progress = True
    _prepared: JobPlan | None = None

    def _conn_ids(self) -> Sequence[str]:
        return self.definition.source_conn_id, self.definition.target_conn_id

    def _own_secrets(self) -> Iterator[str]:
        with suppress(DeclarationError):
            yield self.servers.password(self.definition.hash_key.conn_id) if self.definition.hash_key else ""

    @property
    def _source(self) -> Source:
        return source_named(self.definition.tables[0].engine)

    @classmethod
    def needed_jars(cls, pipeline: MirrorPipeline, connections: Connections) -> tuple[list[Jar], list[str]]:
        source = source_for(connections.database(pipeline.source_conn_id))
        with closing(open_target(connections.database(pipeline.target_conn_id))) as target:
            return [*source.jars, *target.jars], []

    @classmethod
    def plan(
        cls, pipeline: MirrorPipeline, workloads: Workloads, record: PipelineRecord, options: PlanOptions
    ) -> Planned:
        servers = workloads.servers
        with servers.source(pipeline.source_conn_id).cataloguing(), servers.target_of(pipeline).cataloguing():
            return MirrorPlanner(workloads, record).plan(pipeline, options)

    def plan_rollback(self, record: PipelineRecord, own: Revision) -> Planned:
        source, deployed = self.servers.source(self.definition.source_conn_id), self.workloads.at(record.state.revision)
        earlier = renamed_like(self.definition, deployed.definition)
        pipeline = declaration_of(earlier, source, deployed.definition)
        return self.plan(pipeline, self.workloads, record, PlanOptions(back_to=own.but(definition=earlier)))

    def plan_following(self, record: PipelineRecord, own: Revision) -> Planned | None:
        mirror, source = self.definition, self.servers.source(self.definition.source_conn_id)
        if not is_followed_by_a_deploy(mirror, source):
            return None
        # Refuses a changed key, with which a deploy would hash every row again.
        self.servers.hash_key_of(mirror)
        return self.plan(declaration_of(mirror, source, mirror), self.workloads, record, PlanOptions(follows=own))

    def followed(self, own: Revision) -> Revision | None:
        mirror, changes = followed_by_the_job(self.definition, self.servers)
        if not changes:
            return None
        # A redeploy that was due for another reason stays due.
        is_current = own.fingerprint == fingerprint_of(self.servers, self.definition)
        fingerprint = fingerprint_of(self.servers, mirror) if is_current else own.fingerprint
        number = self.workloads.ledger.next_revision_number()
        return own.but(number=number, definition=mirror, fingerprint=fingerprint, changes=changes, follows=own.origin)

    def in_present_names(self, pipeline: MirrorPipeline) -> MirrorPipeline:
        return in_present_names(pipeline, self.definition, self.servers.source(pipeline.source_conn_id))

    def adoption_problems(self, vertices: Sequence[Vertex], first_server_id: int) -> list[Problem]:
        if self._source.has_slots:
            message = "A mirror's replication slot is named by the ledger that deployed it."
            return [Problem(message=message, fix="Cancel the job, drop its slot, declare `existing_rows`, and deploy.")]
        return list(adoption.misfits(self.runtime.try_mirror(self._stream_plan(first_server_id)), vertices))

    def plan_upgrade(self, record: PipelineRecord) -> Upgrade | None:
        return MirrorPlanner(self.workloads, record).plan_upgrade(self.definition) if record.state.earlier_job else None

    def plan_backfill(self, request: Backfill, *, pauses: bool) -> tuple[str, ...]:
        return backfill.tables_to_backfill(self.servers, self.definition, request, pauses=pauses)

    @classmethod
    def plan_repair(cls, request: Repair, servers: Servers, deployed: Definition | None) -> Rewrites:
        if deployed is not None and not isinstance(deployed, Mirror):
            raise Refused(f"{deployed.name} is deployed as a {deployed.kind} pipeline, not a mirror.")
        tables = backfill.rows_to_repair(servers, deployed, request)
        if servers.target_of(deployed or request.pipeline).rewrites_rows:
            return Rewrites(tables=tables)
        if deployed is None:
            raise Refused(f"{request.pipeline.name} has never been deployed, and only its job can write that target.")
        ranges = (KeyRange(table=t.table.name, after=None, through=None, rows=len(t.keys), keys=t.keys) for t in tables)
        return Rewrites(tables=tables, then=Batch(ranges=tuple(ranges)))

    @property
    def rules(self) -> Rules:
        mirror, target = self.definition, target_class(self.definition.target_engine)
        is_guarded = self._source.logs_renames and not target.rewrites_rows
        traits = Traits(
            keeps_rows=mirror.existing_rows == "keep",
            rewrites_rows=target.rewrites_rows,
            overwrites=target.overwrites,
            replays=not self._source.has_slots,
            pins_log=self._source.has_slots,
            keyless=tuple(table.name for table in mirror.tables if not table.key),
            hiding=tuple(table.name for table in mirror.tables if is_guarded and declared_hidden(table)),
        )
        return Rules(traits=traits, pacing=own_pacing(mirror), keep_savepoints=mirror.keep_savepoints)

    def prepare_stream(self, first_server_id: int) -> None:
        if self._prepared is None:
            plan = self._stream_plan(first_server_id)
            self.runtime.try_mirror(plan)
            self._prepared = plan

    def _stream_plan(self, first_server_id: int) -> JobPlan:
        """All but its `start`."""
        if self._prepared:
            return self._prepared
        mirror, (source, target) = self.definition, self.servers.databases_of(self.definition)
        plan = stream_plan(mirror, source.address, target, first_server_id, self.servers.hash_key_of(mirror))
        tables = tuple(table.but(rows_expected=source.estimate_rows(table.name)) for table in plan.tables)
        with source.cataloguing(), target.cataloguing():
            plan = with_following(with_target_names(plan.but(tables=tables), target), mirror, source, target)
            return with_sweeps(plan, target)

    def submit_stream(self, submission: Submission) -> None:
        # A connection that leads elsewhere is the cause to report, not the slot that is missing there.
        source, target = self.servers.databases_of(self.definition)
        slots = self.slots(submission.first_server_id)
        submission.require_restorable(slots, submission.log_mark)
        plan = self._stream_plan(submission.first_server_id)
        for statement in position_table.missing_ddl(target):
            target.run_ddl(statement)
        with target.cataloguing():
            plan = with_missing_indexes(with_sweeps(plan, target, submission.spared), self.definition, target)
        for slot in slots:
            # One that is there is older than any new copy, so it serves a start from empty state too.
            slot.ensure()
        self._submit(plan.but(added=submission.added, start=self._source.position(self.definition, source)), submission)

    def submit_batch(self, batch: Batch, where: str | None, pacing: Pacing, submission: Submission) -> None:
        self._submit(self.rows.batch_plan(batch.ranges, where, pacing), submission)

    def _submit(self, plan: JobPlan, submission: Submission) -> None:
        submission.confirm()
        self.runtime.start_mirror(plan, submission.job_id, submission.restore_from)

    def find_state(self, lost: LostJob) -> Checkpoint | None:
        return self.runtime.find_mirror_state(lost)

    def slots(self, first_server_id: int) -> list[Slot]:
        source = self.servers.source(self.definition.source_conn_id)
        slot = source_for(source.address).slot(self.definition, source, first_server_id)
        return [slot] if slot else []

    def release(self, first_server_id: int) -> str:
        source, target = self.servers.databases_of(self.definition)
        freed = self._source.release(self.definition, source, first_server_id)
        position_table.forget(target, self.definition.name)
        return freed

    @property
    def proves_catching_up(self) -> bool:
        return self._source.proves(self.definition)

    def proof(self, job: Job, tables: Sequence[str] = ()) -> Proof:
        return PositionProof(self.runtime, self.servers, self.definition, job, tables)

    def chosen_tables(self, names: Sequence[str]) -> tuple[str, ...]:
        return backfill.chosen_tables(self.definition, names)

    def drift(self, tables: Sequence[str] = ()) -> tuple[Drift, ...]:
        return drift_of(self.definition, self.servers.source(self.definition.source_conn_id), tables)

    @property
    def fails_on_new_columns(self) -> bool:
        return self.definition.on_new_column == "fail"

    def require_same_databases(self) -> None:
        self.servers.databases_of(self.definition)

    def require_following(self, pipeline: MirrorPipeline, tables: Sequence[MirrorTable]) -> None:
        require_following(self.servers, self.definition, pipeline, tables)

    def excused_columns(self, state: PipelineState, source: Database) -> dict[str, tuple[str, ...]]:
        return excused_columns(self.definition, self.workloads.ledger, state, source)

    def report(self, job_id: str) -> JobReport | None:
        return self.runtime.mirror_report(job_id)

    def with_held_rows(self, suspects: dict[str, Suspects], job_id: str) -> dict[str, Suspects]:
        report = self.report(job_id)
        return among_suspects(suspects, self.definition, report.held if report else ())

    @property
    def rows(self) -> MirrorRows:
        # The job may follow a change between two slices of a backfill.
        return MirrorRows(followed_by_the_job(self.definition, self.servers)[0], self.servers, self.runtime)

    def target_id(self, table: str) -> str:
        return table_id(self.definition.target_identity, self.definition.table(table).target)

    def sweep_step(self, table: str, where: str | None, after: Key | None, options: SweepOptions) -> Swept:
        (source, target), rate, started = self.servers.databases_of(self.definition), options.rate, time.monotonic()
        reader = self.servers.reader_of(self.definition, options.replica_conn_id)
        sweeping = Sweeping(min(rate or SWEEP_ROWS, SWEEP_ROWS), reader, options.stream_runs, options.allowance)
        swept = target_sweep_step(source, target, self.definition.table(table), where, after, sweeping)
        if rate:
            time.sleep(max(started + swept.looked_up / rate - time.monotonic(), 0))
        return swept

    @classmethod
    def lineage(
        cls,
        deployed: Mirror,
        connections: Connections,
        tables: Sequence[str] = (),
        backfill: Mapping[str, object] | None = None,
    ) -> Lineage:
        return mirror_lineage(deployed, connections, tables)

    @classmethod
    def checked_targets(
        cls, deployed: Mirror, declared: Pipeline, connections: Connections
    ) -> dict[tuple[str, Location], list[str]]:
        target = connections.database(deployed.target_conn_id)
        return {(name, table_at(target, name)): [t.name for t in shards] for name, shards in deployed.by_target.items()}
