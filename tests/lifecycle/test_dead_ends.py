"""When the world changes under a pipeline, it stops and says why."""

import os
import re
import shutil
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Stop
from tests.support.clusters import fake_in_ci
from tests.support.edits import assert_copied
from tests.support.mirror import create_items, kill_session, wired_mirror, writing
from tests.support.stack import scratch_database
from tests.support.waiting import wait_until


def purge_log(source):
    def purged():
        source.run(f"PURGE BINARY LOGS TO '{source.rows('SHOW BINARY LOGS')[-1][0]}'")
        return len(source.rows("SHOW BINARY LOGS")) == 1

    source.run("FLUSH BINARY LOGS")
    wait_until(purged, what="the reader to let go of the old log")


def resync_without_emptying(mirror, *tables, allow_deletes=0, **settings):
    """A row that was deleted and copied again would lose its value in the target's own column."""
    for table in tables:
        mirror.target.run(f"ALTER TABLE {table} ADD own INT; UPDATE {table} SET own = 1")
    query = "SELECT id FROM {} WHERE id > 300"
    lasting = {t: set(mirror.source.rows(query.format(t))) & set(mirror.target.rows(query.format(t))) for t in tables}

    with writing(mirror.source):
        mirror.run(Resync(pipeline=mirror.declare(tables, **settings), allow_deletes=allow_deletes))

    assert_copied(mirror, *tables)
    for table in tables:
        assert set(mirror.target.rows(f"{query.format(table)} AND own = 1")) == lasting[table] != set()
        mirror.target.run(f"ALTER TABLE {table} DROP own")


def test_an_idle_stream_outlives_a_purge_and_one_during_a_stop_is_diagnosed_for_resync(
    own_mysql, target, flink_cluster, tmp_path
):
    with scratch_database(own_mysql.address) as source, wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        create_items(source, rows=500)
        create_items(source, "unmirrored")
        job = mirror.deploy(checkpoint_interval=1).job_id
        mirror.wait()
        with writing(source, ["unmirrored"], per_second=20):
            purge_log(source)
            purged_at = wait_until(lambda: mirror.cluster.checkpoints(job).latest).id
            wait_until(lambda: mirror.cluster.checkpoints(job).latest.id > purged_at + 3, what="later checkpoints")
        mirror.deploy()

        mirror.run(Stop())
        source.run("DELETE FROM items WHERE id > 400; UPDATE items SET amount = 0")
        purge_log(source)
        with pytest.raises(OperationFailed, match=r"has purged.*resync"):
            mirror.deploy()
        assert mirror.live_jobs() == []

        resync_without_emptying(mirror, "items")


@pytest.mark.slow
def test_unlogged_deletes_and_lost_state_are_named_and_resync_recovers(mirror, source, tmp_path):
    tables, settings = ("items", "parents", "children"), {"savepoint_dir": (tmp_path / "savepoints").as_uri()}
    for table in tables:
        create_items(source, table, rows=1000)
    source.run("ALTER TABLE children ADD FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE")
    mirror.deploy(tables, **settings)
    mirror.wait()

    source.run("SET sql_log_bin = 0; DELETE FROM items WHERE id <> 400; DELETE FROM parents WHERE id > 990")
    truncated, parents, cascaded = mirror.check(mirror.declare(tables), full=True).tables
    assert (truncated.extra, parents.extra, cascaded.extra) == (999, 10, 10)
    assert re.search(r"TRUNCATE.*flinkcdc resync", truncated.causes[1])
    assert re.search(r"Cascaded deletes.*`parents`.*flinkcdc resync", cascaded.causes[1])
    resync_without_emptying(mirror, *tables, allow_deletes=999, **settings)

    mirror.run(Stop())
    shutil.rmtree(tmp_path / "savepoints")
    source.run("DELETE FROM parents WHERE id > 900; UPDATE children SET amount = -1")
    with pytest.raises(OperationFailed, match=r"state is lost.*flinkcdc resync"):
        mirror.deploy(tables, **settings)
    assert mirror.live_jobs() == []
    resync_without_emptying(mirror, *tables, **settings)


def test_rows_that_swap_unique_values_are_copied_and_a_new_key_needs_a_resync(mirror, source, target):
    create_items(source)
    source.run("ALTER TABLE items MODIFY label VARCHAR(40) NOT NULL UNIQUE")
    job = mirror.deploy().job_id
    mirror.wait()
    source.run(
        "BEGIN; UPDATE items SET label = '' WHERE id = 1; UPDATE items SET label = 'item 1' WHERE id = 2;"
        " UPDATE items SET label = 'item 2' WHERE id = 1; COMMIT"
    )
    mirror.assert_converged()

    rekeyed = [MirrorTable("items", key=["label"], target="by_label")]
    with pytest.raises(Refused, match=r"key of `items` has changed.*resync"):
        mirror.deploy(rekeyed)
    assert mirror.live_jobs() == [job]
    mirror.run(Resync(pipeline=mirror.declare(rekeyed)))
    source.run("UPDATE items SET label = 'ITEM 3' WHERE id = 3")
    assert_copied(mirror, "items", into="by_label")


@fake_in_ci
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


@fake_in_ci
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
        kill_session(target, session)
    with writing(source):
        wait_until(lambda: len(mirror.cluster.failures(first)) > 2, timeout=120, what="the job to keep failing")
        assert mirror.status().phase == "failing"
        with pytest.raises(Refused, match=r"keeps failing.*Access denied"):
            mirror.run(Reconcile())
        mirror.deploy()

    mirror.assert_converged()
    assert not re.search(rb"f1rst|sec0nd", (tmp_path / "ledger.db").read_bytes())
    target.run(f"DROP USER {mirror.name}")
