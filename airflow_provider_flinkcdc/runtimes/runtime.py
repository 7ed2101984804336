"""One way to run Flink: it starts, finds, stops and savepoints jobs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import SqlSession
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.custom import JarJob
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


@dataclass(frozen=True)
class UserJar:
    """A custom pipeline's jar, with its arguments filled in."""

    pipeline: str
    job: JarJob
    args: Sequence[str] = field(repr=False)
    config: Mapping[str, str]


@dataclass(frozen=True)
class CdcFile:
    """A Flink CDC pipeline file, with its passwords in."""

    text: str = field(repr=False)
    config: Mapping[str, str]
    secrets: Sequence[str] = field(repr=False)
    truststore: bytes | None


@dataclass(frozen=True)
class LostJob:
    """One that the cluster has forgotten, and where its state may be."""

    name: str
    job_id: str
    checkpoint_dir: str
    savepoint_dir: str
    last_only: bool = False
    """A job that someone else stopped leaves no checkpoints, and may have gone on long after its savepoints here.
    With this, those do not count."""


class Runtime(Protocol):
    """Raises `Rejected` for a refusal, and `Unreachable` if the outcome is unknown. It never runs one job id twice."""

    address: ClusterAddress

    def keep_secret(self, *secrets: str) -> None:
        """Masks these in whatever Flink reports."""

    def close(self) -> None: ...

    # Before a start
    def describe(self) -> str:
        """A sentence that only a server which answers can give."""

    def identity(self) -> str:
        """The same for all connections that lead to the same jobs."""

    def cluster_options(self) -> dict[str, str]:
        """Those of a job's own cluster. A job whose config has them is started with those, and not the present ones."""

    def config(self) -> dict[str, str]: ...
    def start_problems(self, slots: int, freed: int) -> list[Problem]: ...
    def lacking(self, needs: Sequence[Need]) -> list[Need]: ...

    # Start. A `try_` builds the job and starts nothing, and gives each vertex's description by its id.
    def try_mirror(self, plan: JobPlan) -> dict[str, str]: ...
    def start_mirror(self, plan: JobPlan, job_id: str, restore_from: str | None) -> None: ...
    def sql_session(self, script: Script, timeout: float = ...) -> SqlSession: ...
    def prepare_jar(self, jar: UserJar) -> object: ...
    def try_jar(self, jar: UserJar) -> dict[str, str]: ...
    def start_jar(self, jar: UserJar, job_id: str, restore_from: str | None) -> None: ...
    def forget_jars(self, pipeline: str, needed: Sequence[JarJob]) -> None: ...
    def prepare_cdc_file(self) -> None: ...
    def start_cdc_file(self, file: CdcFile, job_id: str, restore_from: str | None) -> None: ...

    # Find
    def jobs(self, pipeline: str | None = None) -> list[Job]:
        """At least those that could be this pipeline's."""

    def job_url(self, job_id: str) -> str | None: ...
    def why_lost(self, job_id: str) -> str | None:
        """None unless a cluster of its own has had the job. Such a job cannot be sent again."""

    def job(self, job_id: str) -> Job | None: ...
    def checkpoints(self, job_id: str) -> Checkpoints: ...
    def failures(self, job_id: str) -> list[Failure]: ...
    def vertices(self, job_id: str) -> list[Vertex]: ...
    def source_metric(self, job_id: str, name: str) -> dict[str, float]: ...
    def mirror_report(self, job_id: str) -> JobReport | None: ...
    def send_slice(self, job_id: str, rows: Slice) -> None: ...
    def find_mirror_state(self, lost: LostJob) -> Checkpoint | None: ...
    def find_custom_state(self, lost: LostJob) -> Checkpoint | None: ...

    # Stop and savepoint. Repeating a trigger's id does nothing more.
    def stop(self, job_id: str, trigger_id: str, directory: str) -> None: ...
    def cancel(self, job_id: str) -> None: ...
    def take_savepoint(self, job_id: str, trigger_id: str, directory: str) -> None: ...
    def take_checkpoint(self, job_id: str, trigger_id: str) -> None: ...
    def trigger(self, job_id: str, kind: TriggerKind, trigger_id: str) -> Trigger | None: ...
    def dispose_savepoint(self, path: str) -> None: ...

    # A job's own cluster stays when the job ends, since only it knows how that went.
    def own_clusters(self, pipeline: str) -> list[str]:
        """The ids of the jobs that have one, or whose cluster is not quite gone."""

    def remove_cluster(self, job_id: str) -> None:
        """Need not wait until it is gone."""

    # SQL for a target that only Flink can reach. Each gives the rows of the last statement.
    def execute(self, config: Mapping[str, str], statements: Sequence[str], /) -> list[list[Any]]: ...
    def select(self, config: Mapping[str, str], statements: Sequence[str], /) -> Iterator[list[Any]]: ...
