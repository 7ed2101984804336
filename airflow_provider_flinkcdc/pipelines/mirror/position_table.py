"""The table of a SQL target in which each mirror's job records its progress."""

from __future__ import annotations

from airflow_provider_flinkcdc.jobs.sql_target import SqlTarget
from airflow_provider_flinkcdc.jobs.target import Target
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE


def missing_ddl(target: Target) -> tuple[str, ...]:
    """Nothing if the table is there: even IF NOT EXISTS takes a privilege that the user may lack."""
    statement = target.position_table_ddl()
    return (statement,) if statement and POSITION_TABLE not in target.table_names() else ()


def forget(target: Target, pipeline: str) -> None:
    if isinstance(target, SqlTarget) and POSITION_TABLE in target.table_names():
        target.database.execute(f"DELETE FROM {POSITION_TABLE} WHERE pipeline = %s", [pipeline])
