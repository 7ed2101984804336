"""Makes target rows equal to the source's. Never writes to the source.

Target rows are locked before the source is read. A change that the source commits after that read reaches the target
after our commit, so mending cannot undo the stream's work.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from airflow_provider_flinkcdc.compare.side import Side, as_the_target_should_be, counterpart, facing_sides
from airflow_provider_flinkcdc.databases.base import Database, Row
from airflow_provider_flinkcdc.databases.predicate import one_expression
from airflow_provider_flinkcdc.databases.resolve import resolve_table
from airflow_provider_flinkcdc.databases.treatments import in_target_terms
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.program import Sweep
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.model.verdicts import Key, TableVerdict

SWEEP_ROWS = 20_000
_ROWS_A_SWEEP_LOCKS = 1000
_ROWS_A_REWRITE_LOCKS = 250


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


@dataclass(frozen=True)
class Swept:
    after: Key | None
    """Where the next step starts; None once the table is finished."""
    looked_up: int = 0
    """Rows that were asked of the source."""
    passed: int = 0
    """The target's rows in this step, within `where` or not."""
    misplaced: tuple[Key, ...] = ()
    """Rows that match `where` in the target alone, and so were not copied."""
    deleted: int = 0
    needs_pause: bool = False
    """There are rows to delete after `after`, and that is safe only with the stream stopped."""

    @property
    def is_last(self) -> bool:
        return self.after is None and not self.needs_pause


def sweep_step(
    source: Database,
    target: Database,
    table: MirroredTable,
    where: str | None,
    after: Key | None,
    *,
    rows: int = SWEEP_ROWS,
    replica: Database | None = None,
    allowance: Allowance | None = None,
) -> Swept:
    """One bounded step of a walk over the target's rows that match `where`, deleting those the source lacks.

    With a replica, the source is asked only for the keys that the replica lacks.
    """
    origin, copy = selected_sides(source, target, table, table.key, where)
    return _sweep(origin, copy, after, rows, replica, allowance or Allowance())


def query_sweep_step(
    source: Database, target: Database, sweep: Sweep, after: Key | None, allowance: Allowance | None = None
) -> Swept:
    """The same, for a table that should hold the keys that a query gives."""
    origin, copy = query_sides(source, target, sweep)
    return _sweep(origin, copy, after, SWEEP_ROWS, None, allowance or Allowance())


def query_sides(source: Database, target: Database, sweep: Sweep) -> tuple[Side, Side]:
    query = sweep.source_query.rstrip("; \t\r\n")
    result = Table(name=sweep.name, columns=source.describe_query(query))
    if absent := [name for name in sweep.key if name not in result.column_names]:
        raise Refused(f"The source query of `{sweep.name}` has no column `{absent[0]}`. Correct its `key`.")
    origin, copy = sides(source, target, MirroredTable(source=result, target=sweep.table, key=sweep.key), sweep.key)
    return origin.reading(query), copy


def _sweep(
    origin: Side, copy: Side, after: Key | None, rows: int, replica: Database | None, allowance: Allowance
) -> Swept:
    if not copy.index:
        raise Refused(
            f"{copy.alias} in {copy.database.address} has no unique key over NOT NULL columns"
            f" ({', '.join(column.name for column in copy.key)}), so it cannot be swept. No row was deleted."
            " Add that key."
        )
    through, passed = stride(copy, after, rows)
    reader = origin.on(replica) if replica else origin
    reader.database.configure(*reader.dialect.exact_session)
    if copy.where is None and origin.has_integer_key and copy.has_integer_key:
        held = _integer_keys(copy, copy.between(after, through))
        keys: set[Key] = {(str(key),) for key in held - _some_of(reader, held)}
        looked_up = len(held)
    else:
        keys = {copy.key_of(row) for row in copy.select(copy.key_cells, copy.between(after, through), copy.where)}
        looked_up = len(keys)
    doomed, misplaced = stale_and_misplaced(reader, keys)
    deleted = 0
    if allowance.grants(len(doomed)):
        deleted = sum(_delete(copy, stale) for stale in locked_and_stale(origin, copy, doomed))
    return Swept(after=through, looked_up=looked_up, passed=passed, misplaced=misplaced, deleted=deleted)


def stride(side: Side, after: Key | None, rows: int) -> tuple[Key | None, int]:
    """Where the next step ends, and how many rows it has."""
    if through := side.step(after, rows):
        return through, rows
    ((left,),) = side.select("COUNT(*)", side.between(after, None))
    return None, int(left)


