"""Carries out the state machine's actions, but for those on rows."""

from __future__ import annotations

import time
from typing import assert_never

from airflow_provider_flinkcdc.checks import held_rows
from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.ledger import Lease
from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.phases import (
    AlterPhase,
    AwaitingReplica,
    AwaitingStream,
    Searching,
    Triggering,
    VerifyPhase,
    WorkPhase,
)
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.lifecycle import backfill
from airflow_provider_flinkcdc.lifecycle.actions import (
    Action,
    AwaitCatchUp,
    AwaitReplica,
    Cancel,
    CutSlice,
    Dispose,
    FindState,
    MarkLog,
    Release,
    RemoveCluster,
    RewriteLive,
    RowAction,
    RunDdl,
    SubmitBatch,
    SubmitStream,
    TakeCheckpoint,
    TakeSavepoint,
    VouchForNames,
)
from airflow_provider_flinkcdc.lifecycle.perform_rows import perform_on_rows
from airflow_provider_flinkcdc.lifecycle.stale import spared_by_the_job
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Step
from airflow_provider_flinkcdc.lifecycle.sweep import STEP_SECONDS
from airflow_provider_flinkcdc.model.errors import Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.names import without
from airflow_provider_flinkcdc.model.results import HeldRow, RestorePoint
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.proof import CurrentProof, Proof
from airflow_provider_flinkcdc.pipelines.workload import Submission
from airflow_provider_flinkcdc.runtimes.runtime import LostJob


