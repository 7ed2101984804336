"""Picks the client that takes a cluster's SQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import STATEMENT_TIMEOUT, SqlSession
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.runtimes.session.jar_session import JarSession, needs_the_jar
from airflow_provider_flinkcdc.runtimes.session.pyflink import PyFlinkSession, interpreter


class SqlClient:
    """The gateway, unless a script needs the provider's jar or Python functions, or only PyFlink is at hand."""

    def __init__(self, address: ClusterAddress, *, statement_timeout: float = STATEMENT_TIMEOUT) -> None:
        self._address = address
        self._timeout = statement_timeout
        has_only_pyflink = not address.gateway_url and interpreter(address)
        self._gateway = None if has_only_pyflink else GatewayClient(address, statement_timeout=statement_timeout)

    def session(self, script: Script | None = None) -> SqlSession:
        """A new session, in which the script's setup runs before anything else."""
        if script and needs_the_jar(script):
            return JarSession(self._address, script, self._timeout)
        if self._gateway is None or (script and script.python_files):
            return PyFlinkSession(self._address, script, self._timeout)
        return self._gateway.session(script)

    def close(self) -> None:
        if self._gateway:
            self._gateway.close()
