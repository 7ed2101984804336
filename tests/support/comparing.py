"""Checks between two scratch databases, and stand-ins for the stream."""

import threading
import time
from contextlib import closing, contextmanager

from airflow_provider_flinkcdc.checks.check import run_check
from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.ledger.journal import Suspects
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.requests import Check

PAIRINGS = [("mysql", "mysql"), ("mysql", "postgres"), ("postgres", "mysql"), ("postgres", "postgres")]


def address(database, conn_id="scratch"):
    login = {name: getattr(database, name) for name in ("engine", "host", "port", "user", "password")}
    return DatabaseAddress(conn_id=conn_id, database=database.name, **login)


def numbers(database, count):
    """A subquery whose column `n` runs from 1 to `count`."""
    if database.engine == "postgres":
        return f"(SELECT generate_series(1, {count})::bigint AS n) numbers"
    digits = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10))
    places = range(len(str(count - 1)))
    value = " + ".join(f"p{place}.d * {10**place}" for place in places)
    tables = ", ".join(f"({digits}) p{place}" for place in places)
    return f"(SELECT 1 + {value} AS n FROM {tables} WHERE {value} < {count} ORDER BY 1) numbers"


class Sides:
    """A source and a target. The table is `t` unless a pipeline's `tables` says otherwise."""

    def __init__(self, source, target, **others):
        self.source, self.target = source, target
        self._databases = {"source": source, "target": target, **others}

    def database(self, conn_id):
        return address(self._databases[conn_id], conn_id)

    def run(self, sql):
        self.source.run(sql)
        self.target.run(sql)

    def fill(self, count, columns="id BIGINT PRIMARY KEY, v INT", values="n, n", table="t"):
        for database in (self.source, self.target):
            database.run(
                f"CREATE TABLE {table} ({columns}); INSERT INTO {table} SELECT {values} FROM {numbers(database, count)}"
            )

    def pipeline(self, options=None, **fields):
        fields.setdefault("tables", [{"name": "t", "check": options or {}}])
        connections = {"flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}
        return MirrorPipeline(name="shop", **connections, **fields)

    def outcome(self, pipeline=None, *, stream=None, suspects=None, on_progress=lambda *_: None, **request):
        request = Check(**{"seed": 1, **request})
        return run_check(
            pipeline or self.pipeline(), request, self, stream=stream, suspects=suspects or {}, on_progress=on_progress
        )

    def check(self, options=None, **request):
        """The verdict on `t`."""
        return self.outcome(self.pipeline(options), **request).result.tables[0]

    @contextmanager
    def opened(self, pipeline=None):
        """The first three arguments of `sweep_step` and `rewrite`."""
        with open_database(self.database("source")) as source, open_database(self.database("target")) as target:
            yield source, target, resolve_table(pipeline or self.pipeline(), 0, source)


def suspecting(*ids):
    return {"t": Suspects(key_columns=("id",), keys=[(str(id_),) for id_ in ids])}


def counts(table):
    return table.missing, table.extra, table.different


class ScriptedStream:
    """Calls `on_wait` with each wait's number, from 1."""

    basis = "A scripted stream."

    def __init__(self, on_wait=lambda number: None, disturbed=lambda: False):
        self.waits = 0
        self.disturbed = disturbed
        self._on_wait = on_wait

    def catch_up(self, timeout):
        self.waits += 1
        self._on_wait(self.waits)


class LaggingStream:
    """Writes to `t (id, v)` in the source at a steady rate, and replays the writes on the target in late bursts.

    `next_write` returns `(id, v)`, or `(id, None)` for a delete. Both databases are MySQL.
    """

    basis = "A replaying thread."

    def __init__(self, sides, next_write, *, rate=500, lag=0.08):
        self.written = 0
        self._applied = 0
        self._log = []
        self._log_lock = threading.Lock()
        self._progress = threading.Condition()
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._write, args=(sides.source, next_write, rate)),
            threading.Thread(target=self._replay, args=(sides.target, lag)),
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def catch_up(self, timeout):
        with self._log_lock:
            wait = self.written
        with self._progress:
            assert self._progress.wait_for(lambda: self._applied >= wait, timeout)

    def disturbed(self):
        return False

    def _write(self, database, next_write, rate):
        began = time.monotonic()
        with closing(database.connect()) as connection:
            while not self._stop.wait(0.005):
                due = min(100, int((time.monotonic() - began) * rate) - self.written)
                writes = [next_write() for _ in range(due)]
                with self._log_lock:
                    _apply(connection, writes)
                    self._log += writes
                    self.written += due

    def _replay(self, database, lag):
        with closing(database.connect()) as connection:
            while True:
                through = self.written
                if self._stop.wait(lag):
                    return
                _apply(connection, self._log[self._applied : through])
                with self._progress:
                    self._applied = through
                    self._progress.notify_all()


def _apply(connection, writes):
    latest = dict(writes)
    with connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO t (id, v) VALUES (%s, %s) ON DUPLICATE KEY UPDATE v = VALUES(v)",
            [write for write in latest.items() if write[1] is not None],
        )
        if deleted := [key for key, value in latest.items() if value is None]:
            cursor.execute("DELETE FROM t WHERE id IN %s", [deleted])
