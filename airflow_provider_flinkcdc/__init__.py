"""Deploy, redeploy, backfill and check Flink CDC pipelines from Apache Airflow."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.dag_factory import pipeline_dags
    from airflow_provider_flinkcdc.model.custom_declarations import CdcYamlPipeline, JarPipeline, SqlPipeline
    from airflow_provider_flinkcdc.model.declaration import (
        CheckOptions,
        Comparison,
        MirrorPipeline,
        MirrorTable,
        QueryCheck,
        Totals,
    )
    from airflow_provider_flinkcdc.model.errors import FlinkCdcError
    from airflow_provider_flinkcdc.model.loading import load_pipelines

    __version__: str

__all__ = [
    "CdcYamlPipeline",
    "CheckOptions",
    "Comparison",
    "FlinkCdcError",
    "JarPipeline",
    "MirrorPipeline",
    "MirrorTable",
    "QueryCheck",
    "SqlPipeline",
    "Totals",
    "__version__",
    "load_pipelines",
    "pipeline_dags",
]

_MODULES = {
    "CheckOptions": "model.declaration",
    "Comparison": "model.declaration",
    "FlinkCdcError": "model.errors",
    "MirrorPipeline": "model.declaration",
    "MirrorTable": "model.declaration",
    "QueryCheck": "model.declaration",
    "Totals": "model.declaration",
    "CdcYamlPipeline": "model.custom_declarations",
    "JarPipeline": "model.custom_declarations",
    "SqlPipeline": "model.custom_declarations",
    "load_pipelines": "model.loading",
    "pipeline_dags": "dag_factory",
}

# Hidden from type checkers, which would otherwise accept any misspelled import.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Airflow imports this package while it discovers providers, and the command line starts without Airflow.
        if name == "__version__":
            return import_module("importlib.metadata").version("airflow-provider-flinkcdc")
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
