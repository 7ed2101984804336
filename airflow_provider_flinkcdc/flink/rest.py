"""The JobManager's REST API."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

from airflow_provider_flinkcdc.flink.http import JsonApi, NotFound, Route, root_cause
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import (
    Checkpoint,
    Checkpoints,
    Cluster,
    Failure,
    Job,
    JobState,
    Trigger,
    TriggerKind,
    Vertex,
)
from airflow_provider_flinkcdc.model.secrets import redact

_DISPOSAL_SECONDS = 20
_JAR_SECONDS = 180
# A folder without `_metadata` is not this: its files are still there.
_ALREADY_GONE = "Cannot find checkpoint or savepoint file/directory"


class RestClient:
    def __init__(self, address: ClusterAddress, route: Route | None = None) -> None:
        self.address = address
        self._api = JsonApi(address, address.rest_url, route=route)

    def keep_secret(self, *secrets: str) -> None:
        """Masks these, too, in whatever the cluster reports."""
        self._api.secrets.update(secrets)

    def overview(self) -> Cluster:
        answer = self._api.get("/overview")
        return Cluster(answer["flink-version"], answer["slots-total"], answer["slots-available"])

    def config(self) -> dict[str, str]:
        return {entry["key"]: entry["value"] for entry in self._api.get("/jobmanager/config")}

    def shut_down(self) -> None:
        self._api.send("DELETE", "/cluster")

    def jobs(self) -> list[Job]:
        return [_job(entry) for entry in self._api.get("/jobs/overview")["jobs"]]

    def job(self, job_id: str) -> Job | None:
        """None if the cluster does not know the job, or no longer does."""
        for job in self.jobs():
            if job.id == job_id:
                return job
        # The list leaves out a job that is slow to answer, so only a direct question shows that it is gone.
        try:
            self._api.get(f"/jobs/{job_id}/status")
        except NotFound:
            return None
        for job in self.jobs():
            if job.id == job_id:
                return job
        raise Unreachable(f"{self._api.name} knows job {job_id}, but does not report on it.")

    def cancel(self, job_id: str) -> None:
        try:
            self._api.send("PATCH", f"/jobs/{job_id}", params={"mode": "cancel"})
        except Rejected:
            job = self.job(job_id)
            if job and job.is_alive:
                raise

    def checkpoints(self, job_id: str) -> Checkpoints:
        try:
            answer = self._api.get(f"/jobs/{job_id}/checkpoints")
        except NotFound:
            return Checkpoints()
        latest = answer["latest"]
        complete = [_checkpoint(latest[kind]) for kind in ("completed", "savepoint") if latest[kind]]
        failed = latest["failed"]
        unanswered = failed and all(checkpoint.id < failed["id"] for checkpoint in complete)
        pending = (entry["trigger_timestamp"] / 1000 for entry in answer["history"] if entry["status"] == "IN_PROGRESS")
        return Checkpoints(
            latest=max(complete, key=lambda checkpoint: checkpoint.id, default=None),
            failure=redact(failed["failure_message"] or "", self._api.secrets) if unanswered else None,
            pending_since=min(pending, default=None),
            restored_from=latest["restored"] and latest["restored"]["external_path"],
            restores=answer["counts"]["restored"],
        )

    def failures(self, job_id: str) -> list[Failure]:
        """The latest ones, newest first."""
        try:
            entries = self._api.get(f"/jobs/{job_id}/exceptions")["exceptionHistory"]["entries"]
        except NotFound:
            return []
        return [Failure(entry["timestamp"] / 1000, self._cause(entry["stacktrace"])) for entry in entries]

    def stop(self, job_id: str, trigger_id: str, directory: str) -> None:
        """Asks for a savepoint and then the job's end. Repeating a trigger id does nothing more."""
        body = {"triggerId": trigger_id, "targetDirectory": directory, "drain": False}
        self._api.send("POST", f"/jobs/{job_id}/stop", body)

    def take_savepoint(self, job_id: str, trigger_id: str, directory: str) -> None:
        self._api.send("POST", f"/jobs/{job_id}/savepoints", {"triggerId": trigger_id, "target-directory": directory})

    def take_checkpoint(self, job_id: str, trigger_id: str) -> None:
        self._api.send("POST", f"/jobs/{job_id}/checkpoints", {"triggerId": trigger_id})

    def trigger(self, job_id: str, kind: TriggerKind, trigger_id: str) -> Trigger | None:
        """None if the request never arrived, or its result has expired."""
        try:
            answer = self._api.get(f"/jobs/{job_id}/{kind}/{trigger_id}")
        except NotFound:
            return None
        if answer["status"]["id"] != "COMPLETED":
            return Trigger(done=False)
        result = answer["operation"]
        if failure := result.get("failure-cause") or result.get("failureCause"):
            return Trigger(done=True, failure=self._cause(failure["stack-trace"]))
        return Trigger(done=True, path=result.get("location"))

    def dispose_savepoint(self, path: str) -> None:
        """Returns once the savepoint's files are gone, which they may have been before."""
        request = self._api.send("POST", "/savepoint-disposal", {"savepoint-path": path})["request-id"]
        deadline = time.monotonic() + _DISPOSAL_SECONDS
        while (answer := self._api.get(f"/savepoint-disposal/{request}"))["status"]["id"] != "COMPLETED":
            if time.monotonic() > deadline:
                raise Unreachable(f"{self._api.name} did not dispose of {path} in {_DISPOSAL_SECONDS} s.")
            time.sleep(0.05)
        failure = (answer["operation"] or {}).get("failure-cause")
        if failure and _ALREADY_GONE not in failure["stack-trace"]:
            raise Rejected(f"{self._api.name} could not dispose of {path}: {self._cause(failure['stack-trace'])}")

    def jars(self) -> dict[str, str]:
        """The uploaded jars' names by id, newest first."""
        try:
            files = self._api.get("/jars")["files"]
        except NotFound:
            raise Rejected(
                f"{self._api.name} takes no jars, and this job is submitted as one."
                " Set `web.submit.enable: true` in the JobManager's config.yaml, and restart it."
            ) from None
        return {file["id"]: file["name"] for file in sorted(files, key=lambda file: -file["uploaded"])}

    def upload_jar(self, name: str, content: bytes) -> str:
        files = {"jarfile": (name, content, "application/x-java-archive")}
        answer = self._api.send("POST", "/jars/upload", files=files, patience=_JAR_SECONDS)
        return str(answer["filename"]).rpartition("/")[2]

    def delete_jar(self, jar_id: str) -> None:
        self._api.send("DELETE", f"/jars/{jar_id}")

    def run_jar(self, jar_id: str, request: dict[str, Any], patience: float = _JAR_SECONDS) -> None:
        self._api.send("POST", f"/jars/{jar_id}/run", request, patience=patience)

    def plan_jar(self, jar_id: str, request: dict[str, Any], patience: float = _JAR_SECONDS) -> dict[str, str]:
        """Runs the jar's `main`, and starts no job. Gives each vertex's description, by the id that its state has."""
        answer = self._api.send("POST", f"/jars/{jar_id}/plan", request, patience=patience)
        return {node["id"]: node["description"] for node in answer["plan"]["nodes"]}

    def ask_coordinator(self, job_id: str, operator_id: str, request: str) -> str:
        """Both are serialized Java objects, in Base64."""
        body = {"serializedCoordinationRequest": request}
        answer = self._api.send("POST", f"/jobs/{job_id}/coordinators/{operator_id}", body)
        return str(answer["serializedCoordinationResult"])

    def vertices(self, job_id: str) -> list[Vertex]:
        job = self._api.get(f"/jobs/{job_id}")
        limits = {vertex["id"]: vertex["maxParallelism"] for vertex in job["vertices"]}
        return [Vertex(node["id"], node["description"], limits[node["id"]]) for node in job["plan"]["nodes"]]

    def source_metric(self, job_id: str, name: str) -> dict[str, float]:
        """The metric's value at each source reader. Flink refreshes these every ten seconds, and only when asked."""
        values = {}
        with suppress(NotFound):
            for vertex in self._api.get(f"/jobs/{job_id}")["vertices"]:
                path = f"/jobs/{job_id}/vertices/{vertex['id']}/metrics"
                known = [metric["id"] for metric in self._api.get(path)]
                for metric_id in known:
                    if ".Source_" in metric_id and metric_id.endswith(f".{name}"):
                        for metric in self._api.get(path, get=metric_id):
                            values[vertex["id"] + metric_id.removesuffix(name)] = float(metric["value"])
        return values

    def close(self) -> None:
        self._api.close()

    def _cause(self, trace: str) -> str:
        return root_cause(redact(trace, self._api.secrets))


def _job(entry: dict[str, Any]) -> Job:
    state, tasks = JobState(entry["state"]), entry["tasks"]
    return Job(
        id=entry["jid"],
        name=entry["name"],
        state=state,
        steady=state is JobState.RUNNING and 0 < tasks["running"] == tasks["total"] - tasks.get("finished", 0),
        # It is 0 until there are tasks.
        changed_at=(entry["last-modification"] or entry["start-time"]) / 1000,
        seen_at=(entry["start-time"] + entry["duration"]) / 1000,
        started_at=entry["start-time"] / 1000,
        has_slots=any(tasks.get(state) for state in ("deploying", "initializing", "running")),
    )


def _checkpoint(entry: dict[str, Any]) -> Checkpoint:
    return Checkpoint(entry["id"], entry["external_path"], entry["is_savepoint"], entry["trigger_timestamp"] / 1000)
