"""Matches a declared table with the live source."""

from __future__ import annotations

from functools import partial

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.hashing import current_key
from airflow_provider_flinkcdc.engines.sql.shaping import (
    filter_problems,
    index_problems,
    keyless_problems,
    with_indexes,
)
from airflow_provider_flinkcdc.engines.sql.treatments import treatment_problems
from airflow_provider_flinkcdc.model.declaration import COLUMN_LISTS, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import did_you_mean
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table


def resolve_table(pipeline: MirrorPipeline, index: int, source: Database) -> MirroredTable | list[Problem]:
    """The pipeline's table at `index`, or all that is wrong with it."""
    declared = pipeline.tables[index]
    place = pipeline.locate("tables", index)
    table = source.describe(declared.name)
    if table is None:
        return [
            Problem(
                message=f"{place}: {source.address.conn_id} has no table `{declared.name}` that its user may read.",
                fix=did_you_mean(declared.name, source.table_names()).strip() or "Correct the name, or grant SELECT.",
                in_declaration=True,
            )
        ]
    unknown = [
        Problem(
            message=f"{pipeline.locate('tables', index, field, name if isinstance(names, dict) else position)}:"
            f" `{table.name}` has no column `{name}`.",
            fix=did_you_mean(name, table.column_names).strip() or f"It has {', '.join(table.column_names)}.",
            in_declaration=True,
        )
        for field, names in declared
        if field in COLUMN_LISTS
        for position, name in enumerate(names)
        if name not in table.column_names
    ]
    key = key_of(declared, table)
    if key and key == table.primary_key and table.parts:
        table = table.but(parts=())
    key_id = pipeline.hash_key_conn_id if declared.hash_columns else None
    mirrored = MirroredTable(
        source=table,
        target=declared.target_name,
        key=key,
        excluded=declared.exclude_columns,
        engine=source.address.engine,
        origin_column=declared.origin_column,
        layout=declared.layout,
        # Sorted, so that reordering the declaration changes nothing.
        renamed=tuple(sorted(declared.rename_columns.items())),
        hashed=tuple(sorted(declared.hash_columns)),
        hash_key=current_key(key_id, source.passwords) if key_id else None,
        masked=tuple(sorted(declared.mask_columns.items())),
        row_filter=declared.row_filter and declared.row_filter.strip(),
        reveal_filtered_keys=declared.reveal_filtered_keys,
        soft_delete=declared.soft_delete,
        synced_at=declared.synced_at,
    )
    line = partial(pipeline.locate, "tables", index)
    return (
        unknown
        or _key_problems(place, table, key, declared.exclude_columns)
        or _origin_problems(place, table, declared.origin_column)
        or treatment_problems(place, mirrored)
        or keyless_problems(line, mirrored)
        or filter_problems(line, mirrored, source)
        or index_problems(line, declared, mirrored)
        or with_indexes(mirrored, declared, source)
    )


def key_of(declared: MirrorTable, table: Table) -> tuple[str, ...]:
    return declared.key or (() if declared._stays_keyless else next(iter(table.usable_keys), ()))


def _origin_problems(place: str, table: Table, origin_column: str | None) -> list[Problem]:
    if origin_column is None or origin_column.lower() not in map(str.lower, table.column_names):
        return []
    message = f"{place}: `{table.name}` has a column `{origin_column}` of its own."
    return [Problem(message=message, fix="Set `origin_column` to another name.", in_declaration=True)]


def _key_problems(place: str, table: Table, key: tuple[str, ...], excluded: tuple[str, ...]) -> list[Problem]:
    usable = table.usable_keys
    if key and set(key) not in map(set, usable):
        fault = f"has no unique key over NOT NULL columns ({', '.join(key)})"
        fix = (
            f"Declare `key: [{', '.join(usable[0])}]`."
            if usable
            else "Take `key` out, and the table is mirrored without one."
        )
        return [Problem(message=f"{place}: `{table.name}` {fault}.", fix=fix)]
    return [
        Problem(
            message=f"{place}: `{name}` is part of the key of `{table.name}`.",
            fix="Take it out of `exclude_columns`.",
            in_declaration=True,
        )
        for name in key
        if name in excluded
    ]
