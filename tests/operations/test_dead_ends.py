"""When the world changes under a pipeline, it stops and says why."""

import os
import re
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Stop
from sandbox.mysql import MySQL
from tests.support.mirror import create_items, wired_mirror, writing
from tests.support.stack import scratch_database
from tests.support.waiting import wait_until


def test_a_log_purged_during_a_stop_is_diagnosed_and_resync_recovers(target, flink_cluster, tmp_path):
    with (
        MySQL(tmp_path / "mysql") as server,
        scratch_database(server.address) as source,
        wired_mirror(source, target, flink_cluster, tmp_path) as mirror,
    ):
        create_items(source)
        mirror.deploy()
        mirror.wait()
        mirror.run(Stop())
        source.run("DELETE FROM items WHERE id > 100; FLUSH BINARY LOGS; UPDATE items SET amount = 0")

        def purged():
            source.run(f"PURGE BINARY LOGS TO '{source.rows('SHOW BINARY LOGS')[-1][0]}'")
            return len(source.rows("SHOW BINARY LOGS")) == 1

        wait_until(purged, what="the old reader to let go of the log")
        with pytest.raises(OperationFailed, match=r"has purged.*resync"):
            mirror.deploy()
        assert mirror.live_jobs() == []

        mirror.run(Resync(pipeline=mirror.declare()))
        mirror.assert_converged()


def test_connections_may_be_renamed_but_not_pointed_elsewhere(mirror, source, target, make_database, monkeypatch):
    create_items(source)
    elsewhere = make_database("mysql")
    create_items(elsewhere, rows=3)
    mirror.deploy()
    mirror.wait()

    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_SOURCE", elsewhere.airflow_json)
        with pytest.raises(Refused, match=r"connection source.*another server or database"):
            mirror.run(Backfill())
    mirror.assert_equal()

    for name in ("SOURCE", "FLINK"):
        monkeypatch.setenv(f"AIRFLOW_CONN_NEW_{name}", os.environ[f"AIRFLOW_CONN_{name}"])
        monkeypatch.delenv(f"AIRFLOW_CONN_{name}")
    assert mirror.deploy(source_conn_id="new_source", flink_conn_id="new_flink").savepoint
    mirror.assert_converged()

    mirror.cancel_jobs()
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", elsewhere.airflow_json)
    with pytest.raises(Refused, match=r"connection target.*another server or database"):
        mirror.run(Reconcile())
    assert mirror.live_jobs() == []


def test_a_job_that_crash_loops_on_a_changed_password_needs_only_a_deploy(
    mirror, source, target, monkeypatch, tmp_path
):
    def set_password(password):
        target.run(f"ALTER USER {mirror.name} IDENTIFIED BY %s", [password])
        monkeypatch.setenv("AIRFLOW_CONN_TARGET", replace(target, user=mirror.name, password=password).airflow_json)

    create_items(source)
    target.run(f"CREATE USER {mirror.name}; GRANT ALL ON {target.name}.* TO {mirror.name}")
    set_password("f1rst'; --")
    first = mirror.deploy().job_id
    mirror.wait()

    set_password("sec0nd'; --")
    for (session,) in target.rows("SELECT id FROM information_schema.processlist WHERE user = %s", [mirror.name]):
        target.run(f"KILL {session}")
    with writing(source):
        wait_until(lambda: len(mirror.cluster.failures(first)) > 2, timeout=120, what="the job to keep failing")
        assert mirror.status().phase == "failing"
        with pytest.raises(Refused, match=r"keeps failing.*Access denied"):
            mirror.run(Reconcile())
        mirror.deploy()

    mirror.assert_converged()
    assert not re.search(rb"f1rst|sec0nd", (tmp_path / "ledger.db").read_bytes())
    target.run(f"DROP USER {mirror.name}")
