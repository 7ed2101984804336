"""Databases that last for one test."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import psycopg
import pymysql
from pymysql.constants import CLIENT

from sandbox.addresses import DatabaseAddress
from tests.support.waiting import wait_until

Params = Sequence[Any] | Mapping[str, Any] | None


@dataclass(frozen=True)
class ScratchDatabase(DatabaseAddress):
    """One database on a server. Each call has a connection of its own, so threads may share it."""

    name: str

    @property
    def airflow_json(self) -> str:
        """The value of an AIRFLOW_CONN_* variable."""
        return self.airflow_json_for(self.name)

    def connect(self) -> Any:
        """A new pymysql or psycopg connection, in autocommit and in UTC."""
        login = {"host": self.host, "port": self.port, "user": self.user, "password": self.password}
        if self.engine == "postgres":
            return psycopg.connect(
                **login, dbname=self.name, autocommit=True, connect_timeout=30, options="-c timezone=UTC"
            )
        return pymysql.connect(
            **login,
            database=self.name,
            autocommit=True,
            connect_timeout=30,
            # Setting up TLS takes a hundred times as long as the rest, and most calls make a connection.
            ssl_disabled=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
            init_command="SET time_zone = '+00:00'",
        )

    def run(self, sql: str, params: Params = None) -> None:
        """Run one statement, or several separated by `;` if there are no params."""
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(sql.strip(), params)
            # MySQL reports a later statement's error only when its result is read.
            while cursor.nextset():
                pass

    def rows(self, sql: str, params: Params = None) -> list[tuple[Any, ...]]:
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(sql, params)
            return list(cursor.fetchall())


@contextmanager
def own_user(database: ScratchDatabase, password: str | None = None) -> Iterator[ScratchDatabase]:
    """A MySQL user with every privilege, dropped afterwards.

    A job whose sessions are not in UTC needs one, since Flink CDC would lend them to the user's other jobs.
    """
    login = replace(database, user=database.name, password=password or database.password)
    database.run(f"CREATE USER {login.user} IDENTIFIED BY %s", [login.password])
    try:
        database.run(f"GRANT ALL ON *.* TO {login.user}")
        yield login
    finally:
        database.run(f"DROP USER {login.user}")


@contextmanager
def scratch_database(server: DatabaseAddress) -> Iterator[ScratchDatabase]:
    """A new, empty database, dropped afterwards."""
    admin = ScratchDatabase(**vars(server), name="postgres" if server.engine == "postgres" else "mysql")
    database = ScratchDatabase(**vars(server), name=f"test_{uuid.uuid4().hex[:12]}")
    admin.run(f"CREATE DATABASE {database.name}")
    try:
        yield database
    finally:
        if server.engine == "postgres":
            slots = f"FROM pg_replication_slots WHERE database = '{database.name}' AND active"
            wait_until(lambda: not admin.rows(f"SELECT pg_terminate_backend(active_pid) {slots}"), what="idle slots")
            admin.run(f"DROP DATABASE IF EXISTS {database.name} WITH (FORCE)")
        else:
            # A transaction that the test left open would otherwise block the drop for a year.
            admin.run(f"SET lock_wait_timeout = 30, foreign_key_checks = 0; DROP DATABASE IF EXISTS {database.name}")
