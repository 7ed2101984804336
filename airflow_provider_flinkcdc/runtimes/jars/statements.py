"""Flink SQL through the provider's jar, for a mirror's target that only Flink can reach."""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from airflow_provider_flinkcdc.flink.provider_jar import run_main
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import submission_config
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected
from airflow_provider_flinkcdc.runtimes.jars.jar_answers import ask, newest_message
from airflow_provider_flinkcdc.runtimes.program import Program

_PAGER = "dc5598b69cce194fa5fe82bbd81891f5"
_POLL_SECONDS = 0.03


def execute(cluster: RestClient, config: Mapping[str, str], statements: Sequence[str]) -> list[list[Any]]:
    """The rows of the last statement, which must need no job."""
    return list(ask(cluster, {"statements": {"config": config, "sql": statements}}))


def select(cluster: RestClient, config: Mapping[str, str], statements: Sequence[str]) -> Iterator[list[Any]]:
    """The rows of the last statement, with bytes in Base64. Its job takes a slot, and ends when this is closed."""
    job_id, config = secrets.token_hex(16), {**config, "restart-strategy.type": "none"}
    arguments = [json.dumps({"config": config, "sql": statements})]
    program = Program("flinkcdc.query.Statements", arguments, config | submission_config(job_id, None))
    run_main(cluster, program.request_to_run())
    taken = 0
    try:
        while not (page := _next_page(cluster, job_id, taken))["is_last"]:
            yield from page["rows"]
            taken += 1
        yield from page["rows"]
    finally:
        with suppress(FlinkCdcError):
            cluster.cancel(job_id)


def _next_page(cluster: RestClient, job_id: str, taken: int) -> Any:
    while not (page := newest_message(cluster, job_id, _PAGER, taken)):
        job = cluster.job(job_id)
        if job is None or not job.is_alive:
            cause = next((failure.cause for failure in cluster.failures(job_id)), "it has ended")
            raise Rejected(f"Job {job_id} did not give all of a query's rows: {cause}")
        time.sleep(_POLL_SECONDS)
    return json.loads(page)
