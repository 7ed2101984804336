"""A running stream: its latency, and its gap in a redeploy. One job runs at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from statistics import median, quantiles

from benchmarks.by_hand import JobByHand
from benchmarks.case import ABOUT_THREE_SECONDS, Bench, Contest, case
from benchmarks.data import new_source
from benchmarks.database import Pair, wait_until
from benchmarks.ours import Mirror
from benchmarks.results import Limit, Ratio, Run
from benchmarks.traffic import pass_probe, watched_inserts

FIRST_ROWS = 1000
_WRITES_A_SECOND = 500
_SETTLING_SECONDS = 2


@contextmanager
def our_stream(bench: Bench) -> Iterator[Mirror]:
    """It is caught up at the start, and its rows are verified at the end."""
    with new_source(bench.servers, FIRST_ROWS) as pair, Mirror(bench, pair) as mirror:
        mirror.catch_up()
        yield mirror
        pair.verify()


@contextmanager
def _stream_by_hand(bench: Bench, *, prompt: bool = False) -> Iterator[tuple[JobByHand, Pair]]:
    with new_source(bench.servers, FIRST_ROWS) as pair, JobByHand(bench.servers.flink, pair, prompt=prompt) as job:
        job.copy(FIRST_ROWS)
        pass_probe(pair)
        yield job, pair
        pass_probe(pair)
        pair.verify()


@case
def latency(bench: Bench) -> Iterator[Contest]:
    """From a commit at the source until the target shows it, at the 99th percentile."""
    seconds = bench.scaled(20, least=3)

    def sample(pair: Pair) -> Run:
        with watched_inserts(pair, _WRITES_A_SECOND) as traffic:
            settled = time.monotonic() + _SETTLING_SECONDS
            time.sleep(_SETTLING_SECONDS + seconds)
        delays = [traffic.arrived[key] - at for key, at in traffic.committed.items() if at >= settled]
        facts = {"median, s": median(delays), "writes a second": traffic.rate}
        return Run(seconds=quantiles(delays, n=100)[-1], facts=facts)

    def ours() -> Run:
        with our_stream(bench) as mirror:
            return sample(mirror.pair)

    def by_hand() -> Run:
        with _stream_by_hand(bench) as (_, pair):
            return sample(pair)

    yield Contest(
        f"{_WRITES_A_SECOND} writes a second for {seconds} s",
        {"ours": ours},
        {"by hand": by_hand},
        [Limit(side="ours", at_most=1), Ratio(side="ours", beside=["by hand"], at_most=0.2)],
    )


@case
def redeploy_gap(bench: Bench) -> Iterator[Contest]:
    """The longest time in a redeploy for which nothing reaches the target."""
    rate = 50

    def gap(pair: Pair, redeploy: Callable[[], object]) -> Run:
        with watched_inserts(pair, rate) as traffic:
            time.sleep(_SETTLING_SECONDS)
            started = time.monotonic()
            redeploy()
            returned = time.monotonic()
            # Writes go on until the new job has brought one over.
            written = len(traffic.committed)
            wait_until(lambda: len(traffic.arrived) > written, "the new job's first rows")
        arrivals = pairwise(sorted(traffic.arrived.values()))
        longest = max(later - earlier for earlier, later in arrivals if later > started)
        return Run(seconds=longest, facts={"the command, s": returned - started})

    def ours() -> Run:
        with our_stream(bench) as mirror:
            return gap(mirror.pair, lambda: mirror.run("deploy", "--restart", changed=True))

    def script() -> Run:
        with _stream_by_hand(bench, prompt=True) as (job, pair):
            return gap(pair, job.redeploy)

    yield Contest(
        f"one table, {rate} writes a second",
        {"ours": ours},
        {"script": script},
        [Ratio(side="ours", beside=["script"], at_most=2), Limit(side="ours", at_most=ABOUT_THREE_SECONDS)],
    )


CASES = [latency, redeploy_gap]
