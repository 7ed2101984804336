"""Deploy, stop and savepoint."""

import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile, Resync, Savepoint, Stop
from tests.support.clusters import fake_in_ci
from tests.support.mirror import MirrorUnderTest, create_items, writing


def test_a_pipeline_converges_through_start_redeploy_stop_and_resume_under_writes(mirror, source, target):
    create_items(source)
    create_items(source, "group")
    tables = ["items", "group"]
    assert mirror.plan(tables).action == "start"
    assert target.rows("SHOW TABLES") == []

    with writing(source, tables):
        first = mirror.deploy(tables)
        again = mirror.deploy(reversed(tables))
        assert (again.changed, again.job_id, mirror.live_jobs()) == (False, first.job_id, [first.job_id])
        mirror.wait()
        # A row that only a second copy would fix shows that later jobs go on from the state.
        source.run("INSERT INTO items VALUES (9000, 'witness', 0)")
        mirror.wait()
        target.run("UPDATE items SET label = 'untouched' WHERE id = 9000")

        plan = mirror.plan(tables, parallelism=2)
        assert (plan.action, plan.changes) == ("redeploy", ("Change parallelism from 4 to 2.",))
        second = mirror.run(Deploy(pipeline=mirror.declare(tables, parallelism=2), expect=plan.hash))
        assert mirror.cluster.checkpoints(second.job_id).restored_from == second.savepoint

        assert mirror.run(Savepoint()).savepoint != second.savepoint
        assert mirror.live_jobs() == [second.job_id]

        mirror.run(Stop())
        assert not mirror.run(Reconcile()).changed
        status = mirror.status()
        assert (status.wanted, status.job_state, status.phase, mirror.live_jobs()) == (
            "stopped",
            "FINISHED",
            "stopped",
            [],
        )
        with pytest.raises(NotCaughtUp, match="stopped"):
            mirror.wait()
        assert mirror.plan(tables, parallelism=2).action == "resume"
        mirror.deploy(tables, parallelism=2)

    assert target.rows("SELECT label FROM items WHERE id = 9000") == [("untouched",)]
    source.run("DELETE FROM items WHERE id = 9000")
    mirror.assert_converged(*tables)
    status, history = mirror.streaming(), mirror.history()
    assert (status.wanted, status.job_state, status.revision) == ("running", "RUNNING", 2)
    assert [entry.kind for entry in history.operations] == ["deploy", "stop", "savepoint", "deploy", "deploy"]
    assert [revision.number for revision in history.revisions] == [2, 1]
    assert len(history.restore_points) == 3


@fake_in_ci
def test_a_failed_savepoint_fails_the_deploy_and_leaves_the_one_job_running(mirror, source, tmp_path):
    create_items(source)
    (tmp_path / "file").touch()
    job = mirror.deploy(savepoint_dir=(tmp_path / "file" / "savepoints").as_uri()).job_id

    with pytest.raises(OperationFailed, match=r"savepoint failed.*goes on running"):
        mirror.deploy(savepoint_dir=(tmp_path / "file" / "savepoints").as_uri(), parallelism=2)

    assert mirror.live_jobs() == [job]
    assert mirror.status().revision == 1
    # Mending the directory is itself a deploy, so its savepoint must go to the new one.
    with writing(source):
        mirror.deploy()
    mirror.assert_converged()


@pytest.mark.slow
def test_a_revision_that_does_not_start_gives_way_to_the_one_before(mirror, source, tmp_path):
    create_items(source)
    mirror.deploy()
    (tmp_path / "file").touch()

    with (
        writing(source),
        pytest.raises(OperationFailed, match=r"Revision 2 did not start.*Revision 1 runs again") as error,
    ):
        mirror.deploy(checkpoint_dir=(tmp_path / "file" / "checkpoints").as_uri())

    assert "\tat " not in str(error.value)
    assert mirror.status().revision == 1
    mirror.assert_converged()


def test_reconcile_brings_back_a_cancelled_job_from_its_retained_checkpoint(mirror, source):
    create_items(source)
    mirror.deploy()
    mirror.wait()
    with writing(source):
        mirror.cancel_jobs()
        assert mirror.status().phase == "dead"
        with pytest.raises(NotCaughtUp, match=r"dead.*reconcile"):
            mirror.wait()
        report = mirror.run(Reconcile())

    assert "/chk-" in mirror.cluster.checkpoints(report.job_id).restored_from
    mirror.assert_converged()


@fake_in_ci
def test_a_job_that_the_cluster_has_forgotten_goes_on_from_its_savepoint_or_names_resync(
    mirror, source, tmp_path, cluster, monkeypatch
):
    def forget_the_job():
        mirror.cancel_jobs()
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger, ledger:
            ledger.execute("UPDATE flinkcdc_pipelines SET state = json_set(state, '$.job_id', ?)", [uuid.uuid4().hex])

    create_items(source)
    mirror.deploy()
    forget_the_job()
    with pytest.raises(OperationFailed, match=r"state is lost.*resync"):
        mirror.run(Reconcile())
    assert mirror.live_jobs() == []

    mirror.run(Resync(pipeline=mirror.declare()))
    restarted = mirror.deploy(restart=True)
    assert restarted.revision == 2
    with writing(source):
        forget_the_job()
        assert (mirror.status().phase, mirror.status().job_state) == ("dead", None)
        with monkeypatch.context() as patch, pytest.raises(Refused, match="may still be running"):  # noqa: PT012
            patch.setenv("AIRFLOW_CONN_FLINK", cluster.airflow_json.replace("127.0.0.1", "localhost"))
            mirror.run(Reconcile())
        report = mirror.run(Reconcile())

    assert mirror.cluster.checkpoints(report.job_id).restored_from == restarted.savepoint
    mirror.assert_converged()


@pytest.mark.slow
def test_two_pipelines_that_start_at_once_on_one_server_share_no_server_id(mirror, source, target):
    create_items(source)
    create_items(source, "other")
    pipelines = {"items": mirror, "other": MirrorUnderTest(source, target)}
    pipelines["other"].name = f"{mirror.name}_other"

    with writing(source, list(pipelines)), ThreadPoolExecutor() as pool, closing(pipelines["other"].cluster):
        jobs = list(pool.map(lambda table: pipelines[table].deploy([table], parallelism=2).job_id, pipelines))
        for pipeline in pipelines.values():
            pipeline.wait()

    for table, pipeline in pipelines.items():
        pipeline.wait()
        pipeline.assert_equal(table)
    assert sorted(mirror.live_jobs()) == sorted(jobs)
    assert not [failure for job in jobs for failure in mirror.cluster.failures(job) if "server_id" in failure.cause]


@fake_in_ci
def test_a_job_of_the_same_name_from_another_ledger_is_never_doubled(mirror, source, monkeypatch, tmp_path):
    create_items(source)
    job = mirror.deploy().job_id
    monkeypatch.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", f'{{"conn_type": "sqlite", "host": "{tmp_path}/other.db"}}')

    with pytest.raises(Refused, match=f"Job {job}.*does not know it"):
        mirror.deploy()

    assert mirror.live_jobs() == [job]
