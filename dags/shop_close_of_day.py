"""A DAG composed by hand: read the day's takings from the warehouse, once they are known to be right."""

from datetime import timedelta

from airflow.sdk import DAG, Param, task

from airflow_provider_flinkcdc.hooks import FlinkCdcDatabaseHook
from airflow_provider_flinkcdc.operators import FlinkCdcCheckOperator, FlinkCdcSavepointOperator
from airflow_provider_flinkcdc.sensors import FlinkCdcCaughtUpSensor

SHOP = "pipelines/shop.yaml"

with DAG(
    "shop_close_of_day",
    params={"days_ago": Param(0, type="integer", minimum=0)},
    default_args={"retries": 2, "retry_delay": timedelta(seconds=10)},
    is_paused_upon_creation=False,
):
    day = "{{ macros.ds_add(dag_run.run_after | ds, -params.days_ago) }}"

    @task
    def takings(day: str) -> str:
        sql = "SELECT COALESCE(SUM(total), 0) FROM orders WHERE DATE(placed_at) = %s"
        return str(FlinkCdcDatabaseHook("mysql_warehouse").rows(sql, [day])[0][0])

    caught_up = FlinkCdcCaughtUpSensor(task_id="caught_up", pipeline=SHOP, tables="orders", timeout=600)
    check = FlinkCdcCheckOperator(
        task_id="check", pipeline=SHOP, tables="orders", where=f"DATE(placed_at) = '{day}'", full=True
    )
    savepoint = FlinkCdcSavepointOperator(task_id="savepoint", pipeline=SHOP)

    caught_up >> check >> [takings(day), savepoint]
