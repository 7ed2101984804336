"""Times the product beside its peers, verifies every run, and reports the medians against the targets."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.case import Bench
from benchmarks.cases import CASES, GROUPS, USUAL_GROUPS
from benchmarks.cases.copying import copy, copy_by_hand
from benchmarks.data import new_source, scratch
from benchmarks.database import Database
from benchmarks.errors import BenchmarkError
from benchmarks.ours import Mirror
from benchmarks.plot import plot
from benchmarks.report import report
from benchmarks.results import Results
from benchmarks.runner import Runner
from benchmarks.servers import Servers, start_servers
from sandbox.errors import SandboxError
from sandbox.lifetime import run_directory, until_interrupted
from sandbox.progress import step

_WARM_UP_ROWS = 20_000


def _arguments() -> argparse.Namespace:
    listing = "\n".join(
        f"  {group}\n" + "\n".join(f"    {case.name:28}{case.title}" for case in cases)
        for group, cases in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"groups and their cases:\n{listing}\n\nExits with 1 if a case failed. A missed target is no failure.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, mode, peers = parser.add_argument, parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    add("names", nargs="*", metavar="CASE", help="cases or groups; by default all but `extra`")
    add("--runs", type=int, default=3, metavar="N", help="of each side, in alternation (3)")
    add("--scale", type=float, default=1, metavar="FACTOR", help="multiplies the sizes (1)")
    peers.add_argument("--peer-runs", type=int, metavar="N", help="fewer runs for the peers")
    peers.add_argument("--only-ours", action="store_true", help="run no peer, and keep their saved runs of this size")
    add("--results", type=Path, default=Path("benchmarks/results.json"), metavar="FILE", help="(%(default)s)")
    add("--plot", type=Path, metavar="FILE", help="an SVG or a PNG (beside the results)")
    mode.add_argument("--up", type=Path, metavar="FILE", help="only start the servers, and stay up until interrupted")
    mode.add_argument("--stack", type=Path, metavar="FILE", help="use the servers of --up, and the data on them")
    mode.add_argument("--report", action="store_true", help="only print and plot the saved results")
    options = parser.parse_intermixed_args()

    if unknown := [name for name in options.names if name not in CASES and name not in GROUPS]:
        parser.error(f"there is no case or group `{unknown[0]}`; --help lists them")
    if options.peer_runs is None:
        options.peer_runs = 0 if options.only_ours else options.runs
    if options.runs < 1 or not 0 <= options.peer_runs <= options.runs or not 0 < options.scale <= 10:
        parser.error("--runs must be at least 1, --peer-runs from 0 to --runs, and --scale over 0 and at most 10")
    options.plot = options.plot or options.results.with_suffix(".svg")
    if options.plot.suffix not in (".svg", ".png"):
        parser.error("--plot must end in .svg or .png")
    for file in filter(None, (options.results, options.plot, options.up)):
        if file.is_dir() or not file.parent.is_dir():
            parser.error(f"{file} must be a file in a folder that exists")
    names = options.names or (GROUPS if options.report else USUAL_GROUPS)
    wanted = {*names, *(case.name for name in names for case in GROUPS.get(name, ()))}
    options.names = [name for name in CASES if name in wanted]
    return options


@contextmanager
def _bench(stack: Path | None, scale: float) -> Iterator[Bench]:
    with run_directory() as directory, ExitStack() as running:
        servers = Servers.read(stack) if stack else running.enter_context(start_servers(directory))
        bench = Bench(servers, running.enter_context(scratch(Database(servers.target))), directory, scale)
        # No timed run should pay for the ledger's tables, nor for the classes that Flink loads for its first jobs.
        with step("Warming up"), new_source(servers, 0 if stack else _WARM_UP_ROWS) as pair:
            Mirror(bench, pair).run("history")
            if not stack:
                copy(bench, pair)
                copy_by_hand(bench, pair, _WARM_UP_ROWS)
        yield bench


def _stay_up(state: Path) -> None:
    with until_interrupted(), _bench(None, 1) as bench, ExitStack() as running:
        bench.servers.write(state)
        running.callback(state.unlink, missing_ok=True)
        print(f"Run `python -m benchmarks --stack {state}`. Ctrl-C stops the servers.", flush=True)
        while True:
            signal.pause()


def _run(options: argparse.Namespace) -> bool:
    succeeded = 0
    with until_interrupted(), _bench(options.stack, options.scale) as bench:
        runner = Runner(bench, options.results, options.runs, options.peer_runs)
        for name in options.names:
            succeeded += runner.run(CASES[name])
    return succeeded == len(options.names)


def _show(options: argparse.Namespace) -> None:
    saved = Results.read(options.results).cases
    if not (chosen := {name: saved[name] for name in options.names if name in saved}):
        raise BenchmarkError(f"{options.results} has no result for these cases.")
    print(report(chosen))
    if plot({name: saved[name] for name in CASES if name in saved}, options.plot):
        print(f"The plot of all that is saved is in {options.plot}.", file=sys.stderr)


def main() -> int:
    options = _arguments()
    try:
        if options.up:
            _stay_up(options.up)
            return 0
        Results.read(options.results)  # A bad file is refused before the long work.
        succeeded = options.report or _run(options)
        _show(options)
    except (BenchmarkError, SandboxError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
