"""Finds the jobs on a platform, each on a cluster of its own."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Job, JobState
from airflow_provider_flinkcdc.runtimes.application.platform import WORKBENCH, OwnCluster, Platform, family_of

_FRESH_SECONDS = 1
"""One look at a job asks several times where it is."""
_NO_JOB = "(application driver)"
"""Flink's name for the job that stands in for a `main` which has failed."""
_PROGRAM_FAILED = "The program failed: "


class Directory:
    def __init__(self, platform: Platform) -> None:
        self.secrets: set[str] = set()
        self._platform = platform
        self._found: dict[str, tuple[float, list[OwnCluster]]] = {}
        self._clients: dict[tuple[str, str], RestClient] = {}
        self._twins: dict[str, OwnCluster] = {}

    def of_pipeline(self, pipeline: str | None) -> list[str]:
        """The ids of its jobs that have a cluster."""
        by_job: dict[str, list[OwnCluster]] = {}
        for cluster in self._platform.find(family=pipeline and family_of(pipeline)):
            if cluster.phase != "gone" and cluster.job_name != WORKBENCH:
                by_job.setdefault(cluster.job_id, []).append(cluster)
        self._found = {job_id: (time.monotonic(), clusters) for job_id, clusters in by_job.items()}
        return list(by_job)

    def clusters(self, job_id: str) -> list[OwnCluster]:
        """More than one only if two callers sent the job at once."""
        at, found = self._found.get(job_id, (0, []))
        # That a job is lost is never said from memory: another process may have just sent it.
        if time.monotonic() - at > _FRESH_SECONDS or not any(each.phase in ("starting", "up") for each in found):
            found = self._platform.find(job_id=job_id) if job_id else []
            self._found[job_id] = time.monotonic(), found
        return found

    def forget(self, job_id: str) -> None:
        self._found.pop(job_id, None)

    def job(self, job_id: str) -> Job | None:
        """None if no cluster has it, and none will."""
        return self._best(job_id)[0]

    def client(self, job_id: str) -> RestClient | None:
        """Of the JobManager that has the job."""
        clusters = [each for each in self.clusters(job_id) if each.phase in ("starting", "up")]
        cluster = clusters[0] if len(clusters) == 1 else self._best(job_id)[1]
        return self._client(cluster) if cluster and cluster.phase == "up" else None

    def last_words(self, job_id: str) -> str | None:
        for cluster in self.clusters(job_id):
            if cluster.phase != "up":
                return cluster.fault or "its cluster is being removed"
            if crash := self._platform.earlier_crash(cluster):
                return crash
            for failure in self._client(cluster).failures(job_id):
                return failure.cause.removeprefix("java.lang.IllegalStateException: ")
        return None

    def close(self) -> None:
        for twin in self._twins.values():
            with suppress(FlinkCdcError):
                self._platform.remove(twin)
        for client in self._clients.values():
            client.close()

    def _best(self, job_id: str) -> tuple[Job | None, OwnCluster | None]:
        clusters = self.clusters(job_id)
        seen = [(job, cluster) for cluster in clusters if (job := self._job_on(cluster))]
        job, cluster = max(seen, key=lambda each: each[0].has_started, default=(None, None))
        if job and job.has_started:
            self._note_twins(each for each in clusters if each is not cluster)
        return job, cluster

    def _note_twins(self, clusters: Iterable[OwnCluster]) -> None:
        self._twins.update((each.name, each) for each in clusters if each.phase != "gone")

    def _job_on(self, cluster: OwnCluster) -> Job | None:
        if cluster.phase in ("doomed", "gone"):
            return None
        job = self._ask(cluster) if cluster.phase == "up" else None
        if job is None:
            return Job(
                id=cluster.job_id,
                name=cluster.job_name,
                state=JobState.INITIALIZING,
                changed_at=cluster.since,
                seen_at=time.time(),
                started_at=cluster.since,
                obstacle=cluster.fault,
            )
        if job.name == _NO_JOB:
            return self._stand_in(job, cluster)
        if job.is_alive and not job.has_slots:
            return replace(job, obstacle=self._platform.task_manager_fault(cluster, job.seen_at - job.changed_at))
        return job

    def _ask(self, cluster: OwnCluster) -> Job | None:
        try:
            return self._client(cluster).job(cluster.job_id)
        except Unreachable:
            self.forget(cluster.job_id)
            raise

    def _stand_in(self, job: Job, cluster: OwnCluster) -> Job | None:
        """Unless the program itself failed, an earlier JobManager may have run the job, and left state."""
        failures = self._client(cluster).failures(job.id)
        if not failures:
            raise Unreachable(f"{cluster.name} has yet to say why it has no job.")
        return replace(job, name=cluster.job_name) if _PROGRAM_FAILED in failures[0].cause else None

    def _client(self, cluster: OwnCluster) -> RestClient:
        key = cluster.name, cluster.rest_url
        if key not in self._clients:
            self._clients[key] = self._platform.connect(cluster)
        self._clients[key].keep_secret(*self.secrets)
        return self._clients[key]
