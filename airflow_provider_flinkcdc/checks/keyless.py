"""Compares a table that has no key: each distinct row must be there as many times on both sides.

Without an index any look is a scan, so every check of it is a full one. Rows fall into buckets by their values. The
servers add up each bucket's digests, and only the buckets that differ are read.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

from airflow_provider_flinkcdc.checks.diagnose import rows
from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.side import Side
from airflow_provider_flinkcdc.checks.verdict import UNSETTLED_SHARE
from airflow_provider_flinkcdc.engines.sql.dialect import Kind
from airflow_provider_flinkcdc.model.verdicts import TableVerdict, Verdict

_BUCKETS = 1 << 16
_ROWS_A_READ = 500_000
_MOST_WATCHED = 100_000
_STILL_ROUNDS = 3
_MOST_ROUNDS = 7
_SPELLED_ALIKE = (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.DATETIME, Kind.CHAR, Kind.TEXT, Kind.BYTES)
Row = tuple[int, bytes]
"""Its bucket, and a digest of its values."""
Counts = tuple[int, int]


@dataclass(slots=True)
class _Watch:
    counts: Counts
    fewest: int
    most: int
    """Of the source's counts so far. A target between them is only behind."""
    still_rounds: int = 0


class KeylessCheck:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._rows: Counts | None = None
        self._sizes: dict[int, int] = {}
        self._watched: dict[Row, _Watch] = {}
        self._is_cut = False
        self._missing = self._extra = 0
        self._is_finished = False

    def compare(self, catch_up: Callable[[], None]) -> None:
        source, target = self.pair.both(self._sums)
        self._rows = sum(n for n, _ in source.values()), sum(n for n, _ in target.values())
        self._sizes = {bucket: n for bucket, (n, _) in (target | source).items()}
        for row, counts in self._counts([b for b in self._sizes if source.get(b) != target.get(b)]):
            if counts[0] != counts[1]:
                if len(self._watched) == _MOST_WATCHED:
                    self._is_cut = True
                    break
                self._watched[row] = _Watch(counts, counts[0], counts[0])
        for _ in range(_MOST_ROUNDS):
            if self._watched:
                catch_up()
                self._look_again()
        self._is_finished = True

    def verdict(self, interruption: str | None) -> TableVerdict:
        compared, unsettled = (self._rows[0] if self._rows else 0) + self._extra, len(self._watched)
        whole = (
            f"the {rows(compared)} within `where`" if self.pair.source.where else f"the whole table of {rows(compared)}"
        )
        notes = [*self.pair.notes, "It has no key, so every row was compared, and a changed one is missing and extra."]
        verdict: Verdict = "inconclusive"
        if self._missing or self._extra:
            found = [f"{n:,} {kind}" for kind, n in (("missing", self._missing), ("extra", self._extra)) if n]
            verdict, summary = "fail", f"{'At least ' * self._is_cut}{', '.join(found)} in {whole}."
        elif not self._is_finished:
            summary = interruption or "It was not compared."
        elif self._is_cut or unsettled > UNSETTLED_SHARE * compared:
            summary = "Too many rows never stood still long enough to be counted. Check again at a quieter time."
        else:
            rest = f", apart from {unsettled:,} that never stood still" if unsettled else ""
            verdict, summary = "pass", f"No difference found in {whole}{rest}."
        return TableVerdict(
            table=self.pair.name,
            verdict=verdict,
            compared=compared,
            missing=self._missing,
            extra=self._extra,
            unsettled=unsettled,
            summary=summary,
            source_rows=self._rows[0] if self._rows else None,
            target_rows=self._rows[1] if self._rows else None,
            notes=tuple(notes),
        )

    def _look_again(self) -> None:
        now = {row: n for row, n in self._counts({bucket for bucket, _ in self._watched}) if row in self._watched}
        for row, watch in list(self._watched.items()):
            counts = source, target = now.get(row, (0, 0))
            watch.still_rounds = watch.still_rounds + 1 if counts == watch.counts else 0
            watch.counts, watch.fewest, watch.most = counts, min(watch.fewest, source), max(watch.most, source)
            if watch.fewest <= target <= watch.most:
                del self._watched[row]
            elif watch.still_rounds == _STILL_ROUNDS:
                self._missing += max(source - target, 0)
                self._extra += max(target - source, 0)
                del self._watched[row]

    def _bucket(self, side: Side) -> str:
        """From the columns that both sides spell alike, so that equal rows share one."""
        pair, parts = self.pair, ["'0'"]
        other = pair.target if side is pair.source else pair.source
        for field, column, peer in zip(pair.fields, side.columns, other.columns, strict=True):
            if field.source is field.target and field.source in _SPELLED_ALIKE:
                large = side.dialect.is_large(column) or other.dialect.is_large(peer)
                parts += side.dialect.hashed(column, None, large=large)
        return side.dialect.modulo(side.dialect.digest(parts), _BUCKETS)

    def _sums(self, side: Side) -> dict[int, tuple[int, int]]:
        bucket, dialect = self._bucket(side), side.dialect
        what = f"{bucket}, COUNT(*), {dialect.digest_sum(self.pair.row_digest(side))}"
        found = side.select(what, side.where, tail=dialect.group_by_first(bucket))
        return {int(number): (int(count), int(total)) for number, count, total in found}

    def _counts(self, buckets: Collection[int]) -> Iterator[tuple[Row, Counts]]:
        """Some buckets at a time, which bounds the memory."""
        group, size = [], 0
        for place, bucket in enumerate(buckets, 1):
            group.append(bucket)
            size += self._sizes[bucket]
            if size >= _ROWS_A_READ or place == len(buckets):
                source, target = self.pair.both(partial(self._read, buckets=group))
                yield from ((row, (source[row], target[row])) for row in source | target)
                group, size = [], 0

    def _read(self, side: Side, buckets: list[int]) -> Counter[Row]:
        bucket, found = self._bucket(side), Counter[Row]()
        for number, *cells in side.select(
            f"{bucket}, {side.cells}", side.where, f"{bucket} IN ({', '.join(map(str, buckets))})"
        ):
            values = [field.canonical(cell) for field, cell in zip(self.pair.fields, cells, strict=True)]
            found[int(number), hashlib.blake2b(repr(values).encode(), digest_size=16).digest()] += 1
        return found
