"""Counts and sums over a whole table.

Under writes two totals are rarely equal, and never say why. So they give no verdict themselves: groups that cannot be
shown equal are compared row by row.
"""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from itertools import repeat

from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.scan import CHUNK_ROWS
from airflow_provider_flinkcdc.checks.side import MAX_IN_LIST, Side
from airflow_provider_flinkcdc.engines.sql.database import Row
from airflow_provider_flinkcdc.engines.sql.dialect import DATES
from airflow_provider_flinkcdc.engines.sql.values import EXACT
from airflow_provider_flinkcdc.model.declaration import Totals
from airflow_provider_flinkcdc.model.errors import DeclarationError

MAX_GROUPS = 100_000


class Totalling:
    """Reads the source when it is made. Let the stream catch up, then call `unequal`."""

    def __init__(self, pair: Pair, totals: Totals) -> None:
        self._pair = pair
        self._totals = totals
        self._before = self._read(pair.source)
        self.rows = (0, 0)
        self.note = ""

    def unequal(self) -> Pair | None:
        """The pair, narrowed to the groups that changed or are unequal; None if there are none."""
        pair, totals = self._pair, self._totals
        source, target = pair.both(self._read)
        self.rows = (sum(row[0] for row in source.values()), sum(row[0] for row in target.values()))
        groups = self._before.keys() | source.keys() | target.keys()
        unequal = [group for group in groups if not self._before.get(group) == source.get(group) == target.get(group)]
        what = "Row counts" + "".join(f" and sums of `{name}`" for name in totals.sum)
        if not unequal:
            self.note = f"{what} agree" + (f" in all {len(groups):,} groups by `{totals.by}`." if totals.by else ".")
            return None
        place = f" in {len(unequal):,} of {len(groups):,} groups by `{totals.by}`" if totals.by else ""
        self.note = f"{what} were unequal or changing{place}, so those rows were compared one by one."
        if totals.by is None or len(unequal) > MAX_IN_LIST:
            return pair

        def narrowed(side: Side) -> Side:
            condition = f"{self._group(side)} IN ({', '.join(map(str, unequal))})"
            return replace(side, where=" AND ".join(filter(None, (side.where, condition))))

        return replace(pair, source=narrowed(pair.source), target=narrowed(pair.target))

    def _group(self, side: Side) -> str:
        """A digest, since collations would group text differently."""
        if self._totals.by is None:
            return "0"
        column = side.columns[self._place(self._totals.by)]
        cell = side.dialect.cell(column)
        if side.dialect.kind(column) in DATES:
            return side.dialect.digest([side.dialect.day(cell)])
        return side.dialect.digest(side.dialect.hashed(column, None, large=True))

    def _place(self, name: str) -> int:
        return [field.name for field in self._pair.fields].index(name)

    def _read(self, side: Side) -> dict[int, Row]:
        sums = [side.dialect.total(side.columns[self._place(name)]) for name in self._totals.sum]
        group = self._group(side)
        tail = (
            f"{side.dialect.group_by_first(group)} {side.dialect.any_rows(MAX_GROUPS + 1)}" if self._totals.by else ""
        )
        found: dict[int, Row] = {}
        for span, _ in side.chunks(repeat(CHUNK_ROWS)):
            for key, *parts in list(side.select(", ".join([group, "COUNT(*)", *sums]), span, side.where, tail=tail)):
                count, *earlier = found.get(key, (0,) * len(parts))
                added = (EXACT.add(Decimal(part or 0), other) for part, other in zip(parts[1:], earlier, strict=True))
                found[key] = (count + parts[0], *added)
            if len(found) > MAX_GROUPS:
                raise DeclarationError(
                    f"`{self._totals.by}` has over {MAX_GROUPS:,} values in `{self._pair.name}`. Take totals by a"
                    " coarser column, or run a full check."
                )
        return found
