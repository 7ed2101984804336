"""Looks at the cluster."""

from __future__ import annotations

import secrets
from collections.abc import Sequence

from airflow_provider_flinkcdc.flink.rest import Job, RestClient, TriggerKind
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord, PipelineState
from airflow_provider_flinkcdc.operations.steps import Observed, Seen


def new_id() -> str:
    return secrets.token_hex(16)


def observe_job(cluster: RestClient, job_id: str | None) -> Observed | None:
    job = cluster.job(job_id) if job_id else None
    if job is None:
        return None
    if job.is_alive and not job.has_started:
        # Asking now would only put an empty answer into Flink's cache.
        return Observed(job)
    return Observed(job, cluster.checkpoints(job.id), tuple(cluster.failures(job.id)))


def observe_stream(cluster: RestClient, state: PipelineState) -> Observed | None:
    return None if state.job_ended else observe_job(cluster, state.job_id)


def strays(jobs: list[Job], state: PipelineState) -> tuple[Job, ...]:
    return tuple(job for job in jobs if job.id in state.abandoned or (job.is_alive and job.id in state.retired))


def strangers(jobs: list[Job], name: str, state: PipelineState) -> tuple[str, ...]:
    known = {state.job_id, *state.abandoned, *state.retired}
    return tuple(job.id for job in jobs if job.is_alive and job.name == name and job.id not in known)


def observe(
    cluster: RestClient | None, record: PipelineRecord, current: OperationRecord, elsewhere: Sequence[RestClient]
) -> Seen:
    """`cluster` is None for a pipeline that was never deployed."""
    state, operation = record.state, current.operation
    if cluster is None:
        return Seen(now=record.now, new_id=new_id(), abort_reason=current.abort_reason)
    kind: TriggerKind = "checkpoints" if operation.phase == "verify" else "savepoints"
    # The trigger is read before the job, so that a checkpoint is never credited to a run that began after it.
    trigger = (
        cluster.trigger(state.job_id, kind, operation.trigger_id) if state.job_id and operation.trigger_id else None
    )
    jobs = cluster.jobs()
    return Seen(
        now=record.now,
        new_id=new_id(),
        cluster_url=cluster.address.rest_url,
        stream=observe_stream(cluster, state),
        batch=observe_job(cluster, operation.batch_id),
        trigger=trigger,
        strays=strays([*jobs, *(job for other in elsewhere for job in other.jobs())], state),
        strangers=strangers(jobs, record.name, state),
        loaded=record.loaded,
        abort_reason=current.abort_reason,
    )
