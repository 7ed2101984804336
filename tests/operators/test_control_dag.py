"""The control DAG, and what the generated DAGs do about failures."""

import json
from contextlib import closing

import pytest

from airflow_provider_flinkcdc import MirrorPipeline, pipeline_dags
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.refusals import Refusals
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.requests import Deploy
from airflow_provider_flinkcdc.operators import FlinkCdcResyncOperator
from sandbox.ports import free_port
from tests.support.clusters import fake_in_ci

pytestmark = fake_in_ci


def edited(store):
    return MirrorPipeline(**store.pipeline.model_dump() | {"checkpoint_interval": 7})


def refusals_of(store):
    with closing(Store(AirflowConnections().database("flinkcdc_ledger"))) as ledger:
        return [each.refusal for each in Refusals(ledger, store.pipeline.name).newest(50)]


def test_stop_and_resume_leave_an_edit_undeployed_and_end_caught_up(store, run_dag):
    control = pipeline_dags(edited(store), deferrable=False)["control"]

    assert run_dag(control, {"action": "stop"}).tasks == {"control": "success", "caught_up": "skipped"}
    assert store.live_jobs() == []
    store.source.run("UPDATE orders SET note = 'cell-while-stopped' WHERE id = 1")
    assert run_dag(control, {"action": "resume"}).tasks == {"control": "success", "caught_up": "success"}

    assert store.unequal_ids() == set()
    with store.control() as handle:
        assert handle.plan(store.pipeline).action == "nothing"


@pytest.mark.parametrize(
    ("conf", "complaint"),
    [
        ({"action": "resync"}, "It deletes the target's rows that the source lacks"),
        ({"action": "retire", "confirm": "another"}, "needs the pipeline's name"),
        ({"action": "stop", "to": 1}, "`to` does not go with `stop`"),
        ({"action": "adopt", "job_id": "the last one"}, "`job_id`: String should match"),
        ({"action": "rollback", "revision": 1}, "no param `revision`"),
    ],
)
def test_a_refused_action_changes_nothing_is_not_retried_and_is_on_record(store_servers, run_dag, conf, complaint):
    before = store_servers.operations()

    run = run_dag(pipeline_dags(store_servers.pipeline)["control"], conf)

    assert (run.state, run.tries["control"]) == ("failed", 1)
    assert store_servers.operations() == before
    refusal = refusals_of(store_servers)[0]
    assert (refusal.verb, refusal.reason) == (conf["action"], run.errors["control"])
    assert complaint in refusal.reason


@pytest.mark.slow
def test_a_server_that_is_away_is_tried_again_and_is_on_record_once(store, run_dag, monkeypatch):
    there, before = store.source.airflow_json, len(refusals_of(store))
    monkeypatch.setenv("AIRFLOW_CONN_SOURCE", json.dumps(json.loads(there) | {"port": free_port()}))

    def come_back(context):
        if context["ti"].try_number == 2:
            monkeypatch.setenv("AIRFLOW_CONN_SOURCE", there)

    run = run_dag(pipeline_dags(store.pipeline, default_args={"on_retry_callback": come_back})["deploy"])

    assert (run.state, run.tries["deploy"]) == ("success", 3)
    assert len(refusals_of(store)) == before + 1


@pytest.mark.slow
@pytest.mark.parametrize(("default_args", "tries"), [({}, 1), ({"retries": 1}, 2)])
def test_a_delete_that_needs_consent_is_retried_only_if_retries_were_asked_for(store, run_dag, default_args, tries):
    store.target.run("INSERT INTO orders SELECT a.id * 100 + b.id, 'stray' FROM items a, items b WHERE a.id < 4")

    run = run_dag(pipeline_dags(store.pipeline, default_args=default_args)["backfill"], {"tables": ["orders"]})

    assert (run.state, run.tries["backfill"]) == ("failed", tries)
    assert "No row was deleted" in run.errors["backfill"]


@pytest.mark.slow
def test_adopt_leaves_the_pipelines_own_job_alone_and_refuses_a_second_one(store, run_dag):
    control, before = pipeline_dags(store.pipeline, deferrable=False)["control"], store.live_jobs()

    own = run_dag(control, {"action": "adopt"})
    other = run_dag(control, {"action": "adopt", "job_id": "a" * 32})

    assert own.tasks == {"control": "success", "caught_up": "success"}
    assert own.xcoms["control", "return_value"]["message"].startswith("Nothing to adopt")
    assert f"runs job {before[0]} already" in other.errors["control"]
    assert store.live_jobs() == before


@pytest.mark.slow
def test_a_task_that_is_lost_after_its_resync_does_not_resync_again(store, run_task):
    class Lost(FlinkCdcResyncOperator):
        def execute(self, context):
            summary = super().execute(context)
            if context["ti"].try_number == 1:
                raise ConnectionError
            return summary

    before = len(store.operations())

    run = run_task(Lost, pipeline=store.pipeline, deferrable=False)

    assert (run.state, run.tries["task"]) == ("success", 2)
    assert len(store.operations()) == before + 1


@pytest.mark.slow
def test_savepoint_rollback_resync_and_retire(store, run_dag):
    def act(action, **form):
        run = run_dag(pipeline_dags(store.pipeline, deferrable=False)["control"], {"action": action, **form})
        assert run.state == "success", run.errors
        return run.xcoms["control", "return_value"]

    name, deployed = store.pipeline.name, act("savepoint")
    assert deployed["savepoint"]
    with store.control() as control:
        control.run(Deploy(pipeline=edited(store)), timeout=240)
    assert act("rollback", to=deployed["revision"], confirm=name)["message"].startswith("Rolled back")
    store.target.run("INSERT INTO orders VALUES (999, 'stray')")
    act("resync", confirm=name)
    assert store.unequal_ids() == set()
    assert not act("reconcile")["changed"]
    act("retire", confirm=name)
    assert store.live_jobs() == []
