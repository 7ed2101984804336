"""Cuts a backfill into ranges by walking the source's own index, so that no key is missed however keys are spread."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

from airflow_provider_flinkcdc.checks.side import Side, table_side
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.ledger.state import Bookmark
from airflow_provider_flinkcdc.ledger.work import KeyRange
from airflow_provider_flinkcdc.model.job_plan import Piece
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.requests import Pacing


def next_slice(reader: Database, mirror: Mirror, bookmark: Bookmark, rows: int, pacing: Pacing) -> tuple[KeyRange, ...]:
    """The ranges of about `rows` rows from the bookmark on, which one batch job reads side by side."""
    size, predicate = ceil(rows / pacing.readers), _predicate(reader, bookmark.where)
    ranges: list[KeyRange] = []
    after = bookmark.copied_through
    for table in bookmark.to_copy:
        if not mirror.table(table).key:
            whole = KeyRange(table=table, after=None, through=None, rows=reader.estimate_rows(table) or 0)
            return tuple(ranges) or (whole,)
        side = _side(reader, mirror, table)
        while (room := rows - sum(each.rows for each in ranges)) > 0:
            count = min(size, room)
            through = side.step(after, count, predicate)
            if through is None:
                ((count,),) = side.select("COUNT(*)", side.between(after, None), predicate)
            ranges.append(KeyRange(table=table, after=after, through=through, rows=count))
            after = through
            if through is None:
                break
        else:
            break
    return tuple(ranges)


def whole_table(reader: Database, mirror: Mirror, bookmark: Bookmark) -> tuple[KeyRange, ...]:
    table = bookmark.to_copy[0]
    ((count,),) = _side(reader, mirror, table).select("COUNT(*)", _predicate(reader, bookmark.where))
    return (KeyRange(table=table, after=None, through=None, rows=count),)


def condition(reader: Database, mirror: Mirror, key_range: KeyRange, where: str | None) -> str | None:
    side = _side(reader, mirror, key_range.table)
    if key_range.keys:
        return f"({' OR '.join(side.matching(key_range.keys)) or '1 = 0'})"
    bounds = side.between(key_range.after, key_range.through)
    return " AND ".join(filter(None, [bounds, _predicate(reader, where)])) or None


def expected_rows(reader: Database, tables: tuple[str, ...], where: str | None) -> int:
    return sum(reader.estimate_rows(table, _predicate(reader, where)) or 0 for table in tables)


def pieces(reader: Database, mirror: Mirror, ranges: Sequence[KeyRange], where: str | None) -> tuple[Piece, ...]:
    return tuple(Piece(table=each.table, condition=condition(reader, mirror, each, where)) for each in ranges)


def _predicate(reader: Database, where: str | None) -> str | None:
    return None if where is None else one_expression(where, reader.address.engine)


def _side(reader: Database, mirror: Mirror, name: str) -> Side:
    table = mirror.table(name)
    kinds = [reader.dialect.kind(table.source.column(column)) for column in table.key]
    return table_side(reader, table.source, table.key, kinds)
