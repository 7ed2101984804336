"""Finds a job that somebody else started, and makes sure that the declared one could go on from its state.

Flink hands state to operators by their place in the graph, so the two graphs must be the same. That is settled before
the job is touched: nothing here could start it again as it was.
"""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from airflow_provider_flinkcdc.flink.rest import Job, RestClient, Vertex
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.jobs.programs.jar import JarLauncher
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import PipelineRecord, PipelineState
from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM, MirrorPipeline
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import JarJob, Program, SqlJob
from airflow_provider_flinkcdc.model.program_declarations import Pipeline
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.operations.cluster_preflight import other_job_problems
from airflow_provider_flinkcdc.operations.costs import traits_of
from airflow_provider_flinkcdc.operations.observe import strangers
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.planning import Planned, Planner
from airflow_provider_flinkcdc.operations.program_planning import ProgramPlanner
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.vetting import refuse_for
from airflow_provider_flinkcdc.runtimes.session import mirror_jar

UNSEEN = (
    "Flink does not show which servers and tables a job's connectors lead to, nor whether its target was right."
    " Run `flinkcdc check --full`."
)
_OPERATOR = re.compile(r"\[(\d+)\]:(.+)")
_MIRROR_DIGEST = re.compile(r"\bmirror ([0-9a-f-]{36})")
_SHOWN_LENGTH = 300


def job_to_adopt(cluster: RestClient, ledger: Ledger, state: PipelineState, job_id: str | None) -> Job | None:
    """None if the pipeline's own job is the one."""
    name, conn_id = ledger.name, cluster.address.conn_id
    own = None if state.job_ended else cluster.job(state.job_id or "")
    candidates = (job_id,) if job_id else strangers(cluster.jobs(), name, state)
    if own and own.is_alive:
        if set(candidates) <= {own.id, state.adopted_job}:
            return None
        raise Refused(f"{name} runs job {own.id} already. Run `flinkcdc stop` first, or cancel the other job.")
    if len(candidates) != 1:
        live = [f"{job.id} ({job.name})" for job in cluster.jobs() if job.is_alive]
        raise Refused(
            f"{name}: {len(candidates) or 'no'} live jobs on {conn_id} have that name. Choose one with `--job-id`."
            f" It runs {', '.join(live[:20]) or 'none'}."
        )
    job = cluster.job(candidates[0])
    if job is None or not job.steady:
        how = "is not known to" if job is None else f"is {job.state}, with some task not running, on"
        raise Refused(f"{name}: job {candidates[0]} {how} {conn_id}. Only a running job can hand over its state.")
    if job.id in (*state.abandoned, *state.retired):
        raise Refused(f"{name}: job {job.id} is its own, and was given up. Run `flinkcdc reconcile`.")
    if owner := ledger.other_owner(job.id):
        raise Refused(f"{name}: job {job.id} belongs to the pipeline {owner}. Nothing was changed.")
    return job


def plan(
    servers: Servers, ledger: Ledger, performer: Performer, record: PipelineRecord, pipeline: Pipeline, job: Job
) -> Planned:
    """As for a first deploy, in place of this job. Refuses unless the declared job could go on from its state."""
    cluster, state = servers.cluster(pipeline.flink_conn_id), record.state
    refuse_for(record.name, other_job_problems(cluster, pipeline.name, state.but(retired=(*state.retired, job.id))))
    as_new = replace(record, state=PipelineState(job_id=job.id, job_ended=False, cluster_url=cluster.address.rest_url))
    vertices = cluster.vertices(job.id)
    if isinstance(pipeline, MirrorPipeline):
        planner = Planner(servers, ledger, performer, as_new)
        planned = planner.plan(pipeline, resync=True, adopting=True)
    else:
        program_planner = ProgramPlanner(servers, ledger, performer, as_new)
        planned = program_planner.plan(program_planner.resolve(pipeline))
    refuse_for(record.name, planned.plan.problems)
    refuse_for(record.name, _misfits(servers, performer, record, planned, vertices))
    return planned