def stale_and_misplaced(origin: Side, keys: set[Key]) -> tuple[set[Key], tuple[Key, ...]]:
    """Of the target's keys: those that the source lacks, and those that it has outside its `where`."""
    unmatched = keys - origin.present(keys, origin.where)
    misplaced = unmatched & origin.present(unmatched) if origin.where else set()
    return unmatched - misplaced, tuple(sorted(misplaced))


def locked_and_stale(origin: Side, copy: Side, keys: Collection[Key]) -> Iterator[set[Key]]:
    """Some of the keys at a time: those that the source still lacks, while a transaction holds their rows."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), _ROWS_A_SWEEP_LOCKS):
        with copy.database.transaction():
            locked = copy.present(ordered[start : start + _ROWS_A_SWEEP_LOCKS], tail="FOR UPDATE")
            # The target decides which of its rows a source key stands for: `K5` is `k5` only if it ignores case.
            yield locked - copy.present(origin.present(locked))


def _some_of(side: Side, keys: set[int]) -> set[int]:
    """Its keys in the span of these, which spares looking each up. It may have far more, so not always all."""
    if not keys:
        return set()
    span = f"{side.dialect.quote(side.key[0].name)} BETWEEN {min(keys)} AND {max(keys)}"
    return _integer_keys(side, span, f"{side.order()} {side.dialect.limit(2 * len(keys))}")


def _integer_keys(side: Side, condition: str | None, tail: str = "") -> set[int]:
    # The driver takes longer over a row than the server does.
    if packed := side.dialect.json_array("k"):
        query = side.statement(f"{side.dialect.quote(side.key[0].name)} AS k", condition, tail=tail)
        ((rows, text),) = side.rows(f"SELECT COUNT(*), {packed} FROM ({query}) packed")
        # MySQL gives NULL for a value past `max_allowed_packet`.
        if len(keys := json.loads(text or "[]")) == rows:
            return set(keys)
    return {int(key) for (key,) in side.select(side.key_cells, condition, tail=tail)}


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
        with target.transaction():
            locked = Counter(map(copy.key_of, copy.lookup(copy.key_cells, batch, tail="FOR UPDATE")))
            rows = {origin.key_of(row): row for row in origin.lookup(origin.cells, {*batch, *locked})}
            doomed = {key for key, copies in locked.items() if key not in rows or copies > 1}
            if allowance and not allowance.grants(len(doomed)):
                doomed = set()
            _delete(copy, doomed)
            # A source that ignores case may have answered with rows that we did not ask for.
            kept = copy.present(rows, tail="FOR UPDATE")
            for key, row in rows.items():
                _write(copy, key, row, exists=key in kept)
            changed += len(doomed | rows.keys())
    return changed


def key_first(table: MirroredTable) -> list[str]:
    return [*table.key, *(column.name for column in table.columns if column.name not in table.key)]


def sides(source: Database, target: Database, table: MirroredTable, names: Sequence[str]) -> tuple[Side, Side]:
    described = target.describe(table.target)
    if described is None:
        raise Refused(f"{target.address} has no table `{table.target}`. Nothing was changed. Deploy to create it.")
    written = [table.target_name_of(name) for name in names]
    theirs = [counterpart(name, described.column_names) for name in written]
    if None in theirs:
        raise Refused(
            f"`{table.target}` in {target.address} has no column `{written[theirs.index(None)]}`. Nothing was changed."
            " Add the column, or name it in `exclude_columns`."
        )
    target.configure(*target.dialect.mending_session)
    expected, query = as_the_target_should_be(source, table)
    ends = (source, expected, names), (target, described, [*filter(None, theirs)])
    origin, copy = facing_sides(*ends, len(table.key), table.origin_column)
    return origin.reading(query), copy


def selected_sides(
    source: Database, target: Database, table: MirroredTable, names: Sequence[str], where: str | None
) -> tuple[Side, Side]:
    origin, copy = sides(source, target, table, names)
    predicate = None if where is None else one_expression(where, table.engine)
    return replace(origin, where=predicate), replace(copy, where=in_target_terms(table, predicate, target))


def _delete(copy: Side, keys: Collection[Key]) -> int:
    statements = (f"DELETE FROM {copy.alias} WHERE {copy.within(match)}" for match in copy.matching(keys))
    return sum(map(copy.database.execute, statements))


def _write(copy: Side, key: Key, row: Row, *, exists: bool) -> None:
    """Updates where it can, so that columns which only the target has keep their values."""
    values, lax = {}, 0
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
