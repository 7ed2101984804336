"""`flinkcdc jars`, for one pipeline."""

from __future__ import annotations

from argparse import Namespace

from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.cli.maven import CENTRAL, fetch
from airflow_provider_flinkcdc.cli.terminal import Terminal
from airflow_provider_flinkcdc.cli.time_limit import time_limit
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.pipelines.kinds import jars_for


def jars(pipeline: Pipeline, options: Namespace, terminal: Terminal) -> Answer:
    with time_limit(options.timeout):
        needed, notes = jars_for(pipeline, AirflowConnections())
        for note in notes:
            terminal.progress(f"{pipeline.name}: {note}")
        repository = options.repository or CENTRAL
        files = [str(fetch(jar, repository, options.fetch, terminal.progress)) for jar in needed if options.fetch]
    return Answer({"version": 1, "pipeline": pipeline.name, "jars": needed, "notes": notes, "files": files})
