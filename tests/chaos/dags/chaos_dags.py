"""One Airflow DAG for each operation. `options.json` has more arguments for the task that runs next."""

import json
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG

from airflow_provider_flinkcdc.operators import FlinkCdcBackfillOperator, FlinkCdcCheckOperator, FlinkCdcDeployOperator

OPERATORS = {"redeploy": FlinkCdcDeployOperator, "backfill": FlinkCdcBackfillOperator, "repair": FlinkCdcCheckOperator}
OPTIONS = json.loads(Path(__file__).with_name("options.json").read_text())

for name, operator in OPERATORS.items():
    with DAG(name):
        operator(
            task_id=name, pipeline="pipeline.yaml", retries=2, retry_delay=timedelta(seconds=1), **OPTIONS.get(name, {})
        )
