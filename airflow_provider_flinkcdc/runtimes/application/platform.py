"""What starts, finds and removes Flink clusters: Kubernetes or YARN."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.cluster_settings import OwnClusterSettings
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.custom import JarJob
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.runtimes.program import Program

ENTRY_CLASS = "flinkcdc.job.Application"
PROGRAM_FILE = "flinkcdc-program.gz"
MEMORY = "jobmanager.memory.process.size"
WORKBENCH = "flinkcdc workbench"
"""In place of a job's name. No pipeline's has a space."""
WORKBENCH_LEASE_SECONDS = 45


@dataclass(frozen=True)
class OwnCluster:
    name: str
    """By which its platform knows it."""
    job_id: str
    job_name: str
    phase: Literal["starting", "up", "doomed", "gone"]
    """A doomed one will not run its job, though some of it may still be running."""
    since: float
    """When it entered that phase, as far as the platform tells."""
    rest_url: str = ""
    fault: str | None = None
    """Why it does not come up, or what ended it."""
    hold_up: str | None = None
    """Why it is still there, long after it was removed."""


@dataclass(frozen=True)
class Launch:
    """Without a program, it is a session cluster."""

    job_id: str
    job_name: str
    config: Mapping[str, str]
    """It holds no secret."""
    program: Program | None = None
    program_file: bytes = field(default=b"", repr=False)


def family_of(job_name: str) -> str:
    """A label that a pipeline's stream and its batch jobs share."""
    while job_name.endswith("-backfill"):
        job_name = job_name.removesuffix("-backfill")
    return digest(job_name, digits=32)


def has_tls(config: Mapping[str, str]) -> bool:
    return config.get("security.ssl.rest.enabled") == "true"


class Platform(ABC):
    """Raises `Rejected` for a refusal, and `Unreachable` if the outcome is unknown."""

    def __init__(self, address: ClusterAddress, settings: OwnClusterSettings) -> None:
        self.address = address
        self.settings = settings

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def identity(self) -> str: ...

    def cluster_options(self) -> dict[str, str]:
        return {
            MEMORY: self.settings.job_manager_memory,
            "taskmanager.memory.process.size": self.settings.task_manager_memory,
            "taskmanager.numberOfTaskSlots": str(self.settings.slots),
        }

    def preflight(self) -> None:  # noqa: B027 - YARN cannot be asked
        """Refuses whatever a job's cluster would need, and a workbench does not."""

    @abstractmethod
    def path_in_image(self, jar: JarJob | None) -> str | None:
        """None if jars are sent from this machine."""

    @abstractmethod
    def launch(self, launch: Launch) -> None:
        """Returns once the platform has the cluster. Harmless to repeat."""

    @abstractmethod
    def find(self, *, job_id: str | None = None, family: str | None = None) -> list[OwnCluster]:
        """With neither, all of the provider's."""

    @abstractmethod
    def connect(self, cluster: OwnCluster) -> RestClient: ...

    @abstractmethod
    def job_url(self, job_id: str) -> str | None: ...

    def task_manager_fault(self, cluster: OwnCluster, waited: float) -> str | None:
        """Of a cluster on which no task has run for that long."""
        return None

    def earlier_crash(self, cluster: OwnCluster) -> str | None:
        """What ended the JobManager before the present one."""
        return None

    @abstractmethod
    def remove(self, cluster: OwnCluster) -> None: ...

    def ended_with_staged_files(self) -> list[str]:
        """The names of clusters that had no time to delete the files that they were sent with."""
        return []

    @abstractmethod
    def renew(self, workbench: OwnCluster) -> None:
        """It may be removed once `WORKBENCH_LEASE_SECONDS` have passed."""

    @abstractmethod
    def expired_workbenches(self) -> list[OwnCluster]: ...

    @abstractmethod
    def close(self) -> None: ...
