"""The two ways to ask for an operation: the `flinkcdc` command, and a DAG run."""

import json
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from sandbox.process import Command, Process
from tests.chaos.arena import Arena, kill_tasks
from tests.support.waiting import wait_until

PATIENCE = 240
"""Seconds. What takes longer is taken to hang."""

Options = Mapping[str, object]
"""An operator's arguments, which the command has under the same names."""

_VERBS = {"copy": ["deploy", "wait"], "redeploy": ["deploy"], "repair": ["check"]}
# Killed, failed, inconclusive and busy. Never "differences found": each command here is there to remove them.
_WORTH_ANOTHER_TRY = (-9, 1, 4, 5)


class CommandLine:
    def __init__(self, arena: Arena, log: Path, operation: str, options: Options | None = None) -> None:
        verbs = _VERBS.get(operation, [operation])
        self._verb = "+".join(verbs)
        program = str(Path(sys.executable).with_name("flinkcdc"))
        line = " && ".join(
            shlex.join([program, verb, str(arena.declaration), *_flags(options or {})]) for verb in verbs
        )
        self._log = log
        with log.open("a") as output:
            print("$", line, file=output)
            self._output_from = output.tell()
        # The user's own Airflow settings could name other connections.
        env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        self._process = Process(Command(["sh", "-c", line], env=env | arena.connections), log)

    def has_ended(self) -> bool:
        return self._process.exit_code is not None

    def kill(self) -> bool:
        """Whether there was anything left to kill."""
        running = not self.has_ended()
        self._process.kill()
        return running

    def succeeds(self) -> bool:
        """Waits for the end."""
        code = self._process.wait(PATIENCE)
        self._process.kill()
        assert code is not None, f"`{self._verb}` has not ended after {PATIENCE} s. {self}"
        assert code == 0 or code in _WORTH_ANOTHER_TRY, str(self)
        assert "Traceback (most recent call last)" not in self._output(), f"A traceback. {self}"
        return code == 0

    @property
    def outcome(self) -> str:
        return f"{self._verb}={self._process.exit_code}"

    def __str__(self) -> str:
        return f"{self.outcome}: {' '.join(self._output().split())[-500:]}"

    def _output(self) -> str:
        return self._log.read_bytes()[self._output_from :].decode(errors="replace")


class AirflowTask:
    """A run of a DAG with one task, which Airflow retries."""

    def __init__(self, arena: Arena, operation: str, options: Options) -> None:
        self._airflow = arena.airflow()
        self._task_id = operation
        arena.declaration.with_name("options.json").write_text(json.dumps({operation: options}))
        self._run = self._airflow.client.trigger(operation)

    def has_ended(self) -> bool:
        return self._airflow.client.state(self._run) in ("success", "failed")

    def kill(self) -> bool:
        return kill_tasks(self._airflow)

    def succeeds(self) -> bool:
        """Nobody steps in for a task: its retries have to do."""
        wait_until(self.has_ended, timeout=PATIENCE, what=f"the end of DAG run {self._run.run_id}")
        assert self._airflow.client.state(self._run) == "success", str(self)
        return True

    @property
    def outcome(self) -> str:
        (task,) = self._airflow.client.task_instances(self._run)
        return f"try {task.try_number}={task.state}"

    def __str__(self) -> str:
        return f"{self.outcome}: {self._airflow.client.task_log(self._run, self._task_id)[-500:]}"


def _flags(options: Options) -> list[str]:
    flags = []
    for name, value in options.items():
        if name == "tables":
            flags += [f"--table={table}" for table in value]
        else:
            flags.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return flags
