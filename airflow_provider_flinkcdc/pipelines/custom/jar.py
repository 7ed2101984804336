"""A jar that the user has built."""

from __future__ import annotations

import hashlib
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from airflow_provider_flinkcdc.model.custom import CustomJob, Flow, JarJob
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.flink_jobs import Vertex
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.pipelines.custom.launcher import Launcher
from airflow_provider_flinkcdc.pipelines.workload import Submission
from airflow_provider_flinkcdc.runtimes.runtime import UserJar

_FIELDS = ("host", "port", "user", "password", "database")
_REFERENCE = re.compile(r"\$\{conn\.([^{}]+)\.(\w+)\}")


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


@dataclass
class JarLauncher(Launcher):
    job: JarJob

    def flows(self) -> tuple[Flow, ...]:
        return ()

    def prepare(self) -> None:
        self.runtime.prepare_jar(self._jar)

    def try_out(self, deployed: CustomJob | None) -> None:
        self.runtime.try_jar(self._jar)
        self.runtime.forget_jars(self.custom.name, [job for job in (self.job, deployed) if isinstance(job, JarJob)])

    def submit(self, submission: Submission) -> None:
        self.prepare()
        submission.confirm()
        self.runtime.start_jar(self._jar, submission.job_id, submission.restore_from)

    def misfits(self, vertices: Sequence[Vertex]) -> Iterator[Problem]:
        if set(self.runtime.try_jar(self._jar)) != {vertex.id for vertex in vertices}:
            yield Problem(
                message="The declared jar builds another graph than the job runs, so its state might not be restored.",
                fix="Declare the jar, arguments and parallelism that the job was started with. Change them afterwards.",
            )

    @property
    def _jar(self) -> UserJar:
        args = [_REFERENCE.sub(self._field, arg) for arg in self.job.args]
        return UserJar(self.custom.name, self.job, args, self.config)

    def _field(self, reference: re.Match[str]) -> str:
        address = self.connections.database(reference[1])
        as_flink_sees_it = {"host": address.host_for_flink, "port": address.port_for_flink}
        return str(as_flink_sees_it.get(reference[2]) or getattr(address, reference[2]))
