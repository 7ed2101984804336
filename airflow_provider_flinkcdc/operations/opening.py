"""Turns a request into an operation. Whatever can fail without touching the stream is tried here."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, assert_never

from airflow_provider_flinkcdc.databases.predicate import one_expression
from airflow_provider_flinkcdc.databases.resolve import resolve_table
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import (
    Kind,
    Operation,
    PipelineRecord,
    PipelineState,
    Revision,
    Rewrite,
    Work,
)
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Refused, Rejected
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.requests import (
    Backfill,
    Deploy,
    Reconcile,
    Repair,
    Request,
    Resync,
    Savepoint,
    Stop,
)
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.operations.catch_up import require_tables
from airflow_provider_flinkcdc.operations.cluster_preflight import other_job_problems
from airflow_provider_flinkcdc.operations.observe import observe_stream, strays
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.planning import Planned, Planner, has_loaded, target_id
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import joined, sentence

_KINDS: dict[type, Kind] = {
    Deploy: "deploy",
    Resync: "resync",
    Stop: "stop",
    Savepoint: "savepoint",
    Reconcile: "reconcile",
    Backfill: "backfill",
    Repair: "repair",
}


@dataclass(frozen=True)
class Opening:
    """An operation whose phase is `done` already has nothing to do."""

    state: PipelineState
    operation: Operation
    revision: Revision | None = None


def digest(request: Request) -> str:
    return hashlib.sha256(f"{_KINDS[type(request)]} {request.model_dump_json()}".encode()).hexdigest()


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
        self._mirror = ledger.revision(record.state.revision).mirror if record.state.revision else None

    def prepare(self, request: Request) -> Opening:
        match request:
            case Deploy() | Resync():
                return self._deploy(request)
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

    def _deploy(self, request: Deploy | Resync) -> Opening:
        planner = Planner(self._servers, self._ledger, self._performer, self._record)
        restart = isinstance(request, Deploy) and request.restart
        planned = planner.plan(request.pipeline, restart=restart, resync=isinstance(request, Resync))
        plan, mirror = planned.plan, planned.mirror
        self._refuse_for([problem for problem in plan.problems if not problem.warning])
        if isinstance(request, Deploy) and request.expect not in (None, plan.hash):
            raise Refused(
                f"{plan.pipeline}: the plan is now {plan.hash}, not {request.expect}. Nothing was changed."
                " Review it again with `flinkcdc plan`."
            )
        warnings = tuple(map(str, plan.problems))
        self._create_tables(planned)
        if plan.action == "nothing":
            return self._tidy(request, mirror, warnings=warnings)
        revision = planner.revision_of(planned) if planned.is_new_revision else None
        number = revision.number if revision else self._state.revision
        verb = {"start": "Started", "redeploy": "Redeployed", "resume": "Resumed"}[plan.action]
        operation = self._operation(
            request,
            f"{verb} revision {number}.",
            phase="stop",
            resume=True,
            revision=number,
            tables=mirror.table_names,
            load=planned.load,
            warnings=warnings,
        )
        inherited = planned.load.inherited if planned.load else ()
        targets = tuple(target_id(mirror, table) for table in mirror.tables if table.name not in inherited)
        state = self._state.but(
            known_targets=joined(self._state.known_targets, targets),
            inexact_in_a_snapshot=joined(self._state.inexact_in_a_snapshot, planned.inexact),
        )
        return Opening(state, operation, revision)

    def _create_tables(self, planned: Planned) -> None:
        for statement in planned.plan.ddl:
            self._servers.target(planned.mirror.target_conn_id).execute(statement)
        for statement in planned.source_ddl:
            self._servers.source(planned.mirror.source_conn_id).execute(statement)

    def _stop(self, request: Stop) -> Opening:
        if self._state.wanted == "stopped":
            return self._nothing(
                request, "The stream is stopped already." if self._mirror else "It was never deployed."
            )
        mirror = self._deployed()
        self._servers.cluster(mirror.flink_conn_id).overview()
        if mirror.heartbeat:
            # The last chance to learn whether the savepoint will allow the list of tables to change.
            with suppress(FlinkCdcError):
                has_loaded(self._servers, self._ledger, self._record, patience=3)
        return Opening(self._state, self._operation(request, "Stopped the stream.", phase="stop"))

    def _savepoint(self, request: Savepoint) -> Opening:
        mirror = self._deployed()
        point = self._state.restore_point
        if self._state.wanted == "stopped":
            if point is None:
                raise Refused(f"{self._record.name}: the stream is stopped, and has no state. Run `flinkcdc resync`.")
            return self._nothing(request, f"The stream is stopped. Its state is at {point.path}.", savepoint=point.path)
        self._servers.cluster(mirror.flink_conn_id).overview()
        return Opening(self._state, self._operation(request, "Took a savepoint.", phase="savepoint"))

    def _reconcile(self, request: Reconcile) -> Opening:
        if self._mirror is None:
            return self._nothing(request, "It was never deployed.")
        if self._state.wanted == "stopped":
            return self._tidy(request, self._mirror)
        stream = observe_stream(self._servers.cluster_of(self._mirror), self._state)
        if stream is None or not stream.job.is_alive:
            self._prepare_resume(self._mirror)
            return Opening(self._state, self._operation(request, "Brought the stream back.", phase="stop", resume=True))
        if stream.is_failing and len(stream.failures) > 2:
            raise Refused(
                f"{self._record.name}: job {stream.job.id} keeps failing: {sentence(stream.cause)} Flink goes on"
                " restarting it. Mend the cause; if its state is at fault, run `flinkcdc resync`."
            )
        return self._tidy(request, self._mirror)

    def _tidy(self, request: Request, mirror: Mirror, **fields: Any) -> Opening:
        """The job is as it should be. What is left is whatever an earlier operation did not see to its end."""
        state, cluster = self._state, self._servers.cluster(mirror.flink_conn_id)
        self._refuse_for(other_job_problems(cluster, mirror.name, state))
        running = state.wanted == "running"
        if strays(cluster.jobs(), state) or (running and state.unfinished):
            operation = self._operation(request, "Tidied up.", phase="sweep" if running else "work", **fields)
            return Opening(state, operation)
        outcome = f"Job {state.job_id} runs revision {state.revision}." if running else "The stream is stopped."
        return self._nothing(request, f"Nothing to do. {outcome}", **fields)

    def _backfill(self, request: Backfill) -> Opening:
        mirror = self._deployed()
        require_tables(mirror, request.tables)
        tables = joined(request.tables) or mirror.table_names
        for name in tables:
            self._try_selection(mirror, mirror.table(name), request.where)
        work = Work(copy_tables=tables, sweep_tables=tables, where=request.where)
        self._performer.prepare(mirror, self._performer.batch_script(mirror, work))
        return self._pause_for(request, work, f"Backfilled {', '.join(tables)}.")

    def _try_selection(self, mirror: Mirror, table: MirroredTable, where: str | None) -> None:
        condition = "TRUE" if where is None else one_expression(where)
        source, target = self._servers.databases_of(mirror)
        for database, name in ((source, table.name), (target, table.target)):
            columns = ", ".join(database.quote(column.name) for column in table.columns)
            try:
                database.rows(f"SELECT {columns} FROM {database.quote(name)} WHERE {condition} LIMIT 0")
            except Rejected as rejection:
                error = Refused if where is None else DeclarationError
                raise error(
                    f"{mirror.name}: cannot select from `{name}`: {sentence(str(rejection))} Nothing was changed."
                ) from None

    def _repair(self, request: Repair) -> Opening:
        pipeline = request.pipeline
        owner: Mirror | MirrorPipeline = self._mirror or pipeline
        rewrites = tuple(
            Rewrite(
                source_conn_id=owner.source_conn_id,
                target_conn_id=owner.target_conn_id,
                table=self._table_to_repair(pipeline, name),
                keys=keys,
            )
            for name, keys in request.keys.items()
        )
        return self._pause_for(request, Work(rewrites=rewrites), f"Repaired {', '.join(request.keys)}.")

    def _table_to_repair(self, pipeline: MirrorPipeline, name: str) -> MirroredTable:
        if self._mirror:
            self._servers.databases_of(self._mirror)
            require_tables(self._mirror, [name])
            return self._mirror.table(name)
        index = [table.name for table in pipeline.tables].index(name)
        resolved = resolve_table(pipeline, index, self._servers.source(pipeline.source_conn_id))
        if isinstance(resolved, list):
            raise Refused(" ".join(map(str, resolved)))
        return resolved

    def _pause_for(self, request: Request, work: Work, goal: str) -> Opening:
        resume = self._state.wanted == "running"
        if resume and self._mirror:
            self._prepare_resume(self._mirror)
        return Opening(self._state, self._operation(request, goal, phase="stop", work=work, resume=resume))

    def _prepare_resume(self, mirror: Mirror) -> None:
        self._refuse_for(other_job_problems(self._servers.cluster(mirror.flink_conn_id), mirror.name, self._state))
        self._performer.prepare(mirror, self._performer.stream_script(mirror, self._record.first_server_id))

    def _deployed(self) -> Mirror:
        if self._mirror is None:
            raise Refused(f"{self._record.name} has never been deployed. Run `flinkcdc deploy`.")
        return self._mirror

    def _refuse_for(self, problems: list[Problem]) -> None:
        if problems:
            error = DeclarationError if any(problem.in_declaration for problem in problems) else Refused
            raise error("\n- ".join([f"{self._record.name}: refused, and nothing was changed.", *map(str, problems)]))

    def _nothing(self, request: Request, message: str, **fields: Any) -> Opening:
        return Opening(self._state, self._operation(request, message, phase="done", message=message, **fields))

    def _operation(self, request: Request, goal: str, **fields: Any) -> Operation:
        tables = self._mirror.table_names if self._mirror else ()
        deployed = {
            "revision": self._state.revision,
            "tables": tables,
            "previous_tables": tables,
            "job_id": self._state.job_id,
        }
        kind = _KINDS[type(request)]
        return Operation(kind=kind, caller=self._caller, request=digest(request), goal=goal, **deployed | fields)
