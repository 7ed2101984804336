"""Removes the cluster of a job that the ledger is done with, before anything else starts."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.actions import RemoveCluster
from airflow_provider_flinkcdc.lifecycle.step import OUTAGE_SECONDS, AnyStep, Seen


def spent(job_ids: Iterable[str], state: PipelineState) -> list[str]:
    return [job_id for job_id in job_ids if job_id in state.ended_jobs or job_id in state.abandoned]


def to_remove(step: AnyStep, seen: Seen) -> list[str]:
    return [job_id for job_id in spent(seen.own_clusters, step.state) if job_id not in step.handover.left_behind]


def remove(step: AnyStep, seen: Seen, job_id: str) -> AnyStep:
    """One whose job was not seen to end may still be writing, so that is waited for however long it takes."""
    since = step.handover.removing_since or seen.now
    if seen.now - since > OUTAGE_SECONDS and job_id not in step.state.abandoned:
        step = step.hand_over(removing_since=None, left_behind=(*step.handover.left_behind, job_id))
        why = step.phase.outage or f"It is still there after {OUTAGE_SECONDS} s."
        step = step.track(unreachable_since=None, outage=None)
        return step.warn(f"The cluster of job {job_id}, which has ended, was not removed. {why}")
    action = RemoveCluster(seen.own_clusters[job_id], job_id)
    return step.hand_over(removing_since=since).do(action, f"Removing the cluster of job {job_id}.")
