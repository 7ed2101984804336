"""The clients of one caller, each opened when it is first needed."""

from __future__ import annotations

from contextlib import ExitStack, closing

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.mirror import Mirror


class Servers:
    def __init__(self, connections: Connections) -> None:
        self.connections = connections
        self._open = ExitStack()
        self._databases: dict[tuple[str, str], Database] = {}
        self._clusters: dict[str, RestClient] = {}
        self._gateways: dict[str, GatewayClient] = {}

    def source(self, conn_id: str) -> Database:
        return self._database("source", conn_id)

    def target(self, conn_id: str) -> Database:
        """Never the source's session, even for the same connection: the two hold transactions at once."""
        return self._database("target", conn_id)

    def cluster(self, conn_id: str) -> RestClient:
        if conn_id not in self._clusters:
            self._clusters[conn_id] = self._open.enter_context(closing(RestClient(self.connections.cluster(conn_id))))
        return self._clusters[conn_id]

    def cluster_of(self, mirror: Mirror) -> RestClient:
        """A client that keeps the mirror's passwords out of the failures that it reports."""
        cluster = self.cluster(mirror.flink_conn_id)
        source, target = self.source(mirror.source_conn_id), self.target(mirror.target_conn_id)
        cluster.keep_secret(source.address.password, target.address.password)
        return cluster

    def gateway(self, conn_id: str) -> GatewayClient:
        if conn_id not in self._gateways:
            self._gateways[conn_id] = self._open.enter_context(closing(GatewayClient(self.cluster(conn_id).address)))
        return self._gateways[conn_id]

    def close(self) -> None:
        self._open.close()

    def _database(self, side: str, conn_id: str) -> Database:
        if (side, conn_id) not in self._databases:
            database = open_database(self.connections.database(conn_id))
            self._databases[side, conn_id] = self._open.enter_context(database)
        return self._databases[side, conn_id]
