"""The marker table, whose rows travel with the data to show that the stream has passed a moment."""

from __future__ import annotations

import time

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.model.mirror import MARKER_TABLE, Mirror, MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table

_LIFETIME_SECONDS = 7 * 24 * 3600


def marker_schema(name: str) -> Table:
    token = Column(name="token", type="char", full_type="char(32)", length=32, charset="ascii", collation="ascii_bin")
    pipeline = Column(
        name="pipeline",
        type="varchar",
        full_type="varchar(100)",
        length=100,
        charset="utf8mb4",
        collation="utf8mb4_bin",
    )
    written_at = Column(name="written_at", type="bigint", full_type="bigint")
    columns = tuple(column.but(nullable=False) for column in (token, pipeline, written_at))
    return Table(name=name, columns=columns, primary_key=("token",))


def marker_route(mirror: Mirror) -> MirroredTable:
    """The marker table, as one more table to mirror. It is described in MySQL's terms, whatever the source."""
    schema = marker_schema(mirror.marker_table)
    return MirroredTable(source=schema, target=MARKER_TABLE, key=schema.primary_key)


def written_tables(mirror: Mirror) -> list[MirroredTable]:
    """Each of the target's tables once."""
    tables = [shards[0].as_written for shards in mirror.by_target.values()]
    return [*tables, marker_route(mirror)] if mirror.heartbeat else tables


class Markers:
    """In the source."""

    def __init__(self, mirror: Mirror, source: Database) -> None:
        self._source = source
        self._pipeline = mirror.name
        table, *columns = map(source.dialect.fold, (mirror.marker_table, "token", "pipeline", "written_at"))
        self._table = source.relation(table)
        self._token, self._owner, self._time = map(source.quote, columns)

    def write(self, token: str) -> None:
        sql = f"INSERT INTO {self._table} ({self._token}, {self._owner}, {self._time}) VALUES (%s, %s, %s)"
        self._source.execute(sql, [token, self._pipeline, int(time.time())])

    def touch(self, token: str) -> None:
        self._source.execute(
            f"UPDATE {self._table} SET {self._time} = {self._time} + 1 WHERE {self._token} = %s", [token]
        )

    def remove(self, token: str) -> None:
        """Also those of waiters that were killed."""
        sql = f"SELECT {self._token} FROM {self._table} WHERE {self._time} < %s"
        old = self._source.rows(sql, [int(time.time()) - _LIFETIME_SECONDS])
        tokens = [token, *(stale for (stale,) in old[:100])]
        self._source.execute(
            f"DELETE FROM {self._table} WHERE {self._token} IN ({', '.join(['%s'] * len(tokens))})", tokens
        )

    def remove_all(self) -> None:
        self._source.execute(f"DELETE FROM {self._table} WHERE {self._owner} = %s", [self._pipeline])
