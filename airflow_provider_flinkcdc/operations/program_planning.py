"""Works out what a deploy of a user's own job would do, and all that stands in its way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields

from airflow_provider_flinkcdc.compare.mend import query_sides
from airflow_provider_flinkcdc.flink.tokens import pieces
from airflow_provider_flinkcdc.jobs.credentials import is_secret
from airflow_provider_flinkcdc.jobs.programs import flows, sql_job
from airflow_provider_flinkcdc.jobs.programs.cdc_yaml import CdcYamlLauncher
from airflow_provider_flinkcdc.jobs.programs.files import MASK
from airflow_provider_flinkcdc.jobs.programs.jar import JarLauncher
from airflow_provider_flinkcdc.jobs.programs.postgres_readers import reader_problems
from airflow_provider_flinkcdc.jobs.programs.reading import read_program
from airflow_provider_flinkcdc.jobs.programs.sinks import written_tables
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import Load, PipelineRecord, Revision
from airflow_provider_flinkcdc.model.connections import Connections, DatabaseAddress
from airflow_provider_flinkcdc.model.definition import JOB_SETTINGS
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected
from airflow_provider_flinkcdc.model.program import (
    CdcYamlJob,
    Definition,
    Flow,
    JarJob,
    KeptFile,
    Program,
    SqlJob,
    Sweep,
)
from airflow_provider_flinkcdc.model.program_declarations import CdcYamlPipeline, JarPipeline, SqlPipeline
from airflow_provider_flinkcdc.model.results import Plan, Problem
from airflow_provider_flinkcdc.model.routes import Route, table_id
from airflow_provider_flinkcdc.operations import cluster_preflight
from airflow_provider_flinkcdc.operations.costs import PAUSE
from airflow_provider_flinkcdc.operations.edits import setting_changes
from airflow_provider_flinkcdc.operations.ownership import Claim
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.placement import place
from airflow_provider_flinkcdc.operations.planning import (
    Planned,
    action_for,
    new_revision,
    only_warnings,
    other_kind,
    unplannable,
)
from airflow_provider_flinkcdc.operations.servers import Servers

# The ledger stores fingerprints, so these are spelled out even where they are unset.
_ALWAYS_SPELLED = ("conn_id", "engine", "host", "port", "user", "database", "flink_host", "flink_port", "ssl_ca")


@dataclass(frozen=True)
class ProgramPlanner:
    servers: Servers
    ledger: Ledger
    performer: Performer
    record: PipelineRecord

    def resolve(self, pipeline: SqlPipeline | JarPipeline | CdcYamlPipeline) -> Program:
        reading, config = read_program(pipeline), self.servers.cluster(pipeline.flink_conn_id).config()
        settings = {name: getattr(pipeline, name) for name in JOB_SETTINGS} | reading.settings
        for name in ("checkpoint_dir", "savepoint_dir"):
            settings[name] = settings[name] or cluster_preflight.configured_directory(config, name)
        return Program(
            name=pipeline.name,
            job=reading.job,
            conn_ids=reading.conn_ids,
            source_conn_id=pipeline.source_conn_id,
            target_conn_id=pipeline.target_conn_id,
            sweeps=tuple(
                Sweep(name=check.name, source_query=check.source_query, table=check.sweep_table, key=check.key)
                for check in pipeline.checks
                if check.sweep_table
            ),
            **settings,
        )

    def plan(
        self,
        program: Program,
        *,
        restart: bool = False,
        resync: bool = False,
        sinks_are_empty: bool = False,
        back_to: Revision | None = None,
    ) -> Planned:
        state = self.record.state
        current = self.ledger.revision(state.revision) if state.revision else None
        deployed = current.definition if current and not (resync or state.is_retired) else None
        placement = place(self.servers, program, state, current)
        problems = [*placement.problems, *reader_problems(program)]
        if not problems:
            program = program.but(flows=self._flows(program))
            problems += [] if sinks_are_empty else self._state_problems(deployed, program)
        fingerprint = fingerprint_of(program, self.servers.connections)
        is_new = deployed is None or current is None or fingerprint != current.fingerprint
        routes = self._routes(program)
        if current and not is_new:
            is_new = not set(routes) <= set(current.routes)
            routes = tuple(dict.fromkeys([*current.routes, *routes]))
        action = action_for(placement.stream, changed=is_new or restart or state.runs_as_found, fresh=deployed is None)
        if action != "nothing" and only_warnings(problems):
            problems += self._trial_problems(program, deployed)
        problems += _written_passwords(program)
        claim = Claim.of(routes, self.ledger, state)
        if isinstance(deployed, Program) and not claim.held:
            claim = Claim(routes, self._routes(deployed))
        problems += claim.problems(self.ledger.neighbours()) if routes else []
        swept = program.table_names if deployed is None and (resync or current) else ()
        changes = tuple(_changes(deployed, program)) if is_new else ()
        plan = Plan(
            pipeline=program.name,
            action=action if only_warnings(problems) else "refuse",
            changes=changes,
            costs=tuple(_costs(action, swept, is_first=current is None)),
            problems=tuple(sorted(problems, key=lambda problem: problem.warning)),
            hash=digest([action, fingerprint, state.revision], digits=12),
        )
        load = Load(tables=swept, unswept=swept, from_empty_state=True) if deployed is None else None
        revision = (
            new_revision(self.ledger, program, fingerprint, changes, back_to).but(own_job_routes=routes)
            if is_new
            else None
        )
        targets = tuple(flow.sink.identity for flow in program.flows)
        return Planned(plan, program, revision, load, targets, leaving=placement.leaving, claim=claim)

    def _routes(self, program: Program) -> tuple[Route, ...]:
        routes = []
        for conn_id, name in dict.fromkeys(written_tables(program)):
            # Only Flink needs to reach a sink.
            with suppress(FlinkCdcError):
                identity = self.servers.swept(conn_id).identity()
                schema, _, table = name.rpartition(".")
                database = f"{identity.rpartition('/')[0]}/{schema}" if schema else identity
                routes.append(Route(source=None, target=table_id(database, table), target_name=name))
        return tuple(routes)

    def _flows(self, program: Program) -> tuple[Flow, ...]:
        connections, first_id = self.servers.connections, self.record.first_server_id
        if isinstance(program.job, CdcYamlJob):
            address = self.servers.cluster(program.flink_conn_id).address
            return (CdcYamlLauncher(program, program.job, address, connections, first_id).flow(),)
        if isinstance(program.job, JarJob):
            return ()
        script = sql_job.ready_stream(program, connections, first_id)
        with self.servers.gateway(program.flink_conn_id).session(sql_job.stream_settings(program, script)) as session:
            return tuple(flow for _, flow in flows.planned_flows(session, script, program.job.python_files))

    def _state_problems(self, deployed: Definition | None, program: Program) -> list[Problem]:
        if deployed is None:
            return list(flows.replay_problems(self.record.state.known_targets, program.flows))
        if not isinstance(deployed, Program) or deployed.job.kind != program.job.kind:
            return [other_kind(deployed)]
        return list(flows.restore_problems(deployed.flows, program.flows))

    def _trial_problems(self, program: Program, deployed: Definition | None) -> list[Problem]:
        for sweep in program.sweeps:
            source = self.servers.source(program.source_conn_id or "")
            query_sides(source, self.servers.swept(program.target_conn_id or ""), sweep)
        try:
            self.performer.prepare_stream(program, self.record.first_server_id)
            if isinstance(program.job, JarJob):
                jar = JarLauncher(program, program.job, self.servers.cluster_of(program), self.servers.connections)
                jar.try_out()
                jobs = (program.job, deployed.job if isinstance(deployed, Program) else None)
                jar.remove_old_uploads([job for job in jobs if isinstance(job, JarJob)])
        except Rejected as rejection:
            return [unplannable(rejection)]
        return []


def fingerprint_of(program: Program, connections: Connections) -> str:
    """A file's place and its comments are no part of it; all of a connection but its secrets is."""
    addresses = [_without_secrets(connections.database(conn_id)) for conn_id in program.conn_ids]
    return digest([program.model_dump(exclude={"job"}), _substance(program), addresses])


