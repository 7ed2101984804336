"""The clients of one caller, each opened when it is first needed."""

from __future__ import annotations

from contextlib import ExitStack, closing, suppress

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.jobs.systems import open_target
from airflow_provider_flinkcdc.jobs.target import Target
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.mirror import Mirror


class Servers:
    def __init__(self, connections: Connections) -> None:
        self.connections = connections
        self._open = ExitStack()
        self._databases: dict[tuple[str, str], Database] = {}
        self._targets: dict[str, Target] = {}
        self._clusters: dict[str, RestClient] = {}
        self._gateways: dict[str, GatewayClient] = {}

    def source(self, conn_id: str) -> Database:
        return self._database("source", conn_id)

    def target(self, conn_id: str) -> Target:
        """Never the source's session, even for the same connection: the two hold transactions at once."""
        if conn_id not in self._targets:
            self._targets[conn_id] = self._open.enter_context(closing(open_target(self.connections.database(conn_id))))
        return self._targets[conn_id]

    def cluster(self, conn_id: str) -> RestClient:
        if conn_id not in self._clusters:
            self._clusters[conn_id] = self._open.enter_context(closing(RestClient(self.connections.cluster(conn_id))))
        return self._clusters[conn_id]

    def cluster_of(self, mirror: Mirror) -> RestClient:
        """A client that keeps the mirror's passwords out of the failures that it reports."""
        cluster = self.cluster(mirror.flink_conn_id)
        # An old revision's job must be stoppable after its connections have been renamed.
        with suppress(DeclarationError):
            cluster.keep_secret(self.source(mirror.source_conn_id).address.password)
        with suppress(DeclarationError):
            for secret in self.target(mirror.target_conn_id).secrets:
                cluster.keep_secret(secret)
        return cluster

    def databases_of(self, mirror: Mirror) -> tuple[Database, Target]:
        """The source and the target, once it is certain that the connections still lead to them."""
        source, target = self.source(mirror.source_conn_id), self.target(mirror.target_conn_id)
        for database, identity in ((source, mirror.source_identity), (target, mirror.target_identity)):
            if database.identity() != identity:
                raise Refused(
                    f"{mirror.name}: {database.address} leads to another server or database than the pipeline was"
                    " deployed on, so it was not used. Point it back, or run `flinkcdc resync` to start again there."
                )
        return source, target

    def reader_of(self, mirror: Mirror, replica_conn_id: str | None) -> Database:
        """What a backfill reads."""
        source, _ = self.databases_of(mirror)
        return self._database("replica", replica_conn_id) if replica_conn_id else source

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
