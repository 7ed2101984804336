"""What an edit changes, and whether the running stream's state can carry it."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

RESYNC = "Run `flinkcdc resync`, which copies every table again."
_SETTINGS = (
    "flink_conn_id",
    "source_conn_id",
    "target_conn_id",
    "parallelism",
    "checkpoint_interval",
    "checkpoint_dir",
    "savepoint_dir",
    "heartbeat",
)


@dataclass(frozen=True)
class Edit:
    changes: tuple[str, ...]
    unsafe: tuple[Problem, ...]
    """Changes after which a restored job would run green over wrong data."""
    added: tuple[str, ...]
    changes_what_is_read: bool


def edit_between(old: Mirror, new: Mirror) -> Edit:
    added = tuple(name for name in new.table_names if name not in old.table_names)
    removed = tuple(name for name in old.table_names if name not in new.table_names)
    kept = [(old.table(table.name), table) for table in new.tables if table.name not in added]
    changes = [
        *(f"Add table {name}, and copy it." for name in added),
        *(f"Stop following table {name}. Its target stays as it is." for name in removed),
        *(change for before, after in kept for change in _column_changes(before, after)),
        *(
            f"Change {setting} from {getattr(old, setting)} to {getattr(new, setting)}."
            for setting in _SETTINGS
            if getattr(old, setting) != getattr(new, setting)
        ),
    ]
    unsafe = [problem for before, after in kept for problem in _unsafe_table_changes(before, after)]
    if old.source_identity != new.source_identity:
        message = f"{new.source_conn_id} is not the server and database whose log the stream has been reading."
        unsafe.append(Problem(message=message, fix=RESYNC))
    if old.target_identity != new.target_identity:
        message = f"{new.target_conn_id} is not the server and database that the stream has been filling."
        unsafe.append(Problem(message=message, fix=RESYNC))
    return Edit(tuple(changes), tuple(unsafe), added, bool(added or removed) or old.heartbeat != new.heartbeat)


def _column_changes(before: MirroredTable, after: MirroredTable) -> list[str]:
    old, new = [column.name for column in before.columns], [column.name for column in after.columns]
    return [
        *(f"Copy column {after.name}.{name}." for name in new if name not in old),
        *(f"Stop copying column {after.name}.{name}. The target keeps it." for name in old if name not in new),
    ]


def _unsafe_table_changes(before: MirroredTable, after: MirroredTable) -> list[Problem]:
    problems = []
    if before.target != after.target:
        message = f"`{after.name}` would go to `{after.target}`, which lacks the rows copied to `{before.target}`."
        problems.append(Problem(message=message, fix=RESYNC))
    if before.key != after.key:
        problems.append(Problem(message=f"The key of `{after.name}` has changed.", fix=RESYNC))
    copied = {column.name: column for column in before.columns}
    for column in after.columns:
        name = f"`{after.name}`.`{column.name}`"
        if column.name not in copied:
            message = f"{name} has not been copied so far, so the target's present rows would lack it."
            problems.append(Problem(message=message, fix=f"Put it in `exclude_columns`. Or: {RESYNC}"))
        elif (column.full_type, column.charset) != (copied[column.name].full_type, copied[column.name].charset):
            message = f"{name} has changed from {copied[column.name].full_type} to {column.full_type}."
            problems.append(Problem(message=message, fix=RESYNC))
    return problems
