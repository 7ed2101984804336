"""How the source's tables have changed since a revision was deployed, and what the stream makes of that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.engines.registry import source_named, target_class
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.patterns import fits, found_by, is_star, place_of
from airflow_provider_flinkcdc.engines.sql.predicate import columns_in
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable, OnNewColumn
from airflow_provider_flinkcdc.model.results import Drift
from airflow_provider_flinkcdc.model.schema import Column, Table

CHOOSE = "To copy it, declare `on_new_column: add`. To leave it out for good, name it in `exclude_columns`."


def is_retyped(before: Column, after: Column) -> bool:
    return (before.full_type, before.charset) != (after.full_type, after.charset)


def keeps_values(table: MirroredTable, before: Column, after: Column) -> bool:
    """Whether the rows that the target has, and those that the old job writes, stay right."""
    if not is_retyped(before, after):
        return True
    source = source_named(table.engine)
    alike = any({before.type, after.type} <= family for family in source.alike_types)
    return alike and before.charset == after.charset and source.is_widened(before, after)


def drift_of(mirror: Mirror, source: Database, tables: Sequence[str] = ()) -> tuple[Drift, ...]:
    asked = [table for table in mirror.tables if not tables or table.name in tables]
    with source.cataloguing():
        changed = (drift for t in asked for drift in table_drift(t, source.describe(t.name), mirror.on_new_column))
        return (*changed, *_new_tables(mirror, source, asked if tables else None))


def _new_tables(mirror: Mirror, source: Database, asked: Sequence[MirroredTable] | None) -> Iterator[Drift]:
    """Whoever asks for some tables is told only of a pattern that one of them matches."""
    patterns = [
        p for p in mirror.patterns if asked is None or (not is_star(p) and any(fits(p, t.source) for t in asked))
    ]
    known = {place_of(name, source) for name in mirror.table_names} if patterns else set()
    is_shard = {
        name: not is_star(p) for p in sorted(patterns, key=is_star, reverse=True) for name in found_by(p, source)
    }
    for name in sorted(name for name in is_shard if place_of(name, source) not in known):
        live = None if is_shard[name] else source.describe(name)
        fate = (live and why_not_taken_in(mirror, live)) or "The watch or a deploy copies it."
        message = f"`{name}` is new, and belongs to the pipeline. {fate}"
        yield Drift(table=name, kind="table added", message=message, spoils_target=True)


def why_not_taken_in(mirror: Mirror, new: Table) -> str | None:
    """Of a table under `"*"`: why it waits for a person's deploy."""
    hidden = {name.lower() for table in mirror.tables for name in (*table.hidden, *table.once_hidden)}
    # It may be a backup of that table.
    if shared := [name for name in new.column_names if name.lower() in hidden]:
        return f"It has a column `{shared[0]}`, which another table hides, so only a deploy copies it."
    for table in mirror.tables:
        uses = {use.name.lower() for use in columns_in(table.row_filter, table.engine)} if table.row_filter else None
        if uses is not None and uses <= {name.lower() for name in new.column_names}:
            return f"It has the columns by which `{table.name}` is filtered, so only a deploy copies it."
    if new.usable_keys:
        return None
    # As one has that is made of a query, under any names.
    if hidden or any(table.row_filter for table in mirror.tables):
        return "It has no key, and may be made of what another table hides, so only a deploy copies it."
    if any(soft_delete for _, (soft_delete, *_) in mirror.star_settings):
        return "It has no key, which `soft_delete` needs. Give it one, or list it in `tables` without that."
    return why_it_needs_a_key(mirror)


def why_it_needs_a_key(mirror: Mirror) -> str | None:
    """Of any table that has none."""
    if not source_named(mirror.tables[0].engine).mirrors_keyless:
        return f"It has no key, which a table of {mirror.tables[0].engine} needs."
    if not target_class(mirror.target_engine).rewrites_rows:
        return f"It has no key, by which {mirror.target_engine} would tell its rows apart."
    if mirror.existing_rows == "keep":
        return "It has no key, by which `existing_rows: keep` would tell its rows from others."
    return None


def new_columns(deployed: MirroredTable, live: Table) -> tuple[str, ...]:
    """Those on which nobody has decided. MySQL ignores the letter case of their names."""
    known = {name.lower() for name in deployed.source.column_names if name not in deployed.ignored}
    return tuple(name for name in live.column_names if name.lower() not in known)


def ignored_columns(deployed: MirroredTable, live: Table | None, policy: OnNewColumn | None) -> tuple[str, ...]:
    """Those that the target is meant to lack. A suspected rename is not one of them until it has been deployed."""
    added = [drift.column for drift in table_drift(deployed, live, policy) if drift.kind == "added" and drift.column]
    return tuple(
        name
        for name in added
        if name in deployed.ignored or not (live is None or policy == "fail" or is_added(deployed, live, name, policy))
    )


def is_replaced(before: Table, after: Table) -> bool:
    has_new_parts = (before.parts or not before.primary_key) and not {*after.parts} <= {*before.parts}
    return before.instance != after.instance or bool(has_new_parts)


