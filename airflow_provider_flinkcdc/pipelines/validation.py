"""Finds what is wrong with the files that a declaration names. It imports no server's client, so that it is quick."""

from __future__ import annotations

from pkgutil import resolve_name

from airflow_provider_flinkcdc.model.custom_declarations import Pipeline

_READERS = dict.fromkeys(("sql", "jar", "cdc-yaml"), "custom.reading:read_files")


def validate_files(pipeline: Pipeline) -> None:
    if pipeline.kind in _READERS:
        resolve_name(f"{__package__}.{_READERS[pipeline.kind]}")(pipeline)
