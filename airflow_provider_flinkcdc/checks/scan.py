"""Finds the rows that may differ by hashing whole tables inside the databases.

Rows fall into buckets, and only the buckets whose sums of row digests differ are read back, as keys and digests.
Sums of 60 bits of MD5 do not cancel out, as CRC32 and XOR do.
"""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice, repeat

from airflow_provider_flinkcdc.checks.blocks import Blocks, Span
from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.settle import Candidate
from airflow_provider_flinkcdc.checks.side import Side
from airflow_provider_flinkcdc.engines.sql.database import Row

RANGE_ROWS = 100_000
_BUCKETS_A_RANGE = 400
CHUNK_ROWS = 250_000
_ROWS_A_BUCKET = 200
_MAX_BUCKETS = 32_768
_ROWS_A_PIECE = 10_000


def _within(side: Side, spans: list[Span]) -> str:
    name = side.dialect.quote(side.key[0].name)
    return "(" + " OR ".join(f"{name} BETWEEN {low} AND {high}" for low, high in spans) + ")"


class Scan:
    """One pass. Between candidates no statement is open, so the caller may use both sessions."""

    def __init__(self, pair: Pair, on_progress: Callable[[int, int | None], None]) -> None:
        self._pair = pair
        self._on_progress = on_progress
        self._estimate = None if pair.is_query else pair.source.database.estimate_rows(pair.name)
        self._blocks = Blocks(pair)
        self.rows = [0, 0]
        """Read so far from the source and the target."""

    def candidates(self) -> Iterator[Candidate]:
        self._report()
        if self._pair.has_integer_key:
            for _, found in self.ranges():
                yield from found
        else:
            yield from self._by_key_digest()
        self._on_progress(self.rows[0], self.rows[0])

    def _report(self) -> None:
        self._on_progress(self.rows[0], self._estimate and max(self._estimate, self.rows[0]))

    def ranges(self, after: int | None = None) -> Iterator[tuple[int, list[Candidate]]]:
        """The highest key and the candidates of each range of an integer key.

        Both sides hash the same range at the same moment and narrow it at once, so lag flags few rows.
        """
        pair = self._pair
        ends = [end for extent in pair.both(Side.extent) if extent for end in extent]
        if not ends:
            return
        # Rows that appear beyond these ends are newer than the check.
        low, last = min(ends) if after is None else after + 1, max(ends)
        size = pair.pace.portion(RANGE_ROWS)
        dense, riddled = True, False
        while low <= last:
            started, before = time.monotonic(), sum(self.rows)
            high = min(last, low + size - 1 if dense else self._reach(low, size, last))
            width = (high - low) // _BUCKETS_A_RANGE + 1
            spans = [(low, high)] if riddled else self._unequal_spans(low, high, width)
            source, target = pair.both(partial(self._digests, spans=spans)) if spans else ({}, {})
            if riddled:
                self.rows = [self.rows[0] + len(source), self.rows[1] + len(target)]
            found: list[Candidate] = [
                ((str(key),), source.get(key), target.get(key))
                for key in sorted({key for key, _ in source.items() ^ target.items()})
            ]
            del source, target
            read = (sum(self.rows) - before) // 2
            dense = read * 2 > size and high - low < 2 * size
            # Where nearly every bucket differs, summing them first only reads each row twice.
            riddled = len(found) > 2 * _BUCKETS_A_RANGE
            pair.pace.rest(min(size, high - low + 1), started)
            self._report()
            yield high, found
            low = high + 1

    def _reach(self, low: int, size: int, last: int) -> int:
        """The highest key up to which neither side has more than `size` rows."""

        def step(side: Side) -> int:
            name = side.dialect.quote(side.key[0].name)
            found = list(
                side.select(name, f"{name} >= {low}", tail=f"{side.order()} {side.dialect.limit(1, size - 1)}")
            )
            return int(found[0][0]) if found else last

        return min(self._pair.both(step))

    def _unequal_spans(self, low: int, high: int, width: int) -> list[Span]:
        equal_rows, unequal = self._blocks.sift(low, high)
        self.rows = [rows + equal_rows for rows in self.rows]
        if not unequal:
            return []

        def sums(side: Side) -> dict[int, Row]:
            name = side.dialect.quote(side.key[0].name)
            rows = self._sums(side, side.dialect.divide(name, width), _within(side, unequal))
            return {row[0]: row[1:] for row in rows}

        source, target = self._pair.both(sums)
        for place, buckets in enumerate((source, target)):
            self.rows[place] += sum(count for count, _ in buckets.values())
        # Division rounds toward zero, so bucket 0 reaches both ways.
        return [
            (
                max(low, bucket * width - (width - 1) * (bucket <= 0)),
                min(high, bucket * width + (width - 1) * (bucket >= 0)),
            )
            for bucket in sorted(source.keys() | target.keys())
            if source.get(bucket) != target.get(bucket)
        ]

    def _sums(self, side: Side, bucket: str, span: str | None) -> list[Row]:
        what = f"{bucket}, COUNT(*), {side.dialect.digest_sum(self._pair.row_digest(side))}"
        rows = side.select(what, span, side.where, tail=side.dialect.group_by_first(bucket))
        return [tuple(map(int, row)) for row in rows]

    def _digests(self, side: Side, spans: list[Span]) -> dict[int, int]:
        name = side.dialect.quote(side.key[0].name)
        digest, conditions = self._pair.row_digest(side), (_within(side, spans), side.where)
        # The driver takes longer over a row than the server takes to hash it.
        if packed := side.dialect.json_object(name, digest):
            ((rows, text),) = side.select(f"COUNT(*), {packed}", *conditions)
            # MySQL gives NULL for a value past `max_allowed_packet`.
            if len(digests := json.loads(text or "{}")) == rows:
                return dict(zip(map(int, digests), digests.values(), strict=True))
        return dict(side.select(f"{name}, {digest}", *conditions))

    def _by_key_digest(self) -> Iterator[Candidate]:
        """Each side walks in its own order, and a digest of the key brings a row to the same bucket on both."""
        pair = self._pair
        buckets = min(_MAX_BUCKETS, max(1024, (self._estimate or 0) // _ROWS_A_BUCKET))
        balance = [0] * buckets
        spans: dict[int, list[tuple[str | None, int]]] = {id(side): [] for side in pair.sides}

        def sums(side: Side) -> Iterator[list[Row]]:
            for span, size in side.chunks(repeat(CHUNK_ROWS)):
                spans[id(side)].append((span, size))
                yield self._sums(side, side.dialect.modulo(pair.key_digest(side), buckets), span)

        for step in pair.in_step(sums):
            for place, sign in enumerate((1, -1)):
                for bucket, count, total in step[place] or ():
                    self.rows[place] += count
                    balance[bucket] += sign * (total + (count << 128))
            self._report()
        unequal = [str(bucket) for bucket, difference in enumerate(balance) if difference]
        if not unequal:
            return

        def digests(side: Side) -> Iterator[list[tuple[str, int]]]:
            wanted = side.dialect.one_of(side.dialect.modulo(pair.key_digest(side), buckets), unequal)
            what = f"{side.key_cells}, {pair.row_digest(side)}"
            for span, size in spans[id(side)]:
                started = time.monotonic()
                rows = side.select(what, span, side.where, wanted if len(unequal) < buckets else None)
                while piece := [(json.dumps(side.key_of(row)), row[-1]) for row in islice(rows, _ROWS_A_PIECE)]:
                    yield piece
                if span:
                    pair.pace.rest(size, started)
                yield []

        yield from self._unmatched(pair.in_step(digests))

    def _unmatched(self, pieces: Iterator[tuple[list[tuple[str, int]] | None, ...]]) -> Iterator[Candidate]:
        """Joins the two sides on disk, in a file that SQLite has unlinked already."""
        with closing(sqlite3.connect("")) as spill:
            spill.executescript("PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; CREATE TABLE seen (key, s, t)")
            for source, target in pieces:
                spill.executemany("INSERT INTO seen VALUES (?, ?, NULL)", source or ())
                spill.executemany("INSERT INTO seen VALUES (?, NULL, ?)", target or ())
                self._report()
            for done, (key, ours, theirs) in enumerate(
                spill.execute(
                    "SELECT key, MAX(s), MAX(t) FROM seen GROUP BY key HAVING MAX(s) IS NOT MAX(t) OR COUNT(*) <> 2"
                )
            ):
                if done % _ROWS_A_PIECE == 0:
                    self._report()
                yield tuple(json.loads(key)), ours, theirs
