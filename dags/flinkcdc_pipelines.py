"""Airflow DAGs for every declaration in pipelines/: flinkcdc_NAME_deploy, _backfill, _check, _watch and _control."""

from pathlib import Path

from airflow_provider_flinkcdc import load_pipelines, pipeline_dags

for pipeline in load_pipelines(Path(__file__).parent / "pipelines"):
    pipeline_dags(pipeline)
