"""Mirrors that release 0.1.0 deployed go on with today's job."""

import hashlib
import itertools
from contextlib import contextmanager
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp, Refused
from airflow_provider_flinkcdc.model.requests import (
    Adopt,
    Backfill,
    Reconcile,
    Resync,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)
from sandbox.flink import Flink
from tests.support.background import in_background
from tests.support.earlier_release import run_release
from tests.support.mirror import create_items, wired_mirror

DEPLOY = "run(Deploy(pipeline=declare('items')))"
DEPLOY_AND_WAIT = f"{DEPLOY}; control.wait(timeout=240)"
ROWS = "SELECT id, label, amount FROM items WHERE id > 1 ORDER BY id"


def fill(source):
    source.run("CREATE TABLE items (id BIGINT PRIMARY KEY, label VARCHAR(40), amount INT)")
    source.run("INSERT INTO items VALUES " + ", ".join(f"({n}, 'item {n}', 0)" for n in range(1, 2001)))
    if source.engine == "postgres":
        source.run("ALTER TABLE items REPLICA IDENTITY FULL")


@contextmanager
def changing(source):
    """Each change is to a row of its own, so no later one makes up for a lost one."""

    def change(done):
        for n in itertools.count(2):
            source.run(
                f"INSERT INTO items VALUES ({n + 10_000}, 'new', 0); DELETE FROM items WHERE id = {2 * n};"
                f" UPDATE items SET amount = 1 WHERE id = {2 * n + 1}"
            )
            if done.wait(0.1):
                return

    with in_background(change):
        yield


def plant_witness(target):
    """Only a second copy would fix this."""
    target.run("UPDATE items SET label = 'witness' WHERE id = 1")


def assert_went_on(mirror):
    assert mirror.wait().proved
    assert mirror.target.rows(ROWS) == mirror.source.rows(ROWS)
    assert mirror.target.rows("SELECT label FROM items WHERE id = 1") == [("witness",)]
    assert len(mirror.live_jobs()) == 1
    assert not mirror.status().awaits_upgrade


@pytest.mark.parametrize(
    ("engine", "left", "verb"),
    [
        ("mysql", "running", "reconcile"),
        pytest.param("mysql", "running", "deploy", marks=pytest.mark.slow),
        pytest.param("mysql", "stopped", "deploy", marks=pytest.mark.slow),
        pytest.param("mysql", "cancelled", "reconcile", marks=pytest.mark.slow),
        pytest.param("postgres", "running", "reconcile", marks=pytest.mark.slow),
        pytest.param("postgres", "running", "deploy", marks=pytest.mark.slow),
        pytest.param("postgres", "stopped", "deploy", marks=pytest.mark.slow),
    ],
)
def test_a_mirror_goes_on_with_no_row_lost_and_no_second_copy(
    engine, left, verb, make_database, flink_cluster, tmp_path
):
    source, target = make_database(engine), make_database(engine)
    fill(source)
    if engine == "postgres":
        # That release logs this password, and other tests look for the usual one in the same log.
        source.run(f"CREATE ROLE {source.name} LOGIN SUPERUSER PASSWORD 'its own'")
        source = replace(source, user=source.name, password="its own")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        run_release(mirror.name, DEPLOY_AND_WAIT + "; run(Stop())" * (left == "stopped"))
        plant_witness(target)
        with changing(source):
            if left == "cancelled":
                mirror.cancel_jobs()
            earlier_jobs = mirror.live_jobs()
            assert mirror.status().awaits_upgrade
            assert mirror.history().operations[-1].caller == "release 0.1.0"
            with pytest.raises(NotCaughtUp, match=r"0\.1\.0.*flinkcdc deploy"):
                mirror.wait()
            for refused in (mirror.check, lambda: mirror.run(Backfill()), lambda: mirror.run(Rollback())):
                with pytest.raises(Refused, match=r"0\.1\.0.*flinkcdc deploy"):
                    refused()
            if left == "stopped":
                assert not mirror.run(Reconcile()).changed
            assert mirror.live_jobs() == earlier_jobs

            report = mirror.deploy() if verb == "deploy" else mirror.run(Reconcile())

        assert_went_on(mirror)
        assert mirror.live_jobs() == [report.job_id] != earlier_jobs
        assert report.revision == (2 if verb == "deploy" else 1)
        for side in ("source", "target"):
            assert any("`flinkcdc_heartbeat`" in each and f" in {side}." in each for each in report.warnings)
        assert source.rows("SELECT COUNT(*) FROM flinkcdc_heartbeat")
        assert not mirror.run(Reconcile()).changed


@pytest.mark.slow
def test_a_reconcile_keeps_unkeyed_hashes_and_sweeps_after_a_snapshot_that_nobody_saw_end(mirror, source, target):
    create_items(source)
    run_release(mirror.name, "run(Deploy(pipeline=declare(MirrorTable('items', hash_columns=['label']))))")
    target.run("INSERT INTO items VALUES (9000, 'left by a snapshot that began anew', 0)")

    report = mirror.run(Reconcile())
    source.run("INSERT INTO items VALUES (500, 'later', 0)")
    mirror.wait()

    assert "Stale rows removed: 1." in report.message
    query = "SELECT id, label FROM items ORDER BY id"
    assert target.rows(query) == [(n, hashlib.sha256(label.encode()).hexdigest()) for n, label in source.rows(query)]


