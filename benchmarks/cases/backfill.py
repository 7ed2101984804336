"""Backfills beside a running stream. The command's time includes its closing check."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks import peers
from benchmarks.case import Bench, Contest, case
from benchmarks.data import ROWS, fill, insert_rows, new_source
from benchmarks.database import UNLOGGED
from benchmarks.ours import Mirror, expect
from benchmarks.results import Ratio, Run


@contextmanager
def stream_that_missed(bench: Bench, rows: int, *, in_target_too: bool = False) -> Iterator[Mirror]:
    """The rows are written past the log after the deploy, which also spares their first copy."""
    with new_source(bench.servers, 0) as pair, Mirror(bench, pair) as mirror:
        mirror.catch_up()
        if in_target_too:
            pair.on_both(partial(fill, rows=rows))
        else:
            fill(pair.source, rows)
        yield mirror


def refill(mirror: Mirror) -> Run:
    mirror.pair.target.run(UNLOGGED, "TRUNCATE orders")
    return _backfill(mirror)


def _backfill(mirror: Mirror, *options: str) -> Run:
    expect("Tables that need the backfill", mirror.pair.unequal_tables(), ["orders"])
    run, answer = mirror.ask("backfill", *options)
    mirror.pair.verify()
    progress = answer.get("progress")
    return run.noting({"longest pause, s": progress["longest_pause_seconds"]} if progress else {})


@case
def backfill(bench: Bench) -> Iterator[Contest]:
    """Backfill into an emptied table."""
    rows = bench.scaled(ROWS)
    with stream_that_missed(bench, rows) as mirror:
        yield Contest(
            f"{rows:,} rows",
            {"ours": partial(refill, mirror)},
            {"dump": partial(peers.dump, mirror.pair)},
            [Ratio(side="ours", beside=["dump"], at_most=1)],
        )


@case
def backfill_differences(bench: Bench) -> Iterator[Contest]:
    """Backfill where 1% of rows are wrong."""
    rows = bench.scaled(ROWS)

    def only_differences() -> Run:
        mirror.pair.target.run(
            UNLOGGED,
            "UPDATE orders SET qty = qty + 1 WHERE id % 125 = 7",
            "DELETE FROM orders WHERE id % 1000 = 500",
            insert_rows(rows + 1, rows + rows // 1000),
        )
        return _backfill(mirror, "--only-differences")

    with stream_that_missed(bench, rows, in_target_too=True) as mirror:
        yield Contest(
            f"{rows:,} rows: 0.8% changed and 0.1% missing, evenly spread, and 0.1% extra",
            {"only differences": only_differences},
            {"dump": partial(peers.dump, mirror.pair)},
            [Ratio(side="only differences", beside=["dump"], at_most=1 / 3)],
        )


CASES = [backfill, backfill_differences]
