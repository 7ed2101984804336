"""As much of Airflow's REST API as the demo and the tests need."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import requests
from tenacity import retry, retry_if_exception_message, stop_after_attempt

from sandbox.errors import SandboxError
from sandbox.server import local_session

_PAGE_SIZE = 100


class AirflowRefused(SandboxError):
    """Airflow answered with an error status."""

    def __init__(self, response: requests.Response) -> None:
        super().__init__(f"Airflow answered {response.status_code} for {response.url}: {response.text}")
        self.status = response.status_code


@dataclass(frozen=True)
class DagRun:
    dag_id: str
    run_id: str

    @property
    def path(self) -> str:
        return f"/dags/{self.dag_id}/dagRuns/{quote(self.run_id, safe='')}"


@dataclass(frozen=True)
class TaskInstance:
    task_id: str
    state: str | None
    try_number: int
    map_index: int


class AirflowClient:
    """A client for an Airflow where everyone is an admin."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._token: str | None = None

    def request(self, method: str, path: str, body: object = None, **query: str | int) -> Any:
        """Call any endpoint under /api/v2, and return its JSON."""
        self._token = self._token or self._send("GET", "/auth/token")["access_token"]
        headers = {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}
        return self._send(method, f"/api/v2{path}", json=body, params=query, headers=headers)

    def import_errors(self) -> dict[str, str]:
        """The traceback of each DAG file that failed to load."""
        return {each["filename"]: each["stack_trace"] for each in self._list("/importErrors", "import_errors")}

    def wait_for_dag(self, dag_id: str, *, timeout: float = 180) -> None:
        """Wait until the DAG has been parsed."""
        if not _becomes_true(lambda: any(dag["dag_id"] == dag_id for dag in self._list("/dags", "dags")), timeout):
            errors = "".join(f"\n{file}: {trace}" for file, trace in self.import_errors().items())
            raise SandboxError(f"Airflow has no DAG {dag_id} after {timeout:.0f} s.{errors}")

    def trigger(self, dag_id: str, conf: Mapping[str, object] | None = None) -> DagRun:
        created = self.request("POST", f"/dags/{dag_id}/dagRuns", {"logical_date": None, "conf": dict(conf or {})})
        return DagRun(dag_id, created["dag_run_id"])

    def state(self, run: DagRun) -> str:
        return str(self.request("GET", run.path)["state"])

    def wait_for_run(self, run: DagRun, *, timeout: float = 300) -> str:
        """Wait for the run to end, and return "success" or "failed"."""
        if not _becomes_true(lambda: self.state(run) in ("success", "failed"), timeout):
            tasks = ", ".join(f"{task.task_id}: {task.state}" for task in self.task_instances(run))
            raise SandboxError(f"Run {run.run_id} of {run.dag_id} has not ended after {timeout:.0f} s ({tasks}).")
        return self.state(run)

    def task_instances(self, run: DagRun) -> list[TaskInstance]:
        return [
            TaskInstance(each["task_id"], each["state"], each["try_number"], each["map_index"])
            for each in self._list(f"{run.path}/taskInstances", "task_instances")
        ]

    def task_log(self, run: DagRun, task_id: str, *, map_index: int = -1) -> str:
        """The messages of the task's latest try, with those of its trigger and any exceptions."""
        task = f"{run.path}/taskInstances/{task_id}"
        latest = self.request("GET", task if map_index < 0 else f"{task}/{map_index}")["try_number"]
        lines = []
        for record in self.request("GET", f"{task}/logs/{latest}", full_content="true", map_index=map_index)["content"]:
            lines.append(record["event"])
            lines += [f"{error['exc_type']}: {error['exc_value']}" for error in record.get("error_detail") or []]
        return "\n".join(lines)

    def xcom(self, run: DagRun, task_id: str, key: str = "return_value", *, map_index: int = -1) -> Any:
        path = f"{run.path}/taskInstances/{task_id}/xcomEntries/{quote(key, safe='')}"
        return self.request("GET", path, map_index=map_index, deserialize="true", stringify="false")["value"]

    def _list(self, path: str, key: str) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = []
        while True:
            page = self.request("GET", path, limit=_PAGE_SIZE, offset=len(items))
            items += page[key]
            if not page[key] or len(items) >= page["total_entries"]:
                return items

    # Under load, a write to Airflow's SQLite file can time out. It has then changed nothing.
    @retry(retry=retry_if_exception_message(match=".*Database error"), stop=stop_after_attempt(3), reraise=True)
    def _send(self, method: str, path: str, **options: Any) -> Any:
        try:
            with local_session() as session:
                response = session.request(method, self._url + path, timeout=180, **options)
        except requests.RequestException as error:
            raise SandboxError(f"Could not reach Airflow at {self._url}: {error}") from error
        if not response.ok:
            raise AirflowRefused(response)
        return response.json() if response.content else None


def _becomes_true(condition: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True
