"""A mirror's two jobs, put together from its source's readers and its target's sinks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from airflow_provider_flinkcdc.databases.treatments import in_target_terms
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.jobs.feed import Carried, Feed, Part, Piece
from airflow_provider_flinkcdc.jobs.markers import marker_route
from airflow_provider_flinkcdc.jobs.streaming import default_config, pinned_config
from airflow_provider_flinkcdc.jobs.systems import open_target, portable_columns, source_for
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable

# Pinned, since a cluster's own defaults could change what a job writes.
_EXACT_SQL = {
    "table.local-time-zone": "UTC",
    "table.exec.legacy-cast-behaviour": "DISABLED",
    "table.exec.sink.not-null-enforcer": "ERROR",
    "table.exec.sink.type-length-enforcer": "IGNORE",
    "table.exec.sink.upsert-materialize": "NONE",
    "table.exec.sink.keyed-shuffle": "NONE",
    "pipeline.object-reuse": "true",
}
# Users' savepoints depend on these.
_STATE_SHAPE = {
    "pipeline.operator-chaining.enabled": "true",
    "table.optimizer.reuse-optimize-block-with-digest-enabled": "true",
    "table.optimizer.reuse-source-enabled": "true",
    "table.optimizer.reuse-sub-plan-enabled": "true",
    "table.exec.mini-batch.enabled": "false",
    "table.exec.source.cdc-events-duplicate": "false",
    "table.exec.uid.generation": "PLAN_ONLY",
    "table.exec.resource.default-parallelism": "-1",
}
_BATCH = {
    **_EXACT_SQL,
    # In batch mode each piece would want a slot of its own. The job ends all the same, since its sources do.
    "execution.runtime-mode": "streaming",
    "parallelism.default": "1",
    "table.exec.resource.default-parallelism": "1",
    "restart-strategy.type": "none",
    # Otherwise Flink kills the TaskManager, with all its jobs, when a reader is slow to end: see `end_batch_reads`.
    "task.cancellation.timeout": "0",
}


def stream_script(
    mirror: Mirror, source: DatabaseAddress, target: DatabaseAddress, first_server_id: int, hash_key: str = ""
) -> Script:
    reading, feeds = source_for(source).changes(mirror, source, first_server_id, target.engine)
    writer = open_target(target)
    routes = [*mirror.by_target.values(), *([[marker_route(mirror)]] if mirror.heartbeat else [])]
    sinks = [
        writer.sink(f"to {shards[0].target}", shards[0].as_written, [_as_written(t, feeds[t.name]) for t in shards])
        for shards in routes
    ]
    config = {**_EXACT_SQL, **_STATE_SHAPE, **default_config(mirror), **pinned_config(mirror)}
    return _script(config, [reading, *sinks], (source.password, *writer.secrets), hash_key)


def batch_script(
    mirror: Mirror,
    source: DatabaseAddress,
    target: DatabaseAddress,
    pieces: Sequence[Piece],
    rows_per_second: float | None = None,
    where: str | None = None,
    hash_key: str = "",
) -> Script:
    """Upserts all the pieces at once, in one slot. Each has two connections, and an equal share of the rate."""
    seconds_per_row = len(pieces) / rows_per_second if rows_per_second else 0
    readers, copies = [], []
    for number, piece in enumerate(pieces):
        table = mirror.table(piece.table)
        name = f"{number} for {table.target}"
        reading, feed = source_for(source).rows(mirror, source, name, piece, seconds_per_row, target.engine)
        readers.append(reading)
        copies.append((table.as_written, _as_written(table, feed)))
    writer = open_target(target)
    config = {**_BATCH, "pipeline.name": f"{mirror.name}-backfill"}
    # Only a target that overwrites heeds the condition, and it is given one table at a time.
    sinks = writer.batch_sinks(copies, in_target_terms(mirror.table(pieces[0].table), where))
    return _script(config, [*readers, *sinks], (source.password, *writer.secrets), hash_key)


def _as_written(table: MirroredTable, feed: Feed) -> Feed:
    origin = {table.origin_column: Carried(_text(table.name))} if table.origin_column else {}
    values = {table.target_name_of(name): _disguised(table, name, value) for name, value in feed.values.items()}
    return replace(feed, values=origin | values)


def _disguised(table: MirroredTable, name: str, value: Carried) -> Carried:
    match table.disguise_of(name):
        case "hash":
            text = f"CAST({value.sql} AS STRING)"
            padded = portable_columns(table)[name].kind == "char"
            function = "FLINKCDC_HMAC" if table.hash_key else "SHA256"
            return Carried(f"CAST({function}({f'RTRIM({text})' if padded else text}) AS STRING)")
        case "mask":
            return Carried(f"CASE WHEN ({value.sql}) IS NOT NULL THEN {_text(dict(table.masked)[name])} END")
    return value


def _text(text: str) -> str:
    return f"CAST({literal(text)} AS STRING)"


def _script(config: Mapping[str, str], parts: Sequence[Part], secrets: tuple[str, ...], hash_key: str) -> Script:
    return Script(
        config={**config, **{key: value for part in parts for key, value in part.config.items()}},
        setup=tuple(dict.fromkeys(statement for part in parts for statement in part.setup)),
        inserts=tuple(insert for part in parts for insert in part.inserts),
        secrets=secrets,
        hash_key=hash_key,
    )
