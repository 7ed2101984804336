"""A custom pipeline: the user wrote its job, as a script, a jar or a Flink CDC file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from airflow_provider_flinkcdc.checks.sweep import Swept, query_sweep_step
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.source import Slot
from airflow_provider_flinkcdc.ledger.operation import Rules, Traits
from airflow_provider_flinkcdc.ledger.records import PipelineRecord, Revision
from airflow_provider_flinkcdc.ledger.work import Batch
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import CdcYamlJob, Custom, JarJob, SqlJob, Sweep
from airflow_provider_flinkcdc.model.custom_declarations import CdcYamlPipeline, JarPipeline, Pipeline, SqlPipeline
from airflow_provider_flinkcdc.model.datasets import Lineage
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoint, Job, Vertex
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.requests import Backfill, Pacing
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.pipelines.custom.cdc_yaml import CdcYamlLauncher
from airflow_provider_flinkcdc.pipelines.custom.files import written_secrets
from airflow_provider_flinkcdc.pipelines.custom.jar import JarLauncher
from airflow_provider_flinkcdc.pipelines.custom.launcher import Launcher
from airflow_provider_flinkcdc.pipelines.custom.lineage.queries import queried_sinks
from airflow_provider_flinkcdc.pipelines.custom.lineage.scripts import backfill_lineage, stream_lineage
from airflow_provider_flinkcdc.pipelines.custom.needed_jars import needed_jars
from airflow_provider_flinkcdc.pipelines.custom.planner import CustomPlanner
from airflow_provider_flinkcdc.pipelines.custom.proof import ElapsedTimeEstimate
from airflow_provider_flinkcdc.pipelines.custom.reading import read_files
from airflow_provider_flinkcdc.pipelines.custom.sql_job import sql_job_of
from airflow_provider_flinkcdc.pipelines.custom.sql_launcher import SqlLauncher
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.plans import Planned, PlanOptions
from airflow_provider_flinkcdc.pipelines.proof import Proof
from airflow_provider_flinkcdc.pipelines.workload import Submission, SweepOptions, Workload
from airflow_provider_flinkcdc.runtimes.runtime import LostJob

CustomDeclaration = SqlPipeline | JarPipeline | CdcYamlPipeline

_ONLY_FOR_A_MIRROR = (
    "tables", "where", "max_rows_per_second", "replica_conn_id", "parallelism", "only_differences", "allow_deletes"
)  # fmt: skip


class CustomWorkload(Workload[CustomDeclaration, Custom]):
    reports_progress = False
    _launcher: Launcher | None = None

    def launcher(self, first_server_id: int) -> Launcher:
        if self._launcher is None:
            self._launcher = self._new_launcher(first_server_id)
        return self._launcher

    def _new_launcher(self, first_server_id: int) -> Launcher:
        shared = self.definition, self.runtime, self.servers.connections, first_server_id
        match self.definition.job:
            case SqlJob() as job:
                return SqlLauncher(*shared, job)
            case JarJob() as job:
                return JarLauncher(*shared, job)
            case CdcYamlJob() as job:
                return CdcYamlLauncher(*shared, job)

    def _backfill_launcher(self) -> SqlLauncher:
        """A batch reads no log, and so needs no server id."""
        return SqlLauncher(self.definition, self.runtime, self.servers.connections, 0, sql_job_of(self.definition))

    def close(self) -> None:
        if self._launcher:
            self._launcher.close()

    def _conn_ids(self) -> Sequence[str]:
        return self.definition.conn_ids

    def _own_secrets(self) -> Iterator[str]:
        return written_secrets(self.definition.job)

    @classmethod
    def needed_jars(cls, pipeline: CustomDeclaration, connections: Connections) -> tuple[list[Jar], list[str]]:
        return needed_jars(read_files(pipeline).job, connections)

    @classmethod
    def own_jars(cls, pipeline: CustomDeclaration) -> dict[str, bytes]:
        job = read_files(pipeline).job
        return {job.file_name: Path(job.path).read_bytes()} if isinstance(job, JarJob) else {}

    @classmethod
    def plan(
        cls, pipeline: CustomDeclaration, workloads: Workloads, record: PipelineRecord, options: PlanOptions
    ) -> Planned:
        planner = _planner(workloads, record)
        # A job that is taken over has written its sinks, so none is swept.
        return planner.plan(planner.resolve(pipeline), PlanOptions() if options.adopting else options)

    def plan_rollback(self, record: PipelineRecord, own: Revision) -> Planned:
        return _planner(self.workloads, record).plan(self.definition, PlanOptions(back_to=own))

    def adoption_problems(self, vertices: Sequence[Vertex], first_server_id: int) -> list[Problem]:
        return list(self.launcher(first_server_id).misfits(vertices))

    def plan_backfill(self, request: Backfill, *, pauses: bool) -> Batch:
        for option in filter(partial(getattr, request), _ONLY_FOR_A_MIRROR):
            name = self.definition.name
            raise DeclarationError(f"{name}: `{option}` is for a mirror. A `backfill_script` takes variables.")
        return self._backfill_launcher().backfill_batch(request.variables)

    @property
    def rules(self) -> Rules:
        custom = self.definition
        # Nothing is known of a jar's sinks.
        replays = bool(custom.flows) and not (custom.slots or any(flow.appends for flow in custom.flows))
        return Rules(traits=Traits(backfills=False, replays=replays), keep_savepoints=custom.keep_savepoints)

    def prepare_stream(self, first_server_id: int) -> None:
        self.launcher(first_server_id).prepare()

    def submit_stream(self, submission: Submission) -> None:
        # Only a mirror's state has a mark.
        submission.require_restorable(self.slots(submission.first_server_id), mark="")
        self.launcher(submission.first_server_id).submit(submission)

    def submit_batch(self, batch: Batch, where: str | None, pacing: Pacing, submission: Submission) -> None:
        self._backfill_launcher().submit_batch(batch, submission)

    def find_state(self, lost: LostJob) -> Checkpoint | None:
        return self.runtime.find_custom_state(lost)

    def slots(self, first_server_id: int) -> list[Slot]:
        named = ((self.servers.source(each.conn_id), each.name) for each in self.definition.slots if each.conn_id)
        return [slot for source, name in named if (slot := source_for(source.address).slot_named(source, name))]

    def release(self, first_server_id: int) -> str:
        for slot in self.slots(first_server_id):
            slot.drop()
        return " ".join(
            f"The slot {named.name} {'is dropped' if named.conn_id else 'holds WAL until you drop it'}."
            for named in self.definition.slots
        )

    @property
    def proves_catching_up(self) -> bool:
        return False

    def proof(self, job: Job, tables: Sequence[str] = ()) -> Proof:
        return ElapsedTimeEstimate(self.runtime, job)

    def chosen_tables(self, names: Sequence[str]) -> tuple[str, ...]:
        if names:
            raise DeclarationError(f"{self.definition.name}: only a mirror has tables to choose from. Leave them out.")
        return ()

    def target_id(self, table: str) -> str:
        return table_id(self.servers.swept(self.definition.target_conn_id or "").identity(), self._sweep(table).table)

    def sweep_step(self, table: str, where: str | None, after: Key | None, options: SweepOptions) -> Swept:
        custom = self.definition
        source, target = (
            self.servers.source(custom.source_conn_id or ""),
            self.servers.swept(custom.target_conn_id or ""),
        )
        return query_sweep_step(source, target, self._sweep(table), after, options.allowance)

    def _sweep(self, table: str) -> Sweep:
        return self.definition.sweeps[self.definition.table_names.index(table)]

    @classmethod
    def lineage(
        cls,
        deployed: Custom,
        connections: Connections,
        tables: Sequence[str] = (),
        backfill: Mapping[str, object] | None = None,
    ) -> Lineage:
        if backfill is None:
            return stream_lineage(deployed, connections)
        return backfill_lineage(deployed, connections, backfill)

    @classmethod
    def checked_targets(
        cls, deployed: Custom, declared: Pipeline, connections: Connections
    ) -> dict[tuple[str, Location], list[str]]:
        sinks = {dataset.location for dataset in stream_lineage(deployed, connections).outputs}
        found: dict[tuple[str, Location], list[str]] = {}
        for check, location in queried_sinks(declared, sinks, connections):
            found.setdefault((location.parts[-1], location), []).append(check)
        return found


def _planner(workloads: Workloads, record: PipelineRecord) -> CustomPlanner:
    """Its launchers are those that will submit the job, so that what they prepare is kept."""
    return CustomPlanner(
        workloads, record, lambda custom: cast(CustomWorkload, workloads.of(custom)).launcher(record.first_server_id)
    )