def _misfits(
    servers: Servers, performer: Performer, record: PipelineRecord, planned: Planned, vertices: Sequence[Vertex]
) -> list[Problem]:
    definition = planned.definition
    if isinstance(definition, Mirror) and traits_of(definition).pins_log:
        message = "A mirror's replication slot is named by the ledger that deployed it."
        return [Problem(message=message, fix="Cancel the job, drop its slot, declare `existing_rows`, and deploy.")]
    if isinstance(definition, Mirror):
        declared = performer.mirror_jobs.stream_plan(definition, record.first_server_id)
        return list(_mirror_misfits(mirror_jar.try_out(servers.cluster_of(definition), declared), vertices))
    if isinstance(definition.job, SqlJob):
        script = performer.stream_script(definition, record.first_server_id)
        return list(_script_misfits(servers, definition, script, vertices))
    if isinstance(definition.job, JarJob):
        return list(_jar_misfits(servers, definition, definition.job, vertices))
    # Flink CDC's own command cannot show a graph without running it.
    return []


def with_job(state: PipelineState, job_id: str, cluster_url: str, revision: int, now: float) -> PipelineState:
    """What was known of earlier jobs' progress says nothing of this one's."""
    return state.but(
        wanted="running",
        revision=revision,
        earlier_revisions=(*state.earlier_revisions, *filter(None, [state.revision])),
        job_id=job_id,
        adopted_job=job_id,
        cluster_url=cluster_url,
        job_ended=False,
        is_retired=False,
        restore_point=None,
        restored_from=None,
        log_mark=None,
        earlier_job=None,
        saved_at=now,
        load=state.load + 1,
    )


def _jar_misfits(servers: Servers, program: Program, job: JarJob, vertices: Sequence[Vertex]) -> Iterator[Problem]:
    declared = JarLauncher(program, job, servers.cluster_of(program), servers.connections).try_out()
    if declared != {vertex.id for vertex in vertices}:
        yield Problem(
            message="The declared jar builds another graph than the job runs, so its state might not be restored.",
            fix="Declare the jar, arguments and parallelism that the job was started with. Change them afterwards.",
        )


def _mirror_misfits(declared: Mapping[str, str], vertices: Sequence[Vertex]) -> Iterator[Problem]:
    """The first operator's description has a digest of the tables and columns that the job writes."""
    running = _MIRROR_DIGEST.findall(" ".join(vertex.description for vertex in vertices))
    afresh = "cancel the job, declare `existing_rows`, and deploy."
    if not running:
        yield Problem(
            message="The job is no mirror's of this release, so what it has written cannot be told.",
            fix="If release 0.1.0 started it, adopt it with that release, and then deploy with this one. If it is a"
            f" script of your own, declare that, with `kind: sql`. Or {afresh}",
        )
    elif running != _MIRROR_DIGEST.findall(" ".join(declared.values())):
        yield Problem(
            message="The job writes other tables or columns than the declared one would.",
            fix=f"A mirror takes over only a job that the same declaration started. Declare that, or {afresh}",
        )


def _script_misfits(
    servers: Servers, definition: Program, script: Script, vertices: Sequence[Vertex]
) -> Iterator[Problem]:
    with servers.gateway(definition.flink_conn_id).session(script) as session:
        plan = session.explain("JSON_EXECUTION_PLAN").partition("== Physical Execution Plan ==")[2]
    declared = _operators(node["contents"] for node in json.loads(plan)["nodes"])
    running = _operators(html.unescape(line) for vertex in vertices for line in vertex.description.split("<br/>"))
    fix = "Declare the script that the job was started with, and change it afterwards."
    for ours, theirs in zip_longest(declared, running, fillvalue="nothing"):
        if ours != theirs:
            message = f"The job runs {_shown(theirs)} where the declared one would run {_shown(ours)}."
            yield Problem(message=message, fix=fix)
            return
    limit = max(vertex.max_parallelism for vertex in vertices)
    if limit not in (1, MAX_PARALLELISM) and not any("pipeline.max-parallelism" in each for each in script.setup):
        message = f"The job's state is cut for a parallelism of at most {limit}."
        yield Problem(message=message, fix=f"Add to the script: SET 'pipeline.max-parallelism' = '{limit}';")


def _shown(operator: str) -> str:
    """A hint's options may hold a password, and their text has no end that a value could not imitate."""
    before, hints, _ = operator.partition("hints=")
    return before[:_SHOWN_LENGTH] + ("hints that are not shown)" if hints else "")


def _operators(descriptions: Iterable[str]) -> list[str]:
    """In the order in which the planner made them. Its numbers go on from one statement to the next."""
    numbered = {(int(found[1]), found[2].strip()) for text in descriptions if (found := _OPERATOR.search(text))}
    return [operator for _, operator in sorted(numbered)]
