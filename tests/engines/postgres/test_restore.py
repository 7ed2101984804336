"""The PostgreSQL reader, on a server that nothing else writes to: any other write hides a skipped change."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import requests

from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Resync, Retire, Stop
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from sandbox.flink import Flink
from sandbox.lifetime import run_directory
from sandbox.postgres import Postgres
from tests.support.clusters import logs_of
from tests.support.examples import same_rows
from tests.support.stack import ScratchDatabase, scratch_database
from tests.support.waiting import wait_until

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t VALUES (1, 10), (2, 20)
"""
ROWS = "SELECT id, v FROM t"
OWN_SLOT = "FROM pg_replication_slots WHERE database = current_database()"
TOTALS = """
    CREATE TABLE t (id INT, v INT, PRIMARY KEY (id) NOT ENFORCED) WITH (
        'connector' = 'postgres-cdc', 'airflow.conn-id' = 'quiet', 'table-name' = 't', 'slot.name' = '{slot}',
        'decoding.plugin.name' = 'pgoutput', 'scan.incremental.snapshot.enabled' = 'true',
        'scan.startup.mode' = '{startup}');
    CREATE TABLE totals (id INT, n BIGINT, PRIMARY KEY (id) NOT ENFORCED)
    WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'totals');
    SET 'table.exec.state.ttl' = 'no duration';
    RESET 'table.exec.state.ttl';
    INSERT INTO totals SELECT v, COUNT(*) FROM t GROUP BY v
"""


@pytest.fixture(scope="module")
def quiet_server():
    with run_directory() as directory, Postgres(directory) as server:
        admin = ScratchDatabase(**vars(server.address), name="postgres")
        admin.run("ALTER SYSTEM SET autovacuum = off")
        admin.run("SELECT pg_reload_conf()")
        yield server.address


@pytest.fixture
def quiet(quiet_server, examples):
    with scratch_database(quiet_server) as database:
        database.run(TABLE)
        examples.connect(quiet=database.airflow_json)
        yield database
        for example in examples.opened:
            example.cancel_jobs()


def settle(pipeline, database):
    """Waits until the job's state is at the very end of the WAL, where the next change will start."""
    at_the_end = f"SELECT 1 {OWN_SLOT} AND confirmed_flush_lsn = pg_current_wal_insert_lsn()"
    wait_until(lambda: database.rows(at_the_end), what="the reader to reach the end of the WAL")
    (job,) = pipeline.live_jobs()
    for _ in range(2):
        pipeline.cluster.take_checkpoint(job, trigger := uuid.uuid4().hex)
        wait_until(lambda: pipeline.cluster.trigger(job, "checkpoints", trigger).done)


def copy(database, ids, v):
    """COPY logs a page of rows as one record, so they share a position."""
    with closing(database.connect()) as connection, connection.cursor().copy("COPY t FROM STDIN") as rows:
        for key in ids:
            rows.write_row((key, v))


def drop_the_connection(database):
    assert database.rows(f"SELECT pg_terminate_backend(active_pid) {OWN_SLOT} AND active") == [(True,)]


def test_no_change_is_lost_at_a_restore_or_at_a_dropped_connection(examples, quiet):
    mirror = examples.mirror("quiet", "mysql_warehouse", ["t"])
    mirror.settings = {"checkpoint_interval": 1}
    mirror.deploy()
    mirror.wait()
    settle(mirror, quiet)
    mirror.run(Stop())
    quiet.run("INSERT INTO t VALUES (11, 0)")
    quiet.run("INSERT INTO t VALUES (12, 0)")
    examples.warehouse.run("UPDATE t SET v = -1 WHERE id = 1")

    mirror.deploy()
    mirror.wait()

    # A second copy would have fixed the first row.
    assert sorted(examples.warehouse.rows(ROWS)) == [(1, -1), (2, 20), (11, 0), (12, 0)]
    examples.warehouse.run("UPDATE t SET v = 10 WHERE id = 1")

    settle(mirror, quiet)
    drop_the_connection(quiet)
    copy(quiet, range(20, 30), 0)
    mirror.wait()

    same_rows(quiet, examples.warehouse, ROWS)


