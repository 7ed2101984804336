"""Where a pipeline's job is now, and whether the declared cluster can take over from there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.definition import BaseDefinition
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Observed, while_alive
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.pipelines.stream import observe_stream, unknown_jobs
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

_DIRECTORY_KEYS = {
    "checkpoint_dir": ("execution.checkpointing.dir", "state.checkpoints.dir"),
    "savepoint_dir": ("execution.checkpointing.savepoint-dir", "state.savepoints.dir"),
}


@dataclass(frozen=True)
class Placement:
    stream: Observed | None
    """The live job, on whichever cluster."""
    problems: list[Problem]
    leaving: int | None = None
    """The deployed revision, if its job is on another cluster."""


def place(workloads: Workloads, definition: Definition, state: PipelineState, current: Revision | None) -> Placement:
    runtime = workloads.of(definition).runtime
    here = observe_stream(runtime, state)
    if here or state.job_ended or not current or current.definition.flink_conn_id == definition.flink_conn_id:
        freed = (current.definition if current else definition).task_slots if while_alive(here) else 0
        return Placement(while_alive(here), _cluster_problems(runtime, definition, state, freed))
    problems = _cluster_problems(runtime, definition, state.but(job_ended=True), 0)
    try:
        old = workloads.of(current.definition).runtime
        problems += other_job_problems(old, definition.name, state)
        return Placement(while_alive(observe_stream(old, state)), problems, current.number)
    except (Unreachable, DeclarationError) as error:
        conn_id = current.definition.flink_conn_id
        lost = Problem(
            message=f"Job {state.job_id} may still be running on {conn_id}, which cannot be asked: {error}",
            fix=f"If that cluster is gone for good, point {conn_id} at the new one, run `flinkcdc stop`, and deploy.",
        )
        return Placement(None, [*problems, lost])


def left_connections(
    servers: Servers, definition: Definition, state: PipelineState, finds: Callable[[Runtime], object]
) -> tuple[str, ...]:
    """Of those that the pipeline has left, each on which something is found. Any of them may be gone for good."""
    found = []
    for conn_id in state.clusters:
        with suppress(FlinkCdcError):
            if conn_id != definition.flink_conn_id and finds(servers.runtime(conn_id)):
                found.append(conn_id)
    return tuple(found)


def directories_of(settings: Mapping[str, Any], config: Mapping[str, str]) -> dict[str, str]:
    """The declared ones, or else those in the cluster's `config`."""
    return {
        setting: settings[setting] or next((config[key] for key in keys if config.get(key)), "")
        for setting, keys in _DIRECTORY_KEYS.items()
    }


def _cluster_problems(runtime: Runtime, definition: BaseDefinition, state: PipelineState, freed: int) -> list[Problem]:
    conn_id = definition.flink_conn_id
    return [
        *_directory_problems(conn_id, checkpoint_dir=definition.checkpoint_dir, savepoint_dir=definition.savepoint_dir),
        *runtime.start_problems(definition.task_slots, freed),
        *other_job_problems(runtime, definition.name, state),
    ]


def _directory_problems(conn_id: str, **directories: str) -> list[Problem]:
    return [
        Problem(
            message=f"{conn_id} has no {setting.removesuffix('_dir')} directory.",
            fix=f"Set `{_DIRECTORY_KEYS[setting][0]}` in the cluster's config.yaml, or `{setting}` in the declaration.",
        )
        for setting, directory in directories.items()
        if not directory
    ]


def other_job_problems(runtime: Runtime, name: str, state: PipelineState) -> list[Problem]:
    """Jobs that a new one could end up running beside."""
    conn_id, url = runtime.address.conn_id, runtime.identity()
    problems = [
        Problem(
            message=f"Job {job_id} on {conn_id} is named {name}, and this ledger does not know it.",
            fix="If another ledger manages it, point flinkcdc_ledger at that one. Otherwise take it over with"
            " `flinkcdc adopt`, cancel it, or rename the pipeline.",
        )
        for job_id in unknown_jobs(runtime.jobs(name), name, state)
    ]
    if not state.job_ended and state.cluster_url != url and runtime.job(state.job_id or "") is None:
        message = (
            f"Job {state.job_id} was sent to {state.cluster_url}. {conn_id} leads to {url}, which does not know it."
        )
        fix = (
            "It may still be running, so run `flinkcdc stop` while its connection leads there. If that cluster is gone"
            " for good, point its connection at the new one, run `flinkcdc stop`, and deploy."
        )
        problems.append(Problem(message=message, fix=fix))
    return problems
