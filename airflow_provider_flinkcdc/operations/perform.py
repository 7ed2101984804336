"""Carries out the state machine's actions on the cluster."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import assert_never

from airflow_provider_flinkcdc.flink.rest import Checkpoint
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.session import Session
from airflow_provider_flinkcdc.flink.storage import newest_saved_state
from airflow_provider_flinkcdc.jobs.programs import sql_job
from airflow_provider_flinkcdc.jobs.programs.launchers import Launcher, launcher_for
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.ledger import Lease, Ledger
from airflow_provider_flinkcdc.ledger.records import Load, PipelineRecord, Work
from airflow_provider_flinkcdc.model.errors import Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.results import HeldRow, RestorePoint
from airflow_provider_flinkcdc.operations import held_log, held_rows, key_ranges
from airflow_provider_flinkcdc.operations.mirror_jobs import MirrorJobs
from airflow_provider_flinkcdc.operations.perform_rows import perform_on_rows
from airflow_provider_flinkcdc.operations.proofs import Proof, start_proof
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import (
    Action,
    AwaitCatchUp,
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
from airflow_provider_flinkcdc.pipelines.mirror import position_table
from airflow_provider_flinkcdc.runtimes.session import mirror_jar


class Performer:
    """Holds only what makes a step quicker. Another process, with none of it, takes the same steps."""

    def __init__(self, servers: Servers, ledger: Ledger) -> None:
        self._servers = servers
        self._ledger = ledger
        self.mirror_jobs = MirrorJobs(servers)
        self._prepared: list[tuple[Script, Session]] = []
        self._proof: Proof | None = None
        self._proof_began_at_load = 0

    def prepare_stream(self, definition: Definition, first_server_id: int) -> None:
        """Does what can be done of a submission while the old job still runs."""
        if isinstance(definition, Mirror):
            self.mirror_jobs.prepare_stream(definition, first_server_id)
        elif launcher := self._launcher(definition, first_server_id):
            launcher.prepare()
        else:
            self._prepare(definition, self.stream_script(definition, first_server_id))

    def _prepare(self, definition: Program, script: Script) -> None:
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
            case SubmitStream(restore_from):
                self._submit_stream(definition, step, record.first_server_id, restore_from, lease)
            case SubmitBatch():
                self._submit_batch(definition, step, lease)
            case FindState():
                return self._find_state(step, definition, host)
            case Dispose(path):
                cluster.dispose_savepoint(path)
                return step.set_state(savepoints=without(step.state.savepoints, (path,)))
            case CutSlice():
                return self._cut_slice(step, revision.mirror, record)
            case AwaitCatchUp():
                return step.note(caught_up=self._has_caught_up(definition, step, record))
            case MarkLog():
                source, _ = self._servers.databases_of(revision.mirror)
                mark = source_for(source.address).log_mark(revision.mirror, source, record.first_server_id)
                return step if mark is None else step.set_state(log_mark=mark).note(marking_log=False)
            case Release():
                freed = held_log.release(self._servers, definition, record.first_server_id)
                if isinstance(definition, Mirror):
                    position_table.forget(self._servers.target_of(definition), definition.name)
                return step.note(work=Work(), outcome=freed)
            case _:
                assert_never(action)
        return step

    def close(self) -> None:
        while self._prepared:
            self._prepared.pop()[1].close()
        self.mirror_jobs.close()
        self._drop_proof()

    def _launcher(self, program: Program, first_server_id: int) -> Launcher | None:
        """None for a job that is SQL."""
        return launcher_for(program, self._servers.cluster_of(program), self._servers.connections, first_server_id)

    def stream_script(self, program: Program, first_server_id: int) -> Script:
        return sql_job.stream_script(program, self._servers.connections, first_server_id)

    def _submit_batch(self, definition: Definition, step: Step, lease: Lease) -> None:
        operation, bookmark = step.operation, step.state.bookmark
        work, job_id = operation.work, operation.batch_id or ""
        if isinstance(definition, Program):
            script = sql_job.backfill_job(definition, self._servers.connections, work.variables, work.statements[0])
            return self._submit(definition, script, job_id, None, lease)
        where = bookmark.where if bookmark else None
        plan = self.mirror_jobs.backfill_plan(definition, work.ranges, where, operation.pacing)
        return self.mirror_jobs.submit(definition, plan, job_id, None, lease)

    def _submit_stream(
        self, definition: Definition, step: Step, first_server_id: int, restore_from: str | None, lease: Lease
    ) -> None:
        job_id, mark = step.state.job_id or "", step.state.log_mark
        if isinstance(definition, Program) and (launcher := self._launcher(definition, first_server_id)):
            launcher.prepare()
            lease.confirm()
            return launcher.submit(job_id, restore_from)
        if isinstance(definition, Mirror):
            # A connection that leads elsewhere is the cause to report, not the slot that is missing there.
            self._servers.databases_of(definition)
        if restore_from and (fault := held_log.restore_fault(self._servers, definition, first_server_id, mark)):
            raise Refused(fault)
        if isinstance(definition, Mirror):
            return self.mirror_jobs.submit_stream(definition, first_server_id, step, restore_from, lease)
        return self._submit(definition, self.stream_script(definition, first_server_id), job_id, restore_from, lease)

    def _submit(self, definition: Program, script: Script, job_id: str, restore_from: str | None, lease: Lease) -> None:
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

    def _find_state(self, step: Step, definition: Definition, host: Definition) -> Step:
        state = step.state
        ran = state.revision if state.revision and not step.operation.lost_while_starting else step.operation.revision
        search: Callable[..., Checkpoint | None]
        if isinstance(host, Mirror):
            search = partial(mirror_jar.newest_saved_state, self._servers.cluster_of(host))
        else:
            search = partial(newest_saved_state, self._servers.gateway(host.flink_conn_id), name=definition.name)
        newest = search(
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
        plan = self.mirror_jobs.backfill_plan(mirror, ranges, bookmark.where, operation.pacing)
        mirror_jar.try_out(self._servers.cluster_of(mirror), plan)
        if operation.resume:
            self.prepare_stream(mirror, record.first_server_id)
        return step.note(work=Work(ranges=ranges))

    def _has_caught_up(self, definition: Definition, step: Step, record: PipelineRecord) -> bool:
        """No operation could wait out a held row. It fails a revision on trial, whose backfill would meet it too."""
        job = self._servers.cluster_of(definition).job(record.state.job_id or "")
        if self._proof and not (self._proof.is_about(job) and self._proof_began_at_load == record.state.load):
            self._drop_proof()
        if not self._proof and job and job.steady:
            self._proof = start_proof(self._servers, definition, job)
            self._proof_began_at_load = record.state.load
        if not (self._proof and self._proof.poll()):
            return False
        if step.operation.phase != "verify":
            self._ledger.mark_loaded(record.state.load)
        elif job and (held := _held_of_backfills(self._proof, step.operation.load)):
            if job.seen_at - job.changed_at > held_rows.RETRY_SECONDS:
                raise Refused(f"its target cannot hold {held[0]}")
            return False
        self._drop_proof()
        return True

    def _drop_proof(self) -> None:
        proof, self._proof = self._proof, None
        if proof:
            proof.close()


def _held_of_backfills(proof: Proof, load: Load | None) -> list[HeldRow]:
    tables = (*load.reshaped, *load.retargeted) if load else ()
    return [row for row in proof.report.held if row.table in tables] if proof.report else []
