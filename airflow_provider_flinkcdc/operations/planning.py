"""Works out what a deploy would do, what it would cost, and all that stands in its way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from airflow_provider_flinkcdc.jobs.preflight import preflight
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Ddl, Exposure, Load, PipelineRecord, Revision
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.model.results import Drift, Plan, Problem
from airflow_provider_flinkcdc.operations import upgrade
from airflow_provider_flinkcdc.operations.costs import costs
from airflow_provider_flinkcdc.operations.drift import drift_of, table_drift
from airflow_provider_flinkcdc.operations.edits import Edit, edit_between
from airflow_provider_flinkcdc.operations.mirror_jobs import fingerprint_of, own_ddl
from airflow_provider_flinkcdc.operations.original_values import Originals, missing_key
from airflow_provider_flinkcdc.operations.ownership import Claim, owners
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.placement import place
from airflow_provider_flinkcdc.operations.resolving import resolve_mirror, undecided_columns
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Observed
from airflow_provider_flinkcdc.operations.targets import Targets
from airflow_provider_flinkcdc.pipelines.mirror.jars import jar_problems
from airflow_provider_flinkcdc.pipelines.mirror.leftovers import leftovers

_Action = Literal["start", "nothing", "redeploy", "resume"]


@dataclass(frozen=True)
class Planned:
    plan: Plan
    definition: Definition
    revision: Revision | None
    """Unless the deployed one will do."""
    load: Load | None
    targets: tuple[str, ...]
    """What becomes the pipeline's own to write."""
    emptied: tuple[str, ...] = ()
    ddl: tuple[Ddl, ...] = ()
    leaving: int | None = None
    exposures: tuple[Exposure, ...] = ()
    claim: Claim | None = None
    warnings: tuple[str, ...] = ()
    """For the operation's report, beside the plan's problems."""


