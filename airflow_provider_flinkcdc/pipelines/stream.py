"""Finds the jobs that concern a pipeline."""

from __future__ import annotations

import secrets

from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.flink_jobs import Job, Observed
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


def new_id() -> str:
    return secrets.token_hex(16)


def observe_job(runtime: Runtime, job_id: str | None) -> Observed | None:
    job = runtime.job(job_id) if job_id else None
    if job is None:
        return None
    if job.is_alive and not job.has_started:
        # Asking now would only put an empty answer into Flink's cache.
        return Observed(job)
    return Observed(job, runtime.checkpoints(job.id), tuple(runtime.failures(job.id)))


def observe_stream(runtime: Runtime, state: PipelineState) -> Observed | None:
    return None if state.job_ended else observe_job(runtime, state.job_id)


def late_jobs(jobs: list[Job], state: PipelineState) -> tuple[Job, ...]:
    return tuple(job for job in jobs if job.id in state.abandoned or (job.is_alive and job.id in state.ended_jobs))


def unknown_jobs(jobs: list[Job], name: str, state: PipelineState) -> tuple[str, ...]:
    known = {state.job_id, *state.abandoned, *state.ended_jobs}
    return tuple(job.id for job in jobs if job.is_alive and job.name == name and job.id not in known)
