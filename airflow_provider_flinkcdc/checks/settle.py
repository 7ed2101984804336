"""Tells damage from lag.

A row that differs is watched through rounds. In each, the stream catches up while both sides
are read again and again. Two reads would not do: a row that toggles between two values can look still in both.
"""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from airflow_provider_flinkcdc.checks.diagnose import rows
from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.checks.pair import Finding, Sighting
from airflow_provider_flinkcdc.checks.side import Side
from airflow_provider_flinkcdc.checks.stream import Stream
from airflow_provider_flinkcdc.checks.tally import Tally
from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.verdicts import Key

STILL_ROUNDS = 3
"""In a row, to confirm a difference; twice as many if the row's other columns were changing."""
RESTLESS_ROUNDS = 4
"""In all, to give a row up as unsettled."""
READS_ONCE_CAUGHT_UP = 3
CLOSELY_WATCHED = 1000
"""Rows of a table that get every read. Once so many are confirmed, one still round is enough to count the rest."""
MAX_WATCHED = 10_000
MAX_BACKLOG = 100_000
MAX_DISTURBANCES = 5
SEARCHES = 3
"""For a row that lookups miss: it may have been deleted and inserted again each time."""

Candidate = tuple[Key, int | None, int | None]
"""A key, and the digest of its row on each side when a scan passed it."""


@dataclass(slots=True)
class _Watch:
    marks: dict[str, int]
    """For each column that has differed in the same way in every read, a hash of its two values."""
    state: int
    source_states: set[int] = field(default_factory=set)
    busy: bool = False
    moved: bool = False
    still_rounds: int = 0
    restless_rounds: int = 0


