"""Runs a mirror's jobs straight on the cluster, without the ledger, and compares tables by plain SELECT."""

import random
import uuid
from contextlib import closing, suppress

import pytest
import requests

from airflow_provider_flinkcdc.engines.mysql.ddl import quote
from airflow_provider_flinkcdc.engines.registry import open_database, open_target, source_for
from airflow_provider_flinkcdc.engines.target import written_tables
from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.connections import ClusterAddress, DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Piece
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import (
    backfill_plan,
    stream_plan,
    with_sweeps,
    with_target_names,
)
from airflow_provider_flinkcdc.pipelines.mirror.preflight import preflight
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from tests.support.waiting import wait_until

TERMINAL = ("FINISHED", "CANCELED", "FAILED")


def address_of(database, conn_id="mysql_test", **changes):
    login = {"host": database.host, "port": database.port, "user": database.user, "password": database.password}
    return DatabaseAddress(conn_id=conn_id, engine=database.engine, **{**login, "database": database.name, **changes})


def gateway_of(cluster, **options):
    address = ClusterAddress(conn_id="flink_test", rest_url=cluster.rest_url, gateway_url=cluster.gateway_url)
    return GatewayClient(address, **options)


def rest_of(cluster):
    return RestClient(ClusterAddress(conn_id="flink_test", rest_url=cluster.rest_url))


def mirrored(source, name, **fields):
    with open_database(address_of(source)) as database:
        return _mirrored(database, name, **fields)


def every_table_of(source):
    with open_database(address_of(source)) as database:
        return [_mirrored(database, name) for name in database.table_names()]


def _mirrored(database, name, **fields):
    table, engine = database.describe(name), database.address.engine
    return MirroredTable(source=table, engine=engine, **{"target": name, "key": table.primary_key, **fields})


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
        identities = {"source_identity": reading.identity(), "target_identity": writing.identity()}
        return preflight(mirror.but(target_engine=target.engine, **identities), reading, writing)


def refusals(mirror, source, target, **logins):
    return [str(problem) for problem in problems_of(mirror, source, target, **logins) if not problem.warning]


def create_tables(mirror, target):
    """`target` is a `Target`."""
    for statement in (*map(target.creation, written_tables(mirror)), target.position_table_ddl()):
        target.run_ddl(statement)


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
        self._first_server_id = random.randrange(2**24, 2**30)
        self.rest = rest_of(cluster)

    def stream(self, mirror, source, target, *, restore_from=None, login=None):
        address, server_id = address_of(source, **login or {}), self._first_server_id
        engine = source_for(address)
        with open_database(address) as reading, closing(open_target(address_of(target, **login or {}))) as writing:
            mirror = mirror.but(source_identity=reading.identity(), target_engine=target.engine)
            create_tables(mirror, writing)
            for statement in engine.ddl(mirror, reading, server_id):
                engine.run_ddl(reading, statement)
            if slot := engine.slot(mirror, reading, server_id):
                slot.ensure()
            plan = with_sweeps(with_target_names(stream_plan(mirror, address, writing, server_id), writing), writing)
            return self.submit(plan.but(start=engine.position(mirror, reading)), restore_from)

    def start_batch(self, mirror, source, target, pieces=(), *, readers=1, rows_per_second=None):
        """Copies every table whole, unless given pieces."""
        pieces = pieces or [Piece(table=name, condition=None) for name in mirror.table_names]
        with closing(open_target(address_of(target))) as writing:
            create_tables(mirror, writing)
            pace = {"readers": readers, "rows_per_second": rows_per_second}
            return self.submit(backfill_plan(mirror, address_of(source), writing, pieces, **pace))

    def batch(self, *arguments, **options):
        """Returns once the job has ended, with the state it ended in."""
        job = self.start_batch(*arguments, **options)
        return self.end(job), job

    def end(self, job):
        return wait_until(lambda: (state := self.state(job)) in TERMINAL and state, what="the job's end")

    def submit(self, plan, restore_from=None):
        job = uuid.uuid4().hex
        self._started.append(job)
        mirror_jar.submit(self.rest, plan, job, restore_from)
        return job

    def report_once(self, job, condition, what):
        """The first report that meets the condition. A job that fails meanwhile fails the test."""

        def met():
            if (report := mirror_jar.report(self.rest, job)) is None:
                assert self.state(job) not in TERMINAL, self.failure(job)
            assert self._get(job, "/exceptions")["exceptionHistory"]["entries"] == [], self.failure(job)
            return report and condition(report) and report

        return wait_until(met, what=what)

    def pass_the_present(self, job, mirror, source):
        """The job's report, once it has copied its tables and applied all that the source has logged."""
        self.report_once(job, lambda report: not report.copies, "the copies")
        with open_database(address_of(source)) as database:
            moment = source_for(database.address).moment(mirror, database)
        return self.report_once(job, moment.is_passed, "the log")

    def catch_up(self, job, mirror, source):
        held = self.pass_the_present(job, mirror, source).held
        assert not held, "\n".join(map(str, held))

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
        for job in self._started:
            # Until then, it may hold a slot or a lock that keeps its databases from being dropped.
            with suppress(requests.RequestException, KeyError):
                self.end(job)
        self.rest.close()

    def _url(self, job, path):
        return f"{self._cluster.rest_url}/jobs/{job}{path}"

    def _get(self, job, path):
        return requests.get(self._url(job, path), timeout=30).json()


@pytest.fixture
def jobs(flink_cluster, source, target, make_database):
    """Asks for the databases so that its jobs are cancelled before those are dropped."""
    with closing(Jobs(flink_cluster)) as started:
        yield started
