"""DAGs and single tasks through `dag.test()`."""

import json
from datetime import timedelta

import pytest

from airflow_provider_flinkcdc import MirrorPipeline, pipeline_dags
from airflow_provider_flinkcdc.model.requests import Backfill, Deploy
from airflow_provider_flinkcdc.operators import (
    FlinkCdcBackfillOperator,
    FlinkCdcCheckOperator,
    FlinkCdcDeployOperator,
    FlinkCdcResyncOperator,
    FlinkCdcRollbackOperator,
    FlinkCdcSavepointOperator,
    FlinkCdcStopOperator,
)
from airflow_provider_flinkcdc.sensors import FlinkCdcCaughtUpSensor, FlinkCdcJobSensor
from tests.support.clusters import fake_in_ci

pytestmark = fake_in_ci

RESULT = ("task", "return_value")
LINK = ("task", "_link_FlinkJobLink")


def test_the_deploy_dag_redeploys_and_ends_with_the_target_caught_up(store, run_dag):
    (before,) = store.live_jobs()
    store.source.run("UPDATE orders SET note = 'cell-new' WHERE id = 50")

    run = run_dag(pipeline_dags(store.pipeline, deferrable=False)["deploy"], {"restart": True})

    assert run.tasks == {"deploy": "success", "caught_up": "success"}
    assert store.unequal_ids() == set()
    (after,) = store.live_jobs()
    assert after != before
    assert after in run.xcoms["deploy", "_link_FlinkJobLink"]


def test_the_backfill_dag_mends_only_what_the_form_names_and_takes_its_range_as_typed(store, run_dag):
    store.target.run("DELETE FROM orders WHERE id IN (3, 30); DELETE FROM items WHERE id = 3")
    form = {"tables": ["orders"], "where": "id <= 10 AND note <> '{{ 1 / 0 }}.sql'", "max_rows_per_second": 50}

    run = run_dag(pipeline_dags(store.pipeline)["backfill"], form)

    assert run.tasks == {"backfill": "success", "caught_up": "success", "check": "success"}
    assert (store.unequal_ids("orders"), store.unequal_ids("items")) == ({30}, {3})


def test_a_failed_backfill_leaves_its_run_failed_and_the_stream_running(store, run_dag):
    run = run_dag(pipeline_dags(store.pipeline)["backfill"], {"where": "no_such_column = 1"})

    assert run.state == "failed"
    assert run.tasks == {"backfill": "failed", "caught_up": "upstream_failed", "check": "upstream_failed"}
    assert "no_such_column" in run.errors["backfill"]
    assert len(store.live_jobs()) == 1


@pytest.mark.parametrize(
    ("verb", "conf", "hint"),
    [
        ("backfill", {"wehre": "id = 1"}, "Did you mean `where`?"),
        ("deploy", {"restrat": True}, "Did you mean `restart`?"),
        ("check", {"table": ["orders"]}, "Did you mean `tables`?"),
        ("watch", {"force": True}, "It takes none."),
    ],
)
def test_an_unknown_param_is_rejected_before_anything_happens(store_servers, run_dag, verb, conf, hint):
    before = store_servers.operations()

    run = run_dag(pipeline_dags(store_servers.pipeline)[verb], conf)

    assert run.state == "failed"
    assert [hint in error for error in run.errors.values()] == [True]
    assert store_servers.operations() == before


