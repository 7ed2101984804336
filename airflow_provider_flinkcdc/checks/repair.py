"""Makes target rows equal to the source's. Never writes to the source.

Target rows are locked before the source is read. A change that the source commits after that read reaches the target
after our commit, so a repair cannot undo the stream's work. A missing row cannot be locked, and the stream may delete
it just before we insert it, so each that was inserted is looked at once more.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from math import inf

from airflow_provider_flinkcdc.checks.side import Side, as_the_target_should_be, facing_sides, with_stamps
from airflow_provider_flinkcdc.engines.sql.database import Database, Row
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model import advice
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import Refused, Rejected
from airflow_provider_flinkcdc.model.mirror import DELETED_AT, MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.verdicts import Key, TableVerdict

_ROWS_A_REWRITE_LOCKS = 250
_REPLICA_SECONDS = 5
_ATTEMPTS = 3
"""The stream may insert a row just as we do, or hold one that we wait for."""


@dataclass
class Allowance:
    """How many more rows may be deleted. With none, a sweep only counts."""

    left: float = inf
    withheld: int = 0

    def grants(self, rows: int) -> bool:
        if rows > self.left:
            self.withheld += rows
            return False
        self.left -= rows
        return True


def writable(target: Target, table: str) -> Database:
    if not isinstance(target, SqlTarget):
        raise Refused(
            f"Only Flink writes rows to {target.address.engine}, so a repair cannot. Nothing was changed."
            f" {advice.backfill(f'--table {table}')}"
        )
    return target.database


def vet_repair(source: Database, target: Database, pipeline: MirrorPipeline, found: TableVerdict) -> None:
    """Refuses a repair whose writes could reach other rows than those found wrong."""
    names = [declared.name for declared in pipeline.tables]
    table = resolve_table(pipeline, names.index(found.table), source)
    if isinstance(table, list):
        raise Refused(" ".join(map(str, table)))
    _, copy = sides(source, target, table, [*table.key, *found.by_column])
    updated = [column.name for column in copy.columns[len(table.key) :]]
    if target.table_identity(table.target) in map(source.table_identity, names):
        fault, fix = "it is also a source table of this pipeline", "Correct its rows yourself."
    elif not copy.index:
        fault = f"it has no unique key over NOT NULL columns ({', '.join(table.key)}), so a write could hit other rows"
        fix = "Add that key."
    elif children := target.cascades(table.target, deleting=bool(found.extra), updating=updated):
        fault = f"a foreign key would pass the change on to rows of {', '.join(children)}"
        fix = "Correct those rows yourself, or make the foreign key NO ACTION."
    else:
        return
    raise Refused(f"`{table.target}` in {target.address} cannot be repaired: {fault}. Nothing was changed. {fix}")


def rewrite(
    source: Database, target: Database, table: MirroredTable, keys: Sequence[Key], allowance: Allowance | None = None
) -> int:
    """Makes those target rows equal to the source's current ones. Returns how many it wrote or deleted."""
    origin, copy = sides(source, target, table, key_first(table))
    distinct = list(dict.fromkeys(map(tuple, keys)))
    changed = 0
    for start in range(0, len(distinct), _ROWS_A_REWRITE_LOCKS):
        batch = distinct[start : start + _ROWS_A_REWRITE_LOCKS]
        for attempts_left in reversed(range(_ATTEMPTS)):
            left = allowance and replace(allowance)
            try:
                rewritten, inserted = _rewrite_locked(origin, copy, batch, left)
                if inserted:
                    _rewrite_locked(origin, copy, inserted, None, inserts=False)
                break
            except Rejected:
                if not attempts_left:
                    raise
        if allowance and left:
            allowance.left, allowance.withheld = left.left, left.withheld
        changed += rewritten
    return changed


def _rewrite_locked(
    origin: Side, copy: Side, keys: Sequence[Key], allowance: Allowance | None, *, inserts: bool = True
) -> tuple[int, list[Key]]:
    """How many rows it wrote or deleted, and those that were missing."""
    every = replace(copy, shows_deleted=True)
    with copy.database.transaction():
        if copy.marks_deletes:
            every.present(keys, tail="FOR UPDATE")
        locked = Counter(map(copy.key_of, copy.lookup(copy.key_cells, keys, tail="FOR UPDATE")))
        await_logged(origin)
        rows = {origin.key_of(row): row for row in origin.lookup(origin.cells, {*keys, *locked})}
        doomed = {key for key, copies in locked.items() if key not in rows or copies > 1}
        if allowance and not allowance.grants(len(doomed)):
            doomed = set()
        delete_rows(copy, doomed)
        # A source that ignores case may have answered with rows that we did not ask for.
        kept = every.present(rows, tail="FOR UPDATE")
        for key, row in rows.items():
            if key in locked or inserts:
                _write(every, key, row, exists=key in kept)
    return len(doomed | rows.keys()), [key for key in rows if key not in locked]


