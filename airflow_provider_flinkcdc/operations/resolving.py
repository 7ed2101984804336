"""Turns a declaration into a revision's mirror, and back."""

from __future__ import annotations

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.patterns import patterns_of, spelled_out
from airflow_provider_flinkcdc.databases.resolve import resolve_table
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable, OnNewColumn
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.operations.cluster_preflight import configured_directory
from airflow_provider_flinkcdc.operations.drift import CHOOSE, new_columns
from airflow_provider_flinkcdc.operations.edits import SETTINGS
from airflow_provider_flinkcdc.operations.servers import Servers


def resolve_mirror(
    pipeline: MirrorPipeline, servers: Servers, config: dict[str, str], known: Mirror | None, policy: OnNewColumn
) -> tuple[Mirror, list[Problem]]:
    """Leaves out the tables that cannot be resolved. A column is new if `known` has its table, and not it."""
    source, target = servers.source(pipeline.source_conn_id), servers.target_of(pipeline)
    source_for(source.address)
    patterns, pipeline = patterns_of(pipeline), spelled_out(pipeline, source)
    resolved = [resolve_table(pipeline, index, source) for index in range(len(pipeline.tables))]
    tables = [table for table in resolved if isinstance(table, MirroredTable)]
    if known and policy != "add":
        tables = [_without_new_columns(table, known) for table in tables]
    directories = {
        setting: getattr(pipeline, setting) or configured_directory(config, setting)
        for setting in ("checkpoint_dir", "savepoint_dir")
    }
    mirror = Mirror(
        name=pipeline.name,
        source_identity=source.identity(),
        target_identity=target.identity(),
        target_engine=target.address.engine,
        # Sorted, so that reordering the declaration changes nothing.
        tables=tuple(sorted(tables, key=lambda table: table.name)),
        patterns=patterns,
        **{setting: getattr(pipeline, setting) for setting in SETTINGS} | directories,
    )
    return mirror, [problem for outcome in resolved if isinstance(outcome, list) for problem in outcome]


def undecided_columns(mirror: Mirror) -> list[Problem]:
    return [
        Problem(message=f"`{table.name}`.`{name}` is new, and `on_new_column` is `fail`.", fix=CHOOSE)
        for table in mirror.tables
        for name in table.ignored
    ]


def declaration_of(mirror: Mirror, source: Database) -> MirrorPipeline:
    """As it would be written today: it names no column that the source has dropped since."""
    tables = []
    for table in mirror.tables:
        live = source.describe(table.name) or table.source
        excluded = [name for name in table.excluded if name in live.column_names and name not in table.ignored]
        tables.append(
            MirrorTable(
                table.name,
                target=table.target,
                exclude_columns=excluded,
                rename_columns={name: new for name, new in table.renamed if name in live.column_names},
                hash_columns=[name for name in table.hashed if name in live.column_names],
                mask_columns={name: mask for name, mask in table.masked if name in live.column_names},
                key=table.key,
                origin_column=table.origin_column,
                **dict(table.layout),
            )
        )
    return MirrorPipeline(name=mirror.name, tables=tables, **{name: getattr(mirror, name) for name in SETTINGS})


def _without_new_columns(table: MirroredTable, known: Mirror) -> MirroredTable:
    # A new shard copies the columns that the others do.
    shards = known.by_target.get(table.target, []) if table.origin_column else []
    before = known.table(table.name) if table.name in known.table_names else next(iter(shards), None)
    if before is None:
        return table
    named = (*table.excluded, *table.key, *dict(table.renamed), *table.hashed, *dict(table.masked))
    ignored = tuple(name for name in new_columns(before, table.source) if name not in named)
    return table.but(excluded=(*table.excluded, *ignored), ignored=ignored)
