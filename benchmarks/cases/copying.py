"""First copies."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks import peers
from benchmarks.by_hand import JobByHand
from benchmarks.case import Bench, Contest, case
from benchmarks.data import ROWS, equal_copies, new_source, scratch
from benchmarks.database import Pair
from benchmarks.distance import far_away
from benchmarks.ours import Mirror
from benchmarks.results import Ratio, Run
from benchmarks.traffic import writing

_SMALL_TABLES = 16
_WRITES_A_SECOND = 200


def copy(bench: Bench, pair: Pair) -> Run:
    with scratch(pair.target) as target, Mirror(bench, Pair(pair.source, target, pair.tables)) as mirror:
        run = mirror.catch_up()
        mirror.pair.verify()
    return run


def copy_by_hand(bench: Bench, pair: Pair, rows: int) -> Run:
    with scratch(pair.target) as target:
        with JobByHand(bench.servers.flink, Pair(pair.source, target)) as job:
            seconds = job.copy(rows)
        Pair(pair.source, target).verify()
    return Run(seconds=seconds)


@case
def first_copy(bench: Bench) -> Iterator[Contest]:
    """First copy, from `deploy` to the end of `wait`."""
    rows = bench.scaled(ROWS)
    pair = equal_copies(bench.servers, rows)
    with far_away(bench.servers.target) as far:
        distant = replace(bench, servers=replace(bench.servers, far_target=far))
        yield Contest(
            f"{rows:,} rows",
            {"ours": partial(copy, bench, pair), "5 ms away": partial(copy, distant, pair)},
            {"dump": partial(peers.dump, pair)},
            [Ratio(side="ours", beside=["dump"], at_most=0.8), Ratio(side="5 ms away", beside=["ours"], at_most=1.5)],
        )


@case
def busy_copy(bench: Bench) -> Iterator[Contest]:
    """First copy of small tables while the source is written."""
    rows = bench.scaled(3000, least=30)

    def update(number: int) -> str:
        return f"UPDATE {pair.tables[number % _SMALL_TABLES]} SET qty = qty + 1 WHERE id = {1 + number * 7919 % rows}"

    def busy() -> Run:
        with scratch(pair.target) as target, Mirror(bench, Pair(pair.source, target, pair.tables)) as mirror:
            with writing(pair.source, _WRITES_A_SECOND, update) as traffic:
                run = mirror.catch_up()
            mirror.run("wait")
            mirror.pair.verify()
        return run.noting({"writes a second": traffic.rate})

    with new_source(bench.servers, rows, _SMALL_TABLES) as pair:
        yield Contest(
            f"{_SMALL_TABLES} tables of {rows:,} rows, {_WRITES_A_SECOND} writes a second",
            {"written": busy, "idle": partial(copy, bench, pair)},
            targets=[Ratio(side="written", beside=["idle"], at_most=1.5)],
        )


CASES = [first_copy, busy_copy]