class Settler:
    """Gathers the unsettled rows of all tables, so that they share the waits for the stream."""

    def __init__(
        self,
        stream: Stream | None,
        pace: Pace,
        max_lag: float,
        on_progress: Callable[[str, int, int | None], None],
        refresh: Callable[[], None],
    ) -> None:
        """`refresh` brings the target's side up to date, where that is a copy."""
        self._refresh = refresh
        self._stream = stream
        self._pace = pace
        self._max_lag = max_lag
        self._on_progress = on_progress
        self._watches: dict[Tally, dict[Key, _Watch]] = {}

    def pending(self, tally: Tally) -> int:
        return len(self._watches.get(tally, ()))

    def catch_up(self) -> None:
        self._catch_up()
        self._refresh()

    def _catch_up(self) -> None:
        remaining = self._pace.remaining()
        if self._stream:
            self._stream.catch_up(min(self._max_lag, remaining))

    def ask(self, tally: Tally, keys: Iterable[Key]) -> None:
        """Compares rows by key."""
        fresh = [key for key in dict.fromkeys(keys) if key not in tally.asked]
        tally.asked.update(fresh)
        size = self._pace.portion(MAX_WATCHED)
        for start in range(0, len(fresh), size):
            started, batch = time.monotonic(), fresh[start : start + size]
            tally.looked_at += self._admit(tally, batch)
            if start + size < len(fresh):
                self._pace.rest(size, started)

    def sift(self, tally: Tally, candidates: Iterable[Candidate]) -> None:
        """Compares the rows that a scan has flagged."""
        fresh = (candidate for candidate in candidates if candidate[0] not in tally.asked)
        while batch := list(islice(fresh, MAX_BACKLOG if _is_riddled(tally) else MAX_WATCHED)):
            keys = self._count(tally, batch) if _is_riddled(tally) else [key for key, _, _ in batch]
            for start in range(0, len(keys), MAX_WATCHED):
                self._admit(tally, keys[start : start + MAX_WATCHED])
            if len(tally.vanished) >= MAX_WATCHED:
                self.account_for_vanished(tally)

    def account_for_vanished(self, tally: Tally) -> None:
        """A key that neither side answers to is equal only if its rows are really gone."""
        for _ in range(SEARCHES):
            keys, tally.vanished = tally.vanished, set()
            if not keys:
                return
            source, target = tally.pair.both(partial(Side.holding, keys=keys))
            for key in keys - source - target:
                tally.clear(key)
            self._admit(tally, sorted(source | target))
        tally.unfindable += len(tally.vanished)
        tally.vanished = set()

    def settle(self) -> None:
        """Returns once every watched row is cleared, confirmed or given up."""
        disturbances = 0
        while watched := sum(map(len, self._watches.values())):
            self._on_progress(f"telling lag from damage in {rows(watched)}", 0, None)
            if not self._round():
                disturbances += 1
            if disturbances == MAX_DISTURBANCES:
                raise NotCaughtUp("The job kept restarting during the check, and replays old changes each time.")

    def _admit(self, tally: Tally, keys: Sequence[Key]) -> int:
        """Takes a first look. Returns how many of the keys had a row."""
        watches = self._watches.setdefault(tally, {})
        found = 0
        for sighting in tally.pair.look(keys):
            found += sighting.in_scope and bool(sighting.source or sighting.target)
            if finding := tally.judge(sighting, first=True):
                source, target = _states(sighting)
                watches[sighting.key] = _Watch(_marks(sighting, finding), hash((source, target)), {source})
        if sum(map(len, self._watches.values())) >= MAX_WATCHED:
            self.settle()
        return found

    def _count(self, tally: Tally, candidates: Sequence[Candidate]) -> list[Key]:
        """For a riddled table: the scan, a wait for the stream and one read. Returns the rows that moved."""
        self.catch_up()
        moved: list[Key] = []
        size = self._pace.portion(MAX_WATCHED)
        for start in range(0, len(candidates), size):
            started, batch = time.monotonic(), candidates[start : start + size]
            if self._disturbed():
                return moved + [key for key, _, _ in candidates[start:]]
            sightings = tally.pair.look([key for key, _, _ in batch], digests=True)
            for candidate, sighting in zip(batch, sightings, strict=True):
                if finding := tally.judge(sighting, first=True):
                    if sighting.digests == candidate[1:]:
                        tally.confirm(sighting.key, finding)
                    else:
                        moved.append(sighting.key)
            self._pace.rest(len(batch), started)
        return moved

    def _round(self) -> bool:
        """False if the job restarted, which voids the round."""
        passed = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            polling = pool.submit(self._poll, passed)
            try:
                self._catch_up()
            finally:
                passed.set()
            polling.result()
        # Not while the poll reads: a row that a copy lacks for a moment would look as if it had been fixed.
        self._refresh()
        close = {tally: set(islice(watches, CLOSELY_WATCHED)) for tally, watches in self._watches.items()}
        for _ in range(READS_ONCE_CAUGHT_UP - 1):
            self._read(CLOSELY_WATCHED)
            self._pace.sleep(random.uniform(0, 0.01))
        self._read(None)
        disturbed = self._disturbed()
        for tally, watches in self._watches.items():
            for key, watch in list(watches.items()):
                watch.restless_rounds += watch.moved and not disturbed
                if watch.moved or disturbed:
                    watch.still_rounds = 0
                elif key in close[tally] or _is_riddled(tally) or watch.still_rounds == 0:
                    watch.still_rounds += 1
                watch.moved = False
                if watch.restless_rounds == RESTLESS_ROUNDS:
                    tally.give_up(key)
                    del watches[key]
            self._confirm(tally, [key for key, watch in watches.items() if watch.still_rounds >= _needed(watch)])
            if _is_riddled(tally):
                self._confirm(tally, [key for key, watch in watches.items() if watch.still_rounds and not watch.busy])
        return not disturbed

    def _poll(self, passed: threading.Event) -> None:
        """Reads on while the stream catches up, at uneven times, and ever less often."""
        began = time.monotonic()
        pause = 0.0
        while self._stream and not passed.wait(pause + random.uniform(0.005, 0.03)):
            started = time.monotonic()
            self._read(CLOSELY_WATCHED)
            pause = 2 * (time.monotonic() - started) + (started - began) / 50

    def _read(self, limit: int | None) -> None:
        for tally, watches in self._watches.items():
            for sighting in tally.pair.look(list(islice(watches, limit))):
                self._observe(tally, sighting)

    def _observe(self, tally: Tally, sighting: Sighting) -> Finding | None:
        """The part of the difference that has never changed, if there is one."""
        watches = self._watches[tally]
        watch = watches[sighting.key]
        finding = tally.judge(sighting)
        source, target = _states(sighting)
        # A hot row's target is never current, but it can be shown to hold what the source held a moment ago.
        if finding and not finding.key_fault and target in watch.source_states:
            tally.clear(sighting.key)
            finding = None
        if finding is None:
            del watches[sighting.key]
            return None
        watch.source_states.add(source)
        watch.busy |= hash((source, target)) != watch.state
        marks = _marks(sighting, finding)
        if lasting := {name: mark for name, mark in watch.marks.items() if marks.get(name) == mark}:
            watch.marks = lasting
            return finding._replace(cells={name: finding.cells[name] for name in lasting if name})
        watch.marks, watch.moved, watch.still_rounds = marks, True, 0
        return None

    def _confirm(self, tally: Tally, keys: Sequence[Key]) -> None:
        # Watches hold no values, which may be large, so the diagnosis takes them from one last read.
        for sighting in tally.pair.look(keys):
            if finding := self._observe(tally, sighting):
                tally.confirm(sighting.key, finding)
                del self._watches[tally][sighting.key]

    def _disturbed(self) -> bool:
        return self._stream is not None and self._stream.disturbed()


def _is_riddled(tally: Tally) -> bool:
    return tally.differences >= CLOSELY_WATCHED


def _needed(watch: _Watch) -> int:
    return STILL_ROUNDS * 2 if watch.busy else STILL_ROUNDS


def _states(sighting: Sighting) -> tuple[int, int]:
    # Sums, since the rows of a repeated key come in any order.
    return sum(map(hash, sighting.source)), sum(map(hash, sighting.target))


def _marks(sighting: Sighting, finding: Finding) -> dict[str, int]:
    return {name: hash(cells) for name, cells in finding.cells.items()} or {"": hash(_states(sighting))}
