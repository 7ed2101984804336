"""What an edit changes, and what the running stream's state can make of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.definition import JOB_SETTINGS
from airflow_provider_flinkcdc.model.mirror import DELETED_AT, SYNCED_AT, Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import without
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.mirror.drift import is_replaced, is_retyped, keeps_values
from airflow_provider_flinkcdc.pipelines.plans import setting_changes

SETTINGS = (
    *JOB_SETTINGS,
    "source_conn_id",
    "target_conn_id",
    "on_new_column",
    "existing_rows",
    "hash_key_conn_id",
    "snapshot_rows_per_second",
    "heartbeat",
)
"""What a declaration and its revision have under the same name."""


@dataclass(frozen=True)
class Edit:
    changes: tuple[str, ...]
    unsafe: tuple[Problem, ...]
    """Changes after which a restored job would run green over wrong data."""
    added: tuple[str, ...]
    reshaped: tuple[str, ...]
    """Tables with values that the target lacks, and that the log will not bring."""
    replaced: tuple[str, ...]
    """Those of them that are other tables now, and may lack some of the target's rows."""
    narrowed: tuple[str, ...]
    """Those whose target may hold rows that the edit no longer wants."""
    retargeted: tuple[str, ...]
    changes_what_is_read: bool


def edit_between(old: Mirror, new: Mirror) -> Edit:
    added, removed, earlier = (
        without(new.table_names, old.table_names),
        without(old.table_names, new.table_names),
        old.by_name,
    )
    kept = [(earlier[table.name], table) for table in new.tables if earlier.get(table.name, table) != table]
    changes = [
        *(f"Add table {name}, and copy it." for name in added),
        *(f"Stop following table {name}. Its target stays as it is." for name in removed),
        *(change for before, after in kept for change in _table_changes(before, after)),
        *setting_changes(old, new, SETTINGS),
    ]
    unsafe = [
        Problem(message=f"The key of `{after.name}` has changed.", fix=RESYNC)
        for before, after in kept
        if before.key != after.key
        or not all(keeps_values(after, before.source.column(name), after.source.column(name)) for name in after.key)
    ]
    unsafe += [
        Problem(message=f"`{after.target}` cannot be laid out anew.", fix="Give it another `target`.")
        for before, after in kept
        if before.target == after.target
        and (before.layout, before.origin_column) != (after.layout, after.origin_column)
    ]
    unsafe += [
        Problem(message=f"The key of `{after.target}` cannot be renamed.", fix="Give it another `target`.")
        for before, after in kept
        if before.target == after.target and any(before.target_name_of(c) != after.target_name_of(c) for c in after.key)
    ]
    narrowed = tuple(
        after.name
        for before, after in kept
        if after.row_filter not in (None, before.row_filter) or (before.soft_delete and not after.soft_delete)
    )
    unsafe += [
        Problem(
            message=f"The edit would delete rows of `{name}`, and `existing_rows` is `keep`.",
            fix="Give it another `target`, or declare `existing_rows: replace`.",
        )
        for name in narrowed
        if new.existing_rows == "keep" and earlier[name].target == new.table(name).target
    ]
    if old.source_identity != new.source_identity:
        message = f"{new.source_conn_id} is not the server and database whose log the stream has been reading."
        unsafe.append(Problem(message=message, fix=RESYNC))
    if old.target_identity != new.target_identity:
        message = f"{new.target_conn_id} is not the server and database that the stream has been filling."
        unsafe.append(Problem(message=message, fix=RESYNC))
    return Edit(
        changes=tuple(changes),
        unsafe=tuple(unsafe),
        added=added,
        reshaped=tuple(after.name for before, after in kept if _is_reshaped(before, after)),
        replaced=tuple(after.name for before, after in kept if is_replaced(before.source, after.source)),
        narrowed=narrowed,
        retargeted=tuple(after.name for before, after in kept if before.target != after.target),
        changes_what_is_read=bool(added or removed),
    )


def _table_changes(before: MirroredTable, after: MirroredTable) -> Iterator[str]:
    old, new = ({column.name: column for column in table.columns} for table in (before, after))
    if before.target != after.target:
        yield f"Write {after.name} to {after.target}. {before.target} stays as it is."
    if is_replaced(before.source, after.source):
        what = (
            "the new partitions of"
            if before.source.instance == after.source.instance
            else "the table that has replaced"
        )
        yield f"Follow {what} {after.name}, and copy it."
    yield from _shape_changes(before, after)
    for name, column in new.items():
        if name not in old:
            yield f"Copy column {after.name}.{name}."
        elif is_retyped(old[name], column):
            yield f"Copy column {after.name}.{name} as {column.full_type}, not {old[name].full_type}."
        if name in old and before.treatment_of(name) != after.treatment_of(name):
            yield _new_treatment(before, after, name)
    yield from (f"Stop copying column {after.name}.{name}. The target keeps it." for name in old if name not in new)
    for name in after.excluded:
        if name not in before.source.column_names:
            yield f"Leave out the new column {after.name}.{name}."
        elif name in before.ignored and name not in after.ignored:
            yield f"Leave out column {after.name}.{name} for good."


def _shape_changes(before: MirroredTable, after: MirroredTable) -> Iterator[str]:
    name, gone = after.name, "marked as deleted" if after.soft_delete else "deleted"
    if before.row_filter != after.row_filter:
        some = f"only the rows of {name} where {after.row_filter}. The others are {gone}."
        yield f"Mirror {some}" if after.row_filter else f"Mirror every row of {name}."
    if before.soft_delete != after.soft_delete:
        keep = f"Keep the deleted rows of {name}, with the time in {DELETED_AT}."
        yield keep if after.soft_delete else f"Delete the rows of {name} that were kept as deleted, and keep no more."
    if before.synced_at != after.synced_at:
        yield f"{'Write' if after.synced_at else 'Stop writing'} {SYNCED_AT} of {name}."
    yield from (f"Index {name} by ({', '.join(index)})." for index in after.indexes if index not in before.indexes)
    yield from (
        f"Drop the index of {name} by ({', '.join(each)})." for each in before.indexes if each not in after.indexes
    )


def _new_treatment(before: MirroredTable, after: MirroredTable, name: str) -> str:
    was, now = before.target_name_of(name), after.target_name_of(name)
    how = {"hash": "hashed", "mask": "masked", None: "as it is"}[after.disguise_of(name)]
    kept = f" The target keeps {was}, with the values that it has."
    if was == now or (after.disguise_of(name) and before.reveals(name)):
        kept = ""
    return f"Write column {after.name}.{name} to {now}, {how}.{kept}"


def _is_reshaped(before: MirroredTable, after: MirroredTable) -> bool:
    if is_replaced(before.source, after.source) or before.row_filter != after.row_filter:
        return True
    if not {*after.stamps} <= {*before.stamps}:
        return True
    old = {column.name: column for column in before.columns}
    return any(
        column.name not in old
        or not keeps_values(after, old[column.name], column)
        or before.treatment_of(column.name) != after.treatment_of(column.name)
        for column in after.columns
    )
