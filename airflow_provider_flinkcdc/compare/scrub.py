"""Overwrites the original values that a target still holds of a column that is now hashed or masked."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_provider_flinkcdc.compare.mend import SWEEP_ROWS, locked_and_stale, sides
from airflow_provider_flinkcdc.compare.side import Side, counterpart, table_side
from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.dialect import Kind
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import HASH_LENGTH, MirroredTable
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.model.verdicts import Key


def scrub_stale_rows(
    source: Database, target: Database, table: MirroredTable, column: str, after: Key | None, *, spares_hashes: bool
) -> Key | None:
    """One step over a column that the mirror writes, in the rows that the source lacks. Returns where it got to."""
    origin, copy = sides(source, target, table, table.key)
    described = target.describe(table.target)
    if described is None or not (spelled := counterpart(column, described.column_names)):
        return None
    mask = next((mask for name, mask in table.masked if table.target_name_of(name) == column), None)
    is_no_hash = f"CHAR_LENGTH({target.quote(spelled)}) <> {HASH_LENGTH}" if spares_hashes and mask is None else None
    through = copy.step(after, SWEEP_ROWS)
    keys = {copy.key_of(row) for row in copy.select(copy.key_cells, copy.between(after, through))}
    for stale in locked_and_stale(origin, copy, keys - origin.present(keys)):
        for match in copy.matching(stale):
            _overwrite(copy, described, spelled, mask, match, is_no_hash)
    return through


def scrub_unwritten_rows(
    target: Database, name: str, column: str, shards: list[MirroredTable], after: Key | None
) -> Key | None:
    """One step over a column that no longer gets values, except in the rows of `shards`."""
    described = target.describe(name)
    if described is None or not (spelled := counterpart(column, described.column_names)):
        return None
    key = described.primary_key or next(iter(described.unique_keys), ())
    target.configure(*target.dialect.mending_session)
    copy = table_side(target, described, key, [target.dialect.kind(described.column(each)) for each in key])
    through = copy.step(after, SWEEP_ROWS) if copy.index else None
    _overwrite(copy, described, spelled, None, copy.between(after, through), of_no_shard(target, described, shards))
    return through


def of_no_shard(target: Database, table: Table, shards: Sequence[MirroredTable]) -> str | None:
    name = shards and counterpart(shards[0].origin_column or "", table.column_names)
    if not name:
        return None
    origins = filter(None, (target.dialect.comparand(table.column(name), shard.name) for shard in shards))
    return f"NOT {target.dialect.one_of(target.quote(name), list(origins))}"


def _overwrite(copy: Side, table: Table, name: str, mask: str | None, *conditions: str | None) -> None:
    column = table.column(name)
    is_text = copy.dialect.kind(column) in (Kind.TEXT, Kind.CHAR) and column.type != "enum"
    if column in copy.key or not (column.nullable or is_text):
        raise Refused(
            f"`{table.name}`.`{column.name}` in {copy.database.address} holds original values, and cannot be emptied."
            " Drop that column or its table, or let the column take NULL. Then run `flinkcdc reconcile`."
        )
    value = "NULL" if column.nullable and mask is None else copy.dialect.literal(column, mask or "")
    quoted = copy.dialect.quote(column.name)
    where = copy.within(f"{quoted} IS NOT NULL", *conditions)
    copy.database.execute(f"UPDATE {copy.alias} SET {quoted} = {value} WHERE {where}")
