"""Finds and reads declaration files."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from airflow_provider_flinkcdc.model.custom_declarations import CdcYamlPipeline, JarPipeline, Pipeline, SqlPipeline
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.yaml_document import YamlDocument

log = logging.getLogger(__name__)

SUFFIXES = (".yaml", ".yml")
CLASSES: dict[str, type[Pipeline]] = {"sql": SqlPipeline, "jar": JarPipeline, "cdc-yaml": CdcYamlPipeline}


def load_pipelines(
    path: str | PathLike[str], *, on_error: Callable[[Path, DeclarationError], None] | None = None
) -> list[Pipeline]:
    """The pipeline in a YAML file, or those in a folder's `*.yaml` and `*.yml` files, in the files' order.

    :param path: A file or a folder. A bad file given by itself raises `DeclarationError`.
    :param on_error: Told of each bad file in a folder, which is left out so that the others still load. By default
        the error is logged.
    """
    path = Path(path)
    if not path.is_dir():
        return [_read(path)]
    report = on_error or _log_error
    by_name: dict[str, dict[Path, Pipeline]] = defaultdict(dict)
    errors: dict[Path, DeclarationError] = {}
    definitions: set[Path] = set()
    for file in _declaration_files(path):
        try:
            pipeline = _read(file)
        except DeclarationError as error:
            errors[file] = error
        else:
            by_name[pipeline.name][file] = pipeline
            definitions.update(named.resolve() for named in pipeline._yaml_files)
    for file in errors:
        if file.resolve() not in definitions:
            report(file, errors[file])

    pipelines: list[Pipeline] = []
    for namesakes in by_name.values():
        if len(namesakes) == 1:
            pipelines.extend(namesakes.values())
            continue
        for file, pipeline in namesakes.items():
            others = ", ".join(other.locate("name") for other in namesakes.values() if other is not pipeline)
            message = f"the name `{pipeline.name}` is also declared at {others}. Give each pipeline its own."
            report(file, DeclarationError(f"{pipeline.locate('name')}: {message}"))
    return pipelines


def _declaration_files(folder: Path) -> list[Path]:
    try:
        # Hidden files are editors' locks, macOS's `._` twins and other tools' settings.
        files = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
    except OSError as error:
        raise DeclarationError(f"{folder}: cannot be read: {error.strerror}.") from None
    if not files:
        raise DeclarationError(f"{folder}: this folder has no *.yaml or *.yml file. Subfolders are not searched.")
    return sorted(files)


def _read(file: Path) -> Pipeline:
    document = YamlDocument(file)
    _fold_choices(document.data)
    kind = CLASSES.get(str(document.data.get("kind")), MirrorPipeline)
    return kind._from_document(document.data, document.origin, document.faults)


def _fold_choices(data: dict[str, Any]) -> None:
    """`kind: SQL` is `kind: sql`, as `heartbeat: True` is `heartbeat: true`."""
    tables = data["tables"] if isinstance(data.get("tables"), list) else []
    choices = ((data, key) for key in ("kind", "on_new_column", "existing_rows"))
    for part, key in (*choices, *((table, "format") for table in tables)):
        if isinstance(part, dict) and isinstance(part.get(key), str):
            part[key] = part[key].lower()


def _log_error(file: Path, error: DeclarationError) -> None:
    log.error("The pipeline in %s is left out, and has no DAGs, until this is corrected:\n%s", file, error)