@pytest.mark.slow
def test_the_earlier_job_runs_on_while_the_new_one_could_not(mirror, source, target, monkeypatch):
    fill(source)
    run_release(mirror.name, DEPLOY_AND_WAIT)
    plant_witness(target)
    earlier_jobs = mirror.live_jobs()
    target.run(f"CREATE USER {mirror.name}; GRANT SELECT, INSERT, UPDATE, DELETE ON {target.name}.* TO {mirror.name}")
    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_TARGET", replace(target, user=mirror.name, password="").airflow_json)
        for upgrade in (mirror.deploy, lambda: mirror.run(Reconcile())):
            with pytest.raises(Refused, match=r"(?s)nothing was changed.*CREATE.*flinkcdc_position"):
                upgrade()
    target.run(f"DROP USER {mirror.name}")
    assert mirror.live_jobs() == earlier_jobs

    with changing(source):
        assert mirror.run(Savepoint()).savepoint
        mirror.run(Stop())
        mirror.deploy()
    assert_went_on(mirror)


@pytest.mark.slow
def test_the_earlier_job_runs_on_where_the_cluster_takes_no_jars(source, target, tmp_path):
    fill(source)
    with (
        Flink(tmp_path / "flink", few_rows=True, config={"web.submit.enable": "false"}) as flink,
        wired_mirror(source, target, flink.address, tmp_path) as mirror,
    ):
        run_release(mirror.name, DEPLOY_AND_WAIT)
        earlier_jobs = mirror.live_jobs()

        for upgrade in (mirror.deploy, lambda: mirror.run(Reconcile())):
            with pytest.raises(Refused, match=r"web\.submit\.enable: true"):
                upgrade()

        assert mirror.live_jobs() == earlier_jobs != []


@pytest.mark.slow
def test_two_tables_go_on_into_postgres_whose_dates_now_take_null(source, make_database, flink_cluster, tmp_path):
    target = make_database("postgres")
    fill(source)
    source.run("CREATE TABLE posts (id INT PRIMARY KEY, day DATE NOT NULL); INSERT INTO posts VALUES (1, '2024-01-31')")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        run_release(mirror.name, DEPLOY_AND_WAIT.replace("'items'", "'items', 'posts'") + "; run(Stop())")
        plant_witness(target)
        source.run("SET sql_mode = ''; INSERT INTO posts VALUES (2, 0); DELETE FROM items WHERE id = 2")

        report = mirror.deploy(["items", "posts"])

        assert_went_on(mirror)
        assert target.rows("SELECT id, day::text FROM posts ORDER BY id") == [(1, "2024-01-31"), (2, None)]
        assert any("check --full" in warning for warning in report.warnings)


REDEPLOY = "Deploy(pipeline=declare('items', parallelism=2))"
LEFT_OPEN = {
    "alter": f"leave_open({REDEPLOY}, 'alter')",
    "savepoint": "leave_open(Savepoint(), 'savepoint', 'Taking')",
    "slice": "leave_open(Backfill(where='id > 1'), 'slice', 'Choosing the next slice')",
    "stop": f"leave_open({REDEPLOY}, 'stop', 'Stopping the job')",
    "work": "leave_open(Backfill(where='id > 1'), 'work', 'Submitting the batch job')",
    "start": f"leave_open({REDEPLOY}, 'start', 'Starting revision')",
    "verify": f"leave_open({REDEPLOY}, 'verify')",
    "undo": "leave_open(Deploy(pipeline=declare('items', checkpoint_dir='file:///dev/null/unwritable')), 'undo')",
    "sweep": f"leave_open({REDEPLOY}, 'sweep')",
    "dispose": "run(Savepoint()); leave_open(Deploy(pipeline=declare('items', keep_savepoints=1)), 'dispose')",
}


@pytest.mark.slow
@pytest.mark.parametrize("phase", LEFT_OPEN)
def test_an_operation_that_the_release_left_open_converges(mirror, source, target, phase):
    fill(source)
    run_release(mirror.name, f"{DEPLOY_AND_WAIT}; {LEFT_OPEN[phase]}")
    plant_witness(target)
    assert mirror.history().operations[0].state == "open"

    with changing(source):
        mirror.run(Reconcile())

    assert_went_on(mirror)


@pytest.mark.slow
def test_a_resync_and_a_retire_need_no_upgrade_and_an_adopt_says_what_to_do(mirror, source, tmp_path, monkeypatch):
    create_items(source)
    run_release(mirror.name, DEPLOY_AND_WAIT)
    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", f'{{"conn_type": "sqlite", "host": "{tmp_path}/new.db"}}')
        with pytest.raises(Refused, match="adopt it with that release"):
            mirror.run(Adopt(pipeline=mirror.declare()))

    mirror.run(Retire())
    assert mirror.live_jobs() == []
    source.run("DELETE FROM items WHERE id = 7")
    mirror.run(Resync(pipeline=mirror.declare()))

    mirror.assert_converged()
