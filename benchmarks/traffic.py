"""Steady writes to the source, and when each shows in the target."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from threading import Event

from benchmarks.data import insert_rows
from benchmarks.database import Database, Pair, wait_until

_POLL_SECONDS = 0.01


@dataclass
class Traffic:
    """By key, on the monotonic clock."""

    committed: dict[int, float] = field(default_factory=dict)
    arrived: dict[int, float] = field(default_factory=dict)

    @property
    def rate(self) -> float:
        return (len(self.committed) - 1) / (max(self.committed.values()) - min(self.committed.values()))


@contextmanager
def writing(source: Database, rate: int, statement: Callable[[int], str], first: int = 0) -> Iterator[Traffic]:
    """Commits `statement(first)`, `statement(first + 1)` and so on, each by itself, until the block ends."""
    traffic = Traffic()

    def write(done: Event) -> None:
        with closing(source.connect()) as connection, connection.cursor() as cursor:
            started = time.monotonic()
            for number in count(first):
                if done.wait(started + (number - first) / rate - time.monotonic()):
                    return
                cursor.execute(statement(number))
                traffic.committed[number] = time.monotonic()

    with in_background(write):
        yield traffic


@contextmanager
def watched_inserts(pair: Pair, rate: int) -> Iterator[Traffic]:
    """When the block ends the inserts stop, and the last of them is waited for."""
    first = pair.source.value("SELECT MAX(id) + 1 FROM orders")
    arrived: dict[int, float] = {}

    def watch(done: Event) -> None:
        awaited = first
        with closing(pair.target.connect()) as connection, connection.cursor() as cursor:
            while not done.wait(_POLL_SECONDS):
                cursor.execute(f"SELECT id FROM orders WHERE id >= {awaited}")
                now = time.monotonic()
                for (key,) in cursor:
                    arrived.setdefault(key, now)
                while awaited in arrived:
                    awaited += 1

    with in_background(watch):
        with writing(pair.source, rate, lambda key: insert_rows(key, key), first) as traffic:
            traffic.arrived = arrived
            yield traffic
        wait_until(lambda: len(arrived) == len(traffic.committed), "the last writes to arrive")


def pass_probe(pair: Pair) -> None:
    """Changes one row, and returns when the target shows it."""
    pair.source.run("UPDATE orders SET qty = qty + 1 WHERE id = 1")
    query = "SELECT qty FROM orders WHERE id = 1"
    expected = pair.source.value(query)
    wait_until(lambda: pair.target.value(query) == expected, "a change to arrive", every=0.1)


@contextmanager
def in_background(work: Callable[[Event], None]) -> Iterator[None]:
    done = Event()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work, done)
        try:
            yield
        finally:
            done.set()
        working.result()