def _without_secrets(address: DatabaseAddress) -> str:
    """A field that may hold a secret is one that its value's `repr` leaves out."""
    unset = DatabaseAddress(conn_id=address.conn_id, engine=address.engine, host=address.host)
    spelled = dict.fromkeys(_ALWAYS_SPELLED) | {
        each.name: getattr(address, each.name)
        for each in fields(address)
        if each.repr and (each.name in _ALWAYS_SPELLED or getattr(address, each.name) != getattr(unset, each.name))
    }
    if options := sorted(option for option in address.options.items() if not is_secret(*option)):
        spelled["options"] = options
    return f"DatabaseAddress({', '.join(f'{name}={value!r}' for name, value in spelled.items())})"


def _substance(program: Program) -> dict[str, object]:
    match program.job:
        case SqlJob() as job:
            scripts = {"script": _terms(job.script), "backfill script": _terms(job.backfill_script)}
            return {**scripts, "Python files": job.python_files, "variables": job.variables}
        case JarJob() as job:
            return {"jar": job.sha256, "entry class": job.entry_class, "arguments": job.args}
        case CdcYamlJob() as job:
            return {"definition": job.definition.text}


def _terms(file: KeptFile | None) -> list[str]:
    tokens = (token for piece in pieces(file.text, file.path) for token in piece) if file else ()
    return [token.text for token in tokens if token.kind != "space"]


def _changes(deployed: Definition | None, program: Program) -> Iterator[str]:
    if not isinstance(deployed, Program):
        yield "Start the job from empty state."
        return
    old, new = _substance(deployed), _substance(program)
    changes = [f"Use the new {part}." for part in new if old.get(part) != new[part]]
    changes += setting_changes(deployed, program, JOB_SETTINGS)
    yield from changes or ["Submit the job again: a connection or a check has changed."]


def _costs(action: str, swept: tuple[str, ...], *, is_first: bool) -> Iterator[str]:
    if action == "redeploy":
        yield PAUSE
    if action == "start":
        yield "Every source is read from its startup position."
    if swept:
        yield f"Every key of {', '.join(swept)} is looked up, to remove the rows that its query no longer gives."
    elif action == "start" and not is_first:
        yield "Rows that the new run does not write stay in the sinks. A check's `sweep_table` removes them."


def _written_passwords(program: Program) -> Iterator[Problem]:
    job = program.job
    file = job.script if isinstance(job, SqlJob) else job.definition if isinstance(job, CdcYamlJob) else None
    if file and MASK in file.text:
        yield Problem(
            message=f"{file.path} holds a password. The ledger does not keep it, so whatever restarts the job must be"
            " able to read that file.",
            fix="Name a connection with `airflow.conn-id` instead.",
            warning=True,
        )