def await_logged(origin: Side) -> None:
    """The stream may have written what a query of the source does not show yet."""
    deadline = time.monotonic() + _REPLICA_SECONDS
    for _ in origin.database.unseen_commits(origin.table) if origin.table else ():
        if time.monotonic() > deadline:
            raise Rejected(
                f"{origin.database.address}: a write to `{origin.table}` may be waiting for a replica, so its rows"
                " cannot be read as the log has them. Try again once that has ended."
            )
        time.sleep(0.01)


def key_first(table: MirroredTable) -> list[str]:
    return [*table.key, *(column.name for column in table.columns if column.name not in table.key)]


def sides(source: Database, target: Database, table: MirroredTable, names: Sequence[str]) -> tuple[Side, Side]:
    described = target.describe(table.target)
    if described is None:
        raise Refused(f"{target.address} has no table `{table.target}`. Nothing was changed. Deploy to create it.")
    written = [*map(table.target_name_of, names), *table.stamps]
    theirs = [counterpart(name, described.column_names) for name in written]
    if None in theirs:
        raise Refused(
            f"`{table.target}` in {target.address} has no column `{written[theirs.index(None)]}`. Nothing was changed."
            " Add the column, or name it in `exclude_columns`."
        )
    target.configure(*target.dialect.repair_session)
    expected, query = as_the_target_should_be(source, table)
    ends = (source, expected, names), (target, described, [*filter(None, theirs)][: len(names)])
    origin, copy = facing_sides(*ends, len(table.key), table.origin_column)
    return origin.reading(query), with_stamps(copy, table, described)


def selected_sides(
    source: Database, target: Database, table: MirroredTable, names: Sequence[str], where: str | None
) -> tuple[Side, Side]:
    origin, copy = sides(source, target, table, names)
    predicate = None if where is None else one_expression(where, table.engine)
    return replace(origin, where=predicate), replace(copy, where=in_target_terms(table, predicate, target))


def delete_rows(copy: Side, keys: Collection[Key]) -> int:
    marks = ", ".join(f"{name} = {time}" for name, time in _stamps(copy, is_deleted=True).items())
    verb = f"UPDATE {copy.alias} SET {marks}" if copy.marks_deletes else f"DELETE FROM {copy.alias}"
    return sum(copy.database.execute(f"{verb} WHERE {copy.within(match)}") for match in copy.matching(keys))


def _stamps(copy: Side, *, is_deleted: bool) -> dict[str, str]:
    now = f"'{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}'"
    return {copy.dialect.quote(c.name): now if is_deleted or c.name != DELETED_AT else "NULL" for c in copy.stamps}


def _write(copy: Side, key: Key, row: Row, *, exists: bool) -> None:
    """Updates where it can, so that columns which only the target has keep their values."""
    values, lax = _stamps(copy, is_deleted=False), 0
    for column, cell in zip(copy.columns, row, strict=True):
        if column.generated or (exists and column in copy.key):
            continue
        literal = "NULL" if cell is None else copy.dialect.literal(column, cell)
        if literal is None:
            raise Refused(
                f"`{column.name}` ({column.full_type}) of {copy.alias} in {copy.database.address} cannot hold the"
                f" source's value for the key {', '.join(key)}. That row is unchanged. Change the value or the type."
            )
        values[copy.dialect.quote(column.name)] = literal
        lax += copy.dialect.is_lax(column, cell)
    if not exists:
        if copy.origin:
            values[copy.dialect.quote(copy.origin.column)] = copy.origin.literal
        columns = ", ".join(values)
        sql = f"INSERT INTO {copy.alias} ({columns}) {copy.dialect.insert_clause} ({', '.join(values.values())})"
    elif values:
        assignments = ", ".join(f"{name} = {literal}" for name, literal in values.items())
        sql = f"UPDATE {copy.alias} SET {assignments} WHERE {copy.within(next(copy.matching([key])))}"
    else:
        return
    if lax:
        copy.database.write_lax(sql, lax)
    else:
        copy.database.execute(sql)