def table_drift(deployed: MirroredTable, live: Table | None, policy: OnNewColumn | None) -> Iterator[Drift]:
    table = deployed.name
    if live is None:
        message = (
            f"The source no longer has `{table}`. Its target stays. If it is gone for good, take it out of `tables`."
        )
        yield Drift(table=table, kind="table dropped", message=message, spoils_target=True)
        return
    if is_replaced(deployed.source, live):
        what = "has got a partition" if deployed.source.instance == live.instance else "has been replaced"
        message = f"`{table}` {what}, and the stream does not follow the new one. The watch or a deploy copies it."
        yield Drift(table=table, kind="table replaced", message=message, spoils_target=True)
    if deployed.key and set(deployed.key) not in map(set, (live.primary_key, *live.unique_keys)):
        message = f"({', '.join(deployed.key)}) is no longer a key of `{table}`. Run `flinkcdc plan`."
        yield Drift(table=table, kind="key changed", message=message, spoils_target=True)
    new = list(new_columns(deployed, live))
    for column in deployed.columns:
        if column.name in live.column_names:
            yield from _type_drift(deployed, column, live.column(column.name))
        elif renamed := successor(deployed, column, live):
            fate = _fate(deployed, live, renamed, policy) if renamed in new else ""
            message = (
                f"`{table}`.`{column.name}` seems to have been renamed to `{renamed}`. Until the next deploy, the"
                f" stream writes NULL under the old name, or fails if that is NOT NULL. The new name counts as a new"
                f" column. {fate}"
            )
            yield Drift(table=table, column=renamed, kind="renamed", message=message.strip(), spoils_target=True)
            new = [name for name in new if name != renamed]
        else:
            message = (
                f"`{table}`.`{column.name}` was dropped. Until the next deploy, the stream writes NULL to it in the"
                " rows that change, or fails if it is NOT NULL. The target keeps the column."
            )
            yield Drift(table=table, column=column.name, kind="dropped", message=message)
    for name in new:
        message = f"`{table}`.`{name}` is new. {_fate(deployed, live, name, policy)}"
        yield Drift(
            table=table,
            column=name,
            kind="added",
            message=message,
            spoils_target=is_added(deployed, live, name, policy),
        )


def _type_drift(deployed: MirroredTable, before: Column, after: Column) -> Iterator[Drift]:
    table, name = deployed.name, f"`{deployed.name}`.`{after.name}`"
    if is_retyped(before, after):
        widened, harmless = (
            source_named(deployed.engine).is_widened(before, after),
            keeps_values(deployed, before, after),
        )
        charset = f" in {after.charset}" if before.charset != after.charset and after.charset else ""
        risk = "holds back a row that the target cannot take" if harmless else "may round or misread its values"
        yield Drift(
            table=table,
            column=after.name,
            kind="widened" if widened else "changed",
            message=f"{name} was {'widened' if widened else 'changed'} from {before.full_type} to"
            f" {after.full_type}{charset}. Until the next deploy, the stream {risk}.",
            spoils_target=not harmless,
        )
    elif after.nullable and not before.nullable:
        message = f"{name} now takes NULL. Until the next deploy, such a row is held back if the target does not."
        yield Drift(table=table, column=after.name, kind="widened", message=message)


def successor(deployed: MirroredTable, gone: Column, live: Table) -> str | None:
    """The server keeps no trace of a rename. An unknown column of the same type in the same place is taken for one."""

    def place(table: Table, name: str, shared: set[str]) -> int:
        return sum(other in shared for other in table.column_names[: table.column_names.index(name)])

    def unmatched(table: Table, shared: set[str], at: int) -> list[Column]:
        return [c for c in table.columns if c.name not in shared and place(table, c.name, shared) == at]

    shared = set(deployed.source.column_names) & set(live.column_names)
    at = place(deployed.source, gone.name, shared)
    pairs = zip(unmatched(deployed.source, shared, at), unmatched(live, shared, at), strict=False)
    return next((new.name for old, new in pairs if old == gone and not is_retyped(old, new)), None)


def is_added(deployed: MirroredTable, live: Table, name: str, policy: OnNewColumn | None) -> bool:
    """Whether a new column is copied with nobody asked. `Difference.findNew` has the same rule for the job."""
    source, column = source_named(deployed.engine), live.column(name)
    # A hidden column may have been renamed to this, and a later one have taken its name.
    later = live.column_names[live.column_names.index(name) :]
    return (
        deployed.takes_new_columns(policy)
        and {*later}.isdisjoint(deployed.hidden)
        and column.name not in (*deployed.ignored, *deployed.once_hidden)
        and source.portable(column) is not None
        and not (source.is_unlogged(column) and not (deployed.key and source.mirrors_keyless))
        and column.name.lower() not in deployed.stamps
    )


def _fate(deployed: MirroredTable, live: Table, name: str, policy: OnNewColumn | None) -> str:
    if is_added(deployed, live, name, policy):
        return "The job, the watch or a deploy adds it to the target."
    if policy == "add":
        return "It is left out until a deploy. To leave it out for good, name it in `exclude_columns`."
    return f"`on_new_column` is `fail`. {CHOOSE}" if policy == "fail" else f"It is not copied. {CHOOSE}"


def is_followed_by_a_deploy(mirror: Mirror, source: Database) -> bool:
    """Whether the source has changed in a way that a deploy takes in, and that needs nobody's choice."""
    drift = [each for each in drift_of(mirror, source) if each.kind != "added" or each.spoils_target]
    for table in map(mirror.table, {each.table for each in drift} & {*mirror.table_names}):
        live = source.describe(table.name)
        # A hidden column that has vanished may be there under another name.
        if live is None or not {*table.hidden} - {*table.ignored} <= {*live.column_names}:
            return False
        # Its values would be missing from the target, with nothing left to show it.
        renamed = (each.column or "" for each in drift if (each.table, each.kind) == (table.name, "renamed"))
        if not all(is_added(table, live, name, mirror.on_new_column) for name in renamed):
            return False
    return bool(drift)
