"""A pipeline changes its cluster, or its password, and keeps its state."""

import sqlite3
import uuid
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import pytest

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient
from sandbox.flink import Flink
from tests.fake_flink.running import running_cluster
from tests.support.clusters import fake_in_ci
from tests.support.edits import plant_witness, witness_stands
from tests.support.mirror import create_items, writing
from tests.support.stack import own_user
from tests.support.waiting import wait_until


@pytest.fixture
def another_cluster(cluster, fake_cluster, tmp_path):
    """Runs one of the same kind as `cluster`."""

    @contextmanager
    def real(directory):
        with Flink(directory, few_rows=True, slots=2) as flink:
            yield flink.address

    return partial(running_cluster if cluster == fake_cluster else real, tmp_path / "other")


def assert_in_step(mirror):
    mirror.wait()
    query = "SELECT * FROM items WHERE id > 0 ORDER BY id"
    assert mirror.target.rows(query) == mirror.source.rows(query)
    assert witness_stands(mirror, "items")


@fake_in_ci
def test_a_pipeline_moves_to_another_cluster_whoever_takes_each_step(mirror, source, another_cluster, monkeypatch):
    def take_a_step():
        with mirror.control() as control:
            report = control.advance(opened.id)
        assert len(mirror.live_jobs() + [job for job in other.jobs() if job.is_alive]) <= 1
        return report.state != "open" and report

    create_items(source)
    mirror.deploy()
    plant_witness(mirror, "items")
    with another_cluster() as address:
        monkeypatch.setenv("AIRFLOW_CONN_OTHER", address.airflow_json)
        assert mirror.plan(flink_conn_id="other").action == "redeploy"
        with closing(RestClient(AirflowConnections().cluster("other"))) as other, writing(source):
            with mirror.control() as control:
                opened = control.begin(Deploy(pipeline=mirror.declare(flink_conn_id="other")))
            report = wait_until(take_a_step, timeout=240, what="the move")
            assert report.state == "succeeded", report.message
            assert other.checkpoints(report.job_id).restored_from == report.savepoint
        assert mirror.live_jobs() == []
        assert_in_step(mirror)

    with pytest.raises(Refused, match="may still be running on other"):
        mirror.deploy()
    assert mirror.live_jobs() == []


@pytest.mark.slow
def test_a_cluster_that_cannot_read_the_savepoint_hands_the_pipeline_back(mirror, source, tmp_path, monkeypatch):
    create_items(source)
    mirror.deploy()
    plant_witness(mirror, "items")
    # Each process finds another folder under this path.
    unshared = "file:///proc/self/cwd/savepoints"
    with Flink(tmp_path / "other", few_rows=True, slots=2) as flink, writing(source):
        monkeypatch.setenv("AIRFLOW_CONN_OTHER", flink.address.airflow_json)
        with pytest.raises(OperationFailed, match=r"cannot read it.*Revision 1 runs again"):
            mirror.deploy(flink_conn_id="other", savepoint_dir=unshared)

    assert_in_step(mirror)
    assert len(mirror.live_jobs()) == 1


@pytest.mark.slow
def test_a_given_up_job_that_starts_late_on_the_cluster_that_was_left_is_cancelled_and_undone(
    mirror, source, target, tmp_path, monkeypatch
):
    create_items(source)
    mirror.deploy()
    late = uuid.uuid4().hex
    with Flink(tmp_path / "other", few_rows=True, slots=2) as flink:
        monkeypatch.setenv("AIRFLOW_CONN_OTHER", flink.address.airflow_json)
        mirror.deploy(flink_conn_id="other")
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger, ledger:
            ledger.execute(
                "UPDATE flinkcdc_pipelines SET state = json_set(state, '$.abandoned', json_array(?))", [late]
            )
        setup = tuple(
            f"CREATE TABLE {name} (n INT) WITH ('connector' = {options})"
            for name, options in (("ticks", "'datagen', 'rows-per-second' = '1'"), ("nowhere", "'blackhole'"))
        )
        script = Script(config={"pipeline.name": mirror.name}, setup=setup, inserts=())
        with closing(SqlClient(mirror.cluster.address)) as client, client.session(script) as session:
            session.start_job("INSERT INTO nowhere SELECT * FROM ticks", late)
        target.run("UPDATE items SET label = 'as the late job left it' WHERE id = 1")

        mirror.run(Reconcile())

        assert mirror.live_jobs() == []
        mirror.wait()
        mirror.assert_equal()


@pytest.mark.slow
def test_a_sources_new_password_takes_a_restart_and_no_new_copy(mirror, source, monkeypatch):
    create_items(source)
    with own_user(source, "f1rst") as login:
        try:
            monkeypatch.setenv("AIRFLOW_CONN_SOURCE", login.airflow_json)
            mirror.deploy()
            plant_witness(mirror, "items")
            source.run(f"ALTER USER {login.user} IDENTIFIED BY 'sec0nd'")
            monkeypatch.setenv("AIRFLOW_CONN_SOURCE", replace(login, password="sec0nd").airflow_json)
            with writing(source):
                mirror.deploy(restart=True)
            assert_in_step(mirror)
        finally:
            mirror.cancel_jobs()