class Performer:
    """Holds only what makes a step quicker. Another process, with none of it, takes the same steps."""

    def __init__(self, workloads: Workloads) -> None:
        self.workloads = workloads
        self._proofs = CurrentProof()

    def perform(self, action: Action, step: AnyStep, record: PipelineRecord, lease: Lease) -> AnyStep:
        """Returns the step with the progress that the action made."""
        if isinstance(action, RowAction):
            return perform_on_rows(action, step, self.workloads, record.now)
        operation, state = step.operation, step.state
        workload, runtime = self.workloads.at(operation.revision), self.workloads.at(operation.host).runtime
        job_id, first_server_id = state.job_id or "", record.first_server_id
        match action:
            case TakeSavepoint(then_stop):
                ask = runtime.stop if then_stop else runtime.take_savepoint
                ask(job_id, step.during(Triggering).phase.trigger_id or "", workload.definition.own_savepoint_dir)
            case TakeCheckpoint():
                runtime.take_checkpoint(job_id, step.during(Triggering).phase.trigger_id or "")
            case Cancel():
                others = map(self.workloads.servers.runtime, step.handover.elsewhere)
                next((other for other in others if other.job(action.job_id)), runtime).cancel(action.job_id)
            case SubmitStream(restore_from):
                added = step.handover.load.tables if step.handover.load else ()
                spared = spared_by_the_job(step, workload, self.workloads.ledger.neighbours())
                workload.submit_stream(
                    Submission(job_id, first_server_id, lease.confirm, restore_from, state.log_mark, added, spared)
                )
            case SubmitBatch(batch):
                where = state.bookmark.where if state.bookmark and operation.backfilling else None
                submission = Submission(step.during(WorkPhase).phase.batch_id or "", first_server_id, lease.confirm)
                workload.submit_batch(batch, where, operation.pacing, submission)
            case RewriteLive(batch):
                where = state.bookmark.where if state.bookmark else None
                if workload.rows.rewrite_live(job_id, batch, where, operation.pacing):
                    return backfill.slice_finished(step, batch, record.now).note(work=None)
            case FindState():
                return self._find_state(step.during(Searching), workload)
            case Dispose(path):
                runtime.dispose_savepoint(path)
                return step.set_state(savepoints=without(state.savepoints, (path,)))
            case RemoveCluster():
                try:
                    self.workloads.servers.runtime(action.conn_id).remove_cluster(action.job_id)
                except Rejected as rejection:
                    # It is no fault of the phase's own work.
                    raise Unreachable(str(rejection)) from None
            case RunDdl():
                return _run_ddl(step.during(AlterPhase), workload)
            case CutSlice():
                return _cut_slice(step, workload, first_server_id, record.now)
            case AwaitReplica():
                # Once the stream has stopped, the source's present position lies at or past the savepoint's.
                waiting = step.during(AwaitingReplica)
                position, is_ready = workload.rows.await_replica(operation.pacing, waiting.phase.replica_position)
                return waiting.track(replica_position=position, replica_ready=is_ready)
            case AwaitCatchUp():
                return step.during(AwaitingStream).track(caught_up=self._has_caught_up(workload, step, record))
            case VouchForNames(tables):
                return step.hand_over(is_vouched_for=self._vouches_for(tables, workload, record))
            case MarkLog():
                mark = workload.rows.log_mark(first_server_id)
                return step if mark is None else step.set_state(log_mark=mark).hand_over(marking_log=False)
            case Release():
                return step.during(WorkPhase).track(freed=workload.release(first_server_id)).note(work=None)
            case _:
                assert_never(action)
        return step

    def close(self) -> None:
        self.workloads.close()
        self._proofs.close()

    def _find_state(self, step: Step[Searching], workload: AnyWorkload) -> AnyStep:
        state, job_id = step.state, step.state.job_id or ""
        ran = state.revision if state.revision and not step.handover.lost_while_starting else step.operation.revision
        has_asked = isinstance(step.phase, Triggering) and step.phase.trigger_id
        lost = LostJob(
            name=workload.definition.name,
            job_id=job_id,
            checkpoint_dir=self.workloads.at(ran).definition.checkpoint_dir,
            savepoint_dir=workload.definition.own_savepoint_dir,
            last_only=not (step.traits.replays or has_asked),
        )
        newest = self.workloads.at(step.operation.host).find_state(lost)
        if newest is None:
            return step.track(searched=True, found=None)
        found = RestorePoint(
            path=newest.path,
            kind="savepoint" if newest.is_savepoint else "checkpoint",
            job_id=job_id,
            revision=state.revision or 0,
            taken_at=moment(newest.taken_at),
        )
        return step.track(searched=True, found=found)

    def _has_caught_up(self, workload: AnyWorkload, step: AnyStep, record: PipelineRecord) -> bool:
        """No operation could wait out a held row. It fails a revision on trial, whose backfill would meet it too."""
        if not (passed := self._passed(workload, record)):
            return False
        job, proof = passed
        if not isinstance(step.phase, VerifyPhase):
            self.workloads.ledger.mark_loaded(record.state.load)
        elif held := _held_of_backfills(proof, step.handover.load):
            if job.seen_at - job.changed_at > held_rows.RETRY_SECONDS:
                raise Refused(f"its target cannot hold {held[0]}")
            return False
        self._proofs.close()
        return True

    def _vouches_for(self, tables: tuple[str, ...], workload: AnyWorkload, record: PipelineRecord) -> bool:
        if not (passed := self._passed(workload, record)):
            return False
        report = passed[1].report
        self._proofs.close()
        for held in report.held if report else ():
            if held.table in tables and not held.key:
                raise Refused(f"the stream holds {held}")
        return True

    def _passed(self, workload: AnyWorkload, record: PipelineRecord) -> tuple[Job, Proof] | None:
        """The job and the evidence, once it has passed the moment of the first such look."""
        job = workload.runtime.job(record.state.job_id or "")
        if not (job and job.steady):
            self._proofs.close()
            return None
        proof = self._proofs.about(job, record.state.load, workload.proof)
        return (job, proof) if proof.poll() else None


def _run_ddl(step: Step[AlterPhase], workload: AnyWorkload) -> AnyStep:
    workload.require_same_databases()
    statements, started = list(step.phase.ddl), time.monotonic()
    while statements and time.monotonic() - started < STEP_SECONDS:
        workload.rows.run_ddl(statements.pop(0))
    return step.track(ddl=tuple(statements))


def _cut_slice(step: AnyStep, workload: AnyWorkload, first_server_id: int, now: float) -> AnyStep:
    bookmark, run, pacing = step.state.bookmark, step.operation.backfill, step.operation.pacing
    if bookmark is None or run is None:
        return step
    if run.rows_expected is None:
        step = step.sliced(rows_expected=max(workload.rows.expected_rows(bookmark, pacing) - bookmark.rows_compared, 0))
    is_live = step.handover.resume and (pacing.live or bookmark.to_copy[0] in step.traits.keyless)
    batch = workload.rows.next_slice(bookmark, run.slice_rows, pacing, is_live=is_live)
    if is_live:
        return step.note(work=batch).sliced(copying_since=now)
    if step.handover.resume:
        workload.prepare_stream(first_server_id)
    return step.note(work=batch)


def _held_of_backfills(proof: Proof, load: Load | None) -> list[HeldRow]:
    tables = (*load.reshaped, *load.retargeted) if load else ()
    return [row for row in proof.report.held if row.table in tables] if proof.report else []
