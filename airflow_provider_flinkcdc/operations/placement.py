"""Where a pipeline's job is now, and whether the declared cluster can take over from there."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from airflow_provider_flinkcdc.ledger.records import PipelineState, Revision
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Unreachable
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.operations.cluster_preflight import cluster_problems, other_job_problems
from airflow_provider_flinkcdc.operations.observe import observe_stream, strays
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Observed


@dataclass(frozen=True)
class Placement:
    stream: Observed | None
    """The live job, on whichever cluster."""
    problems: list[Problem]
    leaving: int | None = None
    """The deployed revision, if its job is on another cluster."""


def place(servers: Servers, definition: Definition, state: PipelineState, current: Revision | None) -> Placement:
    cluster = servers.cluster_of(definition)
    here = observe_stream(cluster, state)
    if here or state.job_ended or not current or current.definition.flink_conn_id == definition.flink_conn_id:
        freed = (current.definition if current else definition).task_slots if _live(here) else 0
        return Placement(_live(here), cluster_problems(cluster, definition, state, freed))
    problems = cluster_problems(cluster, definition, state.but(job_ended=True), 0)
    try:
        old = servers.cluster_of(current.definition)
        problems += other_job_problems(old, definition.name, state)
        return Placement(_live(observe_stream(old, state)), problems, current.number)
    except (Unreachable, DeclarationError) as error:
        conn_id = current.definition.flink_conn_id
        lost = Problem(
            message=f"Job {state.job_id} may still be running on {conn_id}, which cannot be asked: {error}",
            fix=f"If that cluster is gone for good, point {conn_id} at the new one, run `flinkcdc stop`, and deploy.",
        )
        return Placement(None, [*problems, lost])


def clusters_with_strays(servers: Servers, definition: Definition, state: PipelineState) -> tuple[str, ...]:
    """Of those that the pipeline has left. Any of them may be gone for good."""
    found = []
    for conn_id in state.clusters if state.abandoned else ():
        with suppress(FlinkCdcError):
            if conn_id != definition.flink_conn_id and strays(servers.cluster(conn_id).jobs(), state):
                found.append(conn_id)
    return tuple(found)


def _live(stream: Observed | None) -> Observed | None:
    return stream if stream and stream.job.is_alive else None
