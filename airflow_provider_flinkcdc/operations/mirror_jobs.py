"""Tries out and submits a mirror's stream and its backfills."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from airflow_provider_flinkcdc.jobs.credentials import is_secret
from airflow_provider_flinkcdc.jobs.systems import open_target, source_for
from airflow_provider_flinkcdc.ledger.ledger import Lease
from airflow_provider_flinkcdc.ledger.records import Ddl, KeyRange
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.job_plan import JobPlan, Piece
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.operations import key_ranges
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Step
from airflow_provider_flinkcdc.pipelines.mirror import position_table
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import backfill_plan, stream_plan, with_target_names
from airflow_provider_flinkcdc.runtimes.session import mirror_jar


class MirrorJobs:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._prepared: tuple[Mirror, JobPlan] | None = None

    def prepare_stream(self, mirror: Mirror, first_server_id: int) -> None:
        """Has Flink build the job, and keeps its plan, so that the stream's pause is not spent on that."""
        if not (self._prepared and self._prepared[0] == mirror):
            plan = self.stream_plan(mirror, first_server_id)
            mirror_jar.try_out(self._servers.cluster_of(mirror), plan)
            self._prepared = mirror, plan

    def stream_plan(self, mirror: Mirror, first_server_id: int) -> JobPlan:
        """All but its `start`."""
        if self._prepared and self._prepared[0] == mirror:
            return self._prepared[1]
        source, target = self._servers.databases_of(mirror)
        plan = stream_plan(mirror, source.address, target, first_server_id, self._servers.hash_key_of(mirror))
        tables = tuple(table.but(rows_expected=source.estimate_rows(table.name)) for table in plan.tables)
        return with_target_names(plan.but(tables=tables), target)

    def submit_stream(
        self, mirror: Mirror, first_server_id: int, step: Step, restore_from: str | None, lease: Lease
    ) -> None:
        job_id, load = step.state.job_id or "", step.operation.load
        plan = self.stream_plan(mirror, first_server_id).but(added=load.tables if load else ())
        source, target = self._servers.databases_of(mirror)
        for statement in position_table.missing_ddl(target):
            target.run_ddl(statement)
        engine = source_for(source.address)
        engine.before_start(mirror, source, first_server_id)
        self.submit(mirror, plan.but(start=engine.position(mirror, source)), job_id, restore_from, lease)

    def backfill_plan(self, mirror: Mirror, ranges: Sequence[KeyRange], where: str | None, pacing: Pacing) -> JobPlan:
        reader = self._servers.reader_of(mirror, pacing.replica_conn_id)
        return backfill_plan(
            mirror,
            reader.address,
            self._servers.target_of(mirror),
            [Piece(table=each.table, condition=key_ranges.condition(reader, mirror, each, where)) for each in ranges],
            readers=pacing.readers,
            rows_per_second=pacing.max_rows_per_second,
            where=where,
            hash_key=self._servers.hash_key_of(mirror),
        )

    def submit(self, mirror: Mirror, plan: JobPlan, job_id: str, restore_from: str | None, lease: Lease) -> None:
        # Getting this far can take seconds, and Flink cannot tell a late holder's job from a wanted one.
        lease.confirm()
        mirror_jar.submit(self._servers.cluster_of(mirror), plan, job_id, restore_from)

    def close(self) -> None:
        self._prepared = None


def own_ddl(servers: Servers, mirror: Mirror, first_server_id: int) -> tuple[Ddl, ...]:
    """What the job itself needs in the two databases. A plan shows only the users' tables."""
    source, target = servers.source(mirror.source_conn_id), servers.target_of(mirror)
    return (
        *(Ddl(side="target", sql=sql) for sql in position_table.missing_ddl(target)),
        *(Ddl(side="source", sql=sql) for sql in source_for(source.address).ddl(mirror, source, first_server_id)),
    )


def fingerprint_of(servers: Servers, mirror: Mirror) -> str:
    """Covers the job's plan too, so that a new address, or a release that plans better, redeploys."""
    source, target = servers.source(mirror.source_conn_id), servers.target_of(mirror)
    with closing(open_target(_without_secrets(target.address))) as bare:
        plan = stream_plan(mirror, _without_secrets(source.address), bare, 1)
    return digest([mirror.model_dump(), plan.model_dump()], digits=64)


def _without_secrets(address: DatabaseAddress) -> DatabaseAddress:
    options = {key: value for key, value in address.options.items() if not is_secret(key, value)}
    return replace(address, password="", options=options)