class Planner:
    def __init__(self, servers: Servers, ledger: Ledger, performer: Performer, record: PipelineRecord) -> None:
        self._servers = servers
        self._ledger = ledger
        self._performer = performer
        self._record = record
        self._current = ledger.revision(record.state.revision) if record.state.revision else None
        deployed = self._current and self._current.definition
        self._deployed = deployed if isinstance(deployed, Mirror) else None

    def plan(
        self,
        pipeline: MirrorPipeline,
        *,
        restart: bool = False,
        resync: bool = False,
        back_to: Revision | None = None,
        adopting: bool = False,
    ) -> Planned:
        """With `adopting`, a job that is to be taken over has filled the target."""
        state, config = self._record.state, self._servers.cluster(pipeline.flink_conn_id).config()
        # A rollback copies the columns that its revision did, and no newer ones.
        known, policy = (back_to.mirror, None) if back_to else (self._deployed, pipeline.on_new_column)
        mirror, problems = resolve_mirror(pipeline, self._servers, config, known, policy or "ignore")
        if back_to:
            mirror = mirror.but(patterns=back_to.mirror.patterns)
        afresh = resync or state.is_retired
        if self._current and not (self._deployed or afresh):
            problems.append(other_kind(self._current.definition))
        whole = not problems
        edit = edit_between(self._deployed, mirror) if self._deployed and not afresh else None
        source, target = self._servers.source(mirror.source_conn_id), self._servers.target_of(mirror)
        engine = source_for(source.address)
        recopies: tuple[str, ...] = ()
        upgrading = upgrade.is_due(state, self._deployed)
        if edit and not edit.unsafe and upgrading and not engine.keeps_earlier_position:
            why = f"Release 0.1.0's position in the log of {source.address.engine} is of no use, so it starts again."
            recopies, edit = (*edit.changes, why), None
        elif edit and not edit.unsafe and edit.changes_what_is_read and target.has_state:
            why = f"A stream to {target.address.engine} cannot change its list of tables, so it starts again."
            recopies, edit = (*edit.changes, why), None
        placement = place(self._servers, mirror, state, self._current)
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
        problems += undecided_columns(mirror) if policy == "fail" else []
        problems += preflight(mirror, source, target, [found.result for found in targets.alterations.values()])
        problems += placement.problems
        problems += jar_problems(self._servers.cluster_of(mirror), (*engine.jars, *target.jars))
        problems += edit.unsafe if edit and whole else ()

        fingerprint = fingerprint_of(self._servers, mirror) if only_warnings(problems) else ""
        is_new = edit is None or self._current is None or fingerprint != self._current.fingerprint
        changed = is_new or restart or upgrading or state.runs_as_found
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
        ddl = tuple(Ddl(side="target", sql=sql) for sql in targets.ddl)
        return Planned(
            plan,
            mirror,
            revision,
            load,
            targets.own,
            emptied=targets.emptied,
            ddl=(*ddl, *own_ddl(self._servers, mirror, self._record.first_server_id)),
            leaving=placement.leaving,
            exposures=exposures,
            claim=claim,
            warnings=leftovers(mirror, source, target) if upgrading else (),
        )

    def upgrade_problems(self, mirror: Mirror) -> list[Problem]:
        """All that would keep the deployed definition from running, as it is, in place of release 0.1.0's job."""
        source, target = self._servers.databases_of(mirror)
        if drift := [each for each in drift_of(mirror, source) if each.spoils_target or each.kind == "dropped"]:
            return [Problem(message=each.message, fix="Run `flinkcdc deploy`.") for each in drift]
        problems = [
            *preflight(mirror, source, target),
            *place(self._servers, mirror, self._record.state, self._current).problems,
            *jar_problems(self._servers.cluster_of(mirror), (*source_for(source.address).jars, *target.jars)),
        ]
        return problems + (self._flink_problems(mirror) if only_warnings(problems) else [])

    def _drift(self, mirror: Mirror) -> tuple[Drift, ...]:
        """Without the new columns that the declaration excludes by name."""
        deployed = self._deployed
        return tuple(
            drift
            for table in mirror.tables
            if deployed and table.name in deployed.table_names
            for drift in table_drift(deployed.table(table.name), table.source, mirror.on_new_column)
            if drift.kind != "added" or drift.column not in table.excluded or drift.column in table.ignored
        )

    def _flink_problems(self, mirror: Mirror) -> list[Problem]:
        try:
            self._performer.prepare_stream(mirror, self._record.first_server_id)
        except Rejected as rejection:
            return [unplannable(rejection)]
        return []

    def _changes(
        self, mirror: Mirror, edit: Edit | None, action: _Action, stream: Observed | None, *, is_new: bool
    ) -> tuple[str, ...]:
        if edit is None:
            return (f"Copy {', '.join(mirror.table_names)}, and follow the log from there.",)
        if upgrade.is_due(self._record.state, self._deployed):
            return (upgrade.CHANGE, *edit.changes)
        if edit.changes:
            return edit.changes
        if is_new:
            return ("Regenerate the job: a connection, a source table or this package has changed.",)
        if action == "redeploy" and stream and stream.is_failing:
            return (f"Replace the failing job: {stream.cause}",)
        return ()


def action_for(stream: Observed | None, *, changed: bool, fresh: bool) -> _Action:
    if fresh:
        return "start"
    if stream is None:
        return "resume"
    return "redeploy" if changed or stream.is_failing else "nothing"


def new_revision(
    ledger: Ledger, definition: Definition, fingerprint: str, changes: tuple[str, ...], back_to: Revision | None
) -> Revision:
    return Revision(
        number=ledger.next_revision_number(),
        definition=definition,
        fingerprint=fingerprint,
        changes=(f"Roll back to revision {back_to.number}.", *changes) if back_to else changes,
        rollback_to=back_to.number if back_to else None,
    )


def other_kind(deployed: Definition) -> Problem:
    kind = "mirror" if isinstance(deployed, Mirror) else deployed.job.kind
    message = f"It is deployed as a {kind} pipeline, whose state a job of another kind cannot restore."
    return Problem(message=message, fix=RESYNC)


def unplannable(rejection: Rejected) -> Problem:
    return Problem(message=f"Flink cannot plan the job: {rejection}", fix="Nothing was changed.")


def only_warnings(problems: list[Problem]) -> bool:
    return all(problem.warning for problem in problems)
