"""Runs a DAG in the demo's Airflow, and gathers what came of it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from sandbox.airflow import Airflow
from sandbox.airflow_client import AirflowRefused, DagRun
from sandbox.errors import SandboxError

_TIMEOUT = 600


@dataclass(frozen=True)
class Run:
    dag_run: DagRun
    state: str
    seconds: float
    url: str
    results: dict[str, Any]
    """By task, what it gave to XCom."""
    failure: str
    """The end of each failed task's log."""


def run_dag(airflow: Airflow, dag_id: str, conf: dict[str, Any], on_progress: Callable[[str], None]) -> Run:
    client = airflow.client
    started = time.monotonic()
    run = client.trigger(dag_id, conf)
    url = f"{airflow.url}/dags/{dag_id}/runs/{quote(run.run_id)}"
    while (state := client.state(run)) not in ("success", "failed"):
        progress = ", ".join(f"{task.task_id}: {task.state}" for task in client.task_instances(run) if task.state)
        on_progress(progress or state)
        if time.monotonic() - started > _TIMEOUT:
            raise SandboxError(f"{dag_id} has not ended after {_TIMEOUT} s ({progress}). See {airflow.log_dir}.")
        time.sleep(1)
    results, failure = {}, []
    for task in client.task_instances(run):
        # A task that failed early, or never ran, has no result.
        with suppress(AirflowRefused):
            results[task.task_id] = client.xcom(run, task.task_id)
        if task.state == "failed":
            failure += [
                f"\nThe end of the log of {task.task_id}:",
                *client.task_log(run, task.task_id).splitlines()[-25:],
            ]
    return Run(run, state, time.monotonic() - started, url, results, "\n    ".join(failure))
