"""Turns a declaration into a revision's mirror, and back."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.patterns import matching, patterns_of, spelled_out
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable, OnNewColumn
from airflow_provider_flinkcdc.model.names import joined, without
from airflow_provider_flinkcdc.model.results import Problem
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
    pipeline = in_present_names(declared, deployed, source)
    resolved = [resolve_table(pipeline, index, source) for index in range(len(pipeline.tables))]
    tables = [table for table in resolved if isinstance(table, MirroredTable)]
    if known:
        tables = [_without_new_columns(table, known, policy, is_asked_for=is_asked_for) for table in tables]
    if deployed:
        entries = {entry.name: entry for entry in declared.tables}
        tables = [_with_history(table, deployed, entries[table.name]) for table in tables]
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
    tables = [_as_declared(name, table, source) for name, table in _tables_today(mirror, source, current).items()]
    return MirrorPipeline(name=mirror.name, tables=tables, **settings)


def _tables_today(mirror: Mirror, source: Database, deployed: Mirror) -> dict[str, MirroredTable]:
    """By name, the table whose settings each one gets. Patterns take in what the source has now."""
    present = source.table_names() if mirror.patterns else []
    gone = {name for pattern in mirror.patterns for name in matching(pattern, mirror.table_names)} - {*present}
    tables = {table.name: table for table in mirror.tables if table.name not in gone}
    for pattern in sorted(mirror.patterns, key=lambda pattern: pattern == ".*"):
        shards = (mirror.table(name) for name in matching(pattern, mirror.table_names))
        shard = next((each for each in shards if each.origin_column), None)
        is_star = pattern == ".*" and (shard is None or len(mirror.patterns) > 1)
        for name in (name for name in matching(pattern, present) if name not in tables):
            if shard and not is_star:
                tables[name] = shard
            elif name in deployed.table_names:
                # The earlier revision says nothing of it, so whatever keeps its columns private stays.
                tables[name] = deployed.table(name)
            elif (live := source.describe(name)) and not why_not_taken_in(deployed, live):
                tables[name] = MirroredTable(source=live, target=name, key=live.primary_key)
    return tables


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
        **dict(table.layout),
    )


def _with_history(table: MirroredTable, deployed: Mirror, declared: MirrorTable) -> MirroredTable:
    if table.name not in deployed.table_names:
        return table
    before = deployed.table(table.name)
    named = (*declared.exclude_columns, *declared.hash_columns, *declared.mask_columns)
    once_hidden = joined(before.once_hidden, without(named, table.source.column_names))
    return table.but(followed=before.followed, former_names=before.former_names, once_hidden=once_hidden)


def _without_new_columns(
    table: MirroredTable, known: Mirror, policy: OnNewColumn | None, *, is_asked_for: bool
) -> MirroredTable:
    # A new shard copies the columns that the others do.
    shards = known.by_target.get(table.target, []) if table.origin_column else []
    before = known.table(table.name) if table.name in known.table_names else next(iter(shards), None)
    if before is None:
        return table
    named = (*table.excluded, *table.key, *dict(table.renamed), *table.hashed, *dict(table.masked))
    # What the declaration hides counts from this deploy on.
    policy = "ignore" if policy is None and table.hidden else policy
    new = (name for name in new_columns(before, table.source) if name not in named)
    decides = is_asked_for and policy == "add"
    ignored = tuple(name for name in new if not (decides or is_added(before, table.source, name, policy)))
    return table.but(excluded=(*table.excluded, *ignored), ignored=ignored)
