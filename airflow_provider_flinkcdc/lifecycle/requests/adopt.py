"""Finds a job that somebody else started, and makes sure that the declared one could go on from its state.

Flink hands state to operators by their place in the graph, so the two graphs must be the same. That is settled before
the job is touched: nothing here could start it again as it was.
"""

from __future__ import annotations

from dataclasses import replace

from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.phases import StopPhase
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.requests.deploy import deploy, owning
from airflow_provider_flinkcdc.lifecycle.requests.opener import Opener, Opening
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.requests import Adopt
from airflow_provider_flinkcdc.pipelines.placement import other_job_problems
from airflow_provider_flinkcdc.pipelines.plans import Planned, PlanOptions, refuse_for
from airflow_provider_flinkcdc.pipelines.stream import unknown_jobs
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

_UNSEEN = (
    "Flink does not show which servers and tables a job's connectors lead to, nor whether its target was right."
    " Run `flinkcdc check --full`."
)


def adopt(opener: Opener, request: Adopt) -> Opening:
    """The job becomes the pipeline's own as the operation opens. The rest is a redeploy."""
    pipeline, workloads = request.pipeline, opener.workloads
    runtime = workloads.servers.runtime(pipeline.flink_conn_id)
    job = _job_to_adopt(runtime, workloads.ledger, opener.state, request.job_id)
    if job is None and opener.state.runs_as_found:
        return deploy(opener, pipeline, PlanOptions())
    if job is None:
        return Opening(opener.nothing(f"Nothing to adopt. Job {opener.state.job_id} is its own."))
    planned, number = _plan(opener, pipeline, runtime, job), workloads.ledger.next_revision_number()
    revision = planned.revision and planned.revision.but(number=number, changes=(f"Adopt job {job.id}.",))
    state = _with_job(owning(opener, planned), job.id, runtime.identity(), number, opener.record.now)
    if names := planned.definition.mirrored_names:
        state = state.marked(state.tables, is_inherited=False).marked(names, is_inherited=True)
    goal = f"Adopted job {job.id}, and went on from its state as revision {number}."
    step = opener.begin(StopPhase(), goal, workloads.of(planned.definition)).with_state(state)
    step = step.note(revision=number, job_id=job.id, warnings=(*map(str, planned.plan.problems), _UNSEEN))
    return Opening(step.hand_over(resume=True, previous_tables=planned.definition.table_names), revision, planned.claim)


def _plan(opener: Opener, pipeline: Pipeline, runtime: Runtime, job: Job) -> Planned:
    """As for a first deploy, in place of this job. Refuses unless the declared job could go on from its state."""
    record, state = opener.record, opener.state
    known = state.but(ended_jobs=(*state.ended_jobs, job.id))
    refuse_for(record.name, other_job_problems(runtime, pipeline.name, known))
    as_new = replace(record, state=PipelineState(job_id=job.id, job_ended=False, cluster_url=runtime.identity()))
    vertices = runtime.vertices(job.id)
    planned = opener.workloads.plan(pipeline, as_new, PlanOptions(resync=True, adopting=True))
    refuse_for(record.name, planned.plan.problems)
    refuse_for(record.name, opener.workloads.of(planned.definition).adoption_problems(vertices, record.first_server_id))
    return planned


def _job_to_adopt(runtime: Runtime, ledger: Ledger, state: PipelineState, job_id: str | None) -> Job | None:
    """None if the pipeline's own job is the one."""
    name, conn_id = ledger.name, runtime.address.conn_id
    own = None if state.job_ended else runtime.job(state.job_id or "")
    candidates = (job_id,) if job_id else unknown_jobs(runtime.jobs(), name, state)
    if own and own.is_alive:
        if set(candidates) <= {own.id, state.adopted_job}:
            return None
        raise Refused(f"{name} runs job {own.id} already. Run `flinkcdc stop` first, or cancel the other job.")
    if len(candidates) != 1:
        live = [f"{job.id} ({job.name})" for job in runtime.jobs() if job.is_alive]
        raise Refused(
            f"{name}: {len(candidates) or 'no'} live jobs on {conn_id} have that name. Choose one with `--job-id`."
            f" It runs {', '.join(live[:20]) or 'none'}."
        )
    job = runtime.job(candidates[0])
    if job is None or not job.steady:
        how = "is not known to" if job is None else f"is {job.state}, with some task not running, on"
        raise Refused(f"{name}: job {candidates[0]} {how} {conn_id}. Only a running job can hand over its state.")
    if job.id in (*state.abandoned, *state.ended_jobs):
        raise Refused(f"{name}: job {job.id} is its own, and was given up. Run `flinkcdc reconcile`.")
    if owner := ledger.other_owner(job.id):
        raise Refused(f"{name}: job {job.id} belongs to the pipeline {owner}. Nothing was changed.")
    return job


def _with_job(state: PipelineState, job_id: str, cluster_url: str, revision: int, now: float) -> PipelineState:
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
