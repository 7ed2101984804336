"""Makes target rows equal to the source's. Never writes to the source.

Target rows are locked before the source is read. A change that the source commits after that read reaches the target
after our commit, so mending cannot undo the stream's work.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.compare.side import Side, counterpart, table_side
from airflow_provider_flinkcdc.databases.base import Database, Row
from airflow_provider_flinkcdc.databases.predicate import one_expression
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.verdicts import Key

SWEEP_ROWS = 20_000
_ROWS_A_SWEEP_LOCKS = 1000
_ROWS_A_REWRITE_LOCKS = 100
_INEXACT_IN_A_SNAPSHOT = ("float", "datetime", "year")


@dataclass(frozen=True)
class Swept:
    after: Key | None
    """Where the next step starts; None once the table is finished."""
    deleted: int = 0
    rewritten: int = 0


def sweep_step(source: Database, target: Database, table: MirroredTable, where: str | None, after: Key | None) -> Swept:
    """One bounded step of a walk over the target's rows that match `where`, deleting those the source lacks."""
    origin, copy = _sides(source, target, table, table.key)
    predicate = None if where is None else one_expression(where)
    if not copy.index:
        raise Refused(
            f"`{table.target}` in {target.address} has no unique key over NOT NULL columns ({', '.join(table.key)}), so"
            " it cannot be swept. No row was deleted. Add that key."
        )
    through = copy.step(after, SWEEP_ROWS)
    keys = [copy.key_of(row) for row in copy.select(copy.key_cells, copy.between(after, through), predicate)]
    doomed = sorted(set(keys) - origin.present(keys))
    deleted = 0
    for start in range(0, len(doomed), _ROWS_A_SWEEP_LOCKS):
        with target.transaction():
            locked = copy.present(doomed[start : start + _ROWS_A_SWEEP_LOCKS], tail="FOR UPDATE")
            # The target decides which of its rows a source key stands for: `K5` is `k5` only if it ignores case.
            deleted += _delete(copy, locked - copy.present(origin.present(locked)))
    return Swept(after=through, deleted=deleted)


def touch_up_step(source: Database, target: Database, table: MirroredTable, after: Key | None) -> Swept:
    """One bounded step of a walk that rewrites the rows whose values the connector's snapshot has changed."""
    doubtful = [c.name for c in table.columns if c.type in _INEXACT_IN_A_SNAPSHOT and c.name not in table.key]
    origin, copy = _sides(source, target, table, [*table.key, *doubtful])
    through = origin.step(after, SWEEP_ROWS)
    rows = {origin.key_of(row): row for row in origin.select(origin.cells, origin.between(after, through))}
    # A row that merely lags is rewritten too, which does no harm.
    wrong = [key for row in copy.lookup(copy.cells, rows) if rows.get(key := copy.key_of(row), row) != row]
    return Swept(after=through, rewritten=rewrite(source, target, table, wrong) if wrong else 0)


def rewrite(source: Database, target: Database, table: MirroredTable, keys: Sequence[Key]) -> int:
    """Makes those target rows equal to the source's current ones. Returns how many it wrote or deleted."""
    names = [*table.key, *(column.name for column in table.columns if column.name not in table.key)]
    origin, copy = _sides(source, target, table, names)
    distinct = list(dict.fromkeys(map(tuple, keys)))
    changed = 0
    for start in range(0, len(distinct), _ROWS_A_REWRITE_LOCKS):
        batch = distinct[start : start + _ROWS_A_REWRITE_LOCKS]
        with target.transaction():
            locked = Counter(map(copy.key_of, copy.lookup(copy.key_cells, batch, tail="FOR UPDATE")))
            rows = {origin.key_of(row): row for row in origin.lookup(origin.cells, {*batch, *locked})}
            doomed = {key for key, copies in locked.items() if key not in rows or copies > 1}
            _delete(copy, doomed)
            # A source that ignores case may have answered with rows that we did not ask for.
            kept = copy.present(rows, tail="FOR UPDATE")
            for key, row in rows.items():
                _write(copy, key, row, exists=key in kept)
            changed += len(doomed | rows.keys())
    return changed


def _sides(source: Database, target: Database, table: MirroredTable, names: Sequence[str]) -> tuple[Side, Side]:
    described = target.describe(table.target)
    if described is None:
        raise Refused(f"{target.address} has no table `{table.target}`. Nothing was changed. Deploy to create it.")
    theirs = [counterpart(name, described.column_names) for name in names]
    if None in theirs:
        raise Refused(
            f"`{table.target}` in {target.address} has no column `{names[theirs.index(None)]}`. Nothing was changed."
            " Add the column, or name it in `exclude_columns`."
        )
    kinds = [source.dialect.kind(table.source.column(name)) for name in table.key]
    target.configure(*target.dialect.mending_session)
    return table_side(source, table.source, names, kinds), table_side(target, described, [*filter(None, theirs)], kinds)


def _delete(copy: Side, keys: Collection[Key]) -> int:
    return sum(copy.database.execute(f"DELETE FROM {copy.alias} WHERE {match}") for match in copy.matching(keys))


def _write(copy: Side, key: Key, row: Row, *, exists: bool) -> None:
    """Updates where it can, so that columns which only the target has keep their values."""
    values = {}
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
    if not exists:
        copy.database.execute(
            f"INSERT INTO {copy.alias} ({', '.join(values)})"
            f" {copy.dialect.insert_clause} ({', '.join(values.values())})"
        )
    elif values:
        assignments = ", ".join(f"{name} = {literal}" for name, literal in values.items())
        copy.database.execute(f"UPDATE {copy.alias} SET {assignments} WHERE {next(copy.matching([key]))}")
