"""Whether a cluster can run a job."""

from __future__ import annotations

from collections.abc import Mapping

from airflow_provider_flinkcdc.flink.rest import Cluster, RestClient
from airflow_provider_flinkcdc.ledger.records import PipelineState
from airflow_provider_flinkcdc.model.definition import BaseDefinition
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.operations.observe import strangers

_DIRECTORY_KEYS = {
    "checkpoint_dir": ("execution.checkpointing.dir", "state.checkpoints.dir"),
    "savepoint_dir": ("execution.checkpointing.savepoint-dir", "state.savepoints.dir"),
}


def configured_directory(config: Mapping[str, str], setting: str) -> str:
    return next((config[key] for key in _DIRECTORY_KEYS[setting] if config.get(key)), "")


def cluster_problems(
    cluster: RestClient, definition: BaseDefinition, state: PipelineState, freed: int
) -> list[Problem]:
    conn_id = definition.flink_conn_id
    return [
        *directory_problems(conn_id, checkpoint_dir=definition.checkpoint_dir, savepoint_dir=definition.savepoint_dir),
        *slot_problems(conn_id, cluster.overview(), cluster.config(), definition.task_slots, freed),
        *other_job_problems(cluster, definition.name, state),
    ]


def directory_problems(conn_id: str, **directories: str) -> list[Problem]:
    return [
        Problem(
            message=f"{conn_id} has no {setting.removesuffix('_dir')} directory.",
            fix=f"Set `{_DIRECTORY_KEYS[setting][0]}` in the cluster's config.yaml, or `{setting}` in the declaration.",
        )
        for setting, directory in directories.items()
        if not directory
    ]


def slot_problems(conn_id: str, cluster: Cluster, config: Mapping[str, str], needed: int, freed: int) -> list[Problem]:
    """`freed` counts the slots of the job that is about to be replaced."""
    # Native Kubernetes and YARN sessions start TaskManagers on demand.
    elastic = any(key in config for key in ("kubernetes.cluster-id", "yarn.application.id")) or any(
        word in config.get("execution.target", "") for word in ("kubernetes", "yarn")
    )
    available = cluster.slots_free + freed
    if elastic or needed <= available:
        return []
    slots, add = ("a slot", "Add") if needed == 1 else (f"{needed} slots", "Lower `parallelism`, add")
    return [
        Problem(
            message=f"The job needs {slots}, and {conn_id} has {available} of {cluster.slots_total} free.",
            fix=f"{add} a TaskManager, or raise `taskmanager.numberOfTaskSlots`.",
        )
    ]


def other_job_problems(cluster: RestClient, name: str, state: PipelineState) -> list[Problem]:
    """Jobs that a new one could end up running beside."""
    conn_id, url = cluster.address.conn_id, cluster.address.rest_url
    problems = [
        Problem(
            message=f"Job {job_id} on {conn_id} is named {name}, and this ledger does not know it.",
            fix="If another ledger manages it, point flinkcdc_ledger at that one. Otherwise take it over with"
            " `flinkcdc adopt`, cancel it, or rename the pipeline.",
        )
        for job_id in strangers(cluster.jobs(), name, state)
    ]
    if not state.job_ended and state.cluster_url != url and cluster.job(state.job_id or "") is None:
        message = (
            f"Job {state.job_id} was sent to {state.cluster_url}. {conn_id} leads to {url}, which does not know it."
        )
        fix = (
            "It may still be running, so run `flinkcdc stop` while its connection leads there. If that cluster is gone"
            " for good, point its connection at the new one, run `flinkcdc stop`, and deploy."
        )
        problems.append(Problem(message=message, fix=fix))
    return problems
