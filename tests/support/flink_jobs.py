"""Runs a mirror's scripts straight on the gateway, without the ledger, and compares tables by plain SELECT."""

import random
import uuid
from contextlib import closing, suppress

import requests

from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.jobs.feed import Piece
from airflow_provider_flinkcdc.jobs.mirror_scripts import batch_script, stream_script
from airflow_provider_flinkcdc.jobs.mysql.ddl import marker_ddl, quote, target_ddl
from airflow_provider_flinkcdc.jobs.preflight import preflight
from airflow_provider_flinkcdc.jobs.systems import open_target
from airflow_provider_flinkcdc.model.connections import ClusterAddress, DatabaseAddress
from airflow_provider_flinkcdc.model.mirror import MARKER_TABLE, Mirror, MirroredTable
from tests.support.waiting import wait_until

TERMINAL = ("FINISHED", "CANCELED", "FAILED")


def address_of(database, conn_id="mysql_test", **changes):
    login = {"host": database.host, "port": database.port, "user": database.user, "password": database.password}
    return DatabaseAddress(conn_id=conn_id, engine="mysql", **{**login, "database": database.name, **changes})


def gateway_of(cluster, **options):
    address = ClusterAddress(conn_id="flink_test", rest_url=cluster.rest_url, gateway_url=cluster.gateway_url)
    return GatewayClient(address, **options)


def mirrored(source, name, **fields):
    with open_database(address_of(source)) as database:
        table = database.describe(name)
    return MirroredTable(source=table, **{"target": name, "key": table.primary_key, **fields})


def mirror_of(tables, state_dir="/unused", **fields):
    defaults = {
        "name": f"jobs_{uuid.uuid4().hex[:8]}",
        "flink_conn_id": "flink_test",
        "source_conn_id": "mysql_source",
        "target_conn_id": "mysql_target",
        "checkpoint_interval": 0.5,
        "checkpoint_dir": f"file://{state_dir}/checkpoints",
        "savepoint_dir": f"file://{state_dir}/savepoints",
    }
    return Mirror(tables=tuple(tables), **{**defaults, **fields})


def problems_of(mirror, source, target, source_login=None, target_login=None):
    with (
        open_database(address_of(source, "mysql_source", **source_login or {})) as reading,
        closing(open_target(address_of(target, "mysql_target", **target_login or {}))) as writing,
    ):
        return preflight(mirror, reading, writing)


def create_tables(mirror, source, target):
    for table in mirror.tables:
        target.run(target_ddl(table))
    if mirror.heartbeat:
        source.run(marker_ddl(mirror.marker_table))
        target.run(marker_ddl(MARKER_TABLE))


def contents(database, name, columns):
    """The rows as the server sends them, unparsed, in no order; a FLOAT with all its digits."""
    selected = ", ".join(quote(column.name) + (" * 1e0" if column.type == "float" else "") for column in columns)
    with closing(database.connect()) as connection, connection.cursor() as cursor:
        connection.decoders = {}
        cursor.execute(f"SELECT {selected} FROM {quote(name)}")
        return set(cursor.fetchall())


def differences(table, source, target):
    """The rows that only the source has, and those that only the target has; empty if there are none."""
    theirs, ours = contents(source, table.name, table.columns), contents(target, table.target, table.columns)
    return {side: rows for side, rows in {"source": theirs - ours, "target": ours - theirs}.items() if rows}


class Jobs:
    """Cancels what it started."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._started = []

    def stream(self, mirror, source, target, *, restore_from=None, login=None):
        create_tables(mirror, source, target)
        reading, writing = (address_of(database, **login or {}) for database in (source, target))
        return self.submit(stream_script(mirror, reading, writing, random.randrange(10**6, 10**9)), restore_from)

    def start_batch(self, mirror, source, target, pieces=(), rows_per_second=None):
        """Copies every table whole, unless given pieces."""
        create_tables(mirror, source, target)
        pieces = pieces or [Piece(name, None) for name in mirror.table_names]
        return self.submit(batch_script(mirror, address_of(source), address_of(target), pieces, rows_per_second))

    def batch(self, *arguments, **options):
        """Returns once the job has ended, with the state it ended in."""
        job = self.start_batch(*arguments, **options)
        return self.end(job), job

    def end(self, job):
        return wait_until(lambda: (state := self.state(job)) in TERMINAL and state, what="the job's end")

    def submit(self, script, restore_from=None):
        job = uuid.uuid4().hex
        self._started.append(job)
        with closing(gateway_of(self._cluster)) as gateway, gateway.session(script) as session:
            session.submit(job, restore_from)
        return job

    def catch_up(self, job, mirror, source, target):
        """Returns once a marker has come through the log, and a later checkpoint has flushed every sink."""

        def marker_arrived():
            assert self.state(job) not in TERMINAL, self.failure(job)
            tokens.append(uuid.uuid4().hex)
            source.run(f"INSERT INTO {mirror.marker_table} VALUES (%s, %s, 0)", [tokens[-1], mirror.name])
            source.run(f"UPDATE {mirror.marker_table} SET written_at = 1 WHERE token = %s", [tokens[-1]])
            return target.rows(f"SELECT 1 FROM {MARKER_TABLE} WHERE token IN %s", [tokens])

        tokens = []
        try:
            wait_until(marker_arrived, what="a marker")
            begun = self._get(job, "/checkpoints")["counts"]["total"]
            wait_until(lambda: self._get(job, "/checkpoints")["counts"]["completed"] > begun - self._failed(job))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.failure(job)}") from None

    def stop(self, job, mirror):
        """Returns the savepoint's path."""
        body = {"targetDirectory": mirror.savepoint_dir}
        trigger = requests.post(self._url(job, "/stop"), json=body, timeout=30).json()["request-id"]
        outcome = wait_until(lambda: self._get(job, f"/savepoints/{trigger}").get("operation"), what="the savepoint")
        wait_until(lambda: self.state(job) in TERMINAL, what="the job to end")
        return outcome["location"]

    def cancel(self, job):
        requests.patch(self._url(job, "?mode=cancel"), timeout=30)

    def state(self, job):
        return self._get(job, "/status")["status"]

    def details(self, job):
        return self._get(job, "")

    def failure(self, job):
        entries = self._get(job, "/exceptions")["exceptionHistory"]["entries"]
        return entries[-1]["stacktrace"].rpartition("Caused by: ")[2][:1500] if entries else ""

    def close(self):
        for job in self._started:
            with suppress(requests.RequestException):
                self.cancel(job)

    def _failed(self, job):
        return self._get(job, "/checkpoints")["counts"]["failed"]

    def _url(self, job, path):
        return f"{self._cluster.rest_url}/jobs/{job}{path}"

    def _get(self, job, path):
        return requests.get(self._url(job, path), timeout=30).json()
