"""When the world changes under a pipeline, it stops and says why."""

import os

import pytest

from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Stop
from sandbox.mysql import MySQL
from tests.support.mirror import create_items, wired_mirror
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
