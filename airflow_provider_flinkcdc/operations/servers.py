"""The clients of one caller, each opened when it is first needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.databases.hashing import secret_of
from airflow_provider_flinkcdc.flink.clients import SqlClient
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.jobs.credentials import secrets_of
from airflow_provider_flinkcdc.jobs.programs.files import written_secrets
from airflow_provider_flinkcdc.jobs.systems import open_target
from airflow_provider_flinkcdc.jobs.target import Target
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition


class Servers:
    def __init__(self, connections: Connections) -> None:
        self.connections = connections
        self._open = ExitStack()
        self._databases: dict[tuple[str, str], Database] = {}
        self._targets: dict[str, Target] = {}
        self._clusters: dict[str, RestClient] = {}
        self._gateways: dict[str, SqlClient] = {}
        self._passwords: dict[str, str] = {}
        self._masked: list[Definition] = []

    def source(self, conn_id: str) -> Database:
        return self._database("source", conn_id)

    def target(self, conn_id: str) -> Target:
        """Never the source's session, even for the same connection: the two hold transactions at once."""
        if conn_id not in self._targets:
            self._targets[conn_id] = self._open.enter_context(closing(open_target(self.connections.database(conn_id))))
        return self._targets[conn_id]

    def target_of(self, owner: Mirror | MirrorPipeline) -> Target:
        """With its cluster, through which alone a lake is reached."""
        target = self.target(owner.target_conn_id)
        target.cluster = lambda: self.cluster(owner.flink_conn_id)
        return target

    def swept(self, conn_id: str) -> Database:
        """A program's target."""
        return self._database("target", conn_id)

    def cluster(self, conn_id: str) -> RestClient:
        if conn_id not in self._clusters:
            self._clusters[conn_id] = self._open.enter_context(closing(RestClient(self.connections.cluster(conn_id))))
        return self._clusters[conn_id]

    def cluster_of(self, definition: Definition) -> RestClient:
        """A client that keeps the pipeline's passwords out of the failures that it reports."""
        cluster = self.cluster(definition.flink_conn_id)
        if definition not in self._masked:
            cluster.keep_secret(*self._secrets_of(definition))
            self._masked.append(definition)
        return cluster

    def databases_of(self, mirror: Mirror) -> tuple[Database, Target]:
        """The source and the target, once it is certain that the connections still lead to them."""
        source, target = self.source(mirror.source_conn_id), self.target_of(mirror)
        for database, identity in ((source, mirror.source_identity), (target, mirror.target_identity)):
            if database.identity() != identity:
                raise Refused(
                    f"{mirror.name}: {database.address} leads to another server or database than the pipeline was"
                    f" deployed on, so it was not used. Point it back. Or, to start again there: {RESYNC}"
                )
        return source, target

    def reader_of(self, mirror: Mirror, replica_conn_id: str | None) -> Database:
        """What a backfill reads."""
        source, _ = self.databases_of(mirror)
        return self._database("replica", replica_conn_id) if replica_conn_id else source

    def gateway(self, conn_id: str) -> SqlClient:
        if conn_id not in self._gateways:
            self._gateways[conn_id] = self._open.enter_context(closing(SqlClient(self.cluster(conn_id).address)))
        return self._gateways[conn_id]

    def hash_key_of(self, mirror: Mirror) -> str:
        return secret_of(mirror.hash_key, self._password) if mirror.hash_key else ""

    def close(self) -> None:
        self._open.close()

    def _password(self, conn_id: str) -> str:
        if conn_id not in self._passwords:
            self._passwords[conn_id] = self.connections.password(conn_id)
        return self._passwords[conn_id]

    def _secrets_of(self, definition: Definition) -> Iterator[str]:
        if isinstance(definition, Mirror):
            conn_ids: Sequence[str] = (definition.source_conn_id, definition.target_conn_id)
            with suppress(DeclarationError):
                yield self._password(definition.hash_key.conn_id) if definition.hash_key else ""
        else:
            conn_ids = definition.conn_ids
            yield from written_secrets(definition.job)
        for conn_id in conn_ids:
            # An old revision's job must be stoppable after its connections have been renamed.
            with suppress(DeclarationError):
                yield from secrets_of(self.connections.database(conn_id))

    def _database(self, side: str, conn_id: str) -> Database:
        if (side, conn_id) not in self._databases:
            database = open_database(self.connections.database(conn_id))
            database.passwords = self._password
            self._databases[side, conn_id] = self._open.enter_context(database)
        return self._databases[side, conn_id]
