"""Picks the client that takes a cluster's SQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import NO_SCRIPT, STATEMENT_TIMEOUT, SqlSession
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.runtimes.jars.jar_session import JarSession, needs_the_jar
from airflow_provider_flinkcdc.runtimes.session.pyflink import PyFlinkSession


class SqlClient:
    """The gateway, if there is one. Python functions take PyFlink, and all else the provider's jar."""

    def __init__(self, address: ClusterAddress, *, statement_timeout: float = STATEMENT_TIMEOUT) -> None:
        self._address = address
        self._timeout = statement_timeout
        self._cluster = RestClient(address)
        self._gateway = GatewayClient(address, statement_timeout=statement_timeout) if address.gateway_url else None

    def session(self, script: Script = NO_SCRIPT) -> SqlSession:
        """A new session, in which the script's setup runs before anything else."""
        if script.python_files:
            return PyFlinkSession(self._address, script, self._timeout)
        if self._gateway is None or needs_the_jar(script):
            return JarSession(lambda: self._cluster, script, self._timeout)
        return self._gateway.session(script)

    def close(self) -> None:
        self._cluster.close()
        if self._gateway:
            self._gateway.close()
