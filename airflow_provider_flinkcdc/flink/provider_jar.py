"""The provider's own jar, on a cluster. Its source is in `java/`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from airflow_provider_flinkcdc.flink.http import BadRequest, ServerError
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import STATEMENT_TIMEOUT, failure_of
from airflow_provider_flinkcdc.model.errors import Unreachable

PROVIDER_JAR = files(__package__) / "flinkcdc.jar"


def run_main(cluster: RestClient, request: dict[str, Any], patience: float = STATEMENT_TIMEOUT) -> None:
    """Returns once the cluster has the job."""
    with _uploaded(cluster) as jar_id:
        cluster.run_jar(jar_id, request, patience)


def plan_main(cluster: RestClient, request: dict[str, Any], patience: float = STATEMENT_TIMEOUT) -> dict[str, str]:
    """Starts no job. Gives each vertex's description by its id."""
    with _uploaded(cluster) as jar_id:
        return cluster.plan_jar(jar_id, request, patience)


@contextmanager
def _uploaded(cluster: RestClient) -> Iterator[str]:
    """Yields the jar's id. It is looked up each time, since a JobManager that restarts forgets its jars."""
    content, client = PROVIDER_JAR.read_bytes(), f"connection {cluster.address.conn_id} ({cluster.address.rest_url})"
    name = f"flinkcdc-{hashlib.sha256(content).hexdigest()[:32]}.jar"
    known = (jar_id for jar_id, other in cluster.jars().items() if other == name)
    jar_id = next(known, None) or cluster.upload_jar(name, content)
    try:
        yield jar_id
    except (BadRequest, ServerError) as error:
        if f"{jar_id} does not exist" in error.trace:
            raise Unreachable(f"{client} lost the provider's jar just as it was to run it.") from None
        if "ProgramInvocationException" not in error.trace:
            raise
        raise failure_of(client, error.trace) from None
