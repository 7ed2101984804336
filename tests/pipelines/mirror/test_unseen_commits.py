"""A commit that waits for a replica is in the log, and no query shows it yet. A copy must not go by without it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_flinkcdc.checks.repair import rewrite
from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from sandbox.postgres import Postgres
from tests.support.mirror import wired_mirror
from tests.support.stack import scratch_database
from tests.support.waiting import wait_until

TABLES = "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY, v INT); INSERT INTO b VALUES (1, 10)"


def install_semi_sync(source):
    if not source.rows("SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'rpl_semi_sync_source'"):
        source.run("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")


def semi_sync_controls(source):
    return (
        lambda: source.rows("SELECT 1 FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'"),
        lambda: source.run("SET GLOBAL rpl_semi_sync_source_enabled = OFF"),
    )


def add_a_table_while_its_commit_waits(mirror, stuck_update, is_waiting, let_it_through):
    source, target = mirror.source, mirror.target
    with ThreadPoolExecutor(1) as thread:
        update = thread.submit(source.run, stuck_update)
        try:
            wait_until(is_waiting, what="the commit to wait")
            assert source.rows("SELECT v FROM b") == [(10,)]
            job_id = mirror.deploy(["a", "b"]).job_id
            assert [copy.table for copy in mirror_jar.report(mirror.cluster, job_id).copies] == ["b"]
        finally:
            let_it_through()
        update.result()
    mirror.wait()
    assert target.rows("SELECT v FROM b") == [(11,)]


def repair_while_a_commit_waits(mirror, stuck_update, is_waiting, let_it_through):
    """The target is ahead of what the source shows, which a comparison takes for a difference."""
    source, target = mirror.source, mirror.target
    with ThreadPoolExecutor(1) as thread:
        update = thread.submit(source.run, stuck_update)
        try:
            wait_until(is_waiting, what="the commit to wait")
            wait_until(lambda: target.rows("SELECT v FROM b") == [(12,)], what="the stream to write it")
            with (
                mirror.control() as control,
                open_database(AirflowConnections().database("source")) as origin,
                open_database(AirflowConnections().database("target")) as copy,
                pytest.raises(Rejected, match="may be waiting for a replica"),
            ):
                rewrite(origin, copy, control.deployed().table("b"), [("1",)])
        finally:
            let_it_through()
        update.result()
    assert target.rows("SELECT v FROM b") == [(12,)]


@pytest.mark.parametrize("gtids", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_copy_of_mysql_waits_for_it(gtids, own_mysql, target, flink_cluster, tmp_path):
    with scratch_database(own_mysql.address) as source, wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        if gtids:
            modes = "; ".join(f"SET GLOBAL gtid_mode = {mode}" for mode in ("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"))
            source.run(f"SET GLOBAL enforce_gtid_consistency = ON; {modes}")
        install_semi_sync(source)
        source.run(TABLES)
        mirror.deploy(["a"])
        source.run("SET GLOBAL rpl_semi_sync_source_timeout = 600000, GLOBAL rpl_semi_sync_source_enabled = ON")

        add_a_table_while_its_commit_waits(
            mirror,
            "UPDATE b SET v = 11",
            *semi_sync_controls(source),
        )


@pytest.mark.slow
def test_a_copy_and_a_repair_of_postgres_wait_for_it(run_dir, target, flink_cluster, tmp_path):
    with (
        Postgres(run_dir / "waits-for-a-standby") as server,
        scratch_database(server.address) as source,
        wired_mirror(source, target, flink_cluster, tmp_path) as mirror,
    ):
        source.run(TABLES)
        for setting in ("synchronous_commit = local", "synchronous_standby_names = absent"):
            source.run(f"ALTER SYSTEM SET {setting}")
        source.run("SELECT pg_reload_conf()")
        mirror.deploy(["a"])
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

        controls = (
            lambda: source.rows(f"SELECT 1 {waiting}"),
            lambda: source.run(f"SELECT pg_cancel_backend(pid) {waiting}"),
        )

        add_a_table_while_its_commit_waits(mirror, "SET synchronous_commit = on; UPDATE b SET v = 11", *controls)
        repair_while_a_commit_waits(mirror, "SET synchronous_commit = on; UPDATE b SET v = 12", *controls)


@pytest.mark.slow
def test_a_copy_waits_for_a_prepared_xa_transaction(own_mysql, target, flink_cluster, tmp_path):
    with scratch_database(own_mysql.address) as source, wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        source.run(TABLES)
        mirror.deploy(["a"])

        add_a_table_while_its_commit_waits(
            mirror,
            "XA START 'x'; UPDATE b SET v = 11; XA END 'x'; XA PREPARE 'x'",
            lambda: source.rows("XA RECOVER"),
            lambda: source.run("XA COMMIT 'x'"),
        )


@pytest.mark.slow
def test_a_repair_beside_the_stream_does_not_undo_one_of_mysql(own_mysql, target, flink_cluster, tmp_path):
    with scratch_database(own_mysql.address) as source, wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        install_semi_sync(source)
        source.run(TABLES)
        mirror.deploy(["b"])
        mirror.wait()
        source.run("SET GLOBAL rpl_semi_sync_source_timeout = 600000, GLOBAL rpl_semi_sync_source_enabled = ON")

        repair_while_a_commit_waits(mirror, "UPDATE b SET v = 12", *semi_sync_controls(source))
