"""Carries out the state machine's actions on the cluster."""

from __future__ import annotations

from contextlib import suppress
from typing import assert_never

from airflow_provider_flinkcdc.flink.gateway import Session
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.storage import newest_saved_state
from airflow_provider_flinkcdc.jobs.feed import Piece
from airflow_provider_flinkcdc.jobs.mirror_scripts import batch_script, stream_script
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.ledger import Lease, Ledger
from airflow_provider_flinkcdc.ledger.records import KeyRange, PipelineRecord, Work
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.operations import key_ranges
from airflow_provider_flinkcdc.operations.perform_rows import perform_on_rows
from airflow_provider_flinkcdc.operations.proofs import Proof, start_proof
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import (
    Action,
    AwaitMarker,
    Cancel,
    CutSlice,
    Dispose,
    FindState,
    RowAction,
    Step,
    SubmitBatch,
    SubmitStream,
    TakeCheckpoint,
    TakeSavepoint,
    without,
)


class Performer:
    """Holds only what makes a step quicker. Another process, with none of it, takes the same steps."""

    def __init__(self, servers: Servers, ledger: Ledger) -> None:
        self._servers = servers
        self._ledger = ledger
        self._prepared: list[tuple[Script, Session]] = []
        self._proof: Proof | None = None
        self._proof_began_at_load = 0

    def stream_script(self, mirror: Mirror, first_server_id: int) -> Script:
        source, target = self._servers.databases_of(mirror)
        return stream_script(mirror, source.address, target.address, first_server_id)

    def prepare(self, mirror: Mirror, script: Script) -> None:
        """Has Flink plan the job while the stream still runs, and keeps the session for its submission."""
        if any(prepared == script for prepared, _ in self._prepared):
            return
        session = self._servers.gateway(mirror.flink_conn_id).session(script)
        try:
            session.explain()
        except BaseException:
            session.close()
            raise
        self._prepared.append((script, session))

    def perform(self, action: Action, step: Step, record: PipelineRecord, lease: Lease) -> Step:
        """Returns the step with the progress that the action made."""
        if isinstance(action, RowAction):
            return perform_on_rows(action, step, self._servers, self._ledger, record.now)
        operation = step.operation
        mirror = self._ledger.revision(operation.revision or 0).mirror
        cluster = self._servers.cluster_of(mirror)
        job_id, trigger_id = step.state.job_id or "", operation.trigger_id or ""
        match action:
            case TakeSavepoint(then_stop):
                (cluster.stop if then_stop else cluster.take_savepoint)(job_id, trigger_id, mirror.own_savepoint_dir)
            case TakeCheckpoint():
                cluster.take_checkpoint(job_id, trigger_id)
            case Cancel():
                cluster.cancel(action.job_id)
                if action.job_id == operation.batch_id:
                    with suppress(FlinkCdcError):
                        reader = self._servers.reader_of(mirror, operation.pacing.replica_conn_id)
                        source_for(reader.address).end_batch_reads(mirror, reader)
            case SubmitStream(restore_from):
                script = self.stream_script(mirror, record.first_server_id)
                source, point = self._servers.source(mirror.source_conn_id), restore_from and step.state.restore_point
                source_for(source.address).before_start(mirror, source, record.first_server_id, point or None)
                self._submit(mirror, script, job_id, restore_from, lease)
            case SubmitBatch():
                where = step.state.bookmark.where if step.state.bookmark else None
                script = self._batch_script(mirror, operation.work.ranges, where, operation.pacing)
                self._submit(mirror, script, operation.batch_id or "", None, lease)
            case FindState():
                return self._find_state(step, mirror)
            case Dispose(path):
                cluster.dispose_savepoint(path)
                return step.set_state(savepoints=without(step.state.savepoints, (path,)))
            case CutSlice():
                return self._cut_slice(step, mirror, record)
            case AwaitMarker():
                return step.note(caught_up=self._marker_passed(mirror, record))
            case _:
                assert_never(action)
        return step

    def close(self) -> None:
        while self._prepared:
            self._prepared.pop()[1].close()
        self._drop_proof()

    def _submit(self, mirror: Mirror, script: Script, job_id: str, restore_from: str | None, lease: Lease) -> None:
        ready = next((session for prepared, session in self._prepared if prepared == script), None)
        if ready:
            self._prepared.remove((script, ready))
        with ready or self._servers.gateway(mirror.flink_conn_id).session(script) as session:
            # Getting this far can take seconds, and Flink cannot tell a late holder's job from a wanted one.
            lease.confirm()
            try:
                session.submit(job_id, restore_from)
            except (Rejected, Unreachable):
                # A kept session may have expired during long work. The next step tells whether the job exists.
                if not ready:
                    raise

    def _find_state(self, step: Step, mirror: Mirror) -> Step:
        state = step.state
        newest = newest_saved_state(
            self._servers.gateway(mirror.flink_conn_id),
            name=mirror.name,
            job_id=state.job_id or "",
            checkpoint_dir=self._ledger.revision(state.revision or 0).mirror.checkpoint_dir,
            savepoint_dir=mirror.own_savepoint_dir,
        )
        found = newest and RestorePoint(
            path=newest.path,
            kind="savepoint" if newest.is_savepoint else "checkpoint",
            job_id=state.job_id or "",
            revision=state.revision or 0,
            taken_at=moment(newest.taken_at),
        )
        return step.note(searched=True, found=found)

    def _cut_slice(self, step: Step, mirror: Mirror, record: PipelineRecord) -> Step:
        operation, bookmark, slicing = step.operation, step.state.bookmark, step.operation.slicing
        if bookmark is None or slicing is None:
            return step
        reader = self._servers.reader_of(mirror, operation.pacing.replica_conn_id)
        if slicing.rows_expected is None:
            step = step.sliced(rows_expected=key_ranges.expected_rows(reader, bookmark.tables, bookmark.where))
        ranges = key_ranges.next_slice(reader, mirror, bookmark, slicing.slice_rows, operation.pacing)
        self.prepare(mirror, self._batch_script(mirror, ranges, bookmark.where, operation.pacing))
        if operation.resume:
            self.prepare(mirror, self.stream_script(mirror, record.first_server_id))
        return step.note(work=Work(ranges=ranges))

    def _batch_script(self, mirror: Mirror, ranges: tuple[KeyRange, ...], where: str | None, pacing: Pacing) -> Script:
        reader = self._servers.reader_of(mirror, pacing.replica_conn_id)
        target = self._servers.target(mirror.target_conn_id)
        pieces = [Piece(each.table, key_ranges.condition(reader, mirror, each, where)) for each in ranges]
        return batch_script(mirror, reader.address, target.address, pieces, pacing.max_rows_per_second)

    def _marker_passed(self, mirror: Mirror, record: PipelineRecord) -> bool:
        job = self._servers.cluster_of(mirror).job(record.state.job_id or "")
        if self._proof and not (self._proof.is_about(job) and self._proof_began_at_load == record.state.load):
            self._drop_proof()
        if not self._proof and job and job.steady:
            self._proof = start_proof(self._servers, mirror, job, loaded=record.loaded)
            self._proof_began_at_load = record.state.load
        if not (self._proof and self._proof.poll()):
            return False
        self._ledger.mark_loaded(record.state.load)
        self._drop_proof()
        return True

    def _drop_proof(self) -> None:
        proof, self._proof = self._proof, None
        if proof:
            proof.close()
