"""Times a whole command, start-up included."""

import os
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from benchmarks.errors import BenchmarkError
from benchmarks.results import Run

_LAUNCHER = Path(__file__).with_name("launch.py")


@dataclass(frozen=True)
class Finished:
    run: Run
    stdout: str
    stderr: str


def measure(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    exit_codes: Collection[int] = (0,),
    limit: float = 0,
) -> Finished:
    """After `limit` seconds, if given, the command is killed and its run says so."""
    # Without bytecode every start would compile its imports; and the user's Airflow settings have no part here.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name != "PYTHONDONTWRITEBYTECODE" and not name.startswith("AIRFLOW")
    }
    with NamedTemporaryFile("r") as report:
        with subprocess.Popen(
            [sys.executable, "-I", "-S", _LAUNCHER, report.name, str(limit), *command],
            env=inherited | dict(env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as launcher:
            try:
                stdout, stderr = launcher.communicate()
            finally:
                launcher.terminate()
        figures = report.read().split()
    if not figures:
        raise BenchmarkError(f"{command[0]} could not be started:\n{stderr[-2000:]}")
    seconds, kilobytes, code = map(float, figures)
    cut_short = 0 < limit <= seconds
    if code not in exit_codes and not cut_short:
        raise BenchmarkError(f"{Path(command[0]).name} exited with {code:g}:\n{stdout[-2000:]}\n{stderr[-2000:]}")
    return Finished(Run(seconds=seconds, megabytes=kilobytes / 1024, cut_short=cut_short), stdout, stderr)
