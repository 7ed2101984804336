"""`flinkcdc init`: writes a first declaration, with the preflight's findings as comments."""

from __future__ import annotations

import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import yaml

from airflow_provider_flinkcdc.cli import views
from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.cli.terminal import Terminal
from airflow_provider_flinkcdc.cli.time_limit import time_limit
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.describe import printable
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.fields import MAX_NAME_LENGTH
from airflow_provider_flinkcdc.model.loading import SUFFIXES, load_pipelines
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.mirror.draft import Draft, Entry, draft
from airflow_provider_flinkcdc.pipelines.servers import Servers

_HEAD = """\
# yaml-language-server: $schema=flinkcdc.schema.json
# For completion in an editor, run this in the file's folder: flinkcdc schema > flinkcdc.schema.json
"""
_TAIL = """
# parallelism: 4          # how many threads copy the tables
# max_lag: 300            # seconds that the target may be behind before the watch alerts
# on_new_column: ignore   # or fail. By default a new column is added, unless its table hides any
# existing_rows: refuse   # or keep them, or replace, which deletes target rows that the source lacks
"""


def init(options: Namespace, terminal: Terminal) -> Answer:
    file: Path = options.path
    _refuse_place(file)
    ids = {"flink_conn_id": options.flink, "source_conn_id": options.source, "target_conn_id": options.target}
    name = re.sub(r"[^a-z0-9_-]+", "_", file.stem.lower()).strip("_-")[:MAX_NAME_LENGTH] or "mirror"
    pipeline = MirrorPipeline(name=name, tables="all", **ids)
    with (
        time_limit(options.timeout),
        closing(Servers(AirflowConnections())) as servers,
        terminal.progress_bars() as on_progress,
    ):
        # The cluster is not asked: it may not have its jars yet.
        servers.connections.cluster(pipeline.flink_conn_id)
        found = draft(pipeline, servers, on_progress)
    if all(entry.left_out for entry in found.entries):
        raise _nothing_to_mirror(found)
    _write(file, _HEAD + "".join(f"{line}\n" for line in _lines(found)) + _TAIL)
    return _answer(file, found)


def _refuse_place(file: Path) -> None:
    if file.suffix.lower() not in SUFFIXES:
        raise DeclarationError(f"{file}: name the file to write, ending in .yaml, such as shop.yaml.")
    if os.path.lexists(file):
        raise DeclarationError(f"{file}: this exists already, and was left as it is. Name a new file.")
    if not os.path.isdir(file.parent):  # noqa: PTH112 - Path.is_dir raises where it may not look
        raise DeclarationError(f"{file}: there is no folder {file.parent}.")


def _nothing_to_mirror(found: Draft) -> Refused:
    which = "can be mirrored" if found.entries else "its user may see"
    reasons = [f"\n- {printable(f'{each.name}: {why}').strip()}" for each in found.entries for why in each.left_out]
    return Refused(f"{found.pipeline.source_conn_id} has no table that {which}. No file was written.{''.join(reasons)}")


def _write(file: Path, text: str) -> None:
    try:
        stream = file.open("x", encoding="utf-8")
        try:
            with stream:
                stream.write(text)
            # A vast database can pass a declaration's limits.
            load_pipelines(file)
        except BaseException:
            file.unlink()
            raise
    except OSError as error:
        raise DeclarationError(f"{file}: cannot be written: {error.strerror}.") from None


def _lines(found: Draft) -> Iterator[str]:
    for key in ("name", "flink_conn_id", "source_conn_id", "target_conn_id"):
        yield f"{key}: {_scalar(getattr(found.pipeline, key))}"
    if found.notes:
        yield from ("", *_notes(found.notes, ""))
    yield from ("", "tables:")
    for entry in found.entries:
        if not entry.left_out:
            yield from _table(entry)
    for entry in found.entries:
        if entry.left_out:
            yield ""
            for problem in entry.left_out:
                yield from _comment("Left out", problem, "  ")
            yield f"  # - {_scalar(entry.name)}"


def _table(entry: Entry) -> Iterator[str]:
    yield from _notes(entry.notes, "  ")
    yield f"  - {'name: ' if entry.key or entry.excluded or entry.home else ''}{_scalar(entry.bare_name)}"
    if entry.home:
        yield f"    schema: {_scalar(entry.home)}"
    if entry.target:
        yield f"    target: {_scalar(entry.target)}  # another schema has a table of its name"
    if entry.key:
        yield f"    key: [{', '.join(map(_scalar, entry.key))}]  # it has no primary key"
    if entry.excluded:
        yield "    exclude_columns:"
    for column, problem in entry.excluded.items():
        # Without its fix, which is to exclude the column.
        yield f"      # Excluded: {_one_line(problem.message)}"
        yield f"      - {_scalar(column)}"


def _notes(problems: Iterable[Problem], indent: str) -> Iterator[str]:
    for problem in problems:
        yield from _comment("Warning" if problem.warning else "Before a deploy", problem, indent)


def _comment(label: str, problem: Problem, indent: str) -> Iterator[str]:
    yield f"{indent}# {label}: {_one_line(problem.message)}"
    if problem.fix:
        yield f"{indent}#   {_one_line(problem.fix)}"


def _one_line(text: str) -> str:
    """YAML refuses some characters even in a comment."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _scalar(text: str) -> str:
    """Bare only if every YAML reader takes it for text."""
    if re.fullmatch(r"[^\W\d][\w-]*", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")


def _answer(file: Path, found: Draft) -> Answer:
    kept = [entry for entry in found.entries if not entry.left_out]
    left_out = [
        *((each.name, None, why.message) for each in found.entries for why in each.left_out),
        *((each.name, column, why.message) for each in kept for column, why in each.excluded.items()),
    ]
    notes = [*found.notes, *(note for entry in kept for note in entry.notes)]
    document = {
        "version": 1,
        "pipeline": found.pipeline.name,
        "file": str(file),
        "tables": [entry.name for entry in kept],
        "left_out": [dict(zip(("table", "column", "reason"), row, strict=True)) for row in left_out],
        "problems": [note.model_dump(mode="json") for note in notes],
    }
    quoted = shlex.quote(str(file))
    first = "Read it" if all(note.warning for note in notes) else "Read it and apply those fixes"
    blocks = [
        views.line(f"{found.pipeline.name}: wrote {file}, with {len(kept):,} of {len(found.entries):,} tables", "bold"),
        *views.table(("left out", "column", "note"), [(table, column or "", why) for table, column, why in left_out]),
        *views.table(("before a deploy", "fix"), [(note.message, note.fix) for note in notes if not note.warning]),
        views.line(""),
        views.line(f"{first}, then run `flinkcdc jars {quoted}` and `flinkcdc plan {quoted}`."),
    ]
    return Answer(document, blocks)
