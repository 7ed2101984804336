"""Each job gets a cluster of its own, from Kubernetes or YARN.

The provider alone decides when a job starts, and from which state. A cluster runs its job once, and is then removed.
"""

from __future__ import annotations

import gzip
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_provider_flinkcdc.flink.provider_jar import PROVIDER_JAR
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import (
    STATEMENT_TIMEOUT,
    SqlSession,
    StatementRefused,
    submission_config,
)
from airflow_provider_flinkcdc.model.cluster_settings import holds_a_secret
from airflow_provider_flinkcdc.model.custom import JarJob
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import (
    Checkpoint,
    Checkpoints,
    Failure,
    Job,
    Trigger,
    TriggerKind,
    Vertex,
)
from airflow_provider_flinkcdc.model.job_plan import JobPlan, JobReport, Need, Slice
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.secrets import redact
from airflow_provider_flinkcdc.runtimes.application.directory import Directory
from airflow_provider_flinkcdc.runtimes.application.platform import MEMORY, Launch, Platform
from airflow_provider_flinkcdc.runtimes.application.workbench import Workbench
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar, statements, user_jar
from airflow_provider_flinkcdc.runtimes.jars.jar_answers import ask
from airflow_provider_flinkcdc.runtimes.jars.jar_session import JarSession
from airflow_provider_flinkcdc.runtimes.program import Program
from airflow_provider_flinkcdc.runtimes.runtime import CdcFile, LostJob, UserJar

_FILL_THE_IMAGE = "Run `flinkcdc jars --fetch`, build the image again, and give it a new tag."
_CHECKPOINTS = "execution.checkpointing.dir"
_ONE_JOB = {
    "execution.attached": "false",
    # Only the JobManager knows how its job ended, and where the last state is.
    "execution.shutdown-on-application-finish": "false",
    "execution.submit-failed-job-on-application-error": "true",
}


