"""Turns a request into an operation. Whatever can fail without touching the stream is tried here."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, assert_never

from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Load, Operation, PipelineRecord, PipelineState, Revision, Work
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.program_declarations import Pipeline
from airflow_provider_flinkcdc.model.requests import (
    Adopt,
    Backfill,
    Deploy,
    Reconcile,
    Repair,
    Request,
    Resync,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)
from airflow_provider_flinkcdc.model.results import Drift
from airflow_provider_flinkcdc.operations import adopting, back_off, slicing, upgrade, vetting
from airflow_provider_flinkcdc.operations.causes import explained, needs_purged_log
from airflow_provider_flinkcdc.operations.cluster_preflight import other_job_problems
from airflow_provider_flinkcdc.operations.costs import own_pacing, traits_of
from airflow_provider_flinkcdc.operations.drift import drift_of
from airflow_provider_flinkcdc.operations.kinds import KINDS, digest
from airflow_provider_flinkcdc.operations.mirror_jobs import own_ddl
from airflow_provider_flinkcdc.operations.observe import observe_stream, strays
from airflow_provider_flinkcdc.operations.ownership import Claim
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.placement import clusters_with_strays
from airflow_provider_flinkcdc.operations.planning import Planned, Planner
from airflow_provider_flinkcdc.operations.program_planning import ProgramPlanner
from airflow_provider_flinkcdc.operations.resolving import declaration_of
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Step, joined, without
from airflow_provider_flinkcdc.operations.targets import target_id
from airflow_provider_flinkcdc.pipelines.mirror.leftovers import leftovers


@dataclass(frozen=True)
class Opening:
    """An operation whose phase is `done` already has nothing to do."""

    state: PipelineState
    operation: Operation
    revision: Revision | None = None
    claim: Claim | None = None


class Opener:
    def __init__(
        self, servers: Servers, ledger: Ledger, performer: Performer, record: PipelineRecord, caller: str
    ) -> None:
        self._servers = servers
        self._ledger = ledger
        self._performer = performer
        self._record = record
        self._state = record.state
        self._caller = caller
        self._planner = Planner(servers, ledger, performer, record)
        self._program_planner = ProgramPlanner(servers, ledger, performer, record)
        self._current = ledger.revision(record.state.revision).definition if record.state.revision else None

    def plan(self, pipeline: Pipeline, *, restart: bool = False, resync: Resync | None = None) -> Planned:
        if isinstance(pipeline, MirrorPipeline):
            return self._planner.plan(pipeline, restart=restart, resync=bool(resync))
        program, empty = self._program_planner.resolve(pipeline), bool(resync and resync.sinks_are_empty)
        return self._program_planner.plan(program, restart=restart, resync=bool(resync), sinks_are_empty=empty)

    def prepare(self, request: Request) -> Opening:
        if isinstance(request, Rollback | Backfill | Repair):
            upgrade.require_done(self._state, self._current)
        match request:
            case Deploy():
                return self._deploy(request, self.plan(request.pipeline, restart=request.restart))
            case Adopt():
                return self._adopt(request)
            case Resync():
                return self._deploy(request, self.plan(request.pipeline, resync=request))
            case Retire():
                return self._retire(request)
            case Rollback():
                return self._roll_back(request)
            case Stop():
                return self._stop(request)
            case Savepoint():
                return self._savepoint(request)
            case Reconcile():
                return self._reconcile(request)
            case Backfill():
                return self._backfill(request)
            case Repair():
                return self._repair(request)
            case _:
                assert_never(request)

    def _deploy(self, request: Deploy | Adopt | Resync | Rollback, planned: Planned) -> Opening:
        plan, definition, revision = planned.plan, planned.definition, planned.revision
        vetting.refuse_for(self._record.name, plan.problems)
        if isinstance(request, Deploy) and request.expect not in (None, plan.hash):
            raise Refused(
                f"{plan.pipeline}: the plan is now {plan.hash}, not {request.expect}. Nothing was changed."
                " Review it again with `flinkcdc plan`."
            )
        # The deploy itself deals with all other drift.
        tables = definition.tables if isinstance(definition, Mirror) else ()
        left_out = {(table.name, name) for table in tables for name in table.ignored}
        undecided = (d.message for d in plan.drift if (d.table, d.column) in left_out)
        warnings = (*map(str, plan.problems), *undecided, *planned.warnings)
        if planned.emptied:
            # Recorded now: once the table is there again, nothing shows that it is empty by accident.
            self._state = self._state.but(
                load=self._state.load + 1, unfilled=joined(self._state.unfilled, planned.emptied)
            )
        number = revision.number if revision else self._state.revision
        # Those of the deployed revision still count if the new one does not start.
        standing = self._state.due_exposures if revision else ()
        self._state = self._state.but(exposures=(*standing, *(e.but(revision=number) for e in planned.exposures)))
        if plan.action == "nothing":
            return self._tidy(request, definition, warnings=warnings, ddl=planned.ddl)
        verb = {"start": "Started", "redeploy": "Redeployed", "resume": "Resumed"}[plan.action]
        back_to = revision and revision.rollback_to
        operation = self._operation(
            request,
            f"Rolled back to revision {back_to}, as revision {number}." if back_to else f"{verb} revision {number}.",
            definition,
            phase="alter",
            ddl=planned.ddl,
            resume=True,
            upgrades=True,
            revision=number,
            leaving=planned.leaving,
            load=planned.load and planned.load.but(planned_at=self._state.load),
            warnings=warnings,
        )
        return Opening(self._owning(planned), operation, revision, planned.claim)

    def _owning(self, planned: Planned) -> PipelineState:
        ends = tuple(each.flink_conn_id for each in (self._current, planned.definition) if each)
        definition = planned.definition
        visited: tuple[str, ...] = ()
        if isinstance(definition, Mirror):
            visited = tuple(target_id(definition, table) for table in definition.tables)
        kept = visited if traits_of(definition).keeps_rows else ()
        return self._state.but(
            clusters=joined(self._state.clusters, ends if len(set(ends)) > 1 else ()),
            known_targets=without(joined(self._state.known_targets, planned.targets), kept),
            visited_targets=joined(self._state.visited_targets, visited),
            revivals=0,
        )

    def _adopt(self, request: Adopt) -> Opening:
        """The job becomes the pipeline's own as the operation opens. The rest is a redeploy."""
        pipeline, cluster = request.pipeline, self._servers.cluster(request.pipeline.flink_conn_id)
        job = adopting.job_to_adopt(cluster, self._ledger, self._state, request.job_id)
        if job is None and self._state.runs_as_found:
            return self._deploy(request, self.plan(pipeline))
        if job is None:
            return self._nothing(request, f"Nothing to adopt. Job {self._state.job_id} is its own.")
        planned = adopting.plan(self._servers, self._ledger, self._performer, self._record, pipeline, job)
        number = self._ledger.next_revision_number()
        revision = planned.revision and planned.revision.but(number=number, changes=(f"Adopt job {job.id}.",))
        state = adopting.with_job(self._owning(planned), job.id, cluster.address.rest_url, number, self._record.now)
        if isinstance(planned.definition, Mirror):
            state = state.but(inherited=planned.definition.table_names)
        warnings = (*map(str, planned.plan.problems), adopting.UNSEEN)
        fields = {"revision": number, "job_id": job.id, "previous_tables": planned.definition.table_names}
        goal = f"Adopted job {job.id}, and went on from its state as revision {number}."
        operation = self._operation(
            request, goal, planned.definition, phase="stop", resume=True, warnings=warnings, **fields
        )
        return Opening(state, operation, revision, planned.claim)

    def _roll_back(self, request: Rollback) -> Opening:
        self._deployed()
        current = self._ledger.revision(self._state.revision or 0)
        # So that a retry does not go back a second time, or forward again.
        if current.rollback_to and request.to in (None, current.rollback_to):
            message = f"It is rolled back to revision {current.rollback_to} already. To go elsewhere, name a revision."
            return self._nothing(request, message)
        earlier = vetting.revision_to_roll_back_to(self._ledger, self._state, request.to)
        if isinstance(earlier.definition, Program):
            return self._deploy(request, self._program_planner.plan(earlier.definition, back_to=earlier))
        pipeline = declaration_of(
            earlier.mirror, self._servers.source(earlier.mirror.source_conn_id), current.definition
        )
        return self._deploy(request, self._planner.plan(pipeline, back_to=earlier))

    def _stop(self, request: Stop) -> Opening:
        if self._state.wanted == "stopped":
            return self._nothing(
                request, "The stream is stopped already." if self._current else "It was never deployed."
            )
        definition = self._deployed()
        self._servers.cluster(definition.flink_conn_id).overview()
        return Opening(self._state, self._operation(request, "Stopped the stream.", phase="stop"))

    def _retire(self, request: Retire) -> Opening:
        # A first deploy that failed may have left a slot behind.
        number = self._state.revision or self._ledger.next_revision_number() - 1
        if not number:
            return self._nothing(request, "It was never deployed.")
        definition = self._ledger.revision(number).definition
        self._servers.cluster(definition.flink_conn_id).overview()
        fields = {"phase": "stop", "revision": number, "work": Work(release=True)}
        return Opening(self._state, self._operation(request, "Retired it.", definition, **fields))

    def _savepoint(self, request: Savepoint) -> Opening:
        definition = self._deployed()
        point = self._state.restore_point
        if self._state.wanted == "stopped":
            if point is None:
                raise Refused(f"{self._record.name}: the stream is stopped, and has no state. {RESYNC}")
            return self._nothing(request, f"The stream is stopped. Its state is at {point.path}.", savepoint=point.path)
        self._servers.cluster(definition.flink_conn_id).overview()
        return Opening(self._state, self._operation(request, "Took a savepoint.", phase="savepoint"))

    def _reconcile(self, request: Reconcile) -> Opening:
        if self._current is None:
            return self._nothing(request, "It was never deployed.")
        if self._state.wanted == "stopped":
            return self._tidy(request, self._current)
        stream = observe_stream(self._servers.cluster_of(self._current), self._state)
        if stream is None or not stream.job.is_alive:
            if request.backs_off and (rest := back_off.seconds_left(self._state, self._record.now)):
                raise Refused(
                    f"{self._record.name}: the job has died again after being brought back {self._state.revivals}"
                    f" times, so the watch waits {duration(rest)}. Mend the cause, and run `flinkcdc reconcile`."
                )
            if isinstance(self._current, Mirror) and self._state.earlier_job:
                return self._upgrade(request, self._current)
            self._prepare_resume(self._current)
            operation = self._operation(request, "Brought the stream back.", phase="stop", resume=True)
            return Opening(back_off.after_revival(self._state, self._record.now), operation)
        if isinstance(self._current, Mirror) and self._state.earlier_job:
            return self._upgrade(request, self._current)
        drift = self._drift(self._current)
        warnings = tuple(found.message for found in drift)
        if stream.is_failing and len(stream.failures) > 2:
            cause = " ".join([explained(stream.cause), *warnings])
            fix = "" if needs_purged_log(stream.cause) else " Flink goes on restarting it. Mend the cause, and deploy."
            raise Refused(f"{self._record.name}: job {stream.job.id} keeps failing: {cause}{fix}")
        must_decide = isinstance(self._current, Mirror) and self._current.on_new_column == "fail"
        undecided = must_decide and any(found.kind in ("added", "renamed") for found in drift)
        failure = " ".join(["The source has changed under the job.", *warnings]) if undecided else None
        tidying = self._tidy(request, self._current, warnings=warnings)
        interval = self._current.savepoint_interval
        if tidying.operation.phase != "done":
            return tidying
        if interval and self._record.now - self._state.saved_at >= interval and not stream.is_failing:
            goal = "Took a scheduled savepoint."
            # It fails all the same: where a savepoint is due at every run, no other run would.
            failure = failure and f"{failure} A scheduled savepoint was due."
            operation = self._operation(request, goal, phase="savepoint", warnings=warnings, failure=failure)
            return Opening(self._state, operation)
        if failure:
            raise Refused(f"{self._record.name}: {failure}")
        return tidying

    def _upgrade(self, request: Reconcile, mirror: Mirror) -> Opening:
        """The deployed revision goes on as it is: only a deploy takes in what has changed since."""
        state, problems = self._state, self._planner.upgrade_problems(mirror)
        vetting.refuse_for(f"The upgrade of {mirror.name} from release 0.1.0", problems)
        source, target = self._servers.databases_of(mirror)
        afresh = Load(
            tables=mirror.table_names,
            unswept=without(mirror.table_names, state.inherited),
            inherited=state.inherited,
            from_empty_state=True,
            planned_at=state.load,
        )
        operation = self._operation(
            request,
            "Upgraded the job of release 0.1.0.",
            phase="alter",
            ddl=own_ddl(self._servers, mirror, self._record.first_server_id),
            resume=True,
            upgrades=True,
            load=None if source_for(source.address).keeps_earlier_position else afresh,
            warnings=(*map(str, problems), *leftovers(mirror, source, target)),
        )
        return Opening(back_off.after_revival(state, self._record.now), operation)

    def _drift(self, definition: Definition) -> tuple[Drift, ...]:
        """A source that is down must not keep the job from being looked after."""
        with suppress(FlinkCdcError):
            if isinstance(definition, Mirror):
                return drift_of(definition, self._servers.source(definition.source_conn_id))
        return ()

    def _tidy(self, request: Request, definition: Definition, **fields: Any) -> Opening:
        """The job is as it should be. What is left is whatever an earlier operation did not see to its end."""
        state, cluster = self._state, self._servers.cluster(definition.flink_conn_id)
        self._refuse_other_jobs(definition)
        running = state.wanted == "running"
        elsewhere = clusters_with_strays(self._servers, definition, state)
        if elsewhere or strays(cluster.jobs(), state) or fields.get("ddl") or (running and state.unfinished):
            return Opening(state, self._operation(request, "Tidied up.", phase="alter", elsewhere=elsewhere, **fields))
        outcome = f"Job {state.job_id} runs revision {state.revision}." if running else "The stream is stopped."
        return self._nothing(request, f"Nothing to do. {outcome}", **fields)

    def _backfill(self, request: Backfill) -> Opening:
        definition = self._deployed()
        if self._state.is_retired:
            raise Refused(
                f"{self._record.name} is retired, so its target tables are no longer its to write. Deploy it."
            )
        if isinstance(definition, Program):
            work = Work(
                statements=vetting.jobs_to_backfill(self._servers, definition, request), variables=request.variables
            )
            return self._pause_for(request, "Ran the backfill script.", pacing=request.pacing, work=work)
        tables = vetting.tables_to_backfill(self._servers, definition, request, pauses=self._state.wanted == "running")
        opening = self._pause_for(request, f"Backfilled {', '.join(tables)}.", pacing=request.pacing)
        step = Step(opening.state, opening.operation)
        way = {"from_start": request.from_start, "only_differences": request.only_differences}
        step = slicing.begin(step, "asked", tables, request.where, self._record.now, **way)
        return Opening(step.state, step.operation)

    def _repair(self, request: Repair) -> Opening:
        deployed = self._ledger.revision(self._state.revision).mirror if self._state.revision else None
        work = Work(rewrites=vetting.rewrites(self._servers, deployed, request))
        return self._pause_for(request, f"Repaired {', '.join(request.keys)}.", work=work)

    def _pause_for(self, request: Request, goal: str, **fields: Any) -> Opening:
        resume = self._state.wanted == "running"
        if resume and self._current:
            self._prepare_resume(self._current)
        return Opening(self._state, self._operation(request, goal, phase="stop", resume=resume, **fields))

    def _prepare_resume(self, definition: Definition) -> None:
        self._refuse_other_jobs(definition)
        self._performer.prepare_stream(definition, self._record.first_server_id)

    def _refuse_other_jobs(self, definition: Definition) -> None:
        cluster = self._servers.cluster(definition.flink_conn_id)
        vetting.refuse_for(self._record.name, other_job_problems(cluster, definition.name, self._state))

    def _deployed(self) -> Definition:
        if self._current is None:
            raise Refused(f"{self._record.name} has never been deployed. Run `flinkcdc deploy`.")
        return self._current

    def _nothing(self, request: Request, message: str, **fields: Any) -> Opening:
        return Opening(self._state, self._operation(request, message, phase="done", message=message, **fields))

    def _operation(self, request: Request, goal: str, definition: Definition | None = None, **fields: Any) -> Operation:
        """`definition` is the one to run afterwards, if that is not the deployed one."""
        known: dict[str, Any] = {"revision": self._state.revision, "job_id": self._state.job_id}
        if self._current:
            known["previous_tables"] = self._current.table_names
        if definition := definition or self._current:
            known |= {
                "tables": definition.table_names,
                "traits": traits_of(definition),
                "pacing": own_pacing(definition),
                "keep_savepoints": definition.keep_savepoints,
            }
        if isinstance(request, Resync | Backfill):
            known["allow_deletes"] = request.allow_deletes
        kind = KINDS[type(request)]
        return Operation(kind=kind, caller=self._caller, request=digest(request), goal=goal, **known | fields)