def test_the_password_is_in_no_log_and_a_retired_mirror_has_no_session(examples, quiet, cluster):
    login = replace(quiet, user=quiet.name, password=uuid.uuid4().hex)
    quiet.run(f"CREATE ROLE {login.user} LOGIN SUPERUSER PASSWORD '{login.password}'")
    # Enough for several chunks.
    quiet.run("INSERT INTO t SELECT n, n FROM generate_series(3, 17000) n")
    examples.connect(quiet=login.airflow_json)
    mirror = examples.mirror("quiet", "mysql_warehouse", ["t"])
    mirror.deploy()
    mirror.wait()
    (job,) = mirror.live_jobs()

    mirror.run(Retire())

    same_rows(quiet, examples.warehouse, ROWS)
    paths = ("", "/plan", "/config", "/exceptions", "/jobmanager/config")
    answers = "".join(requests.get(f"{cluster.rest_url}/jobs/{job}{path}").text for path in paths)
    logs = logs_of(cluster)
    assert (job in answers, job in logs) == (True, True)
    leaks = [login.password in text for text in (answers, logs)]
    assert leaks == [False, False]
    sessions = f"SELECT application_name, query FROM pg_stat_activity WHERE usename = '{login.user}'"
    wait_until(lambda: not quiet.rows(sessions), timeout=60, what=f"the end of {quiet.rows(sessions)}")


@pytest.mark.slow
def test_a_transaction_that_is_open_during_the_copy_arrives(examples, quiet):
    mirror = examples.mirror("quiet", "mysql_warehouse", ["t"])
    # Only a slot that is there already can be used while a transaction is open.
    mirror.deploy()

    def copy_waits():
        reports = (mirror_jar.report(mirror.cluster, job) for job in mirror.live_jobs())
        return any(copy.waiting_for for report in reports if report for copy in report.copies)

    with ThreadPoolExecutor(1) as thread, closing(quiet.connect()) as connection:
        with connection.transaction():
            connection.execute("INSERT INTO t VALUES (3, 30); UPDATE t SET v = 11 WHERE id = 1")
            resync = thread.submit(mirror.run, Resync(pipeline=mirror.declare()))
            wait_until(copy_waits)
        resync.result()
    mirror.wait()

    same_rows(quiet, examples.warehouse, ROWS)


@pytest.mark.slow
def test_a_cluster_that_takes_no_jars_refuses_the_deploy(examples, quiet, tmp_path):
    with Flink(tmp_path, systems=["postgres"], few_rows=True, config={"web.submit.enable": "false"}) as flink:
        examples.connect(flink=flink.address.airflow_json)
        mirror = examples.mirror("quiet", "mysql_warehouse", ["t"])

        with pytest.raises(Refused, match=r"web\.submit\.enable: true"):
            mirror.deploy()

        assert (mirror.live_jobs(), quiet.rows(f"SELECT 1 {OWN_SLOT}")) == ([], [])
        examples.opened.remove(mirror)


@pytest.mark.slow
@pytest.mark.parametrize("startup", ["initial", "latest-offset"])
def test_a_scripts_aggregate_counts_each_change_once(examples, quiet, startup):
    def assert_counted():
        """The last row's group arrives last."""
        quiet.run(f"INSERT INTO t VALUES ({(last := next(ends))}, {last})")
        wait_until(lambda: examples.warehouse.rows(f"SELECT 1 FROM totals WHERE id = {last}"), timeout=120)
        same_rows(quiet, examples.warehouse, "SELECT v, COUNT(*) FROM t GROUP BY v", "SELECT id, n FROM totals")

    ends = iter(range(-1, -9, -1))
    if startup == "latest-offset":
        quiet.run("DELETE FROM t")
    examples.warehouse.run("CREATE TABLE totals (id INT PRIMARY KEY, n BIGINT)")
    pipeline = examples.script(TOTALS.format(slot=examples.prefix, startup=startup), checkpoint_interval=1)
    pipeline.deploy()
    wait_until(lambda: quiet.rows(f"SELECT 1 {OWN_SLOT} AND active AND slot_name = '{examples.prefix}'"))
    assert_counted()

    # The state is just after a transaction's last change, and an older transaction has yet to commit.
    with closing(quiet.connect()) as connection, connection.transaction():
        connection.execute("INSERT INTO t VALUES (3, 30)")
        assert_counted()
        pipeline.run(Stop())
    pipeline.deploy()
    assert_counted()

    # The state is within one transaction, and most likely among rows that share a position.
    copy(quiet, range(100, 300_000), 40)
    wait_until(lambda: examples.warehouse.rows("SELECT 1 FROM totals WHERE id = 40"))
    pipeline.run(Stop())
    assert examples.warehouse.rows("SELECT n < 299900 FROM totals WHERE id = 40") == [(1,)]
    pipeline.deploy()
    assert_counted()
