"""A mirror pipeline on real databases, wired up through AIRFLOW_CONN_* variables."""

import json
import random
import re
import time
import uuid
from contextlib import closing, contextmanager

import pymysql
import pytest
from pymysql.constants.ER import NO_SUCH_THREAD

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Check, Deploy
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from tests.support.background import in_background
from tests.support.waiting import wait_until

TIMEOUT = 240


def create_items(database, table="items", rows=200):
    database.run(
        f"CREATE TABLE `{table}` (id BIGINT PRIMARY KEY, label VARCHAR(40), amount INT NOT NULL DEFAULT 0);"
        f"SET cte_max_recursion_depth = {rows + 1};"
        f"INSERT INTO `{table}` WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
        " SELECT i, CONCAT('item ', i), i % 97 FROM n"
    )


@contextmanager
def writing(database, tables=("items",), *, keys=300, per_second=200, hot_share=0.0):
    """Inserts, updates and deletes rows of `create_items` tables, until the block ends. Yields the statements run."""
    statements = []

    def write(done):
        chance = random.Random(7)
        with closing(database.connect()) as connection, connection.cursor() as cursor:
            started = time.monotonic()
            while not done.wait(max(0, started + len(statements) / per_second - time.monotonic())):
                table, key = chance.choice(tables), chance.randint(1, keys)
                statement = chance.choice(
                    [
                        f"INSERT IGNORE INTO `{table}` (id, label) VALUES ({key}, 'new {len(statements)}')",
                        f"UPDATE `{table}` SET amount = amount + 1 WHERE id = {key}",
                        f"DELETE FROM `{table}` WHERE id = {key}",
                    ]
                )
                if chance.random() < hot_share:
                    # Back and forth between two values, which two reads can mistake for standing still.
                    statement = f"UPDATE `{table}` SET amount = 1 - SIGN(amount) WHERE id = {keys + key % 2 + 1}"
                cursor.execute(statement)
                statements.append(statement)

    with in_background(write):
        yield statements
    assert statements


def cut_the_jobs_connections(target):
    if target.engine == "postgres":
        ours = "datname = current_database() AND application_name = 'flinkcdc'"
        target.rows(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")
        return
    java = "SELECT processlist_id FROM performance_schema.session_connect_attrs WHERE attr_value = 'MySQL Connector/J'"
    for (session,) in target.rows(
        f"SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id IN ({java})"
    ):
        kill_session(target, session)


def kill_session(database, session):
    try:
        database.run(f"KILL {session}")
    except pymysql.OperationalError as error:
        # The job closes its other connections once the first is cut.
        if error.args[0] != NO_SUCH_THREAD:
            raise


class MirrorUnderTest:
    def __init__(self, source, target):
        self.name = f"shop_{uuid.uuid4().hex[:8]}"
        self.source, self.target = source, target
        self.cluster = open_runtime(AirflowConnections().cluster("flink"))

    def declare(self, tables=("items",), **settings):
        connections = {"flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}
        return MirrorPipeline(name=self.name, tables=list(tables), **connections | settings)

    def control(self, caller="a test"):
        return Control(self.name, AirflowConnections(), caller)

    def run(self, request, timeout=TIMEOUT):
        with self.control() as control:
            return control.run(request, timeout=timeout)

    def deploy(self, tables=("items",), *, restart=False, **settings):
        return self.run(Deploy(pipeline=self.declare(tables, **settings), restart=restart))

    def plan(self, tables=("items",), **settings):
        with self.control() as control:
            return control.plan(self.declare(tables, **settings))

    def wait(self, timeout=TIMEOUT, tables=()):
        with self.control() as control:
            return control.wait(timeout=timeout, tables=tables)

    def assert_wait_says(self, pattern, tables=(), error=NotCaughtUp):
        """Of a wait that cannot end. What a short one knows by its deadline depends on the machine."""

        def says_it():
            with pytest.raises(error) as failure:
                self.wait(1, tables)
            return re.search(pattern, str(failure.value))

        wait_until(says_it, what=f"a wait to say {pattern}")

    def status(self):
        with self.control() as control:
            return control.status()

    def streaming(self):
        """Its status, once the job passes the source's position within the seconds that `status` gives it."""
        return wait_until(lambda: (status := self.status()).phase == "streaming" and status, what="the phase streaming")

    def history(self):
        with self.control() as control:
            return control.history()

    def check(self, pipeline=None, **options):
        with self.control() as control:
            return control.check(pipeline or self.declare(), Check(**options))

    def live_jobs(self):
        return [job.id for job in self.cluster.jobs(self.name) if job.is_alive and job.name.startswith(self.name)]

    def assert_equal(self, *tables):
        for table in tables or ("items",):
            query = f"SELECT * FROM `{table}` ORDER BY 1"
            assert self.target.rows(query) == self.source.rows(query), table

    def assert_converged(self, *tables):
        self.wait()
        self.assert_equal(*tables)
        assert len(self.live_jobs()) == 1

    def cancel_jobs(self):
        for job_id in self.live_jobs():
            self.cluster.cancel(job_id)
        wait_until(lambda: not self.live_jobs(), timeout=120, what="the jobs to end")


@contextmanager
def wired_mirror(source, target, cluster, directory):
    with pytest.MonkeyPatch.context() as patch:
        ledger = json.dumps({"conn_type": "sqlite", "host": str(directory / "ledger.db")})
        patch.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", ledger)
        patch.setenv("AIRFLOW_CONN_FLINK", cluster.airflow_json)
        patch.setenv("AIRFLOW_CONN_SOURCE", source.airflow_json)
        patch.setenv("AIRFLOW_CONN_TARGET", target.airflow_json)
        mirror = MirrorUnderTest(source, target)
        with closing(mirror.cluster):
            try:
                yield mirror
            finally:
                mirror.cancel_jobs()


def pairs(*quick):
    """Runs a test with the fixture `pair` on each source and target. Only these are in `make test`."""
    names = [f"{source} to {target}" for source in ("mysql", "postgres") for target in ("mysql", "postgres")]
    marked = [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in names]
    return pytest.mark.parametrize("pair", marked, indirect=True)


@pytest.fixture
def pair(request, make_database, flink_cluster, tmp_path):
    with wired_mirror(*map(make_database, request.param.split(" to ")), flink_cluster, tmp_path) as wired:
        yield wired


@pytest.fixture
def mirror(source, target, cluster, tmp_path):
    with wired_mirror(source, target, cluster, tmp_path) as wired:
        yield wired
