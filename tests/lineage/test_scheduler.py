"""A real scheduler and triggerer, with connections in Airflow's database, and OpenLineage set up as its users do."""

import re

import pytest

from sandbox.airflow import Airflow
from sandbox.airflow_client import DagRun
from sandbox.demo import add_connections
from tests.lineage.events import Events, ancestry, by_name, findings
from tests.support.waiting import wait_until

DAGS = """
from airflow.sdk import DAG, Asset, AssetAlias, task

from airflow_provider_flinkcdc import load_pipelines, pipeline_dags

pipeline_dags(load_pipelines({file!r})[0], check_schedule=None, watch_schedule=None)

for dag_id, schedule in {{
    "by_uri": Asset({uri!r}),
    "by_table": AssetAlias("flinkcdc/{name}/orders"),
    "by_pipeline": AssetAlias("flinkcdc/{name}"),
}}.items():
    with DAG(dag_id, schedule=schedule):

        @task
        def report(triggering_asset_events):
            return sorted({{event.asset.uri for events in triggering_asset_events.values() for event in events}})

        report()
"""


@pytest.mark.slow
def test_downstream_dags_run_after_a_pass_and_not_after_a_failure(shop, tmp_path):
    events = Events(tmp_path / "events.jsonl")
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "all.py").write_text(DAGS.format(file=str(shop.file), uri=shop.uri("orders"), name=shop.name))
    deploy, check = (f"flinkcdc_{shop.name}_{verb}" for verb in ("deploy", "check"))
    with Airflow(tmp_path / "home", tmp_path / "dags", env=events.settings) as airflow:
        client = airflow.client
        add_connections(airflow, **shop.connections)
        client.wait_for_dag("by_pipeline")
        deployed = client.trigger(deploy)
        assert client.wait_for_run(deployed) == "success"
        assert "Trigger fired event" in client.task_log(deployed, "deploy")

        shop.target.run("UPDATE orders SET total = 0 WHERE id = 1")
        assert client.wait_for_run(client.trigger(check)) == "failed"
        assert client.request("GET", "/assets/events")["asset_events"] == []
        shop.target.run("UPDATE orders SET total = 10 WHERE id = 1")
        assert client.wait_for_run(client.trigger(check)) == "success"

        def reported(dag_id):
            (found,) = wait_until(lambda: client.request("GET", f"/dags/{dag_id}/dagRuns")["dag_runs"], timeout=120)
            run = DagRun(dag_id, found["dag_run_id"])
            assert (found["run_type"], client.wait_for_run(run)) == ("asset_triggered", "success")
            return client.xcom(run, "report")

        assert reported("by_uri") == reported("by_table") == [shop.uri("orders")]
        assert reported("by_pipeline") == [shop.uri(table) for table in ("dim%20people", "logs", "orders")]

    end = events.of(deploy, "deploy")[-1]
    assert (end["eventType"], set(ancestry(by_name(end["outputs"])["orders"]))) == ("COMPLETE", {"ID", "total"})
    ends = [event for event in events.of(check, "check") if event["eventType"] != "START"]
    assert [findings(by_name(end["inputs"])["orders"])[0][2] for end in ends] == [False, True]
    assert not re.search("kiwi7|mango9|papaya3", events.file.read_text())
