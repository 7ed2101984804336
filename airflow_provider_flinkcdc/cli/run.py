"""Runs a verb over a file or a folder, and turns the answers into output and an exit code."""

from __future__ import annotations

import traceback
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from airflow_provider_flinkcdc.cli import views
from airflow_provider_flinkcdc.cli.terminal import Terminal
from airflow_provider_flinkcdc.cli.verbs import Answer, failure, perform
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError
from airflow_provider_flinkcdc.model.loading import load_pipelines
from airflow_provider_flinkcdc.model.program_declarations import Pipeline

# A folder exits with the first of these that any of its pipelines gave.
_PRECEDENCE = (2, 1, 3, 5, 4, 0)
_READ_ONLY = ("validate", "plan", "status", "history", "wait")


def refuse_usage(error: DeclarationError, arguments: Sequence[str]) -> int:
    terminal = Terminal()
    terminal.error(str(error))
    if "--json" in arguments:
        terminal.show_json(failure(None, error).document)
    return error.exit_code


class Run:
    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._terminal = Terminal()
        self._answers: list[Answer] = []

    def finish(self) -> int:
        """Returns the exit code."""
        name = None
        try:
            for pipeline in self._load():
                name = pipeline.name
                self._record(self._perform(pipeline))
        except KeyboardInterrupt:
            self._record(failure(name, FlinkCdcError(self._interrupted())))
        if self._options.json:
            documents = [answer.document for answer in self._answers]
            self._terminal.show_json(documents if self._options.path.is_dir() else documents[-1])
        return min((answer.exit_code for answer in self._answers), key=_PRECEDENCE.index)

    def _load(self) -> list[Pipeline]:
        try:
            return load_pipelines(self._options.path, on_error=self._record_bad_file)
        except DeclarationError as error:
            self._record_bad_file(self._options.path, error)
            return []

    def _record_bad_file(self, file: Path, error: DeclarationError) -> None:
        answer = failure(None, error)
        answer.document["file"] = str(file)
        self._record(answer)

    def _perform(self, pipeline: Pipeline) -> Answer:
        try:
            return perform(pipeline, self._options, self._terminal)
        except FlinkCdcError as error:
            return failure(pipeline.name, error)
        except Exception as error:
            # A fault of ours. The other pipelines still get their turn, and stdout stays valid JSON.
            self._terminal.error(traceback.format_exc())
            message = f"An unexpected {type(error).__name__}; please report it, with the traceback on stderr."
            return failure(pipeline.name, FlinkCdcError(message))

    def _record(self, answer: Answer) -> None:
        if not self._options.json:
            if answer.blocks and self._answers and len(self._answers[-1].blocks) > 1:
                self._terminal.show([views.line("")])
            self._terminal.show(answer.blocks)
        if message := answer.document.get("error"):
            name = answer.document["pipeline"]
            named = name is None or message.startswith((f"{name}:", f"{name} ", str(self._options.path)))
            self._terminal.error(message if named else f"{name}: {message}")
        self._answers.append(answer)

    def _interrupted(self) -> str:
        if self._options.verb in _READ_ONLY or (self._options.verb == "check" and not self._options.repair):
            return "Interrupted. Nothing was changed."
        return (
            "Interrupted. `flinkcdc status` shows what runs now, and `flinkcdc reconcile` finishes what was left open."
        )
