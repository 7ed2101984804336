"""Turns a declaration into a revision's mirror, and back."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.patterns import (
    fits,
    found_by,
    is_star,
    patterns_of,
    place_of,
    spelled_out,
    star_settings_of,
)
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable, OnNewColumn, Pattern
from airflow_provider_flinkcdc.model.names import joined, without
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.mirror.drift import CHOOSE, is_added, new_columns, why_not_taken_in
from airflow_provider_flinkcdc.pipelines.mirror.edits import SETTINGS
from airflow_provider_flinkcdc.pipelines.mirror.followed import in_present_names
from airflow_provider_flinkcdc.pipelines.placement import directories_of
from airflow_provider_flinkcdc.pipelines.servers import Servers


def resolve_mirror(
    pipeline: MirrorPipeline,
    servers: Servers,
    config: dict[str, str],
    known: Mirror | None,
    policy: OnNewColumn | None,
    deployed: Mirror | None = None,
    *,
    is_asked_for: bool = True,
) -> tuple[Mirror, list[Problem]]:
    """Leaves out the tables that cannot be resolved. A column is new if `known` has its table, and not it."""
    source, target = servers.source(pipeline.source_conn_id), servers.target_of(pipeline)
    source_for(source.address)
    patterns, declared = patterns_of(pipeline), spelled_out(pipeline, source)
    star_settings = star_settings_of(pipeline)
    pipeline = in_present_names(declared, deployed, source)
    resolved = [resolve_table(pipeline, index, source) for index in range(len(pipeline.tables))]
    tables = [table for table in resolved if isinstance(table, MirroredTable)]
    if known:
        earlier, shards = known.by_name, known.by_target
        # A new shard copies the columns that the others do.
        befores = (
            earlier.get(t.name) or next(iter(shards.get(t.target, []) if t.origin_column else []), None) for t in tables
        )
        tables = [
            _without_new_columns(table, before, policy, is_asked_for=is_asked_for) if before else table
            for table, before in zip(tables, befores, strict=True)
        ]
    if deployed:
        entries = {entry.name: entry for entry in declared.tables}
        earlier = deployed.by_name
        tables = [_with_history(t, earlier[t.name], entries[t.name]) if t.name in earlier else t for t in tables]
    settings = {setting: getattr(pipeline, setting) for setting in SETTINGS}
    mirror = Mirror(
        name=pipeline.name,
        source_identity=deployed.source_identity
        if deployed and servers.goes_on(deployed, source, target)
        else source.identity(),
        target_identity=target.identity(),
        target_engine=target.address.engine,
        # Sorted, so that reordering the declaration changes nothing.
        tables=tuple(sorted(tables, key=lambda table: table.name)),
        patterns=patterns,
        star_settings=star_settings,
        **settings | directories_of(settings, config),
    )
    return mirror, [problem for outcome in resolved if isinstance(outcome, list) for problem in outcome]


def undecided_columns(mirror: Mirror) -> list[Problem]:
    return [
        Problem(message=f"`{table.name}`.`{name}` is new, and `on_new_column` is `fail`.", fix=CHOOSE)
        for table in mirror.tables
        for name in table.ignored
    ]


def declaration_of(mirror: Mirror, source: Database, deployed: Definition) -> MirrorPipeline:
    """For a rollback, as it would be written today. It names no column that the source has dropped since."""
    # Going back must not delete rows that have been kept since, nor bring back a key that was replaced.
    current = deployed if isinstance(deployed, Mirror) else mirror
    settings = {name: getattr(mirror, name) for name in SETTINGS}
    settings["existing_rows"] = current.existing_rows
    settings["hash_key_conn_id"] = current.hash_key_conn_id or mirror.hash_key_conn_id
    kept = {table.name for table in current.tables if table.soft_delete}
    with source.cataloguing():
        tables = [
            _as_declared(name, table.but(soft_delete=table.soft_delete or name in kept), source)
            for name, table in _tables_today(mirror, source, current).items()
        ]
    return MirrorPipeline(name=mirror.name, tables=tables, **settings)


def _tables_today(mirror: Mirror, source: Database, deployed: Mirror) -> dict[str, MirroredTable]:
    """By name, the table whose settings each one gets. Patterns take in what the source has now."""
    found = {pattern: found_by(pattern, source) for pattern in mirror.patterns}
    members = {pattern: [table for table in mirror.tables if fits(pattern, table.source)] for pattern in found}
    gone = {table.name for tables in members.values() for table in tables if not source.has_table(table.name)}
    tables = {table.name: table for table in mirror.tables if table.name not in gone}
    taken, running = {place_of(name, source) for name in tables}, deployed.by_name
    for pattern in sorted(mirror.patterns, key=is_star):
        shard = next((each for each in members[pattern] if each.origin_column), None)
        gathers = not (is_star(pattern) and len(mirror.patterns) > 1)
        for name in (name for name in found[pattern] if place_of(name, source) not in taken):
            if shard and gathers:
                tables[name] = shard
            elif name in running:
                # The earlier revision says nothing of it, so whatever keeps its columns private stays.
                tables[name] = running[name]
            elif (live := source.describe(name)) and not why_not_taken_in(deployed, live):
                tables[name] = _like_the_others(live, deployed, pattern)
            taken.add(place_of(name, source))
    return tables


def _like_the_others(new: Table, deployed: Mirror, star: Pattern) -> MirroredTable:
    """With the settings that `"*"` was declared with."""
    key = next(iter(new.usable_keys), ())
    table = MirroredTable(source=new, target=new.bare_name, key=key)
    soft_delete, synced_at, copies_indexes = dict(deployed.star_settings).get(star, (False, False, False))
    return table.but(soft_delete=soft_delete, synced_at=synced_at, copies_indexes=copies_indexes)


def _as_declared(name: str, table: MirroredTable, source: Database) -> MirrorTable:
    columns = (source.describe(name) or table.source).column_names
    return MirrorTable(
        name,
        target=table.target,
        exclude_columns=[column for column in table.excluded if column in columns and column not in table.ignored],
        rename_columns={column: new for column, new in table.renamed if column in columns},
        hash_columns=[column for column in table.hashed if column in columns],
        mask_columns={column: mask for column, mask in table.masked if column in columns},
        key=table.key,
        origin_column=table.origin_column,
        row_filter=table.row_filter,
        reveal_filtered_keys=table.reveal_filtered_keys,
        soft_delete=table.soft_delete,
        synced_at=table.synced_at,
        indexes="source" if table.copies_indexes else [i for i in table.indexes if {*i} <= {*columns, *table.stamps}],
        **dict(table.layout),
    )


def _with_history(table: MirroredTable, before: MirroredTable, declared: MirrorTable) -> MirroredTable:
    named = (*declared.exclude_columns, *declared.hash_columns, *declared.mask_columns)
    once_hidden = joined(before.once_hidden, without(named, table.source.column_names))
    return table.but(followed=before.followed, former_names=before.former_names, once_hidden=once_hidden)


def _without_new_columns(
    table: MirroredTable, before: MirroredTable, policy: OnNewColumn | None, *, is_asked_for: bool
) -> MirroredTable:
    named = (*table.excluded, *table.key, *dict(table.renamed), *table.hashed, *dict(table.masked))
    # What the declaration hides counts from this deploy on.
    policy = "ignore" if policy is None and table.hidden else policy
    new = (name for name in new_columns(before, table.source) if name not in named)
    decides = is_asked_for and policy == "add"
    ignored = tuple(name for name in new if not (decides or is_added(before, table.source, name, policy)))
    return table.but(excluded=(*table.excluded, *ignored), ignored=ignored)
