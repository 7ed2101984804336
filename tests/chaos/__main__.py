"""Kills a real part in the middle of a real operation, round after round, and plays random histories."""

import argparse
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from sandbox.errors import SandboxError
from sandbox.lifetime import run_directory, until_interrupted
from sandbox.mysql import MySQL
from sandbox.progress import step
from tests.chaos import scoreboard
from tests.chaos.arena import Arena
from tests.chaos.referee import Referee, Result
from tests.chaos.rounds import OPERATIONS, VICTIMS, Round, pairs, schedule


def _chosen() -> tuple[argparse.Namespace, list[Round]]:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--source", choices=VICTIMS, default="mysql")
    parser.add_argument("--rounds", type=int, help="by default, one for each victim in each operation")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--victims", nargs="+", choices=VICTIMS["postgres"])
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument("--replay", nargs="+", type=int, metavar="N", help="only these of the rounds")
    parser.add_argument(
        "--phase", help="kill on first sight of this phase, instead of at a random moment; not in a copy"
    )
    parser.add_argument("--only", choices=("kills", "histories"))
    parser.add_argument("--steps", type=int, default=1000, help="of each history")
    options = parser.parse_args()
    victims = options.victims or VICTIMS[options.source]
    if spared := [victim for victim in victims if victim not in VICTIMS[options.source]]:
        parser.error(f"the victim {spared[0]} needs --source postgres")
    count = len(pairs(victims, options.operations)) if options.rounds is None else max(options.rounds, 0)
    rounds = schedule(options.seed, count, victims, options.operations, options.source)
    if not rounds:
        parser.error("that leaves no round to play")
    if not all(1 <= number <= len(rounds) for number in options.replay or ()):
        parser.error(f"--replay takes numbers from 1 to {len(rounds)}; give the --rounds of the run to replay")
    chosen = [each for each in rounds if each.number in (options.replay or [each.number])]
    return options, [replace(each, phase=options.phase) for each in chosen]


def _play(source: str, rounds: list[Round], directory: Path) -> list[Result]:
    results, started = [], time.monotonic()
    with until_interrupted(), MySQL(directory / "lasting") as lasting, Arena(directory, lasting.address) as arena:
        arena.choose_source(source)
        referee = Referee(arena)
        if rounds[0].operation != "copy":
            with step("Deploying the pipeline"):
                referee.set_up(rounds[0].before)
        for round_ in rounds:
            round_started = time.monotonic()
            results.append(referee.play(round_))
            print(scoreboard.line(results[-1], time.monotonic() - round_started), flush=True)
    print(f"\n{scoreboard.table(results)}\n\nIt took {(time.monotonic() - started) / 60:.1f} minutes.", flush=True)
    return results


def _histories(seed: int, steps: int) -> int:
    tests = Path(__file__).parents[1] / "pipelines/mirror/test_histories.py"
    os.environ.update(FLINKCDC_HISTORY_SEED=str(seed), FLINKCDC_HISTORY_STEPS=str(steps))
    return pytest.main([str(tests), "-m", "slow", "--numprocesses", "4", "--verbose"])


def main() -> int:
    options, rounds = _chosen()
    code = 0 if options.only == "histories" else _kills(options.source, rounds)
    plays_histories = not (options.only == "kills" or options.replay or options.victims or options.phase)
    return code or (_histories(options.seed, options.steps) if plays_histories else 0)


def _kills(source: str, rounds: list[Round]) -> int:
    try:
        with run_directory() as directory:
            print(f"Starting the servers. Logs are in {directory}, which is kept on a failure.", file=sys.stderr)
            results = _play(source, rounds, directory)
            if failed := " ".join(str(result.round.number) for result in results if result.fault):
                raise SandboxError(f"See {directory}/round-N. To play the failures again, add --replay {failed}")
    except SandboxError as error:
        print(error, file=sys.stderr)
        return 1
    return 0 if len(results) == len(rounds) else 130


if __name__ == "__main__":
    sys.exit(main())
