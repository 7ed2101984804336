"""The forms and the operators ask for the same consent as the command does."""

import pytest
from airflow.sdk import DAG

from airflow_provider_flinkcdc import pipeline_dags
from airflow_provider_flinkcdc.operators import FlinkCdcResyncOperator
from tests.support.clusters import fake_in_ci

STALE = "INSERT INTO orders SELECT id + 100, note FROM items UNION SELECT 999, ''"


def resync_dag(pipeline):
    with DAG("resync", params={"allow_deletes": None}) as dag:
        FlinkCdcResyncOperator(
            task_id="resync", pipeline=pipeline, allow_deletes="{{ params.allow_deletes }}", deferrable=False
        )
    return dag


@fake_in_ci
@pytest.mark.parametrize(("verb", "form"), [("backfill", {}), ("check", {"repair": True}), ("resync", {})])
def test_a_mass_delete_fails_its_task_until_the_form_allows_it(store, run_dag, verb, form):
    dag = resync_dag(store.pipeline) if verb == "resync" else pipeline_dags(store.pipeline, deferrable=False)[verb]
    store.target.run(STALE)

    assert "51 of the 101 rows of `orders`" in run_dag(dag, form).errors[verb]
    assert len(store.unequal_ids()) == 51

    assert run_dag(dag, form | {"allow_deletes": 51}).state == "success"
    assert store.unequal_ids() == set()
