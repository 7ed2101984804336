"""Walks a mirrored table for the keys of rows that may differ, while the stream runs. A row that lags is among them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.repair import key_first, selected_sides
from airflow_provider_flinkcdc.checks.scan import Scan
from airflow_provider_flinkcdc.checks.sweep import SWEEP_ROWS
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.values import Field
from airflow_provider_flinkcdc.model.declaration import Comparison
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.verdicts import Key


@dataclass(frozen=True)
class Stretch:
    through: Key | None
    """In the source's index; None once the table is finished."""
    rows: int
    keys: list[Key]
    has_extras: bool
    """`keys` also names the rows that only the target has."""


def stretches(
    source: Database,
    target: Database,
    table: MirroredTable,
    where: str | None,
    after: Key | None,
    rate: int | None,
    *,
    keeps_rows: bool = False,
) -> Iterator[Stretch]:
    """Ends with one whose `through` is None. Yields nothing if the target has no index to find a row by."""
    pair = _pair(source, target, table, where, Pace(inf, rate))
    if table.key and pair.target.index:
        yield from _by_range(pair, after) if pair.has_integer_key and not keeps_rows else _by_lookup(pair, after)


def _pair(source: Database, target: Database, table: MirroredTable, where: str | None, pace: Pace) -> Pair:
    names = key_first(table)
    origin, copy = selected_sides(source, target, table, names, where)
    fields = tuple(
        Field(name, source.dialect.kind(ours), target.dialect.kind(theirs), None)
        for name, ours, theirs in zip(names, origin.columns, copy.columns, strict=True)
    )
    return Pair(table.name, origin, copy, fields, Comparison(), pace, {})


def _by_range(pair: Pair, after: Key | None) -> Iterator[Stretch]:
    scan, counted = Scan(pair, lambda *_: None), 0
    for high, found in scan.ranges(None if after is None else int(after[0])):
        yield Stretch((str(high),), scan.rows[0] - counted, [key for key, *_ in found], has_extras=True)
        counted = scan.rows[0]
    yield Stretch(None, 0, [], has_extras=True)


def _by_lookup(pair: Pair, after: Key | None) -> Iterator[Stretch]:
    """The two sides may order these keys differently, so a range of one means nothing to the other."""
    origin, copy = pair.sides
    ours, theirs = (f"{side.key_cells}, {pair.row_digest(side)}" for side in pair.sides)
    size = pair.pace.portion(SWEEP_ROWS)
    while True:
        started, through = time.monotonic(), origin.step(after, size)
        wanted = {
            origin.key_of(row): row[-1] for row in origin.select(ours, origin.between(after, through), origin.where)
        }
        held = {copy.key_of(row): row[-1] for row in copy.lookup(theirs, wanted)}
        pair.pace.rest(len(wanted), started)
        yield Stretch(through, len(wanted), [key for key in wanted if held.get(key) != wanted[key]], has_extras=False)
        if through is None:
            return
        after = through
