"""Hooks for a `flinkcdc` connection: the JobManager's REST API and the SQL Gateway."""

from __future__ import annotations

from contextlib import closing
from functools import cached_property
from typing import Any

from airflow.sdk import BaseHook

from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError
from airflow_provider_flinkcdc.model.flink_jobs import Cluster, Job
from airflow_provider_flinkcdc.runtimes.registry import open_runtime


class _ClusterHook(BaseHook):
    conn_name_attr = "flink_conn_id"
    default_conn_name = "flinkcdc_default"
    conn_type = "flinkcdc"
    hook_name = "Flink CDC"

    def __init__(self, flink_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.flink_conn_id = flink_conn_id

    @cached_property
    def _address(self) -> ClusterAddress:
        return AirflowConnections().cluster(self.flink_conn_id)


class FlinkCdcRestHook(_ClusterHook):
    """Talks to a Flink cluster's JobManager.

    :param flink_conn_id: A connection of type `flinkcdc`.
    """

    def get_conn(self) -> RestClient:
        """A new client of a session cluster, for the caller to close."""
        if self._address.settings:
            raise DeclarationError(
                f"Connection {self.flink_conn_id} has a cluster for each job, and no one JobManager."
            )
        return RestClient(self._address)

    def overview(self) -> Cluster:
        with closing(self.get_conn()) as client:
            return client.overview()

    def jobs(self) -> list[Job]:
        with closing(open_runtime(self._address)) as runtime:
            return runtime.jobs()

    def job(self, job_id: str) -> Job | None:
        """None if the cluster does not know the job, or has forgotten it."""
        with closing(open_runtime(self._address)) as runtime:
            return runtime.job(job_id)

    def cancel(self, job_id: str) -> None:
        """Asks for the job to be cancelled, without a savepoint, and does not wait."""
        with closing(open_runtime(self._address)) as runtime:
            runtime.cancel(job_id)

    def test_connection(self) -> tuple[bool, str]:
        """Serves the connection form's Test button, so it tries the SQL Gateway too, if there is one."""
        try:
            with closing(open_runtime(self._address)) as runtime:
                answer = runtime.describe()
        except FlinkCdcError as error:
            return False, str(error)
        if not self._address.gateway_url:
            return True, answer
        works, gateway = FlinkCdcSqlGatewayHook(self.flink_conn_id).test_connection()
        return works, f"{answer} {gateway}"


class FlinkCdcSqlGatewayHook(_ClusterHook):
    """Runs Flink SQL through a cluster's SQL Gateway.

    :param flink_conn_id: A connection of type `flinkcdc`, with the extra `gateway_url`.
    """

    def get_conn(self) -> GatewayClient:
        """A new client, for the caller to close."""
        return GatewayClient(self._address)

    def version(self) -> str:
        with closing(self.get_conn()) as client:
            return client.version()

    def run(self, *statements: str) -> list[tuple[Any, ...]]:
        """Runs the statements in order in one session, and returns the rows of the last."""
        rows: list[tuple[Any, ...]] = []
        with closing(self.get_conn()) as client, client.session() as session:
            for statement in statements:
                rows = session.execute(statement)
        return rows

    def test_connection(self) -> tuple[bool, str]:
        try:
            return True, f"SQL Gateway {self.version()} answers."
        except FlinkCdcError as error:
            return False, f"The SQL Gateway fails: {error}"
