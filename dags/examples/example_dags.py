"""Airflow DAGs for every example here. To have them, take `examples/` out of `dags/.airflowignore`."""

from pathlib import Path

from airflow_provider_flinkcdc import load_pipelines, pipeline_dags

for pipeline in load_pipelines(Path(__file__).parent):
    pipeline_dags(pipeline)
