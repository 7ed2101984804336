"""Submits the jobs that are not SQL."""

from __future__ import annotations

from typing import Protocol

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.jobs.programs.cdc_yaml import CdcYamlLauncher
from airflow_provider_flinkcdc.jobs.programs.jar import JarLauncher
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.program import CdcYamlJob, JarJob, Program


class Launcher(Protocol):
    def prepare(self) -> None:
        """Does what it can without starting a job. Harmless to repeat."""

    def submit(self, job_id: str, restore_from: str | None) -> None:
        """Returns once the cluster has the job. Flink refuses an id that it has seen before."""


def launcher_for(program: Program, cluster: RestClient, connections: Connections, first_id: int) -> Launcher | None:
    """None for a SQL pipeline."""
    match program.job:
        case JarJob():
            return JarLauncher(program, program.job, cluster, connections)
        case CdcYamlJob():
            return CdcYamlLauncher(program, program.job, cluster.address, connections, first_id)
    return None