class ApplicationRuntime:
    def __init__(self, platform: Platform) -> None:
        self.address = platform.address
        self._platform = platform
        self._directory = Directory(platform)
        self._workbench = Workbench(platform, self.config())
        self._steady_job: str | None = None
        self._has_looked = False

    def keep_secret(self, *secrets: str) -> None:
        self._directory.secrets.update(secrets)

    def close(self) -> None:
        with suppress(FlinkCdcError):
            self._workbench.delete_staged_files()
        self._workbench.close()
        self._directory.close()
        with suppress(FlinkCdcError):
            if self._has_looked:
                self._workbench.remove_expired()
        self._platform.close()

    # Before a start

    def describe(self) -> str:
        return self._platform.describe()

    def identity(self) -> str:
        return self._platform.identity()

    def cluster_options(self) -> dict[str, str]:
        return self._platform.cluster_options() | self._platform.settings.flink_config

    def config(self) -> dict[str, str]:
        return self._state_folders() | self.cluster_options()

    def start_problems(self, slots: int, freed: int) -> list[Problem]:
        try:
            self._platform.preflight()
            bench = self._bench()
        except Rejected as rejection:
            raise Refused(f"{rejection} Nothing was changed.") from None
        problems = [Problem(message=fault, fix=_FILL_THE_IMAGE)] if (fault := self._image_fault(None)) else []
        try:
            ask(bench, {"writable": self.config()[_CHECKPOINTS]})
        except StatementRefused as refusal:
            message = f"A cluster of {self.address.conn_id} cannot write to its `state_dir`: {refusal.reason}"
            problems.append(Problem(message=message, fix="Correct that extra, or the cluster's login to that storage."))
        return problems

    def lacking(self, needs: Sequence[Need]) -> list[Need]:
        return mirror_jar.lacking(self._bench(), needs)

    # Start

    def try_mirror(self, plan: JobPlan) -> dict[str, str]:
        return mirror_jar.try_out(self._bench(), plan)

    def start_mirror(self, plan: JobPlan, job_id: str, restore_from: str | None) -> None:
        self.keep_secret(*plan.secrets)
        self._start(mirror_jar.program(plan, job_id, restore_from))

    def sql_session(self, script: Script, timeout: float = STATEMENT_TIMEOUT) -> SqlSession:
        if script.python_files:
            raise self._needs_a_session("`python_files`")
        self.keep_secret(*script.secrets)
        return JarSession(self._bench, script, timeout, self._start)

    def prepare_jar(self, jar: UserJar) -> None:
        if self._platform.path_in_image(jar.job) is None and not user_jar.built(jar.job):
            raise Refused(
                f"{jar.job.path} on this machine is not this revision's jar. Run `flinkcdc deploy` where the jar is."
            )

    def try_jar(self, jar: UserJar) -> dict[str, str]:
        if not user_jar.built(jar.job):
            # An earlier revision's is only in that revision's image.
            return {}
        if fault := self._image_fault(jar.job):
            raise Rejected(f"{fault} {_FILL_THE_IMAGE}")
        return user_jar.try_out(self._bench(), jar)

    def start_jar(self, jar: UserJar, job_id: str, restore_from: str | None) -> None:
        self._start(user_jar.program(jar, submission_config(job_id, restore_from)))

    def forget_jars(self, pipeline: str, needed: Sequence[JarJob]) -> None:
        pass

    def prepare_cdc_file(self) -> None:
        raise self._needs_a_session("A Flink CDC pipeline file")

    def start_cdc_file(self, file: CdcFile, job_id: str, restore_from: str | None) -> None:
        self.prepare_cdc_file()

    # Find

    def jobs(self, pipeline: str | None = None) -> list[Job]:
        return [job for job_id in self.own_clusters(pipeline) if (job := self.job(job_id))]

    def job(self, job_id: str) -> Job | None:
        job = self._directory.job(job_id)
        if job and job.steady:
            self._steady_job = job.id
        return replace(job, obstacle=self._masked(job.obstacle)) if job else None

    def job_url(self, job_id: str) -> str | None:
        return self._platform.job_url(job_id)

    def why_lost(self, job_id: str) -> str | None:
        return self._masked(self._directory.last_words(job_id))

    def checkpoints(self, job_id: str) -> Checkpoints:
        return self._host(job_id).checkpoints(job_id)

    def failures(self, job_id: str) -> list[Failure]:
        return self._host(job_id).failures(job_id)

    def vertices(self, job_id: str) -> list[Vertex]:
        return self._host(job_id).vertices(job_id)

    def source_metric(self, job_id: str, name: str) -> dict[str, float]:
        return self._host(job_id).source_metric(job_id, name)

    def mirror_report(self, job_id: str) -> JobReport | None:
        cluster = self._directory.client(job_id)
        return mirror_jar.report(cluster, job_id) if cluster else None

    def send_slice(self, job_id: str, rows: Slice) -> None:
        mirror_jar.send_slice(self._host(job_id), job_id, rows)

    def find_mirror_state(self, lost: LostJob) -> Checkpoint | None:
        """Only once nothing is left of its cluster, which might still complete a checkpoint."""
        try:
            self.remove_cluster(lost.job_id)
            bench = self._bench()
        except Rejected as rejection:
            # The state is there all the same, so it must not be given up.
            raise Unreachable(str(rejection)) from None
        if any(cluster.phase != "gone" for cluster in self._directory.clusters(lost.job_id)):
            raise Unreachable(f"The cluster of job {lost.job_id} is still being removed.")
        return mirror_jar.newest_saved_state(bench, lost)

    find_custom_state = find_mirror_state

    # Stop and savepoint

    def stop(self, job_id: str, trigger_id: str, directory: str) -> None:
        self._host(job_id).stop(job_id, trigger_id, directory)

    def cancel(self, job_id: str) -> None:
        job = self.job(job_id)
        if job and job.has_started:
            self._host(job_id).cancel(job_id)
        else:
            self.remove_cluster(job_id)

    def take_savepoint(self, job_id: str, trigger_id: str, directory: str) -> None:
        self._host(job_id).take_savepoint(job_id, trigger_id, directory)

    def take_checkpoint(self, job_id: str, trigger_id: str) -> None:
        self._host(job_id).take_checkpoint(job_id, trigger_id)

    def trigger(self, job_id: str, kind: TriggerKind, trigger_id: str) -> Trigger | None:
        cluster = self._directory.client(job_id)
        return cluster.trigger(job_id, kind, trigger_id) if cluster else None

    def dispose_savepoint(self, path: str) -> None:
        (self._directory.client(self._steady_job or "") or self._bench()).dispose_savepoint(path)

    def own_clusters(self, pipeline: str | None) -> list[str]:
        job_ids = self._directory.of_pipeline(pipeline)
        self._has_looked = True
        return job_ids

    def remove_cluster(self, job_id: str) -> None:
        self._directory.forget(job_id)
        for cluster in self._platform.find(job_id=job_id):
            self._platform.remove(cluster)
            if cluster.hold_up:
                raise Unreachable(f"The cluster of job {job_id} does not go: {cluster.hold_up}")

    # SQL for a target that only Flink can reach

    def execute(self, config: Mapping[str, str], sql: Sequence[str]) -> list[list[Any]]:
        return statements.execute(self._bench(), config, sql)

    def select(self, config: Mapping[str, str], sql: Sequence[str]) -> Iterator[list[Any]]:
        return statements.select(self._bench(), config, sql)

    def _state_folders(self) -> dict[str, str]:
        root = self._platform.settings.state_dir
        return {_CHECKPOINTS: f"{root}/checkpoints", "execution.checkpointing.savepoint-dir": f"{root}/savepoints"}

    def _bench(self) -> RestClient:
        bench = self._workbench.client()
        bench.keep_secret(*self._directory.secrets)
        return bench

    def _host(self, job_id: str) -> RestClient:
        if cluster := self._directory.client(job_id):
            return cluster
        raise Unreachable(f"The JobManager of job {job_id} on {self.address.conn_id} is not running.")

    def _start(self, program: Program) -> None:
        # The platform shows a cluster's options. The provider's own programs have them in their arguments too.
        shown = {key: value for key, value in program.config.items() if not holds_a_secret(key, value)}
        # A revision has its own, so that going back to it also undoes a change of the connection.
        config = (self._state_folders() if MEMORY in shown else self.config()) | shown | _ONE_JOB
        document = {
            "folder": f"{config[_CHECKPOINTS].rstrip('/')}/{program.job_id}",
            "entry_class": program.entry_class,
            "jar": program.jar and program.jar.file_name,
            "args": program.args,
        }
        name, file = config.get("pipeline.name", ""), gzip.compress(json.dumps(document).encode())
        self._platform.launch(Launch(program.job_id, name, config, program, file))
        self._directory.forget(program.job_id)
        if self.job(program.job_id) is None:
            raise Rejected(f"Job {program.job_id} was lost as it started: {self.why_lost(program.job_id)}")

    def _image_fault(self, jar: JarJob | None) -> str | None:
        """None stands for the provider's own."""
        path = self._platform.path_in_image(jar)
        if path is None:
            return None
        (found,) = ask(self._bench(), {"files": [path]})
        if found == (jar.sha256 if jar else hashlib.sha256(PROVIDER_JAR.read_bytes()).hexdigest()):
            return None
        what = Path(jar.path).name if jar else "the provider's jar"
        return f"The image of {self.address.conn_id} {'has another build of' if found else 'lacks'} {what} ({path})."

    def _masked(self, text: str | None) -> str | None:
        return text and redact(text, self._directory.secrets)

    def _needs_a_session(self, what: str) -> DeclarationError:
        return DeclarationError(
            f"{what} needs a session cluster, and connection {self.address.conn_id} has the mode"
            f" `{self.address.mode}`. Give this pipeline another `flink_conn_id`."
        )
