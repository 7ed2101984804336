"""Proves runs of integer keys equal by one hash for each, which takes half the work of a hash for each row."""

from __future__ import annotations

from airflow_provider_flinkcdc.checks.pair import Pair
from airflow_provider_flinkcdc.checks.side import Side
from airflow_provider_flinkcdc.engines.sql.database import Row

BLOCK_KEYS = 2000
_MAX_BLOCKS = 200
# The server holds the text of a statement's rows until it ends.
_BYTES_A_STATEMENT = 64_000_000
_RANGES_OF_REST = 9

Span = tuple[int, int]
"""The lowest and the highest key."""


class Blocks:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._digests = {id(side): side.dialect.block_digest(pair.row_parts(side)) for side in pair.sides}
        self._batch = _BYTES_A_STATEMENT // (BLOCK_KEYS * max(map(_widest_row, pair.sides)))
        # A `where` may hold a subquery, which would run again for each block.
        self._applies = all(self._digests.values()) and self._batch > 0 and not any(side.where for side in pair.sides)
        self._resting = 0

    def sift(self, low: int, high: int) -> tuple[int, list[Span]]:
        """How many rows of the range were proved equal, and the spans that hold the others."""
        self._resting -= 1
        if not self._applies or self._resting >= 0 or high - low >= _MAX_BLOCKS * BLOCK_KEYS:
            return 0, [(low, high)]
        blocks = [(first, min(high, first + BLOCK_KEYS - 1)) for first in range(low, high + 1, BLOCK_KEYS)]
        source, target = self._pair.both(lambda side: self._hash(side, blocks))
        equal_rows, unequal = 0, []
        for place, block in enumerate(blocks):
            rows, digest = source[place]
            if source[place] == target[place] and (digest or not rows):
                equal_rows += rows
            else:
                unequal.append(block)
        # Unequal rows are read again, so this pays only where most are not.
        if 2 * len(unequal) > len(blocks):
            self._resting = _RANGES_OF_REST
        return equal_rows, unequal

    def _hash(self, side: Side, blocks: list[Span]) -> dict[int, Row]:
        side.database.configure(*side.dialect.block_session)
        key, digest = side.dialect.quote(side.key[0].name), self._digests[id(side)]
        # GROUP BY would sort the rows first.
        selects = [
            side.statement(f"{place}, COUNT(*), {digest}", f"{key} BETWEEN {low} AND {high}")
            for place, (low, high) in enumerate(blocks)
        ]
        batches = (selects[start : start + self._batch] for start in range(0, len(selects), self._batch))
        return {row[0]: row[1:] for batch in batches for row in side.rows(" UNION ALL ".join(batch))}


def _widest_row(side: Side) -> int:
    """In bytes, as it is hashed."""
    return sum(1100 if side.dialect.is_large(column) else 10 + 4 * (column.length or 20) for column in side.columns)
