"""`flinkcdc jars`, for one pipeline."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.cli.maven import CENTRAL, fetch
from airflow_provider_flinkcdc.cli.terminal import Terminal
from airflow_provider_flinkcdc.cli.time_limit import time_limit
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections, UndefinedConnection
from airflow_provider_flinkcdc.model.cluster_settings import KubernetesSettings
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.pipelines.kinds import jars_for, job_jars


def jars(pipeline: Pipeline, options: Namespace, terminal: Terminal) -> Answer:
    with time_limit(options.timeout):
        connections = AirflowConnections()
        needed, notes = jars_for(pipeline, connections)
        for note in notes:
            terminal.progress(f"{pipeline.name}: {note}")
        repository = options.repository or CENTRAL
        files = [str(fetch(jar, repository, options.fetch, terminal.progress)) for jar in needed if options.fetch]
        if options.fetch and _runs_from_an_image(pipeline, connections):
            files += [
                str(_write(options.fetch / "jobs" / name, jar, terminal)) for name, jar in job_jars(pipeline).items()
            ]
    return Answer({"version": 1, "pipeline": pipeline.name, "jars": needed, "notes": notes, "files": files})


def _runs_from_an_image(pipeline: Pipeline, connections: AirflowConnections) -> bool:
    # A session cluster's jars can be fetched before it has a connection.
    with suppress(UndefinedConnection):
        return isinstance(connections.cluster(pipeline.flink_conn_id).settings, KubernetesSettings)
    return False


def _write(file: Path, content: bytes, terminal: Terminal) -> Path:
    terminal.progress(f"Writing {file}...")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        raise DeclarationError(f"{file}: cannot be written: {error.strerror}.") from None
    return file
