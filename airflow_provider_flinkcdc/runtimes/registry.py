"""Picks the runtime for a `flinkcdc` connection."""

from __future__ import annotations

from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.runtimes.runtime import Runtime
from airflow_provider_flinkcdc.runtimes.session.runtime import SessionRuntime


def open_runtime(address: ClusterAddress) -> Runtime:
    return SessionRuntime(address)
