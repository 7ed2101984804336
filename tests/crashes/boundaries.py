"""Where a caller touches the world: Flink, the ledger, the two databases and the clock. Faults are injected here."""

import re
import sqlite3
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg
import pymysql
import pytest
import requests

from tests.fake_flink.network import in_process
from tests.fake_flink.rest import error

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE", "CREATE", "ALTER", "DROP", "TRUNCATE")


class Killed(BaseException):
    """Unwinds a caller that got `kill -9`. Each boundary raises it again, so no cleanup code has any effect."""


class Disconnected(Exception):
    """The connection broke."""


class BadGateway(Exception):
    """A 5xx reply. For a database, the connection broke."""


@dataclass(frozen=True)
class Effect:
    server: str
    what: str
    lasts: bool = True
    """Leases and gateway sessions do not: they expire. Nor does an uploaded jar, which is sent again if need be."""

    def __str__(self):
        return f"{self.server}: {self.what}"


@contextmanager
def boundaries(world, endpoint):
    """`world.caller` is told `before` and `after` each effect, and asked to `breathe` at every other contact."""

    def sleep(seconds):
        world.caller.breathe()
        # A sleep may always take longer than it was asked to. Fewer polls make cheaper cases.
        world.pass_time(seconds and max(seconds, 1))

    with pytest.MonkeyPatch.context() as patch, in_process(_flink(world, endpoint)):
        patch.setattr(time, "sleep", sleep)
        patch.setattr(time, "monotonic", lambda: world.cluster.now)
        patch.setattr(sqlite3.dbapi2, "connect", _ledger(world))
        patch.setattr(pymysql, "connect", _mysql(world))
        patch.setattr(psycopg, "connect", _postgres(world))
        yield


def _flink(world, endpoint):
    def handle(method, path, body):
        world.caller.breathe()
        effect = _flink_effect(method, path, body)
        if effect is None:
            return endpoint(method, path, body)
        try:
            world.caller.before(effect)
            reply = endpoint(method, path, body)
            world.caller.after()
        except Disconnected:
            raise requests.ReadTimeout from None
        except BadGateway:
            return error(503, "Service unavailable.")
        return reply

    return handle


def _flink_effect(method, path, body):
    if path == "/v1/sessions":
        return Effect("flink", "open a session", lasts=False)
    if path.startswith("/v1/"):
        submits = body and body["statement"].startswith("EXECUTE")
        return Effect("flink", "submit") if submits else None
    if method == "GET" or "/coordinators/" in path:
        return None
    if path.startswith("/jars/"):
        return Effect("flink", "submit") if path.endswith("/run") else Effect("flink", f"{method} a jar", lasts=False)
    return Effect("flink", f"{method} {re.sub('[0-9a-f]{32}', 'JOB', path)}")


@contextmanager
def _failing_with(failure):
    try:
        yield
    except (Disconnected, BadGateway):
        raise failure from None


def _ledger(world):
    """One effect is one transaction that writes."""
    broken = sqlite3.OperationalError("disk I/O error")

    class Cursor(sqlite3.Cursor):
        def execute(self, sql, parameters=()):
            if threading.current_thread() is not threading.main_thread():
                # Renewals go by the real clock. They would keep the lease of a stalled caller on a slow machine.
                raise broken
            world.caller.breathe()
            if sql.lstrip().startswith(_WRITES) and not self.connection.in_transaction:
                is_lease = sql.startswith("UPDATE flinkcdc_pipelines SET lease_token")
                what = "take or release the lease" if is_lease else " ".join(sql.split())[:40]
                with _failing_with(broken):
                    world.caller.before(Effect("ledger", what, lasts=not is_lease))
            return super().execute(sql, parameters)

    class Connection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(Cursor)

        def commit(self):
            if self.in_transaction:
                world.caller.breathe()
                super().commit()
                with _failing_with(broken):
                    world.caller.after()

    def connect(*arguments, **options):
        connection = Connection(*arguments, **options)
        connection.create_function("JULIANDAY", 1, lambda _: world.cluster.now / 86400 + 2440587.5)
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
        return connection

    return connect


def _mysql(world):
    """One effect is one statement that writes, or one transaction."""

    class Connection(pymysql.Connection):
        in_transaction = False

        def query(self, sql, unbuffered=False):
            world.caller.breathe()
            alone = sql.startswith(_WRITES) and not self.in_transaction
            with _failing_with(pymysql.OperationalError(2013, "Lost connection to MySQL server during query")):
                if alone or sql == "BEGIN":
                    world.caller.before(Effect("mysql", re.sub("[0-9a-f]{32}", "TOKEN", " ".join(sql.split()))[:50]))
                count = super().query(sql, unbuffered)
                self.in_transaction = sql == "BEGIN" or (self.in_transaction and sql != "COMMIT")
                if alone or sql == "COMMIT":
                    world.shop.notice(sql)
                    world.caller.after()
            return count

    def connect(**options):
        world.caller.breathe()
        # A TLS handshake would take longer than all of a case's statements.
        return Connection(**options, ssl_disabled=True)

    return connect


def _postgres(world):
    """As a source, in which one effect is one statement that writes, or that creates or drops a slot."""

    class Cursor(psycopg.Cursor):
        def execute(self, sql, params=None, **options):
            world.caller.breathe()
            writes = sql.startswith(_WRITES) or "_replication_slot(" in sql
            with _failing_with(psycopg.OperationalError("server closed the connection unexpectedly")):
                if writes:
                    world.caller.before(Effect("postgres", re.sub(r"flinkcdc_shop_\w+", "NAME", sql)[:60]))
                if "_replication_slot" in sql:
                    world.shop.tasks.show_slot()
                super().execute(sql, params, **options)
                if writes:
                    world.shop.notice_in_postgres(sql)
                    world.caller.after()
            return self

    def connect(**options):
        world.caller.breathe()
        return psycopg.Connection.connect(**options, cursor_factory=Cursor)

    return connect
