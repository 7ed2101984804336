"""Runs a verb over a file or a folder, and turns the answers into output and an exit code."""

from __future__ import annotations

import time
import traceback
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from airflow_provider_flinkcdc.cli import fleet, markdown, views
from airflow_provider_flinkcdc.cli.answer import Answer, failure
from airflow_provider_flinkcdc.cli.terminal import Terminal
from airflow_provider_flinkcdc.cli.time_limit import no_answer
from airflow_provider_flinkcdc.cli.verbs import perform
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError
from airflow_provider_flinkcdc.model.json_schema import json_schema
from airflow_provider_flinkcdc.model.loading import load_pipelines

_READ_ONLY = ("validate", "plan", "status", "history")
_STATUSES_AT_ONCE = 8


def refuse_usage(error: DeclarationError, arguments: Sequence[str]) -> int:
    terminal = Terminal()
    terminal.error(str(error))
    if "--json" in arguments:
        terminal.show_json(failure(None, error).document)
    return error.exit_code


def print_schema() -> int:
    Terminal().show_json(json_schema())
    return 0


def write_declaration(options: Namespace) -> int:
    from airflow_provider_flinkcdc.cli.init import init

    terminal = Terminal()
    try:
        answer = init(options, terminal)
    except FlinkCdcError as error:
        terminal.error(str(error))
        answer = failure(None, error)
    if options.json:
        terminal.show_json(answer.document)
    else:
        terminal.show(answer.blocks)
    return answer.exit_code


class Run:
    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._terminal = Terminal()
        self._answers: list[Answer] = []
        self._is_folder: bool = options.path.is_dir()
        self._is_fleet = self._is_folder and options.verb == "status"
        self._is_markdown: bool = getattr(options, "markdown", False)

    def finish(self) -> int:
        """Returns the exit code."""
        waiting: deque[Pipeline] = deque()
        try:
            pipelines = self._load()
            waiting += pipelines
            for answer in (
                self._statuses(pipelines) if self._options.verb == "status" else map(self._perform, pipelines)
            ):
                waiting.popleft()
                self._record(answer)
        except KeyboardInterrupt:
            self._record(failure(waiting.popleft().name if waiting else None, FlinkCdcError(self._interrupted())))
            for pipeline in waiting:
                self._answers.append(failure(pipeline.name, FlinkCdcError("Interrupted before its turn.")))
        self._conclude()
        return min(self._answers, key=lambda answer: answer.rank).exit_code

    def _conclude(self) -> None:
        if self._options.json:
            documents = [answer.document for answer in self._answers]
            self._terminal.show_json(documents if self._is_folder else documents[-1])
        elif self._is_markdown:
            self._terminal.write(markdown.plans(self._answers))
        elif self._is_fleet:
            self._terminal.show(fleet.statuses(self._answers))
        elif self._options.verb == "jars":
            needed = {jar for answer in self._answers for jar in answer.document.get("jars", ())}
            self._terminal.show(map(views.line, sorted(needed)))
        elif self._is_folder:
            self._terminal.show(fleet.outcomes(self._answers))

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

    def _statuses(self, pipelines: Sequence[Pipeline]) -> Iterator[Answer]:
        """Side by side, since each waits for its stream, or for a cluster that is down."""
        asked: deque[tuple[Pipeline, float, SimpleQueue[Answer]]] = deque()

        def ask(pipeline: Pipeline) -> None:
            reply: SimpleQueue[Answer] = SimpleQueue()
            # A daemon, so that one which never answers can be left behind.
            Thread(target=lambda: reply.put(self._perform(pipeline)), daemon=True).start()
            asked.append((pipeline, time.monotonic() + self._options.timeout, reply))

        for at, pipeline in enumerate(pipelines, start=1):
            ask(pipeline)
            # The first goes alone: it does the imports, and may create the ledger's tables.
            while len(asked) >= (1 if at in (1, len(pipelines)) else _STATUSES_AT_ONCE):
                oldest, deadline, reply = asked.popleft()
                try:
                    yield reply.get(timeout=max(deadline - time.monotonic(), 0))
                except Empty:
                    yield failure(oldest.name, no_answer(self._options.timeout))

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
        if not (self._options.json or self._is_markdown or self._is_fleet):
            if answer.blocks and self._answers and len(self._answers[-1].blocks) > 1:
                self._terminal.show([views.line("")])
            self._terminal.show(answer.blocks)
        if message := answer.error:
            name = answer.document["pipeline"]
            named = name is None or message.startswith((f"{name}:", f"{name} ", str(self._options.path)))
            self._terminal.error(message if named else f"{name}: {message}")
        self._answers.append(answer)

    def _interrupted(self) -> str:
        if self._options.verb == "jars":
            return "Interrupted. No jar was left half written."
        if self._options.verb in _READ_ONLY:
            return "Interrupted. Nothing was changed."
        if self._options.verb == "wait" or (self._options.verb == "check" and not self._options.repair):
            return "Interrupted. The stream was left as it is."
        return (
            "Interrupted. `flinkcdc status` shows what runs now, and `flinkcdc reconcile` finishes what was left open."
        )