def test_a_range_that_airflow_is_set_to_ignore_does_not_become_every_row(store_servers, run_dag, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAG_RUN_CONF_OVERRIDES_PARAMS", "False")

    run = run_dag(pipeline_dags(store_servers.pipeline)["backfill"], {"where": "id = 1"})

    assert "dag_run_conf_overrides_params" in run.errors["backfill"]


@pytest.mark.parametrize(
    ("field", "value", "native"),
    [("where", "", False), ("where", " ", False), ("where", None, False), ("where", None, True), ("tables", [], True)],
)
def test_a_template_that_renders_to_nothing_does_not_widen_a_backfill(store_servers, run_task, field, value, native):
    before = store_servers.operations()
    template = {field: "{{ params.value }}", "params": {"value": value}, "native": native}

    run = run_task(FlinkCdcBackfillOperator, pipeline=store_servers.pipeline, **template)

    assert (run.state, run.tries) == ("failed", {"task": 1})
    assert f"`{field}` came out as" in run.errors["task"]
    assert store_servers.operations() == before


@pytest.mark.parametrize(
    ("operator", "arguments", "complaint"),
    [
        (FlinkCdcDeployOperator, {"pipeline": "missing.yaml"}, "missing.yaml"),
        (FlinkCdcDeployOperator, {"expect": "0123abcd", "restart": True}, "0123abcd"),
        (FlinkCdcBackfillOperator, {"tables": "ordres"}, "`orders`"),
        (FlinkCdcBackfillOperator, {"max_pause": "{{ 1 }}"}, "`max_pause`"),
        (FlinkCdcBackfillOperator, {"max_pause": timedelta(days=20)}, "retention"),
        (FlinkCdcBackfillOperator, {"replica_conn_id": "source"}, "direct replica"),
        (FlinkCdcRollbackOperator, {"to": "{{ 99 }}"}, "revision 99 has never run"),
        (FlinkCdcCheckOperator, {"sample": "{{ 'many' }}"}, "`sample`"),
        (FlinkCdcJobSensor, {"states": "RUNING"}, "`RUNNING`"),
        (FlinkCdcCaughtUpSensor, {"tables": "ordres"}, "`orders`"),
    ],
)
def test_bad_input_fails_without_retries(store, run_task, operator, arguments, complaint):
    run = run_task(operator, **{"pipeline": store.pipeline} | arguments)

    assert (run.state, run.tries) == ("failed", {"task": 1})
    assert complaint in run.errors["task"]


def test_differences_fail_a_check_without_retries_and_xcom_gets_counts_but_no_values(store, run_task):
    store.target.run("UPDATE orders SET note = 'cell-damaged' WHERE id = 7; DELETE FROM orders WHERE id = 8")

    run = run_task(FlinkCdcCheckOperator, pipeline=store.pipeline, tables="orders", full=True, show_values=True)

    assert (run.state, run.tries) == ("failed", {"task": 1})
    (table,) = run.xcoms[RESULT]["tables"]
    assert (table["missing"], table["extra"], table["different"]) == (1, 0, 1)
    assert "cell-" not in json.dumps(list(run.xcoms.values()))
    assert store.live_jobs()[0] in run.xcoms[LINK]


def test_the_check_dag_repairs_when_its_form_says_so(store, run_dag):
    store.target.run("DELETE FROM items WHERE id = 8")

    run = run_dag(pipeline_dags(store.pipeline)["check"], {"full": True, "repair": True})

    assert run.state == "success"
    assert store.unequal_ids("items") == set()


def test_a_stream_stopped_on_purpose_stays_stopped_through_every_dag(store, run_dag, run_task):
    dags = pipeline_dags(store.pipeline)
    assert run_task(FlinkCdcStopOperator, pipeline=store.pipeline).state == "success"
    store.source.run("UPDATE orders SET note = 'cell-while-stopped' WHERE id = 1")

    assert run_dag(dags["watch"]).tasks == {"watch": "success"}
    checks = {
        choice: run_task(FlinkCdcCheckOperator, pipeline=store.pipeline, full=True, **arguments)
        for choice, arguments in {
            "default": {},
            **{c: {"on_inconclusive": c} for c in ("fail", "skip", "pass")},
        }.items()
    }
    assert {choice: (run.tasks["task"], run.tries["task"]) for choice, run in checks.items()} == {
        "default": ("failed", 2),
        "fail": ("failed", 1),
        "skip": ("skipped", 1),
        "pass": ("success", 1),
    }
    assert {run.xcoms[RESULT]["verdict"] for run in checks.values()} == {"inconclusive"}
    assert run_task(FlinkCdcCaughtUpSensor, pipeline=store.pipeline).state == "failed"
    backfill = run_dag(dags["backfill"], {"tables": None, "where": None})
    assert backfill.tasks == {"backfill": "success", "caught_up": "skipped", "check": "skipped"}
    assert store.unequal_ids() == set()
    assert store.live_jobs() == []


def test_the_watch_leaves_a_pipeline_that_was_never_deployed_alone(undeployed, run_dag, run_task):
    assert run_dag(pipeline_dags(undeployed)["watch"]).tasks == {"watch": "success"}
    assert run_task(FlinkCdcCheckOperator, pipeline=undeployed, only_if_deployed=True).tasks == {"task": "skipped"}


@pytest.mark.parametrize(("arguments", "state"), [({}, "failed"), ({"soft_fail": True}, "skipped")])
def test_a_job_sensor_gives_up_at_its_timeout(undeployed, run_task, arguments, state):
    run = run_task(FlinkCdcJobSensor, pipeline=undeployed, timeout=0.3, poke_interval=0.1, **arguments)

    assert (run.tasks, run.tries) == ({"task": state}, {"task": 1})


def test_a_job_sensor_finds_the_running_job_of_a_pipeline_given_as_a_file(store, run_task, tmp_path):
    file = tmp_path / "store.yaml"
    file.write_text(store.pipeline.model_dump_json(exclude_defaults=True))

    run = run_task(FlinkCdcJobSensor, pipeline=str(file))

    assert [run.xcoms[RESULT]["job_id"]] == store.live_jobs()


def test_an_operator_finishes_an_abandoned_operation_and_then_does_its_own(store, run_task):
    store.target.run("DELETE FROM orders WHERE id = 5")
    with store.control("someone who died") as control:
        control.begin(Backfill(tables=["orders"]))

    run = run_task(FlinkCdcSavepointOperator, pipeline=store.pipeline, retries=0)

    assert run.xcoms[RESULT]["savepoint"]
    newest = [(operation.kind, operation.state) for operation in store.operations()[:2]]
    assert newest == [("savepoint", "succeeded"), ("backfill", "succeeded")]
    assert store.unequal_ids() == set()


def test_a_rollback_runs_the_earlier_definition_and_a_retry_goes_back_no_further(store, run_task):
    edited = MirrorPipeline(**store.pipeline.model_dump() | {"checkpoint_interval": 7})
    with store.control() as control:
        control.run(Deploy(pipeline=edited), timeout=240)
    store.source.run("UPDATE orders SET note = 'cell-rolled' WHERE id = 2")

    first, again = (run_task(FlinkCdcRollbackOperator, pipeline=edited).xcoms[RESULT] for _ in range(2))

    assert "Rolled back" in first["message"]
    assert store.live_jobs() == [first["job_id"]] == [again["job_id"]]
    with store.control() as control:
        assert control.plan(store.pipeline).action == "nothing"
        control.wait(timeout=120)
    assert store.unequal_ids() == set()


def test_a_resync_removes_rows_that_the_source_does_not_have(store, run_task):
    store.target.run("INSERT INTO orders VALUES (999, 'stray')")

    assert run_task(FlinkCdcResyncOperator, pipeline=store.pipeline).state == "success"
    assert store.unequal_ids() == set()
