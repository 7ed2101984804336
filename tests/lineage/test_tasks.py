"""Tasks under `dag.test()`, with Airflow's own record of Assets and the real OpenLineage listener."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
from airflow.models.asset import AssetDagRunQueue, AssetEvent
from airflow.models.dag import DagModel
from airflow.providers.openlineage import conf
from airflow.providers.openlineage.plugins.listener import OpenLineageListener
from airflow.sdk import DAG, Asset, AssetAlias
from airflow.sdk.listener import get_listener_manager
from airflow.utils.session import create_session
from sqlalchemy import delete, select

from airflow_provider_flinkcdc import QueryCheck, SqlPipeline, pipeline_dags
from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.requests import Deploy
from airflow_provider_flinkcdc.operators import (
    FlinkCdcAdoptOperator,
    FlinkCdcBackfillOperator,
    FlinkCdcCheckOperator,
    FlinkCdcDeployOperator,
    FlinkCdcSqlOperator,
    FlinkCdcStopOperator,
)
from tests.lineage.events import Events, ancestry, by_name, findings, schema
from tests.support.waiting import wait_until


def forget_settings():
    for setting in vars(conf).values():
        getattr(setting, "cache_clear", lambda: None)()


@pytest.fixture(scope="module")
def events(shop, run_dag, tmp_path_factory):
    events = Events(tmp_path_factory.mktemp("openlineage") / "events.jsonl")
    connections = {f"AIRFLOW_CONN_{conn_id.upper()}": value for conn_id, value in shop.connections.items()}
    # This process has threads, so it must not fork.
    settings = events.settings | connections | {"AIRFLOW__OPENLINEAGE__EXECUTE_IN_THREAD": "True"}
    with pytest.MonkeyPatch.context() as environment:
        listeners = get_listener_manager()
        for name, value in settings.items():
            environment.setenv(name, value)
        forget_settings()
        listeners.add_listener(listener := OpenLineageListener())
        yield events
        listeners.pm.unregister(listener)
    forget_settings()
    assert not re.search("kiwi7|mango9|papaya3", events.file.read_text())


@pytest.fixture(scope="module")
def dags(shop, events, run_dag):
    dags = pipeline_dags(shop.pipeline, check_schedule=None, watch_schedule=None)
    assert run_dag(dags["deploy"]).state == "success"
    return dags


@pytest.fixture
def due(shop, dags):
    """Which downstream DAGs the scheduler would start, by its own query."""
    schedules = {
        "orders_uri": Asset(shop.uri("orders")),
        "orders": AssetAlias(f"flinkcdc/{shop.name}/orders"),
        "people_and_logs": AssetAlias(f"flinkcdc/{shop.name}/dim%20people") & Asset(shop.uri("logs")),
        "pipeline": AssetAlias(f"flinkcdc/{shop.name}"),
    }
    bag = DagBag(collect_dags=False)
    for name, schedule in schedules.items():
        dag = DAG(f"{shop.name}.{name}", schedule=schedule, is_paused_upon_creation=False, auto_register=False)
        dag.relative_fileloc = "downstream.py"
        bag.dags[dag.dag_id] = dag
    sync_bag_to_db(bag, "dags-folder", None)

    def due():
        with create_session() as session:
            return {dag_id.partition(".")[2] for dag_id in DagModel.dags_needing_dagruns(session)[1]}

    yield due
    with create_session() as session:
        session.execute(delete(AssetDagRunQueue))


def asset_events(dag):
    with create_session() as session:
        found = session.scalars(select(AssetEvent).where(AssetEvent.source_dag_id == dag.dag_id))
        return sorted(((event.source_task_id, event.asset.uri, event.extra) for event in found), key=lambda e: e[:2])


def new_dag():
    return DAG(f"lineage_{uuid.uuid4().hex[:8]}")


def test_a_deferred_deploy_gives_tables_schemas_and_columns(shop, dags, events):
    *starts, end = events.of(dags["deploy"].dag_id, "deploy")
    inputs, outputs = by_name(end["inputs"]), by_name(end["outputs"])

    assert ([start["eventType"] for start in starts], end["eventType"]) == (["START", "START"], "COMPLETE")
    assert (set(inputs), set(outputs)) == ({"orders", "people", "log_1", "log_2"}, {"orders", "dim people", "logs"})
    assert (inputs["orders"]["namespace"], inputs["orders"]["name"]) == (shop.namespace, f"{shop.source.name}.orders")
    assert (outputs["logs"]["namespace"], outputs["logs"]["name"]) == (shop.namespace, f"{shop.target.name}.logs")
    assert schema(inputs["orders"]) == {"id": "int", "total": "decimal(10,2)", "cost": "int"}
    assert schema(outputs["orders"]) == {"ID": "bigint", "total": "decimal(12,2)", "remark": "text"}
    assert ancestry(outputs["orders"]) == {
        "ID": [("orders.id", "IDENTITY", False)],
        "total": [("orders.total", "IDENTITY", False)],
    }
    assert ancestry(outputs["dim people"]) == {
        "person": [("people.id", "IDENTITY", False)],
        "name": [("people.name", "IDENTITY", False)],
        "email_hash": [("people.email", "TRANSFORMATION", True)],
        "phone": [("people.phone", "TRANSFORMATION", True)],
    }
    assert list(schema(outputs["dim people"])) == ["person", "name", "email_hash", "phone"]
    assert ancestry(outputs["logs"]) == {"id": [("log_1.id", "IDENTITY", False), ("log_2.id", "IDENTITY", False)]}


def test_an_adoption_gives_the_tables_that_a_deploy_does(shop, dags, events, run_dag):
    with new_dag() as dag:
        FlinkCdcAdoptOperator(task_id="adopt", pipeline=shop.pipeline)

    assert run_dag(dag).state == "success"

    adopted, deployed = events.of(dag.dag_id, "adopt")[-1], events.of(dags["deploy"].dag_id, "deploy")[-1]
    assert set(by_name(adopted["outputs"])) == {"orders", "dim people", "logs"}
    assert (adopted["inputs"], adopted["outputs"]) == (deployed["inputs"], deployed["outputs"])


def test_to_have_caught_up_is_not_to_have_been_checked(dags, events):
    end = events.of(dags["deploy"].dag_id, "caught_up")[-1]

    assert (set(by_name(end["inputs"])), end["outputs"]) == ({"orders", "dim people", "logs"}, [])
    assert asset_events(dags["deploy"]) == []


def test_a_pass_schedules_the_dags_that_wait_for_it(shop, dags, events, due, run_dag):
    before = datetime.now(UTC)

    assert run_dag(dags["check"]).state == "success"

    assert due() == {"orders_uri", "orders", "people_and_logs", "pipeline"}
    people, logs, orders = asset_events(dags["check"])
    assert [people[1], logs[1], orders[1]] == [shop.uri("dim%20people"), shop.uri("logs"), shop.uri("orders")]
    assert before < datetime.fromisoformat(logs[2].pop("as_of")) < datetime.now(UTC)
    assert logs[2] == {"pipeline": shop.name, "proved": True, "mode": "sample", "compared": 3, "bound": None}
    end = events.of(dags["check"].dag_id, "check")[-1]
    assert findings(by_name(end["inputs"])["logs"]) == [(shard, "equals_source", True) for shard in ("log_1", "log_2")]
    assert end["outputs"] == []


def test_a_green_task_speaks_only_for_whole_tables_that_caught_up_and_passed(shop, due, run_dag):
    pipeline = shop.pipeline
    # The stream does not follow `people` by this key, so nothing shows that it has caught up.
    edited = pipeline.but(tables=tuple(t.but(key=("name",)) if t.name == "people" else t for t in pipeline.tables))
    with new_dag() as dag:
        FlinkCdcCheckOperator.partial(task_id="some", pipeline=str(shop.file)).expand(tables=[["orders", "log_1"]])
        FlinkCdcCheckOperator(task_id="range", pipeline=pipeline, where="id = 1")
        FlinkCdcCheckOperator(task_id="no_stream", pipeline=pipeline.but(name=f"{shop.name}_undeployed"))
        FlinkCdcCheckOperator(task_id="inconclusive", pipeline=edited, on_inconclusive="pass")

    run = run_dag(dag)

    verdicts = {task: run.xcoms[task, "return_value"]["verdict"] for task in run.tasks}
    assert verdicts == {"some": "pass", "range": "pass", "no_stream": "pass", "inconclusive": "inconclusive"}
    assert run.state == "success"
    assert [event[:2] for event in asset_events(dag)] == [("some", shop.uri("orders"))]
    assert due() == {"orders_uri", "orders"}


def test_a_failure_schedules_nothing_and_says_which_table_it_was(shop, events, due, run_dag):
    shop.target.run("UPDATE orders SET total = 0 WHERE id = 1; UPDATE `dim people` SET name = 'x'")
    with new_dag() as dag:
        FlinkCdcCheckOperator(task_id="check", pipeline=shop.pipeline, show_values=True)

    run = run_dag(dag)
    shop.target.run("UPDATE orders SET total = 10 WHERE id = 1; UPDATE `dim people` SET name = 'papaya3'")

    assert (run.state, asset_events(dag), due()) == ("failed", [], set())
    end = events.of(dag.dag_id, "check")[-1]
    judged = {name: findings(table) for name, table in by_name(end["inputs"]).items() if table["inputFacets"]}
    assert end["eventType"] == "FAIL"
    assert {name: found[0][2] for name, found in judged.items()} == {"orders": False, "dim people": False, "logs": True}


@pytest.mark.slow
def test_a_repair_and_a_backfill_write_only_their_tables(shop, events, due, run_dag):
    shop.target.run("UPDATE orders SET total = 0 WHERE id = 1")
    with new_dag() as dag:
        repair = FlinkCdcCheckOperator(task_id="repair", pipeline=shop.pipeline, repair=True)
        repair >> FlinkCdcBackfillOperator(task_id="backfill", pipeline=shop.pipeline, tables="logs")

    assert run_dag(dag).state == "success"

    repaired, backfilled = (events.of(dag.dag_id, task)[-1] for task in ("repair", "backfill"))
    assert (set(by_name(repaired["outputs"])), set(by_name(backfilled["outputs"]))) == ({"orders"}, {"logs"})
    assert set(by_name(backfilled["inputs"])) == {"log_1", "log_2"}
    assert "pipeline" in due()


def test_a_deferred_script_gives_its_tables(shop, events, run_dag):
    shop.target.run("CREATE TABLE takings (total DECIMAL(20, 2))")
    script = """
        CREATE TABLE a (total DECIMAL(10, 2))
        WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'source', 'table-name' = 'orders');
        CREATE TABLE b (total DECIMAL(20, 2))
        WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'target', 'table-name' = '${TO}');
        INSERT INTO b SELECT SUM(total) FROM a;
    """
    with new_dag() as dag:
        FlinkCdcSqlOperator(task_id="takings", flink_conn_id="flink", sql=script, variables={"TO": "{{ ti.task_id }}"})

    assert run_dag(dag).state == "success"

    *starts, end = events.of(dag.dag_id, "takings")
    assert (len(starts), shop.target.rows("SELECT * FROM takings")) == (2, [(30,)])
    assert [(table["name"], schema(table)) for table in end["inputs"] + end["outputs"]] == [
        (f"{shop.source.name}.orders", {"total": "DECIMAL(10, 2)"}),
        (f"{shop.target.name}.takings", {"total": "DECIMAL(20, 2)"}),
    ]


@pytest.mark.slow
def test_a_deploy_during_a_check_voids_its_event(shop, due, run_dag):
    lock = f"SELECT id FROM orders WHERE GET_LOCK('{shop.name}', 200)"
    query = QueryCheck(name="held", source_query=lock, target_query="SELECT id FROM orders", key=["id"])
    waiting = f"SELECT 1 FROM information_schema.processlist WHERE user = '{shop.source.name}' AND state = 'User lock'"
    control, holder = Control(shop.name, AirflowConnections(), "the test"), shop.source.connect()
    holder.cursor().execute(f"SELECT GET_LOCK('{shop.name}', 0)")

    def deploy():
        with control, holder:
            wait_until(lambda: shop.source.rows(waiting), timeout=120)
            control.run(Deploy(pipeline=shop.pipeline.but(checkpoint_interval=5)), timeout=180)

    with new_dag() as dag:
        FlinkCdcCheckOperator(task_id="check", pipeline=shop.pipeline.but(checks=(query,)))
    with ThreadPoolExecutor() as pool:
        deployed = pool.submit(deploy)
        run = run_dag(dag)
    deployed.result()

    assert (run.xcoms["check", "return_value"]["verdict"], asset_events(dag), due()) == ("pass", [], set())


@pytest.mark.slow
def test_a_script_that_fills_postgres_is_announced_without_proof(shop, events, run_dag, make_database, monkeypatch):
    warehouse = make_database("postgres")
    warehouse.run("CREATE TABLE sales (id INT PRIMARY KEY)")
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", warehouse.airflow_json)
    script = shop.file.with_name("sales.sql")
    script.write_text("""
        CREATE TABLE a (id INT, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'source', 'table-name' = 'orders');
        CREATE TABLE b (id INT, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'warehouse', 'table-name' = 'sales');
        INSERT INTO b SELECT id FROM a;
    """)
    query = QueryCheck(name="q", source_query="SELECT id FROM orders", target_query="SELECT id FROM sales", key=["id"])
    ends = {"flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "warehouse"}
    pipeline = SqlPipeline(name=f"{shop.name}_sales", script=script, checks=[query], **ends)
    with new_dag() as dag:
        deploy = FlinkCdcDeployOperator(task_id="deploy", pipeline=pipeline)
        (
            deploy
            >> FlinkCdcCheckOperator(task_id="check", pipeline=pipeline)
            >> FlinkCdcStopOperator(task_id="stop", pipeline=pipeline)
        )

    assert run_dag(dag).state == "success"

    ((_, uri, extra),) = asset_events(dag)
    assert uri == f"postgres://{warehouse.host}:{warehouse.port}/{warehouse.name}/public/sales"
    assert (extra["proved"], extra["compared"]) == (False, 2)
    deployed, checked, stopped = (events.of(dag.dag_id, task)[-1] for task in ("deploy", "check", "stop"))
    assert (set(by_name(deployed["inputs"])), set(by_name(deployed["outputs"]))) == ({"orders"}, {"public.sales"})
    assert findings(by_name(checked["inputs"])["public.sales"]) == [("q", "equals_source", True)]
    assert stopped["inputs"] == stopped["outputs"] == []
