"""`FlinkCdcSqlOperator` under Airflow itself, with a templated file."""

import uuid

import pytest
from airflow.models.variable import Variable
from airflow.sdk import DAG
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_provider_flinkcdc.operators import FlinkCdcSqlOperator

SCRIPT = """\
CREATE TABLE runs (task STRING) WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'db', 'table-name' = 'runs');
INSERT INTO runs VALUES ('{{ task.task_id }} in ${DAG}');
"""


def test_a_file_runs_and_a_mistake_in_one_is_named_and_not_retried(
    run_dag, flink_cluster, target, tmp_path, monkeypatch
):
    monkeypatch.setenv("AIRFLOW_CONN_FLINKCDC_DEFAULT", flink_cluster.airflow_json)
    monkeypatch.setenv("AIRFLOW_CONN_DB", target.airflow_json)
    target.run("CREATE TABLE runs (task TEXT)")
    (tmp_path / "load.sql").write_text(SCRIPT, encoding="utf-8-sig", newline="\r\n")
    retries = {"retries": 1, "retry_delay": 0}
    with DAG(f"sql_{uuid.uuid4().hex[:8]}", template_searchpath=str(tmp_path), default_args=retries) as dag:
        FlinkCdcSqlOperator(task_id="good", sql="load.sql", variables={"DAG": "{{ dag.dag_id }}"})
        FlinkCdcSqlOperator(task_id="bad", sql="load.sql")
    dag.resolve_template_files()

    run = run_dag(dag)

    assert target.rows("SELECT * FROM runs") == [(f"good in {dag.dag_id}",)]
    assert (run.tasks, run.tries) == ({"good": "success", "bad": "failed"}, {"good": 1, "bad": 1})
    assert run.errors["bad"].startswith("load.sql:2: The variable `DAG` is not defined")
    assert run.xcoms["good", "return_value"]["job_ids"][0] in run.xcoms["good", "_link_FlinkJobLink"]


@pytest.mark.slow
def test_airflows_retry_goes_on_after_the_job_that_finished(run_task, flink_cluster, target, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_FLINKCDC_DEFAULT", flink_cluster.airflow_json)
    monkeypatch.setenv("AIRFLOW_CONN_DB", target.airflow_json)
    target.run("CREATE TABLE runs (task TEXT, CONSTRAINT not_yet CHECK (task <> 'second'))")
    script = SCRIPT.splitlines()[0] + "INSERT INTO runs VALUES ('first'); INSERT INTO runs VALUES ('second')"

    def mend(_):
        target.run("ALTER TABLE runs DROP CHECK not_yet")

    run = run_task(FlinkCdcSqlOperator, sql=script, on_retry_callback=mend)

    assert (run.state, run.tries) == ("success", {"task": 2})
    assert sorted(target.rows("SELECT * FROM runs")) == [("first",), ("second",)]
    with create_session() as session:
        assert session.scalars(select(Variable.key)).all() == []
