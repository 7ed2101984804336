"""Works out what a deploy would do, and all that stands in its way."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from airflow_provider_flinkcdc.databases.resolve import resolve_table
from airflow_provider_flinkcdc.jobs.connectors import missing_connectors, zone_warnings
from airflow_provider_flinkcdc.jobs.mirror_preflight import preflight
from airflow_provider_flinkcdc.jobs.mirror_stream import stream_script
from airflow_provider_flinkcdc.jobs.mirror_target import marker_ddl, target_ddl
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Load, PipelineRecord, Revision
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Rejected
from airflow_provider_flinkcdc.model.mirror import MARKER_TABLE, Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Plan, Problem
from airflow_provider_flinkcdc.operations import cluster_preflight
from airflow_provider_flinkcdc.operations.catch_up import CatchUp
from airflow_provider_flinkcdc.operations.edits import RESYNC, Edit, edit_between
from airflow_provider_flinkcdc.operations.observe import observe_stream
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Observed, among, joined

_Action = Literal["start", "nothing", "redeploy", "resume"]


@dataclass(frozen=True)
class Planned:
    plan: Plan
    mirror: Mirror
    fingerprint: str
    is_new_revision: bool
    load: Load | None
    inexact: tuple[str, ...]
    source_ddl: tuple[str, ...]


def target_id(mirror: Mirror, table: MirroredTable) -> str:
    return f"{mirror.target_identity}/{table.target}"


class Planner:
    def __init__(self, servers: Servers, ledger: Ledger, performer: Performer, record: PipelineRecord) -> None:
        self._servers = servers
        self._ledger = ledger
        self._performer = performer
        self._record = record
        self._current = ledger.revision(record.state.revision) if record.state.revision else None

    def plan(self, pipeline: MirrorPipeline, *, restart: bool = False, resync: bool = False) -> Planned:
        config = self._servers.cluster(pipeline.flink_conn_id).config()
        mirror, problems = self._resolve(pipeline, config)
        whole = not problems
        current = None if resync else self._current
        edit = edit_between(current.mirror, mirror) if current else None
        if current and edit:
            bump = bool(edit.added) or (mirror.heartbeat and not current.mirror.heartbeat)
            mirror = mirror.but(marker_generation=mirror.marker_generation + bump)
        source, target = self._servers.source(mirror.source_conn_id), self._servers.target(mirror.target_conn_id)
        stream = self._observe_stream(mirror)
        existing = set(target.table_names())
        problems += preflight(mirror, source, target)
        problems += self._cluster_problems(mirror, config, stream)
        load = self._load(mirror, edit, existing, resync=resync)
        if load:
            problems += zone_warnings(self._servers.gateway(mirror.flink_conn_id), mirror)
        inexact = joined(*(problem.inexact for problem in problems))
        # What the snapshot gets wrong matters only to a deploy that takes one.
        problems = [p for p in problems if not p.inexact or (load and among(p.inexact, load.tables))]
        problems += [_inherited_rows(mirror.table(name)) for name in (load.inherited if load else ())]
        if edit and whole:
            problems += self._restore_problems(mirror, edit, existing)

        fingerprint = self._fingerprint(mirror) if _only_warnings(problems) else ""
        is_new = current is None or fingerprint != current.fingerprint
        action = self._action(stream, changed=is_new or restart, fresh=current is None)
        if action != "nothing" and _only_warnings(problems):
            problems += self._flink_problems(mirror)
        ddl = [target_ddl(table) for table in mirror.tables if table.target not in existing]
        if mirror.heartbeat and MARKER_TABLE not in existing:
            ddl.append(marker_ddl(MARKER_TABLE))
        needs_marker = mirror.heartbeat and mirror.marker_table not in source.table_names()
        source_ddl = (marker_ddl(mirror.marker_table),) if needs_marker else ()
        plan = Plan(
            pipeline=pipeline.name,
            action=action if _only_warnings(problems) else "refuse",
            changes=self._changes(mirror, edit, action, stream, is_new=is_new) if whole else (),
            problems=tuple(sorted(problems, key=lambda problem: problem.warning)),
            ddl=tuple(ddl),
            hash=_digest([action, fingerprint, self._record.state.revision, ddl, load and load.model_dump()])[:12],
        )
        return Planned(plan, mirror, fingerprint, is_new, load, inexact, source_ddl)

    def revision_of(self, planned: Planned) -> Revision:
        number = self._ledger.next_revision_number()
        return Revision(
            number=number, mirror=planned.mirror, fingerprint=planned.fingerprint, changes=planned.plan.changes
        )

    def _resolve(self, pipeline: MirrorPipeline, config: dict[str, str]) -> tuple[Mirror, list[Problem]]:
        source, target = self._servers.source(pipeline.source_conn_id), self._servers.target(pipeline.target_conn_id)
        for database in (source, target):
            if database.address.engine != "mysql":
                raise DeclarationError(
                    f"{pipeline.name}: {database.address} is not MySQL. Mirrors run from MySQL to MySQL; other"
                    " databases can only be checked."
                )
        resolved = [resolve_table(pipeline, index, source) for index in range(len(pipeline.tables))]
        mirror = Mirror(
            name=pipeline.name,
            flink_conn_id=pipeline.flink_conn_id,
            source_conn_id=pipeline.source_conn_id,
            target_conn_id=pipeline.target_conn_id,
            source_identity=source.identity(),
            target_identity=target.identity(),
            # Sorted, so that reordering the declaration changes nothing.
            tables=tuple(sorted((t for t in resolved if isinstance(t, MirroredTable)), key=lambda table: table.name)),
            parallelism=pipeline.parallelism,
            checkpoint_interval=pipeline.checkpoint_interval,
            checkpoint_dir=pipeline.checkpoint_dir or cluster_preflight.configured_directory(config, "checkpoint_dir"),
            savepoint_dir=pipeline.savepoint_dir or cluster_preflight.configured_directory(config, "savepoint_dir"),
            heartbeat=pipeline.heartbeat,
            marker_generation=self._current.mirror.marker_generation if self._current else 1,
        )
        return mirror, [problem for outcome in resolved if isinstance(outcome, list) for problem in outcome]

    def _observe_stream(self, mirror: Mirror) -> Observed | None:
        """The live job, if there is one on the declared cluster."""
        stream = observe_stream(self._servers.cluster_of(mirror), self._record.state)
        return stream if stream and stream.job.is_alive else None

    def _cluster_problems(self, mirror: Mirror, config: dict[str, str], stream: Observed | None) -> list[Problem]:
        conn_id, state = mirror.flink_conn_id, self._record.state
        cluster = self._servers.cluster(conn_id)
        freed = self._current.mirror.parallelism if stream and self._current else 0
        return [
            *cluster_preflight.directory_problems(
                conn_id, checkpoint_dir=mirror.checkpoint_dir, savepoint_dir=mirror.savepoint_dir
            ),
            *cluster_preflight.slot_problems(conn_id, cluster.overview(), config, mirror.parallelism, freed),
            *cluster_preflight.other_job_problems(cluster, mirror.name, state),
            *missing_connectors(self._servers.gateway(conn_id)),
        ]

    def _load(self, mirror: Mirror, edit: Edit | None, existing: set[str], *, resync: bool) -> Load | None:
        """The tables that the new job copies from scratch. Its snapshot overwrites rows, but deletes none."""
        if edit and not edit.changes_what_is_read:
            return None
        state, target = self._record.state, self._servers.target(mirror.target_conn_id)
        tables = [mirror.table(name) for name in (edit.added if edit else mirror.table_names)]
        occupied = [
            table
            for table in tables
            if table.target in existing and target.rows(f"SELECT 1 FROM {target.quote(table.target)} LIMIT 1")
        ]
        ours = [t for t in occupied if target_id(mirror, t) in state.known_targets and t.name not in state.inherited]
        unswept = tuple(table.name for table in (tables if resync else ours))
        return Load(
            tables=tuple(table.name for table in tables),
            unswept=unswept,
            inherited=tuple(table.name for table in occupied if table.name not in unswept),
            from_empty_state=edit is None,
        )

    def _restore_problems(self, mirror: Mirror, edit: Edit, existing: set[str]) -> list[Problem]:
        problems = list(edit.unsafe)
        problems += [
            Problem(message=f"The target table `{table.target}` is gone, and its rows with it.", fix=RESYNC)
            for table in mirror.tables
            if table.target not in existing and table.name not in edit.added and not edit.unsafe
        ]
        # The connector looks for added and removed tables only in state that is past its snapshot.
        if edit.changes_what_is_read and not has_loaded(self._servers, self._ledger, self._record, patience=15):
            message = "The list of tables cannot change before the stream has been seen past its snapshot."
            fix = f"Deploy the previous declaration, run `flinkcdc wait`, and then deploy this one. Or: {RESYNC}"
            problems.append(Problem(message=message, fix=fix))
        return problems

    def _flink_problems(self, mirror: Mirror) -> list[Problem]:
        try:
            self._performer.prepare(mirror, self._performer.stream_script(mirror, self._record.first_server_id))
        except Rejected as rejection:
            return [Problem(message=f"Flink cannot plan the job: {rejection}", fix="Nothing was changed.")]
        return []

    def _fingerprint(self, mirror: Mirror) -> str:
        """Covers the generated SQL too, so that a new address, or a release that writes better SQL, redeploys."""
        source, target = self._servers.source(mirror.source_conn_id), self._servers.target(mirror.target_conn_id)
        script = stream_script(mirror, replace(source.address, password=""), replace(target.address, password=""), 1)
        return _digest([mirror.model_dump(), script.config, script.setup, script.inserts])

    def _action(self, stream: Observed | None, *, changed: bool, fresh: bool) -> _Action:
        if fresh:
            return "start"
        if stream is None:
            return "resume"
        return "redeploy" if changed or stream.is_failing else "nothing"

    def _changes(
        self, mirror: Mirror, edit: Edit | None, action: _Action, stream: Observed | None, *, is_new: bool
    ) -> tuple[str, ...]:
        if edit is None:
            return (f"Copy {', '.join(mirror.table_names)}, and follow the log from there.",)
        if edit.changes:
            return edit.changes
        if is_new:
            return ("Regenerate the job: a connection, a source table or this package has changed.",)
        if action == "redeploy" and stream and stream.is_failing:
            return (f"Replace the failing job: {stream.cause}",)
        return ()


def has_loaded(servers: Servers, ledger: Ledger, record: PipelineRecord, *, patience: float) -> bool:
    """Whether the stream is past its snapshot. If nobody has seen that yet, sends it a marker."""
    if record.loaded:
        return True
    with suppress(NotCaughtUp), CatchUp(servers, ledger, swept=False) as catch_up:
        catch_up.wait(patience)
    return ledger.read().loaded


def _inherited_rows(table: MirroredTable) -> Problem:
    return Problem(
        message=f"The target table `{table.target}` holds rows already. Those that the source lacks will stay.",
        fix=f"To remove them, run `flinkcdc backfill --table {table.name}` after the deploy.",
        warning=True,
    )


def _only_warnings(problems: list[Problem]) -> bool:
    return all(problem.warning for problem in problems)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
