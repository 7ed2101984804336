"""How one kind of custom job is built and submitted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Custom, CustomJob, Flow
from airflow_provider_flinkcdc.model.flink_jobs import Vertex
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.job_settings import default_config, pinned_config
from airflow_provider_flinkcdc.pipelines.workload import Submission
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


@dataclass
class Launcher(ABC):
    custom: Custom
    runtime: Runtime
    connections: Connections
    first_server_id: int

    @abstractmethod
    def flows(self) -> tuple[Flow, ...]: ...

    @abstractmethod
    def prepare(self) -> None:
        """Does what it can without starting a job. Harmless to repeat."""

    def try_out(self, deployed: CustomJob | None) -> None:
        """For a plan. Raises `Rejected` if Flink could not run it."""
        self.prepare()

    @abstractmethod
    def submit(self, submission: Submission) -> None: ...

    def misfits(self, vertices: Sequence[Vertex]) -> Iterable[Problem]:
        """Why it could not go on from the state of a job with these vertices. Not every kind can tell."""
        return ()

    def close(self) -> None:  # noqa: B027 - only a script keeps a session
        pass

    @property
    def config(self) -> dict[str, str]:
        return default_config(self.custom) | pinned_config(self.custom)
