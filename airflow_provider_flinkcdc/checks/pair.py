"""Two sides that should be equal, and what one look at some of their rows shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Literal, NamedTuple, TypeVar

from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.checks.side import MAX_IN_LIST, Side
from airflow_provider_flinkcdc.engines.sql.database import Database, Row
from airflow_provider_flinkcdc.engines.sql.dialect import STRINGS, Cell, Kind
from airflow_provider_flinkcdc.engines.sql.values import Field
from airflow_provider_flinkcdc.model.declaration import Comparison
from airflow_provider_flinkcdc.model.schema import Column
from airflow_provider_flinkcdc.model.verdicts import Key

T = TypeVar("T")

_BYTES_A_LOOK = 16_000_000
_TEXTS = STRINGS - {Kind.BYTES}


class Sighting(NamedTuple):
    """One key's rows on each side: none, one, or, where nothing enforces the key, several."""

    key: Key
    source: list[Row]
    target: list[Row]
    in_scope: bool
    """False if the row exists, but matches `where` on neither side."""
    digests: tuple[int | None, int | None] | None


class Finding(NamedTuple):
    kind: Literal["missing", "extra", "different"]
    cells: dict[str, tuple[Cell, Cell]]
    """The columns that differ."""
    key_fault: str | None = None


@dataclass(frozen=True)
class Pair:
    name: str
    source: Side
    target: Side
    fields: tuple[Field, ...]
    options: Comparison
    pace: Pace
    target_columns: dict[str, Column]
    """All that the target has, by the source's name for it where there is one."""
    is_query: bool = False
    notes: tuple[str, ...] = ()
    keeps_rows: bool = False
    """Rows that only the target has are meant to be there."""

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def has_integer_key(self) -> bool:
        """One integer column, indexed on both sides, which every engine orders alike."""
        return all(side.has_integer_key for side in self.sides)

    def read_from(self, replica: Database) -> Pair:
        return replace(self, source=self.source.on(replica))

    def both(self, work: Callable[[Side], T]) -> tuple[T, T]:
        return self.together(partial(work, self.source), partial(work, self.target))

    def together(self, first: Callable[[], T], second: Callable[[], T]) -> tuple[T, T]:
        """`first` runs on this thread."""
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(second)
            try:
                return first(), other.result()
            except KeyboardInterrupt:
                self.pace.abandon()
                raise

    def in_step(self, work: Callable[[Side], Iterator[T]]) -> Iterator[tuple[T | None, T | None]]:
        """Advances a generator on each side at once, until both have ended."""
        source, target = map(work, self.sides)
        while (step := self.together(lambda: next(source, None), lambda: next(target, None))) != (None, None):
            yield step

    def row_digest(self, side: Side) -> str:
        return side.dialect.digest(self.row_parts(side))

    def row_parts(self, side: Side) -> list[str]:
        return self._parts(side, len(self.fields), "'s'" if side is self.source else "'t'")

    def key_digest(self, side: Side, salt: int = 0) -> str:
        return side.dialect.digest([f"'{salt}'", *self._parts(side, len(side.key), "''")])

    def _parts(self, side: Side, count: int, mark: str) -> list[str]:
        other = self.target if side is self.source else self.source
        parts = []
        for column, peer in islice(zip(side.columns, other.columns, strict=True), count):
            kind, peer_kind = side.dialect.kind(column), other.dialect.kind(peer)
            if kind != peer_kind and (kind in STRINGS or peer_kind in STRINGS) and not {kind, peer_kind} <= _TEXTS:
                # The two are framed differently, so equal bytes would not prove equal cells. Python decides.
                parts.append(mark)
            large = side.dialect.is_large(column) or other.dialect.is_large(peer)
            parts += side.dialect.hashed(column, peer if side.dialect is other.dialect else None, large=large)
        return parts

    @cached_property
    def _has_large_cells(self) -> bool:
        return any(side.dialect.is_large(column) for side in self.sides for column in side.columns)

    def look(self, keys: Sequence[Key], *, digests: bool = False) -> Iterator[Sighting]:
        """Looks keys up without `where`, so that a row which crossed it on one side is compared, not missed."""
        self.target.database.fetch(self.target.table, keys)
        start, size = 0, 16 if self._has_large_cells else 2 * MAX_IN_LIST
        while batch := keys[start : start + size]:
            start += size
            source, target = self.both(partial(self._fetch, keys=batch, digests=digests))
            width = len(self.fields)
            for key in batch:
                ours, theirs = source.get(key, []), target.get(key, [])
                in_scope = True
                if self.source.where and (ours or theirs):
                    in_scope = any(row[width] for row in (*ours, *theirs))
                    # The key need only be unique within `where`.
                    ours, theirs = ([r for r in rows if r[width] or len(rows) == 1] for rows in (ours, theirs))
                yield Sighting(
                    key,
                    [row[:width] for row in ours],
                    [row[:width] for row in theirs],
                    in_scope,
                    (ours[0][-1] if ours else None, theirs[0][-1] if theirs else None) if digests else None,
                )
            if self._has_large_cells:
                rows = (row for found in (source, target) for copies in found.values() for row in copies)
                weight = sum(len(cell) for row in rows for cell in row[:width] if cell)
                size = max(1, min(MAX_IN_LIST, size * 4, size * _BYTES_A_LOOK // (weight + 1)))

    def _fetch(self, side: Side, keys: Sequence[Key], digests: bool) -> dict[Key, list[Row]]:
        what = [side.cells]
        if side.where:
            what.append(f"CASE WHEN {side.where} THEN 1 ELSE 0 END")
        if digests:
            what.append(self.row_digest(side))
        found: dict[Key, list[Row]] = {}
        for match in side.matching(keys):
            # Under a loose collation, two batches can return the same row.
            batch: dict[Key, list[Row]] = {}
            for row in side.select(", ".join(what), match):
                batch.setdefault(side.key_of(row), []).append(row)
            found |= batch
        return found

    def judge(self, sighting: Sighting, tolerated: Callable[[str], None] | None = None) -> Finding | None:
        """None if the two sides agree."""
        source, target = sighting.source, sighting.target
        if self.keeps_rows and not source:
            return None
        if len(source) > 1:
            return Finding("different", {}, "the source has more than one row for the key")
        if len(target) > 1:
            return Finding("extra", {}, "the target has more than one row for the key")
        rows = source or target
        if not rows:
            return None
        fault = "the key is NULL" if None in rows[0][: len(sighting.key)] else None
        if not source or not target:
            return Finding("missing" if source else "extra", {}, fault)
        cells = {}
        near = []
        for field, ours, theirs in zip(self.fields, source[0], target[0], strict=True):
            if ours != theirs and not field.same(ours, theirs):
                if field.tolerates(ours, theirs):
                    near.append(field.name)
                else:
                    cells[field.name] = (ours, theirs)
        if cells or fault:
            return Finding("different", cells, fault)
        if tolerated:
            for name in near:
                tolerated(name)
        return None
