"""Airflow connections in, clients out."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.hooks.database import FlinkCdcDatabaseHook
    from airflow_provider_flinkcdc.hooks.flink import FlinkCdcRestHook, FlinkCdcSqlGatewayHook

__all__ = ["FlinkCdcDatabaseHook", "FlinkCdcRestHook", "FlinkCdcSqlGatewayHook"]

_MODULES = {"FlinkCdcDatabaseHook": "database", "FlinkCdcRestHook": "flink", "FlinkCdcSqlGatewayHook": "flink"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The command line imports this package for `connections`, and must not pay for importing Airflow.
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
