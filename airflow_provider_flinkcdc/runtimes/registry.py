"""Picks the runtime for a `flinkcdc` connection."""

from __future__ import annotations

from pkgutil import resolve_name

from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

_RUNTIMES = {
    "session": "session.runtime:SessionRuntime",
    "yarn": "yarn.platform:open_runtime",
    "kubernetes": "kubernetes.platform:open_runtime",
}


def open_runtime(address: ClusterAddress) -> Runtime:
    runtime: Runtime = resolve_name(f"{__package__}.{_RUNTIMES[address.mode]}")(address)
    return runtime
