"""A jar, uploaded and run through the REST API."""

from __future__ import annotations

import hashlib
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow_provider_flinkcdc.flink.http import ServerError, root_cause
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.session import jar_submission, submission_config
from airflow_provider_flinkcdc.jobs.credentials import is_secret
from airflow_provider_flinkcdc.jobs.mysql import jdbc
from airflow_provider_flinkcdc.jobs.streaming import default_config, pinned_config
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Refused, Rejected
from airflow_provider_flinkcdc.model.program import JarJob, Program

_FIELDS = ("host", "port", "user", "password", "database")
_REFERENCE = re.compile(r"\$\{conn\.([^{}]+)\.(\w+)\}")
_UPLOADS_KEPT = 10
_PROGRAM_FAILED = re.compile("Could not execute application|ProgramInvocationException")


def read_jar(path: Path, entry_class: str | None, args: tuple[str, ...], place: str) -> JarJob:
    if not zipfile.is_zipfile(path):
        raise DeclarationError(f"{place}: {path} is {'not a jar' if path.exists() else 'not there'}.")
    for flag, value in zip(("", *args), args, strict=False):
        for _, field in _REFERENCE.findall(value):
            if field not in _FIELDS:
                raise DeclarationError(f"{place}: a connection has no `{field}`. It has {', '.join(_FIELDS)}.")
        if value.startswith("-"):
            flag, _, value = value.partition("=")
        if flag.startswith("-") and is_secret(flag, value) and not _REFERENCE.search(value):
            message = f"the ledger would store the value of `{flag}`. Write `${{conn.ID.password}}` in its place."
            raise DeclarationError(f"{place}: {message}")
    with path.open("rb") as content:
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    return JarJob(path=str(path), sha256=sha256, entry_class=entry_class, args=args)


def conn_ids_in(args: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(conn_id for arg in args for conn_id, _ in _REFERENCE.findall(arg)))


@dataclass(frozen=True)
class JarLauncher:
    """The cluster's copy outlives the file, which the next build replaces. It lasts as long as the JobManager."""

    program: Program
    job: JarJob
    cluster: RestClient
    connections: Connections

    def prepare(self) -> None:
        self._upload()

    def try_out(self) -> set[str]:
        """The ids of the vertices that it would run."""
        with self._blaming_the_jar():
            return set(self.cluster.plan_jar(self._upload(), self._request({})))

    def submit(self, job_id: str, restore_from: str | None) -> None:
        request = self._request(submission_config(job_id, restore_from)) | jar_submission(job_id, restore_from)
        with self._blaming_the_jar():
            self.cluster.run_jar(self._upload(), request)

    def _request(self, config: dict[str, str]) -> dict[str, Any]:
        return {
            "entryClass": self.job.entry_class,
            "programArgsList": [_REFERENCE.sub(self._field, arg) for arg in self.job.args],
            "parallelism": self.program.parallelism,
            "flinkConfiguration": default_config(self.program) | pinned_config(self.program) | config,
        }

    def _field(self, reference: re.Match[str]) -> str:
        address = self.connections.database(reference[1])
        as_flink_sees_it = {"host": jdbc.host(address), "port": jdbc.port(address)}
        return str(as_flink_sees_it.get(reference[2]) or getattr(address, reference[2]))

    @property
    def _prefix(self) -> str:
        return f"flinkcdc.{self.program.name}."

    def _upload(self) -> str:
        name, uploaded = f"{self._prefix}{self.job.sha256[:32]}.jar", self.cluster.jars()
        if jar_id := next((jar_id for jar_id, other in uploaded.items() if other == name), None):
            return jar_id
        content = b""
        with suppress(OSError):
            content = Path(self.job.path).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.job.sha256:
            raise Refused(
                f"The cluster no longer has this revision's jar, and {self.job.path} on this machine is not it."
                " Run `flinkcdc deploy` where the jar is."
            )
        return self.cluster.upload_jar(name, content)

    def remove_old_uploads(self, needed: Sequence[JarJob]) -> None:
        kept = {job.sha256[:32] for job in needed}
        own = [(jar_id, name) for jar_id, name in self.cluster.jars().items() if name.startswith(self._prefix)]
        for jar_id, name in own[_UPLOADS_KEPT:]:
            if name.split(".")[-2] not in kept:
                with suppress(FlinkCdcError):
                    self.cluster.delete_jar(jar_id)

    @contextmanager
    def _blaming_the_jar(self) -> Iterator[None]:
        try:
            yield
        except ServerError as error:
            if not _PROGRAM_FAILED.search(error.trace):
                raise
            raise Rejected(f"{Path(self.job.path).name} failed: {root_cause(error.trace)}") from None
