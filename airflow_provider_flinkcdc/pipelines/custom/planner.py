"""Works out what a deploy of a custom pipeline would do, and all that stands in its way."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields

from airflow_provider_flinkcdc.checks.sweep import query_sides
from airflow_provider_flinkcdc.flink.tokens import pieces
from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.model.connections import Connections, DatabaseAddress
from airflow_provider_flinkcdc.model.custom import (
    CdcYamlJob,
    Custom,
    Definition,
    JarJob,
    KeptFile,
    SqlJob,
    Sweep,
)
from airflow_provider_flinkcdc.model.custom_declarations import CdcYamlPipeline, JarPipeline, SqlPipeline
from airflow_provider_flinkcdc.model.definition import JOB_SETTINGS
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected
from airflow_provider_flinkcdc.model.results import Plan, Problem
from airflow_provider_flinkcdc.model.routes import Route, table_id
from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.pipelines.custom import flows
from airflow_provider_flinkcdc.pipelines.custom.files import MASK
from airflow_provider_flinkcdc.pipelines.custom.launcher import Launcher
from airflow_provider_flinkcdc.pipelines.custom.postgres_readers import reader_problems
from airflow_provider_flinkcdc.pipelines.custom.reading import read_files
from airflow_provider_flinkcdc.pipelines.custom.sinks import written_tables
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.ownership import Claim
from airflow_provider_flinkcdc.pipelines.placement import directories_of, place
from airflow_provider_flinkcdc.pipelines.plans import (
    PAUSE,
    Planned,
    PlanOptions,
    action_for,
    new_revision,
    only_warnings,
    other_kind,
    setting_changes,
    unplannable,
)

# The ledger stores fingerprints, so these are spelled out even where they are unset.
_ALWAYS_SPELLED = ("conn_id", "engine", "host", "port", "user", "database", "flink_host", "flink_port", "ssl_ca")


@dataclass(frozen=True)
class CustomPlanner:
    workloads: Workloads
    record: PipelineRecord
    launcher_of: Callable[[Custom], Launcher]

    def resolve(self, pipeline: SqlPipeline | JarPipeline | CdcYamlPipeline) -> Custom:
        reading, runtime = read_files(pipeline), self.workloads.servers.runtime(pipeline.flink_conn_id)
        settings = {name: getattr(pipeline, name) for name in JOB_SETTINGS} | reading.settings
        return Custom(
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
            cluster_options=tuple(runtime.cluster_options().items()),
            **settings | directories_of(settings, runtime.config()),
        )

    def plan(self, custom: Custom, options: PlanOptions) -> Planned:
        restart, resync, back_to = options.restart, options.resync, options.back_to
        state = self.record.state
        current = self.workloads.ledger.revision(state.revision) if state.revision else None
        deployed = current.definition if current and not (resync or state.is_retired) else None
        placement = place(self.workloads, custom, state, current)
        problems = [*placement.problems, *reader_problems(custom)]
        if not problems:
            custom = custom.but(flows=self.launcher_of(custom).flows())
            problems += [] if options.sinks_are_empty else self._state_problems(deployed, custom)
        fingerprint = fingerprint_of(custom, self.workloads.servers.connections)
        is_new = deployed is None or current is None or fingerprint != current.fingerprint
        routes = self._routes(custom)
        if current and not is_new:
            is_new = not set(routes) <= set(current.routes)
            routes = tuple(dict.fromkeys([*current.routes, *routes]))
        action = action_for(placement.stream, changed=is_new or restart or state.runs_as_found, fresh=deployed is None)
        if action != "nothing" and only_warnings(problems):
            problems += self._trial_problems(custom, deployed)
        problems += _written_passwords(custom)
        claim = Claim.of(routes, self.workloads.ledger, state)
        if isinstance(deployed, Custom) and not claim.held:
            claim = Claim(routes, self._routes(deployed))
        problems += claim.problems(self.workloads.ledger.neighbours()) if routes else []
        swept = custom.table_names if deployed is None and (resync or current) else ()
        changes = tuple(_changes(deployed, custom)) if is_new else ()
        plan = Plan(
            pipeline=custom.name,
            action=action if only_warnings(problems) else "refuse",
            changes=changes,
            costs=tuple(_costs(action, swept, is_first=current is None)),
            problems=tuple(sorted(problems, key=lambda problem: problem.warning)),
            hash=digest([action, fingerprint, state.revision], digits=12),
        )
        load = Load(tables=swept, to_sweep=swept, from_empty_state=True) if deployed is None else None
        revision = (
            new_revision(self.workloads.ledger, custom, fingerprint, changes, back_to).but(custom_routes=routes)
            if is_new
            else None
        )
        targets = tuple(flow.sink.identity for flow in custom.flows)
        return Planned(plan, custom, revision, load, targets, leaving=placement.leaving, claim=claim)

    def _routes(self, custom: Custom) -> tuple[Route, ...]:
        routes = []
        for conn_id, name in dict.fromkeys(written_tables(custom)):
            # Only Flink needs to reach a sink.
            with suppress(FlinkCdcError):
                identity = self.workloads.servers.swept(conn_id).identity()
                schema, _, table = name.rpartition(".")
                database = f"{identity.rpartition('/')[0]}/{schema}" if schema else identity
                routes.append(Route(source=None, target=table_id(database, table), target_name=name))
        return tuple(routes)

    def _state_problems(self, deployed: Definition | None, custom: Custom) -> list[Problem]:
        if deployed is None:
            return list(flows.replay_problems(self.record.state.known_targets, custom.flows))
        if not isinstance(deployed, Custom) or deployed.job.kind != custom.job.kind:
            return [other_kind(deployed)]
        return list(flows.restore_problems(deployed.flows, custom.flows))

    def _trial_problems(self, custom: Custom, deployed: Definition | None) -> list[Problem]:
        for sweep in custom.sweeps:
            source = self.workloads.servers.source(custom.source_conn_id or "")
            query_sides(source, self.workloads.servers.swept(custom.target_conn_id or ""), sweep)
        try:
            self.launcher_of(custom).try_out(deployed.job if isinstance(deployed, Custom) else None)
        except Rejected as rejection:
            return [unplannable(rejection)]
        return []


def fingerprint_of(custom: Custom, connections: Connections) -> str:
    """A file's place and its comments are no part of it; all of a connection but its secrets is."""
    addresses = [_without_secrets(connections.database(conn_id)) for conn_id in custom.conn_ids]
    return digest([custom.model_dump(exclude={"job"}), _substance(custom), addresses])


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


def _substance(custom: Custom) -> dict[str, object]:
    match custom.job:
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


def _changes(deployed: Definition | None, custom: Custom) -> Iterator[str]:
    if not isinstance(deployed, Custom):
        yield "Start the job from empty state."
        return
    old, new = _substance(deployed), _substance(custom)
    changes = [f"Use the new {part}." for part in new if old.get(part) != new[part]]
    changes += setting_changes(deployed, custom, JOB_SETTINGS)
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


def _written_passwords(custom: Custom) -> Iterator[Problem]:
    job = custom.job
    file = job.script if isinstance(job, SqlJob) else job.definition if isinstance(job, CdcYamlJob) else None
    if file and MASK in file.text:
        yield Problem(
            message=f"{file.path} holds a password. The ledger does not keep it, so whatever restarts the job must be"
            " able to read that file.",
            fix="Name a connection with `airflow.conn-id` instead.",
            warning=True,
        )
