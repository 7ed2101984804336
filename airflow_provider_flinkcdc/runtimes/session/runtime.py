"""A session cluster: one JobManager that outlives its jobs, reached through its REST API."""

from __future__ import annotations

from collections.abc import Mapping

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import STATEMENT_TIMEOUT, SqlSession
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoint, Cluster, Job
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar, statements, user_jar
from airflow_provider_flinkcdc.runtimes.runtime import LostJob
from airflow_provider_flinkcdc.runtimes.session import cdc_client, state_search
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient


class SessionRuntime(RestClient):
    lacking = mirror_jar.lacking
    try_mirror = mirror_jar.try_out
    start_mirror = mirror_jar.submit
    mirror_report = mirror_jar.report
    send_slice = mirror_jar.send_slice
    find_mirror_state = mirror_jar.newest_saved_state
    prepare_jar = user_jar.upload
    try_jar = user_jar.try_out
    start_jar = user_jar.submit
    forget_jars = user_jar.remove_old_uploads
    prepare_cdc_file = cdc_client.prepare
    start_cdc_file = cdc_client.submit
    execute = statements.execute
    select = statements.select

    def __init__(self, address: ClusterAddress) -> None:
        super().__init__(address)
        self._sql_clients: dict[float, SqlClient] = {}

    def describe(self) -> str:
        cluster = self.overview()
        return f"Flink {cluster.version} answers, with {cluster.slots_free} of {cluster.slots_total} slots free."

    def identity(self) -> str:
        return self.address.rest_url

    def cluster_options(self) -> dict[str, str]:
        return {}

    def jobs(self, pipeline: str | None = None) -> list[Job]:
        return super().jobs()

    def job_url(self, job_id: str) -> str:
        return f"{self.address.ui_url or self.address.rest_url}/#/job/running/{job_id}/overview"

    def own_clusters(self, pipeline: str) -> list[str]:
        return []

    def remove_cluster(self, job_id: str) -> None:
        pass

    def why_lost(self, job_id: str) -> str | None:
        return None

    def start_problems(self, slots: int, freed: int) -> list[Problem]:
        return slot_problems(self.address.conn_id, self.overview(), self.config(), slots, freed)

    def sql_session(self, script: Script, timeout: float = STATEMENT_TIMEOUT) -> SqlSession:
        return self._sql_client(timeout).session(script)

    def find_custom_state(self, lost: LostJob) -> Checkpoint | None:
        """Through SQL where there is a gateway, since such a cluster need not take jars."""
        if not self.address.gateway_url:
            return self.find_mirror_state(lost)
        return state_search.newest_saved_state(self._sql_client(STATEMENT_TIMEOUT), lost)

    def close(self) -> None:
        while self._sql_clients:
            self._sql_clients.popitem()[1].close()
        super().close()

    def _sql_client(self, timeout: float) -> SqlClient:
        if timeout not in self._sql_clients:
            self._sql_clients[timeout] = SqlClient(self.address, statement_timeout=timeout)
        return self._sql_clients[timeout]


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
