"""Bare calls to Flink's REST API and SQL Gateway, which owe nothing to the product."""

from functools import partial
from typing import Any

from benchmarks.database import wait_until
from benchmarks.errors import BenchmarkError
from sandbox.addresses import ClusterAddress
from sandbox.server import local_session

_ENDED = ("FINISHED", "CANCELED", "FAILED")


class Cluster:
    def __init__(self, address: ClusterAddress) -> None:
        self._rest = address.rest_url
        self._gateway = f"{address.gateway_url}/v1/sessions"
        self._http = local_session()

    def open_session(self) -> str:
        return str(self._call("POST", self._gateway, {})["sessionHandle"])

    def close_session(self, session: str) -> None:
        self._call("DELETE", f"{self._gateway}/{session}")

    def execute(self, session: str, statement: str, config: dict[str, str] | None = None) -> str:
        """Returns the result's first cell, which for an INSERT is the job's id."""
        url = f"{self._gateway}/{session}"
        started = self._call("POST", f"{url}/statements", {"statement": statement, "executionConfig": config or {}})

        def rows() -> Any:
            answer = self._call("GET", f"{url}/operations/{started['operationHandle']}/result/0")
            return answer["resultType"] != "NOT_READY" and answer["results"]["data"]

        return str(wait_until(rows, "the gateway")[0]["fields"][0])

    def stop(self, job: str) -> str:
        """Returns the savepoint's path."""
        trigger = self._call("POST", f"{self._rest}/jobs/{job}/stop", {"drain": False})["request-id"]
        url = f"{self._rest}/jobs/{job}/savepoints/{trigger}"
        outcome = wait_until(lambda: self._call("GET", url).get("operation"), "a savepoint")
        if "location" not in outcome:
            raise BenchmarkError(f"The savepoint failed: {str(outcome)[:2000]}")
        return str(outcome["location"])

    def cancel(self, name: str) -> None:
        """Ends the jobs whose names start with this one."""

        def live() -> list[str]:
            jobs = self._call("GET", f"{self._rest}/jobs/overview")["jobs"]
            return [job["jid"] for job in jobs if job["name"].startswith(name) and job["state"] not in _ENDED]

        for job in live():
            # The overview is cached, so the job may have ended already.
            self._http.patch(f"{self._rest}/jobs/{job}", timeout=60)
            wait_until(partial(self._has_ended, job), f"{name} to end", every=0.1)

    def heap_megabytes(self) -> float:
        """What the TaskManager's heap has grown to. Flink refreshes it every ten seconds."""
        (manager,) = self._call("GET", f"{self._rest}/taskmanagers")["taskmanagers"]
        return float(
            self._call("GET", f"{self._rest}/taskmanagers/{manager['id']}")["metrics"]["heapCommitted"] / 2**20
        )

    def _has_ended(self, job: str) -> bool:
        return self._call("GET", f"{self._rest}/jobs/{job}/status")["status"] in _ENDED

    def _call(self, method: str, url: str, body: dict[str, Any] | None = None) -> Any:
        response = self._http.request(method, url, json=body, timeout=120)
        if not response.ok:
            raise BenchmarkError(f"{method} {url} answered {response.status_code}: {response.text[-3000:]}")
        return response.json()
