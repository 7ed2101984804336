"""Runs the sides of a case in alternation, and saves after every run."""

import os
import platform
import re
import subprocess
import sys
import time
import traceback
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from benchmarks.case import Bench, Case, Contest
from benchmarks.errors import BenchmarkError
from benchmarks.results import CaseResult, Results


@dataclass(frozen=True)
class Runner:
    bench: Bench
    file: Path
    runs: int
    peer_runs: int

    def run(self, case: Case) -> bool:
        """Whether it ran to its end with right answers. A missed target is no failure."""
        started, result = time.monotonic(), None
        _say(f"{case.name}: preparing")
        try:
            with case.prepare(self.bench) as contest:
                result = self._blank_result(case, contest)
                self._alternate(case, contest, result)
        except Exception as error:
            # The other cases still get their turn.
            _say(f"{case.name} FAILED: {error if isinstance(error, BenchmarkError) else traceback.format_exc()}")
            if result := result or Results.read(self.file).cases.get(case.name):
                result.error = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
                self._save(case, result)
            return False
        _say(f"{case.name}: done in {time.monotonic() - started:.0f} s")
        return True

    def _alternate(self, case: Case, contest: Contest, result: CaseResult) -> None:
        for number in range(1, 2 if contest.once else self.runs + 1):
            for name, side in {**contest.ours, **(contest.peers if number <= self.peer_runs else {})}.items():
                run = side()
                run.load = os.getloadavg()[0]
                result.sides[name].append(run)
                self._save(case, result)
                facts = "".join(f"; {fact} {value:.3g}" for fact, value in run.facts.items())
                _say(f"{case.name}: {name}, run {number}: {run.seconds:.2f} s{facts}")

    def _blank_result(self, case: Case, contest: Contest) -> CaseResult:
        result = CaseResult(
            title=case.title,
            size=contest.size,
            scale=self.bench.scale,
            machine=_machine(),
            commit=_commit(),
            date=date.today().isoformat(),
            targets=list(contest.targets),
            sides={name: [] for name in (*contest.ours, *contest.peers)},
        )
        earlier = Results.read(self.file).cases.get(case.name)
        if not self.peer_runs and earlier and (earlier.size, earlier.machine) == (result.size, result.machine):
            result.carried_over = [name for name in contest.peers if earlier.sides.get(name)]
            result.sides |= {name: earlier.sides[name] for name in result.carried_over}
        return result

    def _save(self, case: Case, result: CaseResult) -> None:
        results = Results.read(self.file)
        results.cases[case.name] = result
        results.write(self.file)


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, {memory:.0f} GB, Python {platform.python_version()}"


def _commit() -> str:
    command = "git describe --always --dirty"
    return subprocess.run(command, shell=True, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
