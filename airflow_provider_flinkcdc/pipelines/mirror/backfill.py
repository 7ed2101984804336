"""Tries a backfill or a repair against the databases, so that a mistake costs the stream nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.patterns import members
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.engines.sql_target import select_nothing
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.ledger.work import Rewrite
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Rejected, did_you_mean
from airflow_provider_flinkcdc.model.limits import MIN_PAUSE
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.requests import Backfill, Repair
from airflow_provider_flinkcdc.pipelines.mirror.drift import drift_of
from airflow_provider_flinkcdc.pipelines.mirror.original_values import missing_key
from airflow_provider_flinkcdc.pipelines.plans import refuse_for
from airflow_provider_flinkcdc.pipelines.servers import Servers


def tables_to_backfill(servers: Servers, mirror: Mirror, request: Backfill, *, pauses: bool) -> tuple[str, ...]:
    if request.variables:
        raise DeclarationError(f"{mirror.name}: variables are for a `backfill_script`. Give a mirror `--where`.")
    tables = chosen_tables(mirror, request.tables) or mirror.table_names
    source, target = servers.databases_of(mirror)
    if spoiling := [d.message for d in drift_of(mirror, source, tables) if d.spoils_target or d.kind == "dropped"]:
        raise Refused("\n- ".join([f"{mirror.name}: the source has changed, so deploy first.", *spoiling]))
    if request.only_differences and not target.rewrites_rows:
        raise Refused(
            f"{mirror.name}: only Flink writes rows to {target.address.engine}, so `--only-differences` cannot."
            " Nothing was changed. Leave it out."
        )
    if fault := _why_not_by_the_job(mirror, request, tables, target, is_running=pauses):
        raise Refused(f"{mirror.name}: {fault} Nothing was changed.")
    reader = servers.reader_of(mirror, request.replica_conn_id)
    if reader is not source:
        _vet_replica(mirror, source, reader)
    predicate = None if request.where is None else one_expression(request.where, source.address.engine)
    for table in map(mirror.table, tables):
        _require_null_free_key(mirror, source, table)
        with _selecting(mirror, table.name, request.where):
            select_nothing(reader, table.name, table, predicate)
        with _selecting(mirror, table.target, request.where):
            target.try_selection(table, request.where)
    engine = source_for(source.address)
    retention = engine.log_retention(source) if pauses and not request.live else None
    # The stream needs the other half to catch up in.
    if retention and request.max_pause > retention / 2:
        shorter = (
            f"Give `--max-pause {retention // 2:.0f}` or less, or raise" if retention >= 2 * MIN_PAUSE else "Raise"
        )
        raise Refused(
            f"{mirror.name}: a pause of {request.max_pause:g} s could outlast the retention of the log, which"
            f" {source.address.conn_id} keeps for {duration(retention)}. Nothing was changed."
            f" {shorter} `{engine.retention_setting}`."
        )
    return tables


def _why_not_by_the_job(
    mirror: Mirror, request: Backfill, tables: Sequence[str], target: Target, *, is_running: bool
) -> str | None:
    if request.live and not target.rewrites_rows:
        return f"rows of {target.address.engine} cannot be swept beside the stream, so `--live` cannot. Leave it out."
    if request.live and request.replica_conn_id:
        return "with `--live` the stream's own job reads the source, so it cannot read a replica. Leave one out."
    if not is_running and (keyless := [name for name in tables if not mirror.table(name).key]):
        return (
            f"`{keyless[0]}` has no key, so only the running stream can copy it again, and that is stopped."
            " Deploy first, or name the other tables."
        )
    return None


def rows_to_repair(servers: Servers, mirror: Mirror | None, request: Repair) -> tuple[Rewrite, ...]:
    owner: Mirror | MirrorPipeline = mirror or request.pipeline
    if mirror:
        servers.databases_of(mirror)
        chosen_tables(mirror, list(request.keys))
    return tuple(
        Rewrite(
            source_conn_id=owner.source_conn_id,
            target_conn_id=owner.target_conn_id,
            table=mirror.table(name) if mirror else _resolved(servers, request.pipeline, name),
            keys=keys,
        )
        for name, keys in request.keys.items()
    )


def _resolved(servers: Servers, pipeline: MirrorPipeline, name: str) -> MirroredTable:
    index = [table.name for table in pipeline.tables].index(name)
    resolved = resolve_table(pipeline, index, servers.source(pipeline.source_conn_id))
    if isinstance(resolved, list):
        raise Refused(" ".join(map(str, resolved)))
    refuse_for(pipeline.name, missing_key([resolved]))
    return resolved


def _vet_replica(mirror: Mirror, source: Database, replica: Database) -> None:
    same_place = (replica.address.engine, replica.address.database) == (source.address.engine, source.address.database)
    if not same_place or replica.has_applied(source.log_position()) is None:
        raise Refused(
            f"{mirror.name}: {replica.address} is not `{source.address.database}` on a direct replica of"
            f" {source.address}, so nothing could show that it has passed the savepoint. Nothing was changed."
        )


def _require_null_free_key(mirror: Mirror, source: Database, table: MirroredTable) -> None:
    """It was so at the deploy. A NULL lies in no range of keys, so its row would be passed over in silence."""
    live = source.describe(table.name) or table.source
    if nullable := [column.name for column in live.columns if column.nullable and column.name in table.key]:
        raise Refused(
            f"{mirror.name}: `{nullable[0]}` is part of the key of `{table.name}`, and now takes NULL. Nothing was"
            " changed. Make it NOT NULL again, or declare another `key` and deploy."
        )


@contextmanager
def _selecting(mirror: Mirror, name: str, where: str | None) -> Iterator[None]:
    try:
        yield
    except Rejected as rejection:
        error = Refused if where is None else DeclarationError
        raise error(
            f"{mirror.name}: cannot select from `{name}`: {sentence(str(rejection))} Nothing was changed."
        ) from None


def chosen_tables(mirror: Mirror, names: Sequence[str]) -> tuple[str, ...]:
    """The deployed tables that the names stand for."""
    if not names or EVERY_TABLE in names:
        return ()
    tables = members(names, [(table.name, table.origin_column and table.target) for table in mirror.tables])
    for table in tables:
        if table not in mirror.table_names:
            hint = did_you_mean(table, mirror.table_names)
            raise DeclarationError(f"{mirror.name}: the deployed pipeline has no table `{table}`.{hint}")
    return tables
