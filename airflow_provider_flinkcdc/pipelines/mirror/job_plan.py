"""The plans of a mirror's two jobs: its stream, and a backfill."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace

from airflow_provider_flinkcdc.engines.feed import Carried, Feed, Part
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import open_database, open_target, portable_columns, source_for
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.flink.sql import identifier
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.job_plan import ColumnPlan, JobPlan, Piece, TablePlan
from airflow_provider_flinkcdc.model.mirror import DELETED_AT, SYNCED_AT, Mirror, MirroredTable
from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.pipelines.job_settings import default_config, pinned_config
from airflow_provider_flinkcdc.pipelines.servers import Servers

# Pinned, since a cluster's own defaults could change what a job writes, or the order in which it does.
_EXACT = {
    "parallelism.default": "1",
    "pipeline.object-reuse": "true",
    "pipeline.operator-chaining.enabled": "true",
    "execution.buffer-timeout.interval": "5 ms",
    "execution.checkpointing.unaligned.enabled": "false",
    "table.local-time-zone": "UTC",
    "table.exec.legacy-cast-behaviour": "DISABLED",
    "table.exec.mini-batch.enabled": "false",
    "table.exec.resource.default-parallelism": "1",
    "table.exec.sink.keyed-shuffle": "NONE",
    "table.exec.sink.not-null-enforcer": "ERROR",
    "table.exec.sink.type-length-enforcer": "IGNORE",
    "table.exec.sink.upsert-materialize": "NONE",
    "table.exec.source.cdc-events-duplicate": "false",
}
_BACKFILL = {"execution.runtime-mode": "streaming", "restart-strategy.type": "none"}


def stream_plan(
    mirror: Mirror, source: DatabaseAddress, target: Target, first_server_id: int, hash_key: str = ""
) -> JobPlan:
    """Asks no server. Whoever submits it adds `start`, `rows_expected`, `with_target_names` and `with_sweeps`."""
    tables = sorted(mirror.tables, key=lambda table: table.name)
    feeds = {table.name: _feed(place, table) for place, table in enumerate(tables)}
    sinks = target.sinks(
        [(shards[0].as_written, [feeds[t.name] for t in shards]) for shards in mirror.by_target.values()]
    )
    plan = _plan(mirror, tables, source, target, first_server_id, hash_key, sinks)
    config = {**default_config(mirror), **pinned_config(mirror), **plan.config}
    return plan.but(config=config, readers=mirror.parallelism, rows_per_second=mirror.snapshot_rows_per_second)


def backfill_plan(
    mirror: Mirror,
    source: DatabaseAddress,
    target: Target,
    pieces: Sequence[Piece],
    *,
    readers: int,
    rows_per_second: float | None = None,
    where: str | None = None,
    hash_key: str = "",
) -> JobPlan:
    tables = [mirror.table(name) for name in dict.fromkeys(piece.table for piece in pieces)]
    copies = [(table.as_written, _feed(place, table)) for place, table in enumerate(tables)]
    # Only a target that overwrites heeds the condition, and it is given one table at a time.
    sinks = target.batch_sinks(copies, in_target_terms(tables[0], where))
    plan = with_target_names(_plan(mirror, tables, source, target, 0, hash_key, sinks), target)
    config = {**dict(mirror.cluster_options), **_BACKFILL, "pipeline.name": f"{mirror.name}-backfill", **plan.config}
    return plan.but(config=config, pieces=tuple(pieces), readers=readers, rows_per_second=rows_per_second)


def with_target_names(plan: JobPlan, target: Target) -> JobPlan:
    """A table that the user made may spell a column in another letter case."""

    def spelled(table: TablePlan) -> TablePlan:
        names = target.own_names(table.target, [*(c.target for c in table.columns), table.origin_column or ""])
        columns = tuple(column.but(target=name) for column, name in zip(table.columns, names, strict=False))
        return table.but(columns=columns, origin_column=names[-1] or None)

    return plan.but(tables=tuple(map(spelled, plan.tables)))


def with_sweeps(plan: JobPlan, target: Target, spared: Collection[str] = ()) -> JobPlan:
    """Lets the job sweep all but the `spared` tables. It asks the target only what the plan does not know yet."""
    tables = (
        table.but(written=None if table.name in spared else table.written or target.written_keys(table))
        for table in plan.tables
    )
    return plan.but(tables=tuple(tables))


def with_missing_indexes(plan: JobPlan, mirror: Mirror, target: Target) -> JobPlan:
    """The first of a target's shards stands for them all."""
    missing = {
        first.name: target.missing_indexes(first.as_written) for first, *_ in mirror.by_target.values() if first.indexes
    }
    return plan.but(tables=tuple(table.but(indexes=missing.get(table.name, ())) for table in plan.tables))


