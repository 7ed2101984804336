"""Chooses the keys that a sampled check compares."""

from __future__ import annotations

import heapq
import random
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.side import Side
from airflow_provider_flinkcdc.engines.sql.local_copy import LocalCopy
from airflow_provider_flinkcdc.model.verdicts import Key

RECENT_ROWS = 100
MAX_FAULTY_KEYS = 10_000
_SCAN_CHUNK = 250_000
_DRAWS_A_BATCH = 1000
_DRAWS_A_HIT = 10
"""Past this many, a scan is the better way."""
_CHANGE_TIME = re.compile(r"updat|modif|chang|mtime", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    """Holds a uniform sample of `size` keys out of the union of both sides' keys, or else all of them."""

    keys: list[Key]
    trials: int
    """The size that a bound may assume."""
    rows: tuple[int, int] | None = None
    """Each side's count, if the sample is the whole table."""


def read_in_part(pair: Pair, size: int) -> None:
    """Where the target is read through a copy, has that fetch only the rows that are looked up, if a sample will do."""
    copy, target = pair.target.database, pair.target
    if isinstance(copy, LocalCopy) and not (target.where or target.origin or pair.options.totals or pair.keeps_rows):
        copy.read_in_part(target.table, size)


def is_read_in_part(side: Side) -> bool:
    return isinstance(side.database, LocalCopy) and side.database.is_partial(side.table)


def draw(pair: Pair, size: int, seed: int, on_progress: Callable[[int, int | None], None]) -> Sample:
    copy = pair.target.database
    if isinstance(copy, LocalCopy) and copy.fetch_sample(pair.target.table, size, seed):
        # A sample of each side misses a difference no more often than one of their union does.
        theirs = [pair.target.key_of(row) for row in pair.target.select(pair.target.key_cells)]
        ours = _draw(replace(pair, keeps_rows=True), size, seed, on_progress)
        return Sample([*dict.fromkeys([*ours.keys, *theirs])], ours.trials)
    return _draw(pair, size, seed, on_progress)


def _draw(pair: Pair, size: int, seed: int, on_progress: Callable[[int, int | None], None]) -> Sample:
    dense = _draw_integers(pair, size, seed) if pair.has_integer_key else None
    return dense or _draw_by_scan(pair, size, seed, on_progress)


def _draw_integers(pair: Pair, size: int, seed: int) -> Sample | None:
    """Draws values and keeps the exact hits. The next key after a value would favour the rows that follow gaps."""
    ends = [end for extent in pair.both(Side.extent) if extent for end in extent]
    if not ends or max(ends) - min(ends) < 2 * size:
        return None
    low, high = min(ends), max(ends)
    chance = random.Random(f"{seed}/{pair.name}")
    tried: set[int] = set()
    hits: list[Key] = []
    while len(hits) < size:
        if len(tried) > _DRAWS_A_HIT * len(hits) + 50 or len(tried) > 0.7 * (high - low):
            return None
        started = time.monotonic()
        values = dict.fromkeys(chance.randint(low, high) for _ in range(pair.pace.portion(_DRAWS_A_BATCH)))
        keys: list[Key] = [(str(value),) for value in values if value not in tried]
        tried.update(values)
        source, target = pair.both(partial(_in_scope, keys=keys))
        hits += [key for key in keys if key in source or (key in target and not pair.keeps_rows)]
        pair.pace.rest(len(keys), started)
    return Sample(hits[:size], size)


def _in_scope(side: Side, keys: list[Key]) -> set[Key]:
    return side.present(keys, side.where)


def _draw_by_scan(pair: Pair, size: int, seed: int, on_progress: Callable[[int, int | None], None]) -> Sample:
    """Each side keeps the keys with the lowest seeded digests, among which are the lowest of the union."""
    # One more than is needed tells a table of exactly `size` rows from a larger one.
    lowest: dict[int, list[tuple[int, Key]]] = {id(side): [] for side in pair.sides}

    def scan(side: Side) -> Iterator[int]:
        kept = lowest[id(side)]
        digest = pair.key_digest(side, seed)
        # Chunks start small, since the filter lets every row through until the sample is full.
        for span, rows in side.chunks(min(_SCAN_CHUNK, (size + 1000) << min(turn, 20)) for turn in count()):
            threshold = f"{digest} < {-kept[0][0]}" if len(kept) > size else None
            for row in side.select(f"{side.key_cells}, {digest}", span, side.where, threshold):
                (heapq.heappushpop if len(kept) > size else heapq.heappush)(kept, (-row[-1], side.key_of(row)))
            yield rows

    done = 0
    for rows, _ in pair.in_step(scan):
        done += rows or 0
        on_progress(done, None)
    source, target = (sorted(kept, reverse=True) for kept in lowest.values())
    keys = [*dict.fromkeys(key for _, key in source[:size] + target[: 0 if pair.keeps_rows else size])]
    whole = max(len(source), 0 if pair.keeps_rows else len(target)) <= size
    return Sample(keys, min(size, len(source)), (len(source), len(target)) if whole else None)


def recent(pair: Pair) -> tuple[list[Key], str | None]:
    """The keys most likely to have changed lately, and what told so."""
    source = pair.source
    name = pair.options.changed_at
    if name is None and not pair.is_query:
        times = source.database.indexed_times(pair.name)
        likely = [name for name, automatic in times.items() if automatic or _CHANGE_TIME.search(name)]
        name = max(likely, key=lambda name: times[name], default=None)
    limit = source.dialect.limit(RECENT_ROWS)
    if name is not None:
        column = f"{source.alias}.{source.dialect.quote(name)}"
        rows = source.select(source.key_cells, f"{column} IS NOT NULL", tail=f"ORDER BY {column} DESC {limit}")
        return [source.key_of(row) for row in rows], f"the rows most recently changed by `{name}`"
    keys = [
        side.key_of(row)
        for side in pair.sides
        if side.index and not is_read_in_part(side)
        for row in side.select(side.key_cells, tail=f"{side.order('DESC')} {side.dialect.limit(RECENT_ROWS)}")
    ]
    return keys, "the highest keys" if keys else None


def faulty_keys(pair: Pair) -> list[Key]:
    """Repeated and NULL keys, where no index rules them out. Digests would miss those that both sides share."""

    def find(side: Side) -> list[Key]:
        if side.index:
            return []
        known = " AND ".join(f"{side.dialect.quote(column.name)} IS NOT NULL" for column in side.key)
        tail = (
            f"GROUP BY {side.key_cells}, {pair.key_digest(side)}"
            f" HAVING COUNT(*) > 1 OR MAX(CASE WHEN {known} THEN 0 ELSE 1 END) = 1"
            f" {side.dialect.any_rows(MAX_FAULTY_KEYS)}"
        )
        return [side.key_of(row) for row in side.select(side.key_cells, side.where, tail=tail)]

    source, target = pair.both(find)
    return source + target
