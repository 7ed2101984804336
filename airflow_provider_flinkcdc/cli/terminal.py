"""Where output goes: answers to stdout; progress, errors and every library's logs to stderr."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from airflow_provider_flinkcdc.model.describe import printable

Block = Text | Table

# A pipe has no width, and `grep` should find a message on one line.
_UNWRAPPED = 100_000


class Terminal:
    def __init__(self) -> None:
        # Airflow logs to stdout. Moving the descriptor also catches handlers and children that bypass `sys.stdout`.
        self._stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
        os.dup2(2, 1)
        self._answers = _console(self._stdout)
        self._messages = _console(sys.stderr)
        self._last_progress = ""

    def show(self, blocks: Iterable[Block]) -> None:
        with self._answers.capture() as capture:
            for block in blocks:
                self._answers.print(block, soft_wrap=isinstance(block, Text))
        self.write("\n".join(line.rstrip(" ") for line in capture.get().split("\n")))

    def show_json(self, document: object) -> None:
        self.write(json.dumps(document, indent=2) + "\n")

    def error(self, message: str) -> None:
        for line in message.split("\n"):
            self._messages.print(Text(printable(line), "red"), soft_wrap=True)

    def progress(self, message: str) -> None:
        if message != self._last_progress:
            self._last_progress = message
            self._messages.print(Text(printable(message), "dim"), soft_wrap=True)

    @contextmanager
    def progress_bars(self) -> Iterator[Callable[[str, int, int | None], None]]:
        """One bar, for the step at hand. In a log, a line for each tenth of the way."""
        if not self._messages.is_terminal:
            yield self._progress_lines()
            return
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        tasks: dict[str, TaskID] = {}
        with Progress(*columns, console=self._messages, transient=True) as bars:

            def update(label: str, done: int, total: int | None) -> None:
                if label not in tasks:
                    for earlier in list(tasks):
                        bars.remove_task(tasks.pop(earlier))
                    tasks[label] = bars.add_task(printable(label), total=total)
                bars.update(tasks[label], completed=done, total=total)

            yield update

    def _progress_lines(self) -> Callable[[str, int, int | None], None]:
        tenths: dict[str, int] = {}

        def update(label: str, done: int, total: int | None) -> None:
            tenth = 10 * done // total if total else 0
            if tenths.get(label) != tenth:
                tenths[label] = tenth
                self.progress(f"{label}: {done:,} of {total:,}" if total else f"{label.rstrip('.')}...")

        return update

    def write(self, text: str) -> None:
        # `flinkcdc ... | head` must not break off the work, or change its exit code.
        try:
            self._stdout.write(text)
            self._stdout.flush()
        except BrokenPipeError:
            with suppress(OSError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stdout.fileno())


def _console(stream: TextIO) -> Console:
    width = None if stream.isatty() else _UNWRAPPED
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)
