"""Overwrites the original values that a target still holds of a column that is now hashed or masked."""

from __future__ import annotations

from dataclasses import replace

from airflow_provider_flinkcdc.checks.repair import sides
from airflow_provider_flinkcdc.checks.side import Side, table_side
from airflow_provider_flinkcdc.checks.sweep import SWEEP_ROWS, locked_and_stale
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.dialect import Kind
from airflow_provider_flinkcdc.engines.sql_target import SqlTarget, of_no_shard
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.ledger.state import Exposure
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import HASH_LENGTH, MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.model.verdicts import Key


def scrub_step(source: Database, target: Target, exposure: Exposure, writers: list[MirroredTable]) -> Key | None:
    """Returns where the next step starts, if there is one. Any but a SQL target has been deleted before the deploy."""
    if not isinstance(target, SqlTarget):
        return None
    column, after = exposure.column, exposure.through
    if not exposure.is_written:
        return _scrub_unwritten_rows(target.database, exposure.target, column, writers, after)
    table = next(writer for writer in writers if writer.name == exposure.table)
    return _scrub_stale_rows(source, target.database, table, column, after, spares_hashes=exposure.is_foreign)


def _scrub_stale_rows(
    source: Database, target: Database, table: MirroredTable, column: str, after: Key | None, *, spares_hashes: bool
) -> Key | None:
    """One step over a column that the mirror writes, in the rows that the source lacks. Returns where it got to."""
    if not table.key:
        # Its backfill has replaced every row.
        return None
    origin, copy = sides(source, target, table, table.key)
    copy = replace(copy, shows_deleted=True)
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


def _scrub_unwritten_rows(
    target: Database, name: str, column: str, shards: list[MirroredTable], after: Key | None
) -> Key | None:
    """One step over a column that no longer gets values, except in the rows of `shards`."""
    described = target.describe(name)
    if described is None or not (spelled := counterpart(column, described.column_names)):
        return None
    key = described.primary_key or next(iter(described.unique_keys), ())
    target.configure(*target.dialect.repair_session)
    copy = table_side(target, described, key, [target.dialect.kind(described.column(each)) for each in key])
    through = copy.step(after, SWEEP_ROWS) if copy.index else None
    _overwrite(copy, described, spelled, None, copy.between(after, through), of_no_shard(target, described, shards))
    return through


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
