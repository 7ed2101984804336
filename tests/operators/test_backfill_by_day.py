"""The data interval as a backfill's range. `test_real_airflow.py` has `airflow backfill` under a scheduler."""

import uuid
from datetime import UTC, datetime

import pendulum
import pytest
from airflow.sdk import DAG, CronDataIntervalTimetable
from airflow.serialization.serialized_objects import DagSerialization

from airflow_provider_flinkcdc import pipeline_dags
from airflow_provider_flinkcdc.operators import FlinkCdcBackfillOperator
from tests.support.clusters import fake_in_ci

pytestmark = pytest.mark.usefixtures("run_dag")


@fake_in_ci
def test_the_backfill_dag_has_days_for_a_backfill_and_none_for_the_scheduler(undeployed):
    dag = pipeline_dags(undeployed, default_args={"start_date": datetime(2020, 1, 1, tzinfo=UTC)})["backfill"]
    stored = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    days = [pendulum.datetime(2025, 3, day) for day in (29, 30, 31)]

    runs = stored.iter_dagrun_infos_between(days[0], days[1])

    assert [tuple(run.data_interval) for run in runs] == [(days[0], days[1]), (days[1], days[2])]
    assert stored.next_dagrun_info(last_automated_run_info=None) is None


@pytest.mark.parametrize(
    ("column", "schedule", "complaint"),
    [
        ("note", CronDataIntervalTimetable("@daily", "UTC"), "`orders`.`note` is varchar(50)"),
        ("{{ '' }}", CronDataIntervalTimetable("@daily", "UTC"), "`interval_column` came out as"),
        ("note", None, "needs a data interval"),
    ],
    ids=["text", "blank", "no interval"],
)
@fake_in_ci
def test_an_interval_that_would_select_the_wrong_rows_is_refused(undeployed, run_dag, column, schedule, complaint):
    with DAG(f"by_day_{uuid.uuid4().hex[:8]}", schedule=schedule) as dag:
        FlinkCdcBackfillOperator(task_id="task", pipeline=undeployed, interval_column=column, retries=1)

    run = run_dag(dag)

    assert (run.state, run.tries) == ("failed", {"task": 1})
    assert complaint in run.errors["task"]


def test_a_day_in_another_zone_is_backfilled_from_its_first_moment_to_its_last(mirror, source, target, run_dag):
    # 30 March has 23 hours in Berlin, and the server's own zone is a third one.
    source.run("""
        CREATE TABLE items (id INT PRIMARY KEY, `order` TIMESTAMP(6) NULL, label TEXT);
        INSERT INTO items VALUES (1, '2025-03-29 22:59:59.999999', 'a'), (2, '2025-03-29 23:00:00', 'a'),
            (3, '2025-03-30 21:59:59.999999', 'a'), (4, '2025-03-30 22:00:00', 'a'), (5, NULL, 'a'),
            (6, '2025-03-30 12:00:00', 'a')
    """)
    mirror.deploy()
    mirror.wait()
    target.run("UPDATE items SET label = 'wrong'")
    with DAG(f"by_day_{uuid.uuid4().hex[:8]}", schedule=CronDataIntervalTimetable("@daily", "Europe/Berlin")) as dag:
        FlinkCdcBackfillOperator(
            task_id="task", pipeline=mirror.declare(), interval_column="order", where="id < 6 OR id > 6"
        )

    assert run_dag(dag, logical_date=datetime(2025, 3, 31, 12, tzinfo=UTC)).state == "success"

    assert target.rows("SELECT id FROM items WHERE label = 'a' ORDER BY id") == [(2,), (3,)]