def _plan(
    mirror: Mirror,
    tables: Sequence[MirroredTable],
    source: DatabaseAddress,
    target: Target,
    first_server_id: int,
    hash_key: str,
    sinks: Sequence[Part],
) -> JobPlan:
    return JobPlan(
        name=mirror.name,
        config={**_EXACT, **{key: value for part in sinks for key, value in part.config.items()}},
        source=source_for(source).endpoint(mirror, source, first_server_id),
        target=target.endpoint(),
        sink_setup=tuple(dict.fromkeys(statement for part in sinks for statement in part.setup)),
        sink_inserts=tuple(insert for part in sinks for insert in part.inserts),
        tables=tuple(table_plan(table, source, target) for table in tables),
        hash_key=hash_key,
        hash_key_fingerprint=mirror.hash_key.fingerprint if mirror.hash_key else "",
        secrets=(source.password, *target.secrets, hash_key),
    )


def table_plan(table: MirroredTable, source: DatabaseAddress, target: Target) -> TablePlan:
    engine, values = source_for(source), portable_columns(table)
    columns = []
    for column in table.columns:
        value, disguise = values[column.name], table.disguise_of(column.name)
        plan = ColumnPlan(
            name=column.name,
            target=table.target_name_of(column.name),
            kind=value.kind,
            select=engine.select(column),
            hashed=disguise == "hash",
            mask=dict(table.masked).get(column.name),
            is_unlogged=engine.is_unlogged(column),
        )
        columns.append(plan if disguise else target.limited(plan, column, _kept(value), table.engine))
    database, home = open_database(source), table.source.home
    return TablePlan(
        name=table.name,
        home=home,
        bare_name=home and table.source.bare_name,
        relation=f"{database.quote(home)}.{database.quote(table.source.bare_name)}"
        if home
        else database.relation(table.name),
        filter=table.row_filter and f"({table.row_filter})",
        deleted_at=DELETED_AT if table.soft_delete else None,
        synced_at=SYNCED_AT if table.synced_at else None,
        target=table.target,
        origin_column=table.origin_column,
        columns=tuple(columns),
        key=tuple(engine.key_column(table.source.column(name)) for name in table.key),
    )


def _kept(value: Portable) -> Portable:
    """A column that is widened under the running job must not be rounded to what the target was made for."""
    return Portable(value.kind, value.size, 0) if value.kind == "integer" else value


def _feed(place: int, table: MirroredTable) -> Feed:
    values = portable_columns(table.as_written)
    carried = {
        name: Carried(f"c{at}", "BYTES" if value.kind == "bytes" else "STRING")
        for at, (name, value) in enumerate(values.items())
    }
    return Feed(carried, identifier(f"rows {place}"))


def fingerprint_of(servers: Servers, mirror: Mirror) -> str:
    """Covers the job's plan too, so that a new address, or a release that plans better, redeploys."""
    source, target = servers.source(mirror.source_conn_id), servers.target_of(mirror)
    with closing(open_target(_without_secrets(target.address))) as bare:
        plan = stream_plan(mirror, _without_secrets(source.address), bare, 1)
    return digest([mirror.model_dump(), plan.model_dump()], digits=64)


def _without_secrets(address: DatabaseAddress) -> DatabaseAddress:
    options = {key: value for key, value in address.options.items() if not is_secret(key, value)}
    return replace(address, password="", options=options)
