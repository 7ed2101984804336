"""The database tables that a user's own job writes, as far as connections tell."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.jobs.credentials import find_login, options_of
from airflow_provider_flinkcdc.jobs.programs.sql_job import read_stream
from airflow_provider_flinkcdc.jobs.user_script import defined_name
from airflow_provider_flinkcdc.model.program import Program, SqlJob


def written_tables(program: Program) -> Iterator[tuple[str, str]]:
    """Each is a connection's id, and a table's name as the script spells it."""
    yield from ((program.target_conn_id or "", sweep.table) for sweep in program.sweeps)
    job = program.job
    if not isinstance(job, SqlJob):
        return
    sinks = {flow.sink.name for flow in program.flows}
    for statement in read_stream(job.script.text, job.script.path, job.variables).statements:
        login, name, options = find_login(statement), defined_name(statement), options_of(statement)
        if login and options.get("connector") == "jdbc" and name and name[-1] in sinks:
            yield login.conn_id, options.get("table-name", "")
