"""The database tables that a custom job writes, as far as connections tell."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.model.custom import Custom, SqlJob
from airflow_provider_flinkcdc.pipelines.custom.credentials import find_login, options_of
from airflow_provider_flinkcdc.pipelines.custom.sql_job import read_stream
from airflow_provider_flinkcdc.pipelines.custom.user_script import defined_name


def written_tables(custom: Custom) -> Iterator[tuple[str, str]]:
    """Each is a connection's id, and a table's name as the script spells it."""
    yield from ((custom.target_conn_id or "", sweep.table) for sweep in custom.sweeps)
    job = custom.job
    if not isinstance(job, SqlJob):
        return
    sinks = {flow.sink.name for flow in custom.flows}
    for statement in read_stream(job.script.text, job.script.path, job.variables).statements:
        login, name, options = find_login(statement), defined_name(statement), options_of(statement)
        if login and options.get("connector") == "jdbc" and name and name[-1] in sinks:
            yield login.conn_id, options.get("table-name", "")
