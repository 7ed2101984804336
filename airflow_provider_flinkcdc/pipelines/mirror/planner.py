"""Works out what a deploy would do, what it would cost, and all that stands in its way."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.phases import Ddl
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.names import without
from airflow_provider_flinkcdc.model.results import Drift, HeldRow, Plan, Problem
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.mirror.costs import costs
from airflow_provider_flinkcdc.pipelines.mirror.drift import drift_of, table_drift
from airflow_provider_flinkcdc.pipelines.mirror.edits import Edit, edit_between
from airflow_provider_flinkcdc.pipelines.mirror.hidden_columns import exposing, forgotten_by_a_new_start
from airflow_provider_flinkcdc.pipelines.mirror.jars import jar_problems
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import fingerprint_of
from airflow_provider_flinkcdc.pipelines.mirror.original_values import Originals, missing_key
from airflow_provider_flinkcdc.pipelines.mirror.position_table import own_ddl
from airflow_provider_flinkcdc.pipelines.mirror.preflight import preflight
from airflow_provider_flinkcdc.pipelines.mirror.resolve import resolve_mirror, undecided_columns
from airflow_provider_flinkcdc.pipelines.mirror.targets import Targets, target_id
from airflow_provider_flinkcdc.pipelines.mirror.upgrade import UPGRADE_CHANGE, leftovers
from airflow_provider_flinkcdc.pipelines.ownership import Claim, owners
from airflow_provider_flinkcdc.pipelines.placement import place
from airflow_provider_flinkcdc.pipelines.plans import (
    DeployAction,
    Planned,
    PlanOptions,
    action_for,
    new_revision,
    only_warnings,
    other_kind,
    refuse_for,
    unplannable,
)
from airflow_provider_flinkcdc.pipelines.workload import Upgrade


class MirrorPlanner:
    def __init__(self, workloads: Workloads, record: PipelineRecord) -> None:
        self._workloads = workloads
        self._servers = workloads.servers
        self._ledger = ledger = workloads.ledger
        self._record = record
        self._current = ledger.revision(record.state.revision) if record.state.revision else None
        deployed = self._current and self._current.definition
        self._deployed = deployed if isinstance(deployed, Mirror) else None
        self._is_upgrading = bool(record.state.earlier_job and self._deployed)

    def plan(self, pipeline: MirrorPipeline, options: PlanOptions) -> Planned:
        resync, adopting, back_to = options.resync, options.adopting, options.back_to
        state, config = self._record.state, self._servers.runtime(pipeline.flink_conn_id).config()
        # A rollback copies the columns that its revision did, and no newer ones.
        earlier = back_to.definition if back_to and isinstance(back_to.definition, Mirror) else None
        known, policy = earlier or self._deployed, pipeline.on_new_column
        # What was left out under `ignore` is not taken in by dropping that word.
        if earlier or (policy is None and known and known.on_new_column == "ignore"):
            policy = "ignore"
        mirror, problems = resolve_mirror(
            pipeline, self._servers, config, known, policy, self._deployed, is_asked_for=not options.follows
        )
        if known and (earlier or options.follows):
            mirror = mirror.but(patterns=known.patterns, star_settings=known.star_settings)
        # Only a deploy that was asked for takes the connection's present image and options.
        cluster_options = tuple(self._servers.runtime(pipeline.flink_conn_id).cluster_options().items())
        mirror = mirror.but(
            cluster_options=known.cluster_options if known and (earlier or options.follows) else cluster_options
        )
        afresh = resync or state.is_retired
        if self._current and not (self._deployed or afresh):
            problems.append(other_kind(self._current.definition))
        whole = not problems
        edit = edit_between(self._deployed, mirror) if self._deployed and not afresh else None
        source, target = self._servers.source(mirror.source_conn_id), self._servers.target_of(mirror)
        engine = source_for(source.address)
        recopies: tuple[str, ...] = ()
        upgrading = self._is_upgrading
        if edit and not edit.unsafe and upgrading and not engine.keeps_earlier_position:
            why = f"Release 0.1.0's position in the log of {source.address.engine} is of no use, so it starts again."
            recopies, edit = (*edit.changes, why), None
        elif edit and not edit.unsafe and edit.changes_what_is_read and target.has_state:
            why = f"A stream to {target.address.engine} cannot change its list of tables, so it starts again."
            recopies, edit = (*edit.changes, why), None
        placement = place(self._workloads, mirror, state, self._current)
        stream = placement.stream
        neighbours, claim = self._ledger.neighbours(), Claim.of(mirror.routes, self._ledger, state)
        targets = Targets(mirror, self._deployed, state, target, neighbours)
        load = targets.load(edit, resync=resync)
        if load and adopting:
            load, targets.foreign = load.but(inherited=()), []
        originals = Originals(mirror, self._ledger, state, target, targets, owners(neighbours))
        exposures = originals.exposures

        conflicts = claim.problems(neighbours)
        problems += conflicts
        problems += targets.existing_row_problems() if only_warnings(conflicts) and not adopting else []
        problems += missing_key(mirror.tables)
        problems += originals.problems()
        problems += originals.returning(back_to) if back_to else []
        if not (target.rewrites_rows or state.is_retired):
            exposed = [*exposing((self._deployed, earlier), mirror, is_declared=not (back_to or options.follows))]
            problems += exposed or (forgotten_by_a_new_start(self._held(stream), mirror) if edit is None else [])
        problems += undecided_columns(mirror) if policy == "fail" else []
        problems += preflight(mirror, source, target, [found.result for found in targets.alterations.values()])
        problems += placement.problems
        problems += jar_problems(self._workloads.of(mirror).runtime, (*engine.jars, *target.jars))
        problems += edit.unsafe if edit and whole else ()

        fingerprint = fingerprint_of(self._servers, mirror) if only_warnings(problems) else ""
        is_new = edit is None or self._current is None or fingerprint != self._current.fingerprint
        changed = is_new or options.restart or upgrading or state.runs_as_found
        action = action_for(stream, changed=changed, fresh=edit is None)
        if action != "nothing" and only_warnings(problems) and not (target.has_catalog and targets.ddl):
            problems += self._flink_problems(mirror)
        changes = recopies + self._changes(mirror, edit, action, stream, is_new=is_new) if whole else ()
        changes += tuple(f"Restore what the target of {name} has lost." for name in targets.emptied if edit)
        changes += tuple(dict.fromkeys(f"Overwrite the original values in {e.target}.{e.column}." for e in exposures))
        has_work = only_warnings(problems) and (action != "nothing" or bool(targets.emptied or state.unfinished))
        reviewed = [action, fingerprint, state.revision, targets.ddl, load and load.but(planned_at=0).model_dump()]
        plan = Plan(
            pipeline=pipeline.name,
            action=action if only_warnings(problems) else "refuse",
            changes=changes,
            costs=tuple(costs(mirror, state, load, targets, source, pauses=action == "redeploy")) if has_work else (),
            drift=self._drift(mirror),
            problems=tuple(sorted(problems, key=lambda problem: problem.warning)),
            ddl=targets.ddl,
            hash=digest(reviewed, digits=12),
        )
        revision = new_revision(self._ledger, mirror, fingerprint, changes, back_to) if is_new else None
        if revision and options.follows:
            revision = revision.but(follows=options.follows.origin, rollback_to=options.follows.rollback_to)
        ddl = tuple(Ddl(side="target", sql=sql) for sql in targets.ddl)
        # The deploy itself deals with all other drift.
        left_out = {(table.name, name) for table in mirror.tables for name in table.ignored}
        undecided = (each.message for each in plan.drift if (each.table, each.column) in left_out)
        return Planned(
            plan,
            mirror,
            revision,
            load,
            targets.own,
            visited=tuple(target_id(mirror, table) for table in mirror.tables),
            emptied=targets.emptied,
            ddl=(*ddl, *own_ddl(self._servers, mirror, self._record.first_server_id)),
            leaving=placement.leaving,
            exposures=exposures,
            claim=claim,
            warnings=(*undecided, *(leftovers(mirror, source, target) if upgrading else ())),
        )

    def plan_upgrade(self, mirror: Mirror) -> Upgrade:
        """The deployed revision goes on as it is: only a deploy takes in what has changed since."""
        state, problems = self._record.state, self._upgrade_problems(mirror)
        refuse_for(f"The upgrade of {mirror.name} from release 0.1.0", problems)
        source, target = self._servers.databases_of(mirror)
        afresh = Load(
            tables=mirror.table_names,
            to_sweep=without(mirror.table_names, state.inherited),
            inherited=state.inherited,
            from_empty_state=True,
            planned_at=state.load,
        )
        return Upgrade(
            own_ddl(self._servers, mirror, self._record.first_server_id),
            None if source_for(source.address).keeps_earlier_position else afresh,
            (*map(str, problems), *leftovers(mirror, source, target)),
        )

    def _upgrade_problems(self, mirror: Mirror) -> list[Problem]:
        """All that would keep the deployed definition from running, as it is, in place of release 0.1.0's job."""
        source, target = self._servers.databases_of(mirror)
        if drift := [each for each in drift_of(mirror, source) if each.spoils_target or each.kind == "dropped"]:
            return [Problem(message=each.message, fix="Run `flinkcdc deploy`.") for each in drift]
        problems = [
            *preflight(mirror, source, target),
            *place(self._workloads, mirror, self._record.state, self._current).problems,
            *jar_problems(self._workloads.of(mirror).runtime, (*source_for(source.address).jars, *target.jars)),
        ]
        return problems + (self._flink_problems(mirror) if only_warnings(problems) else [])

    def _held(self, stream: Observed | None) -> tuple[HeldRow, ...]:
        report = self._workloads.of(self._deployed).report(stream.job.id) if stream and self._deployed else None
        return report.held if report else ()

    def _drift(self, mirror: Mirror) -> tuple[Drift, ...]:
        """Without the new columns that the declaration excludes by name."""
        deployed = self._deployed.by_name if self._deployed else {}
        return tuple(
            drift
            for table in mirror.tables
            if table.name in deployed
            for drift in table_drift(deployed[table.name], table.source, mirror.on_new_column)
            if drift.kind != "added" or drift.column not in table.excluded or drift.column in table.ignored
        )

    def _flink_problems(self, mirror: Mirror) -> list[Problem]:
        try:
            self._workloads.of(mirror).prepare_stream(self._record.first_server_id)
        except Rejected as rejection:
            return [unplannable(rejection)]
        return []

    def _changes(
        self, mirror: Mirror, edit: Edit | None, action: DeployAction, stream: Observed | None, *, is_new: bool
    ) -> tuple[str, ...]:
        if edit is None:
            return (f"Copy {', '.join(mirror.table_names)}, and follow the log from there.",)
        if self._is_upgrading:
            return (UPGRADE_CHANGE, *edit.changes)
        if edit.changes:
            return edit.changes
        if is_new:
            return ("Regenerate the job: a connection, a source table or this package has changed.",)
        if action == "redeploy" and stream and stream.is_failing:
            return (f"Replace the failing job: {stream.cause}",)
        return ()
