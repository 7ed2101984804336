"""What an operation does to a mirror's tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.checks import repair
from airflow_provider_flinkcdc.checks.differences import Stretch, stretches
from airflow_provider_flinkcdc.checks.repair import Allowance, writable
from airflow_provider_flinkcdc.checks.scrub import scrub_step
from airflow_provider_flinkcdc.engines.registry import source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.ledger.phases import Ddl
from airflow_provider_flinkcdc.ledger.state import Bookmark, Exposure
from airflow_provider_flinkcdc.ledger.work import Batch, KeyRange
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import JobPlan, Slice
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.pipelines.mirror import key_ranges
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import backfill_plan
from airflow_provider_flinkcdc.pipelines.mirror.original_values import column_id, writers_of
from airflow_provider_flinkcdc.pipelines.mirror.type_rules import with_hidden_columns
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.pipelines.stream import new_id
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


@dataclass(frozen=True)
class MirrorRows:
    mirror: Mirror
    servers: Servers
    runtime: Runtime

    def run_ddl(self, ddl: Ddl) -> None:
        source, target = self.servers.source(self.mirror.source_conn_id), self.servers.target_of(self.mirror)
        if ddl.side == "source":
            source_for(source.address).run_ddl(source, ddl.sql)
        else:
            target.run_ddl(ddl.sql)

    def log_mark(self, first_server_id: int) -> str | None:
        source, _ = self.servers.databases_of(self.mirror)
        slot = source_for(source.address).slot(self.mirror, source, first_server_id)
        return slot.mark() if slot else ""

    def await_replica(self, pacing: Pacing, position: tuple[str, ...] | None) -> tuple[tuple[str, ...], bool]:
        """The position to wait for, by default the source's present one, and whether the replica has passed it."""
        source, replica = self.servers.source(self.mirror.source_conn_id), self._reader(pacing)
        position = position or source.log_position()
        applied = replica.has_applied(position)
        if applied is None:
            raise Refused(f"{replica.address} no longer replicates from {source.address}")
        return position, applied

    def expected_rows(self, bookmark: Bookmark, pacing: Pacing) -> int:
        return key_ranges.expected_rows(self._reader(pacing), bookmark.tables, bookmark.where)

    def next_slice(self, bookmark: Bookmark, rows: int, pacing: Pacing, *, is_live: bool) -> Batch:
        """Unless it is for the stream's own job, Flink has built one for it."""
        if self.servers.target_of(self.mirror).overwrites:
            ranges = key_ranges.whole_table(self._reader(pacing), self.mirror, bookmark)
        else:
            ranges = key_ranges.next_slice(self._reader(pacing), self.mirror, bookmark, rows, pacing)
        if is_live:
            return Batch(ranges=ranges, live_id=new_id())
        self.runtime.try_mirror(self.batch_plan(ranges, bookmark.where, pacing))
        return Batch(ranges=ranges)

    def batch_plan(self, ranges: Sequence[KeyRange], where: str | None, pacing: Pacing) -> JobPlan:
        mirror, reader = self.mirror, self._reader(pacing)
        plan = backfill_plan(
            mirror,
            reader.address,
            self.servers.target_of(mirror),
            key_ranges.pieces(reader, mirror, ranges, where),
            readers=pacing.readers,
            rows_per_second=pacing.max_rows_per_second,
            where=where,
            hash_key=self.servers.hash_key_of(mirror),
        )
        return with_hidden_columns(plan, mirror, reader)

    def rewrite_live(self, job_id: str, batch: Batch, where: str | None, pacing: Pacing) -> bool:
        """Whether the job has done so. One that knows nothing of the slice, as after a restart, is sent it."""
        report = self.runtime.mirror_report(job_id)
        if report and report.slice and report.slice.id == batch.live_id:
            if report.slice.error:
                raise Refused(report.slice.error)
            return report.slice.is_done
        if report:
            pieces = key_ranges.pieces(self._reader(Pacing()), self.mirror, batch.ranges, where)
            rate = pacing.max_rows_per_second
            self.runtime.send_slice(
                job_id, Slice(id=batch.live_id or "", pieces=pieces, readers=pacing.readers, rows_per_second=rate)
            )
        return False

    def differences(self, bookmark: Bookmark, pacing: Pacing) -> Iterator[Stretch]:
        table, reader = self.mirror.table(bookmark.to_copy[0]), self._reader(pacing)
        target, rate = writable(self.servers.target_of(self.mirror), table.name), pacing.max_rows_per_second
        keeps_rows = self.mirror.existing_rows == "keep"
        return stretches(reader, target, table, bookmark.where, bookmark.copied_through, rate, keeps_rows=keeps_rows)

    def rewrite(self, table: str, keys: Sequence[Key], allowance: Allowance) -> int:
        source, target = self.servers.databases_of(self.mirror)
        return repair.rewrite(source, writable(target, table), self.mirror.table(table), keys, allowance)

    def scrub(self, exposure: Exposure) -> Key | None:
        source, target = self.servers.databases_of(self.mirror)
        return scrub_step(source, target, exposure, writers_of(self.mirror, exposure.target, exposure.column))

    def column_id(self, exposure: Exposure) -> str:
        return column_id(self.mirror, exposure.target, exposure.column)

    def _reader(self, pacing: Pacing) -> Database:
        return self.servers.reader_of(self.mirror, pacing.replica_conn_id)
