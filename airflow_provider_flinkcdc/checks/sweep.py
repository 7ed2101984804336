"""Deletes the target's rows that the source lacks, a bounded step at a time. Locks rows as `repair` does."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_provider_flinkcdc.checks.repair import (
    Allowance,
    await_logged,
    delete_rows,
    selected_sides,
    sides,
    writable,
)
from airflow_provider_flinkcdc.checks.side import Side
from airflow_provider_flinkcdc.engines.copied_target import CopiedTarget
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.local_copy import HANDLE
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.custom import Sweep
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.model.verdicts import Key

SWEEP_ROWS = 20_000
_ROWS_A_SWEEP_LOCKS = 1000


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


class Sweeping(NamedTuple):
    rows: int
    """At most so many in one step."""
    replica: Database
    """The source itself, if there is none."""
    stream_runs: bool
    allowance: Allowance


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
    """One step of a walk over the target's rows that match `where`.

    With a replica, the source is asked only for the keys that the replica lacks.
    """
    if not table.key:
        return _count_keyless(source, target, table, allowance or Allowance())
    origin, copy = selected_sides(source, target, table, table.key, where)
    return _sweep(origin, copy, after, rows, replica, allowance or Allowance())


def target_sweep_step(
    source: Database, target: Target, table: MirroredTable, where: str | None, after: Key | None, options: Sweeping
) -> Swept:
    """The same, for a target of any kind."""
    if isinstance(target, CopiedTarget):
        return _sweep_a_copy(source, target, table, where, after, options)
    database, (rows, replica, _, allowance) = writable(target, table.name), options
    return sweep_step(source, database, table, where, after, rows=rows, replica=replica, allowance=allowance)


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
    through, passed = _stride(copy, after, rows)
    reader = origin.on(replica) if replica else origin
    reader.database.configure(*reader.dialect.exact_session)
    if copy.where is None and origin.has_integer_key and copy.has_integer_key:
        held = _integer_keys(copy, copy.between(after, through))
        keys: set[Key] = {(str(key),) for key in held - _some_of(reader, held)}
        looked_up = len(held)
    else:
        keys = {copy.key_of(row) for row in copy.select(copy.key_cells, copy.between(after, through), copy.where)}
        looked_up = len(keys)
    doomed, misplaced = _stale_and_misplaced(reader, keys)
    deleted = 0
    if allowance.grants(len(doomed)):
        deleted = sum(delete_rows(copy, stale) for stale in locked_and_stale(origin, copy, doomed))
    return Swept(after=through, looked_up=looked_up, passed=passed, misplaced=misplaced, deleted=deleted)


def _count_keyless(source: Database, target: Database, table: MirroredTable, allowance: Allowance) -> Swept:
    """The job replaces all its rows at once. This only says by how many the target would shrink."""
    ((held,),) = target.rows(f"SELECT COUNT(*) FROM {target.relation(table.target)}")
    ((wanted,),) = source.rows(f"SELECT COUNT(*) FROM {source.relation(table.name)}")
    allowance.grants(max(held - wanted, 0))
    return Swept(after=None, passed=held)


def delete_extra_rows(source: Database, target: CopiedTarget, table: MirroredTable, keys: Sequence[Key]) -> None:
    """Of those keys: the rows that the source lacks, and any that are there twice. With the stream stopped."""
    copy = target.local_copy([table])
    origin, side = sides(source, copy, table, table.key)
    copy.refresh()
    handles = {row[-1]: side.key_of(row) for row in side.lookup(f"{side.key_cells}, {HANDLE}", keys)}
    wanted, copies = origin.present(keys), Counter(handles.values())
    if doomed := [handle for handle, key in handles.items() if key not in wanted or copies[key] > 1]:
        target.delete(table.as_written, doomed)
    copy.discard()


def _sweep_a_copy(
    source: Database,
    target: CopiedTarget,
    table: MirroredTable,
    where: str | None,
    after: Key | None,
    options: Sweeping,
) -> Swept:
    """Nothing here locks a row, so a delete beside the stream could land after the row has come back."""
    known = target.swept_copies.pop(table, None)
    copy = known or target.local_copy([table])
    origin, side = selected_sides(source, copy, table, table.key, where)
    if known is None or (after is None and options.stream_runs):
        copy.refresh()
    target.swept_copies[table] = copy
    through, passed = _stride(side, after, options.rows)
    rows = side.select(f"{side.key_cells}, {HANDLE}", side.between(after, through), side.where)
    handles = {row[-1]: side.key_of(row) for row in rows}
    stale, misplaced = _stale_and_misplaced(origin, set(handles.values()))
    doomed = [handle for handle, key in handles.items() if key in stale]
    if not options.allowance.grants(len(doomed)):
        doomed = []
    if doomed and options.stream_runs:
        return Swept(after=after, needs_pause=True)
    if doomed:
        target.delete(table.as_written, doomed)
    if through is None:
        target.swept_copies.pop(table).discard()
    return Swept(after=through, looked_up=len(handles), passed=passed, misplaced=misplaced, deleted=len(doomed))


def _stride(side: Side, after: Key | None, rows: int) -> tuple[Key | None, int]:
    """Where the next step ends, and how many rows it has."""
    if through := side.step(after, rows):
        return through, rows
    ((left,),) = side.select("COUNT(*)", side.between(after, None))
    return None, int(left)


def _stale_and_misplaced(origin: Side, keys: set[Key]) -> tuple[set[Key], tuple[Key, ...]]:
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
            await_logged(origin)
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
