"""A custom pipeline's jar.

A session cluster's copy outlives the file, which the next build replaces. It lasts as long as the JobManager.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow_provider_flinkcdc.flink.http import ServerError, root_cause
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.sql_session import submission_config
from airflow_provider_flinkcdc.model.custom import JarJob
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused, Rejected
from airflow_provider_flinkcdc.runtimes.program import Program
from airflow_provider_flinkcdc.runtimes.runtime import UserJar

_UPLOADS_KEPT = 10
_PROGRAM_FAILED = re.compile("Could not execute application|ProgramInvocationException")


def upload(cluster: RestClient, jar: UserJar) -> str:
    """Returns its id there."""
    name, uploaded = f"{_prefix(jar.pipeline)}{jar.job.sha256[:32]}.jar", cluster.jars()
    if jar_id := next((jar_id for jar_id, other in uploaded.items() if other == name), None):
        return jar_id
    if not (content := built(jar.job)):
        raise Refused(
            f"The cluster no longer has this revision's jar, and {jar.job.path} on this machine is not it."
            " Run `flinkcdc deploy` where the jar is."
        )
    return cluster.upload_jar(name, content)


def built(job: JarJob) -> bytes | None:
    """None if its file is gone, or is another build."""
    with suppress(OSError):
        content = Path(job.path).read_bytes()
        return content if hashlib.sha256(content).hexdigest() == job.sha256 else None
    return None


def try_out(cluster: RestClient, jar: UserJar) -> dict[str, str]:
    with _blaming(jar):
        return cluster.plan_jar(upload(cluster, jar), program(jar, {}).request_to_plan())


def submit(cluster: RestClient, jar: UserJar, job_id: str, restore_from: str | None) -> None:
    request = program(jar, submission_config(job_id, restore_from)).request_to_run()
    with _blaming(jar):
        cluster.run_jar(upload(cluster, jar), request)


def remove_old_uploads(cluster: RestClient, pipeline: str, needed: Sequence[JarJob]) -> None:
    kept = {job.sha256[:32] for job in needed}
    own = [(jar_id, name) for jar_id, name in cluster.jars().items() if name.startswith(_prefix(pipeline))]
    for jar_id, name in own[_UPLOADS_KEPT:]:
        if name.split(".")[-2] not in kept:
            with suppress(FlinkCdcError):
                cluster.delete_jar(jar_id)


def _prefix(pipeline: str) -> str:
    return f"flinkcdc.{pipeline}."


def program(jar: UserJar, config: dict[str, str]) -> Program:
    return Program(jar.job.entry_class, jar.args, {**jar.config, **config}, jar.job)


@contextmanager
def _blaming(jar: UserJar) -> Iterator[None]:
    try:
        yield
    except ServerError as error:
        if not _PROGRAM_FAILED.search(error.trace):
            raise
        raise Rejected(f"{Path(jar.job.path).name} failed: {root_cause(error.trace)}") from None
