"""The clients of one caller, each opened when it is first needed."""

from __future__ import annotations

from contextlib import ExitStack, closing

from airflow_provider_flinkcdc.engines.registry import open_database, open_source, open_target, source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.hashing import secret_of
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


class Servers:
    def __init__(self, connections: Connections) -> None:
        self.connections = connections
        self._open = ExitStack()
        self._databases: dict[tuple[str, str], Database] = {}
        self._targets: dict[str, Target] = {}
        self._runtimes: dict[str, Runtime] = {}
        self._passwords: dict[str, str] = {}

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
        target.runtime = lambda: self.runtime(owner.flink_conn_id)
        return target

    def swept(self, conn_id: str) -> Database:
        """A custom pipeline's target."""
        return self._database("target", conn_id)

    def runtime(self, conn_id: str) -> Runtime:
        if conn_id not in self._runtimes:
            self._runtimes[conn_id] = self._open.enter_context(closing(open_runtime(self.connections.cluster(conn_id))))
        return self._runtimes[conn_id]

    def databases_of(self, mirror: Mirror) -> tuple[Database, Target]:
        """The source and the target, once it is certain that the connections still lead to them."""
        source, target = self.source(mirror.source_conn_id), self.target_of(mirror)
        are_the_same = self.goes_on(mirror, source, target), target.identity() == mirror.target_identity
        if not are_the_same[0] and source.carries_on(mirror.source_identity):
            raise Refused(
                f"{mirror.name}: {source.address} leads to a server that lacks transactions which the stream has"
                f" applied, so it was not used. If they are lost: {RESYNC}"
            )
        for address, is_the_same in zip((source.address, target.address), are_the_same, strict=True):
            if not is_the_same:
                raise Refused(
                    f"{mirror.name}: {address} leads to another server or database than the pipeline was"
                    f" deployed on, so it was not used. Point it back. Or, to start again there: {RESYNC}"
                )
        return source, target

    @staticmethod
    def goes_on(mirror: Mirror, source: Database, target: Target) -> bool:
        """Whether this is the mirror's source, or a promoted replica with all that the target has got from that."""
        if source.identity() == mirror.source_identity:
            return True
        if not source.carries_on(mirror.source_identity):
            return False
        position = target.recorded_position(mirror.name)
        return position is None or source_for(source.address).has_logged(mirror, source, position)

    def reader_of(self, mirror: Mirror, replica_conn_id: str | None) -> Database:
        """What a backfill reads."""
        source, _ = self.databases_of(mirror)
        return self._database("replica", replica_conn_id) if replica_conn_id else source

    def hash_key_of(self, mirror: Mirror) -> str:
        return secret_of(mirror.hash_key, self.password) if mirror.hash_key else ""

    def close(self) -> None:
        self._open.close()

    def password(self, conn_id: str) -> str:
        if conn_id not in self._passwords:
            self._passwords[conn_id] = self.connections.password(conn_id)
        return self._passwords[conn_id]

    def _database(self, side: str, conn_id: str) -> Database:
        if (side, conn_id) not in self._databases:
            database = (open_database if side == "target" else open_source)(self.connections.database(conn_id))
            database.passwords = self.password
            self._databases[side, conn_id] = self._open.enter_context(database)
        return self._databases[side, conn_id]
