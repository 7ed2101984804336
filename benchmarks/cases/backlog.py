"""Draining a backlog, from the arrival of its first change to that of its last."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

from benchmarks.case import Bench, Contest, case
from benchmarks.cases.streaming import FIRST_ROWS, our_stream
from benchmarks.data import create_table, fill, insert_rows, new_source
from benchmarks.database import UNLOGGED, Pair, wait_until
from benchmarks.distance import far_away
from benchmarks.results import Ratio, Run

_MIX = "50% inserts, 40% updates, 10% deletes"


def _changes(count: int, step: int) -> list[str]:
    """Transactions of `step` rows. The first and the last insert a row that stays."""
    tenth = count // (10 * step)
    starts = [FIRST_ROWS + 2 + step * number for number in range(5 * tenth)]
    return [
        insert_rows(FIRST_ROWS + 1, FIRST_ROWS + 1),
        *(insert_rows(first, first + step - 1) for first in starts),
        *(f"UPDATE orders SET qty = qty + 1 WHERE id >= {first} AND id < {first + step}" for first in starts[tenth:]),
        *(f"DELETE FROM orders WHERE id >= {first} AND id < {first + step}" for first in starts[:tenth]),
        insert_rows(starts[-1] + step, starts[-1] + step),
    ]


def _drain(pair: Pair, start: Callable[[], object]) -> Run:
    last = pair.source.value("SELECT MAX(id) FROM orders")
    with closing(pair.target.connect()) as connection, connection.cursor() as cursor, ThreadPoolExecutor(1) as thread:

        def arrival_of(key: int) -> float:
            wait_until(lambda: cursor.execute(f"SELECT 1 FROM orders WHERE id = {key}"), "the backlog", timeout=3600)
            return time.monotonic()

        began, starting = time.monotonic(), thread.submit(start)
        first, end = arrival_of(FIRST_ROWS + 1), arrival_of(last)
        starting.result()
    return Run(seconds=end - first, facts={"before the first change, s": first - began})


def _ours(bench: Bench, changes: Sequence[str]) -> Run:
    with our_stream(bench) as mirror:
        mirror.run("stop")
        mirror.pair.source.run(*changes)
        return _drain(mirror.pair, partial(mirror.run, "deploy"))


def _replica(bench: Bench, changes: Sequence[str]) -> Run:
    """The target server, as a replica with MySQL's default settings."""
    with new_source(bench.servers, FIRST_ROWS) as pair:
        source, target, server = pair.source, pair.target, pair.source.server
        target.run(UNLOGGED, create_table())
        fill(target, FIRST_ROWS)
        ((file, offset, *_),) = source.run("SHOW MASTER STATUS")
        source.run(*changes)
        target.run(
            f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '{server.host}', SOURCE_PORT = {server.port},"
            f" SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {offset}, GET_SOURCE_PUBLIC_KEY = 1",
            f"CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = (({source.name}, {target.name}))",
        )
        try:
            run = _drain(
                pair, partial(target.run, f"START REPLICA USER = '{server.user}' PASSWORD = '{server.password}'")
            )
        finally:
            target.run("STOP REPLICA", "RESET REPLICA ALL", "CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = ()")
        pair.verify()
    return run


@case
def backlog(bench: Bench) -> Iterator[Contest]:
    """A backlog of large transactions."""
    count = bench.scaled(500_000, least=5000)
    changes = _changes(count, 500)
    with far_away(bench.servers.target) as far:
        distant = replace(bench, servers=replace(bench.servers, far_target=far))
        yield Contest(
            f"{count:,} changes in transactions of 500: {_MIX}",
            {"ours": partial(_ours, bench, changes), "5 ms away": partial(_ours, distant, changes)},
            {"replica": partial(_replica, bench, changes)},
            [
                Ratio(side="ours", beside=["replica"], at_most=1.5),
                Ratio(side="5 ms away", beside=["ours"], at_most=1.5),
            ],
        )


@case
def backlog_of_single_rows(bench: Bench) -> Iterator[Contest]:
    """A backlog of transactions of one row."""
    count = bench.scaled(50_000, least=500)
    changes = _changes(count, 1)
    yield Contest(
        f"{count:,} changes: {_MIX}",
        {"ours": partial(_ours, bench, changes)},
        {"replica": partial(_replica, bench, changes)},
        [Ratio(side="ours", beside=["replica"], at_most=1.5)],
    )


CASES = [backlog, backlog_of_single_rows]
