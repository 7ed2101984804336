"""Carries out the state machine's actions on the cluster."""

from __future__ import annotations

from contextlib import suppress
from typing import assert_never

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.session import Session
from airflow_provider_flinkcdc.flink.storage import newest_saved_state
from airflow_provider_flinkcdc.jobs.feed import Piece
from airflow_provider_flinkcdc.jobs.mirror_scripts import batch_script, stream_script
from airflow_provider_flinkcdc.jobs.programs import sql_job
from airflow_provider_flinkcdc.jobs.programs.launchers import Launcher, launcher_for
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.ledger import Lease, Ledger
from airflow_provider_flinkcdc.ledger.records import KeyRange, PipelineRecord, Work
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.operations import held_log, key_ranges
from airflow_provider_flinkcdc.operations.observe import restarted_while_copying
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
    MarkLog,
    Release,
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

    def prepare_stream(self, definition: Definition, first_server_id: int) -> None:
        """Does what can be done of a submission while the old job still runs."""
        if launcher := self._launcher(definition, first_server_id):
            launcher.prepare()
        else:
            self.prepare(definition, self.stream_script(definition, first_server_id))

    def prepare(self, definition: Definition, script: Script) -> None:
        """Has Flink plan the job, and keeps the session for its submission."""
        if any(prepared == script for prepared, _ in self._prepared):
            return
        session = self._servers.gateway(definition.flink_conn_id).session(script)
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
        revision = self._ledger.revision(operation.revision or 0)
        definition = revision.definition
        host = self._ledger.revision(operation.host or 0).definition
        cluster = self._servers.cluster_of(host)
        job_id, trigger_id = step.state.job_id or "", operation.trigger_id or ""
        match action:
            case TakeSavepoint(then_stop):
                ask = cluster.stop if then_stop else cluster.take_savepoint
                ask(job_id, trigger_id, definition.own_savepoint_dir)
            case TakeCheckpoint():
                cluster.take_checkpoint(job_id, trigger_id)
            case Cancel():
                others = map(self._servers.cluster, operation.elsewhere)
                next((other for other in others if other.job(action.job_id)), cluster).cancel(action.job_id)
                if action.job_id == operation.batch_id and isinstance(definition, Mirror):
                    with suppress(FlinkCdcError):
                        reader = self._servers.reader_of(definition, operation.pacing.replica_conn_id)
                        source_for(reader.address).end_batch_reads(definition, reader)
            case SubmitStream(restore_from):
                self._submit_stream(definition, step, record.first_server_id, restore_from, lease)
            case SubmitBatch():
                self._submit(definition, self._work_script(definition, step), operation.batch_id or "", None, lease)
            case FindState():
                return self._find_state(step, definition, host.flink_conn_id)
            case Dispose(path):
                cluster.dispose_savepoint(path)
                return step.set_state(savepoints=without(step.state.savepoints, (path,)))
            case CutSlice():
                return self._cut_slice(step, revision.mirror, record)
            case AwaitMarker():
                return step.note(caught_up=self._marker_passed(definition, step, record))
            case MarkLog():
                source, _ = self._servers.databases_of(revision.mirror)
                mark = source_for(source.address).log_mark(revision.mirror, source, record.first_server_id)
                return step if mark is None else step.set_state(log_mark=mark).note(marking_log=False)
            case Release():
                freed = held_log.release(self._servers, definition, record.first_server_id)
                return step.note(work=Work(), outcome=freed)
            case _:
                assert_never(action)
        return step

    def close(self) -> None:
        while self._prepared:
            self._prepared.pop()[1].close()
        self._drop_proof()

    def _launcher(self, definition: Definition, first_server_id: int) -> Launcher | None:
        """None for a job that is SQL."""
        if isinstance(definition, Mirror):
            return None
        return launcher_for(
            definition, self._servers.cluster_of(definition), self._servers.connections, first_server_id
        )

    def stream_script(self, definition: Definition, first_server_id: int) -> Script:
        if isinstance(definition, Program):
            return sql_job.stream_script(definition, self._servers.connections, first_server_id)
        source, target = self._servers.databases_of(definition)
        hash_key = self._servers.hash_key_of(definition)
        return stream_script(definition, source.address, target.address, first_server_id, hash_key)

    def _work_script(self, definition: Definition, step: Step) -> Script:
        work, bookmark = step.operation.work, step.state.bookmark
        if isinstance(definition, Program):
            return sql_job.backfill_job(definition, self._servers.connections, work.variables, work.statements[0])
        return self._batch_script(definition, work.ranges, bookmark.where if bookmark else None, step.operation.pacing)

    def _submit_stream(
        self, definition: Definition, step: Step, first_server_id: int, restore_from: str | None, lease: Lease
    ) -> None:
        job_id = step.state.job_id or ""
        if launcher := self._launcher(definition, first_server_id):
            launcher.prepare()
            lease.confirm()
            return launcher.submit(job_id, restore_from)
        script = self.stream_script(definition, first_server_id)
        mark = step.state.log_mark
        if restore_from and (fault := held_log.restore_fault(self._servers, definition, first_server_id, mark)):
            raise Refused(fault)
        if isinstance(definition, Mirror):
            source = self._servers.source(definition.source_conn_id)
            source_for(source.address).before_start(definition, source, first_server_id)
        return self._submit(definition, script, job_id, restore_from, lease)

    def _submit(
        self, definition: Definition, script: Script, job_id: str, restore_from: str | None, lease: Lease
    ) -> None:
        ready = next((session for prepared, session in self._prepared if prepared == script), None)
        if ready:
            self._prepared.remove((script, ready))
        with ready or self._servers.gateway(definition.flink_conn_id).session(script) as session:
            # Getting this far can take seconds, and Flink cannot tell a late holder's job from a wanted one.
            lease.confirm()
            try:
                session.submit(job_id, restore_from)
            except (Rejected, Unreachable):
                # A kept session may have expired during long work. The next step tells whether the job exists.
                if not ready:
                    raise

    def _find_state(self, step: Step, definition: Definition, flink_conn_id: str) -> Step:
        state = step.state
        ran = state.revision if state.revision and not step.operation.lost_while_starting else step.operation.revision
        newest = newest_saved_state(
            self._servers.gateway(flink_conn_id),
            name=definition.name,
            job_id=state.job_id or "",
            checkpoint_dir=self._ledger.revision(ran or 0).definition.checkpoint_dir,
            savepoint_dir=definition.own_savepoint_dir,
            last_only=not (step.operation.traits.replays or step.operation.trigger_id),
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
            expected = key_ranges.expected_rows(reader, bookmark.tables, bookmark.where)
            step = step.sliced(rows_expected=max(expected - bookmark.rows_compared, 0))
        if operation.traits.overwrites:
            ranges = key_ranges.whole_table(reader, mirror, bookmark)
        else:
            ranges = key_ranges.next_slice(reader, mirror, bookmark, slicing.slice_rows, operation.pacing)
        self.prepare(mirror, self._batch_script(mirror, ranges, bookmark.where, operation.pacing))
        if operation.resume:
            self.prepare_stream(mirror, record.first_server_id)
        return step.note(work=Work(ranges=ranges))

    def _batch_script(self, mirror: Mirror, ranges: tuple[KeyRange, ...], where: str | None, pacing: Pacing) -> Script:
        reader = self._servers.reader_of(mirror, pacing.replica_conn_id)
        target = self._servers.target_of(mirror)
        pieces = [Piece(each.table, key_ranges.condition(reader, mirror, each, where)) for each in ranges]
        rate, hash_key = pacing.max_rows_per_second, self._servers.hash_key_of(mirror)
        return batch_script(mirror, reader.address, target.address, pieces, rate, where, hash_key)

    def _marker_passed(self, definition: Definition, step: Step, record: PipelineRecord) -> bool:
        job = self._servers.cluster_of(definition).job(record.state.job_id or "")
        on_trial = step.operation.phase == "verify"
        if not on_trial and restarted_while_copying(job, step.state, loaded=record.loaded):
            # The next decision records it.
            return False
        if self._proof and not (self._proof.is_about(job) and self._proof_began_at_load == record.state.load):
            self._drop_proof()
        if not self._proof and job and job.steady:
            self._proof = start_proof(self._servers, definition, job, loaded=record.loaded)
            self._proof_began_at_load = record.state.load
        if not (self._proof and self._proof.poll()):
            return False
        if not on_trial:
            self._ledger.mark_loaded(record.state.load)
        self._drop_proof()
        return True

    def _drop_proof(self) -> None:
        proof, self._proof = self._proof, None
        if proof:
            proof.close()
