"""Carries out the state machine's actions."""

from __future__ import annotations

from typing import assert_never

from airflow_provider_flinkcdc.compare.mend import rewrite, sweep_step, touch_up_step
from airflow_provider_flinkcdc.flink.gateway import Session
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.jobs.mirror_batch import batch_script
from airflow_provider_flinkcdc.jobs.mirror_stream import stream_script
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import PipelineRecord, Work
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.operations.proofs import Proof, start_proof
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import (
    Action,
    AwaitLoad,
    Cancel,
    RewriteRows,
    Step,
    SubmitBatch,
    SubmitStream,
    SweepRows,
    TakeCheckpoint,
    TakeSavepoint,
    TouchUpRows,
)


class Performer:
    """Holds only what makes a step quicker. Another process, with none of it, takes the same steps."""

    def __init__(self, servers: Servers, ledger: Ledger) -> None:
        self._servers = servers
        self._ledger = ledger
        self._prepared: list[tuple[Script, Session]] = []
        self._proof: Proof | None = None

    def stream_script(self, mirror: Mirror, first_server_id: int) -> Script:
        source, target = self._servers.databases_of(mirror)
        return stream_script(mirror, source.address, target.address, first_server_id)

    def batch_script(self, mirror: Mirror, work: Work) -> Script:
        source, target = self._servers.databases_of(mirror)
        return batch_script(mirror, source.address, target.address, work.copy_tables, work.where)

    def prepare(self, mirror: Mirror, script: Script) -> None:
        """Has Flink plan the job while the stream still runs, and keeps the session for its submission."""
        session = self._servers.gateway(mirror.flink_conn_id).session(script)
        self._prepared.append((script, session))
        session.explain()

    def perform(self, action: Action, step: Step, record: PipelineRecord) -> Step:
        """Returns the step with the progress that the action made."""
        if isinstance(action, RewriteRows):
            return self._rewrite(step)
        operation = step.operation
        mirror = self._ledger.revision(operation.revision or 0).mirror
        cluster = self._servers.cluster_of(mirror)
        job_id, trigger_id = step.state.job_id or "", operation.trigger_id or ""
        match action:
            case TakeSavepoint(then_stop):
                (cluster.stop if then_stop else cluster.take_savepoint)(job_id, trigger_id, mirror.savepoint_dir)
            case TakeCheckpoint():
                cluster.take_checkpoint(job_id, trigger_id)
            case Cancel():
                cluster.cancel(action.job_id)
            case SubmitStream(restore_from):
                self._submit(mirror, self.stream_script(mirror, record.first_server_id), job_id, restore_from)
            case SubmitBatch():
                self._submit(mirror, self.batch_script(mirror, operation.work), operation.batch_id or "", None)
            case SweepRows():
                return self._sweep(action, step, mirror)
            case TouchUpRows(table):
                return self._touch_up(step, mirror, table)
            case AwaitLoad():
                self._await_load(mirror, record)
            case _:
                assert_never(action)
        return step

    def close(self) -> None:
        while self._prepared:
            self._prepared.pop()[1].close()
        self._drop_proof()

    def _submit(self, mirror: Mirror, script: Script, job_id: str, restore_from: str | None) -> None:
        ready = next((session for prepared, session in self._prepared if prepared == script), None)
        if ready:
            self._prepared.remove((script, ready))
            try:
                with ready:
                    return ready.submit(job_id, restore_from)
            except FlinkCdcError:
                # The session may have expired during long work. The next step tells whether the job exists.
                return None
        with self._servers.gateway(mirror.flink_conn_id).session(script) as session:
            return session.submit(job_id, restore_from)

    def _sweep(self, action: SweepRows, step: Step, mirror: Mirror) -> Step:
        operation, state = step.operation, step.state
        is_work = operation.phase == "work"
        after = operation.sweep_cursor if is_work else state.mended_through
        swept = sweep_step(*self._servers.databases_of(mirror), mirror.table(action.table), action.where, after)
        step = step.note(rows_removed=operation.rows_removed + swept.deleted)
        if not is_work:
            return step.set_state(
                mended_through=swept.after, unswept=state.unswept if swept.after else state.unswept[1:]
            )
        step = step.note(sweep_cursor=swept.after)
        if swept.after is not None:
            return step
        if action.where is None:
            step = step.set_state(inherited=tuple(table for table in state.inherited if table != action.table))
        return step.note(work=operation.work.but(sweep_tables=operation.work.sweep_tables[1:]))

    def _touch_up(self, step: Step, mirror: Mirror, table: str) -> Step:
        state = step.state
        swept = touch_up_step(*self._servers.databases_of(mirror), mirror.table(table), state.mended_through)
        step = step.note(rows_rewritten=step.operation.rows_rewritten + swept.rewritten)
        return step.set_state(mended_through=swept.after, inexact=state.inexact if swept.after else state.inexact[1:])

    def _rewrite(self, step: Step) -> Step:
        operation = step.operation
        rows, *later = operation.work.rewrites
        source, target = self._servers.source(rows.source_conn_id), self._servers.target(rows.target_conn_id)
        count = rewrite(source, target, rows.table, rows.keys)
        work = operation.work.but(rewrites=tuple(later))
        return step.note(work=work, rows_rewritten=operation.rows_rewritten + count)

    def _await_load(self, mirror: Mirror, record: PipelineRecord) -> None:
        job = self._servers.cluster_of(mirror).job(record.state.job_id or "")
        if self._proof and not self._proof.is_about(job):
            self._drop_proof()
        elif self._proof and self._proof.poll():
            self._ledger.mark_loaded(record.state.load)
            self._drop_proof()
        elif not self._proof and job and job.steady:
            self._proof = start_proof(self._servers, mirror, job, loaded=False)

    def _drop_proof(self) -> None:
        proof, self._proof = self._proof, None
        if proof:
            proof.close()
