"""What a mirror's job needs in its databases, such as the table of a SQL target in which it records its progress."""

from __future__ import annotations

import json

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.ledger.phases import Ddl
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, Followed
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.pipelines.servers import Servers


def missing_ddl(target: Target) -> tuple[str, ...]:
    """Nothing if the table is there: even IF NOT EXISTS takes a privilege that the user may lack."""
    statement = target.position_table_ddl()
    return (statement,) if statement and POSITION_TABLE not in target.table_names() else ()


def forget(target: Target, pipeline: str) -> None:
    if isinstance(target, SqlTarget) and POSITION_TABLE in target.table_names():
        target.database.execute(f"DELETE FROM {POSITION_TABLE} WHERE pipeline = %s", [pipeline])


def own_ddl(servers: Servers, mirror: Mirror, first_server_id: int) -> tuple[Ddl, ...]:
    """What the job itself needs in the two databases. A plan shows only the users' tables."""
    source, target = servers.source(mirror.source_conn_id), servers.target_of(mirror)
    return (
        *(Ddl(side="target", sql=sql) for sql in missing_ddl(target)),
        *(Ddl(side="source", sql=sql) for sql in source_for(source.address).ddl(mirror, source, first_server_id)),
    )


def followed(target: Target, pipeline: str) -> dict[str, list[Followed]]:
    """By table, the changes of columns that the job has made since it was last started with them in its plan."""
    if not isinstance(target, SqlTarget):
        return {}
    query = f"SELECT subject, progress FROM {POSITION_TABLE} WHERE pipeline = %s AND progress LIKE %s"
    try:
        rows = target.database.rows(query, [pipeline, '%"followed":[{%'])
    except Rejected:
        # A deploy makes the table again, and says if it may not be read.
        return {}
    return {table: [*map(Followed.model_validate, json.loads(progress)["followed"])] for table, progress in rows}
