"""Waits until the target holds everything that was committed before the wait began."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from airflow_provider_flinkcdc.checks import held_rows
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.lifecycle import upgrade
from airflow_provider_flinkcdc.lifecycle.causes import explained, needs_purged_log
from airflow_provider_flinkcdc.lifecycle.stale import stale_tables
from airflow_provider_flinkcdc.model.advice import RECONCILE
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.results import CaughtUp, HeldRow
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.proof import CurrentProof, Proof
from airflow_provider_flinkcdc.pipelines.stream import late_jobs, observe_job

_PROGRESS_SECONDS = 2
_LONGEST_SILENCE = 60
_COLUMN_SECONDS = 30


class CatchUp:
    """Follows the pipeline through restarts and redeploys, starting its proof again after each."""

    def __init__(
        self,
        workloads: Workloads,
        tables: Sequence[str] = (),
        *,
        finished: bool = False,
        exact: bool = False,
    ) -> None:
        """With `finished`, it also waits until the tables that the stream cannot put right are finished.

        With `exact`, a stream that holds rows back, or misreads a changed table, has not caught up, however far it is.
        """
        self._exact = exact
        self._workloads = workloads
        self._ledger = workloads.ledger
        self._tables = tuple(tables)
        self._finished = finished
        self._quiet_until = 0.0
        self._faults: list[str] = []
        self._held_since: float | None = None
        self._started = time.monotonic()
        self._proofs = CurrentProof()
        self.job: Job | None = None
        """The run of the job that the latest evidence is about."""
        self.waiting_for = "Waiting for the stream."

    @property
    def lag(self) -> float | None:
        return self._proofs.proof.lag if self._proofs.proof else None

    @property
    def report(self) -> JobReport | None:
        return self._proofs.proof.report if self._proofs.proof else None

    @property
    def held(self) -> tuple[HeldRow, ...]:
        """Of the tables that are waited for."""
        rows = self.report.held if self.report else ()
        return tuple(row for row in rows if not self._tables or row.table in self._tables)

    def poll(self) -> CaughtUp | None:
        try:
            return self._poll()
        except Unreachable as outage:
            self.waiting_for = f"Waiting: {outage}"
            return None

    def wait(self, timeout: float, on_progress: Callable[[str], None] = lambda _: None) -> CaughtUp:
        deadline = time.monotonic() + timeout
        reported = None
        while not (caught_up := self.poll()):
            if self.waiting_for != reported:
                on_progress(reported := self.waiting_for)
            if time.monotonic() > deadline:
                name = self._ledger.name
                raise NotCaughtUp(f"{name}: the stream has not caught up after {timeout:.0f} s. {self.waiting_for}")
            time.sleep(min(0.05 + (time.monotonic() - self._started) / 50, 1))
        return caught_up

    def close(self) -> None:
        self._proofs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _poll(self) -> CaughtUp | None:
        record = self._ledger.read()
        state, current = record.state, record.open_operation
        if current and not current.operation.phase.lets_the_stream_run:
            return self._pause(f"Waiting for the {current.operation.kind} by {current.operation.caller} to end.")
        if state.revision is None:
            raise NotCaughtUp(f"{record.name} has never been deployed. Run `flinkcdc deploy`.")
        workload = self._workloads.at(state.revision)
        self._tables = workload.chosen_tables(self._tables)
        upgrade.require_done(state, workload.definition, NotCaughtUp)
        if state.wanted == "stopped":
            raise NotCaughtUp(f"{record.name}: the stream is stopped. Run `flinkcdc deploy` to resume it.")
        unfinished = [table for table in state.unfinished if not self._tables or table in self._tables]
        if unfinished and self._finished:
            stale = f"{', '.join(unfinished)} may hold wrong rows"
            if current:
                return self._pause(f"Waiting for the {current.operation.kind} to end: {stale}.")
            raise NotCaughtUp(f"{record.name}: {stale}. {state.how_to_finish}")
        job = workload.runtime.job(state.job_id or "")
        if job is None or not job.steady:
            return self._explain_unsteady(record, workload, job)
        return self._prove(record, workload, job)

    def _prove(self, record: PipelineRecord, workload: AnyWorkload, job: Job) -> CaughtUp | None:
        proof = self._proofs.about(job, record.state.load, partial(workload.proof, tables=self._tables))
        self.job = job
        runtime = workload.runtime
        try:
            complete = proof.poll()
        except Rejected:
            if proof.is_about(runtime.job(job.id)):
                raise
            return None
        if not complete:
            self._note_progress(proof)
            return None
        if late := late_jobs(runtime.jobs(record.name), record.state):
            raise NotCaughtUp(
                f"{record.name}: job {late[0].id} has run after it was given up, and may have written old values."
                f" {RECONCILE}"
            )
        if proof.covers_every_table and not record.loaded:
            self._ledger.mark_loaded(record.state.load)
        stale = [t for t in stale_tables(record.state, workload, proof.report) if not self._tables or t in self._tables]
        if stale and self._exact:
            if record.open_operation:
                return self._pause(f"Waiting for the {record.open_operation.operation.kind} to end.")
            raise NotCaughtUp(f"{record.name}: {', '.join(stale)} may hold rows that the source has lost. {RECONCILE}")
        if self._exact and not self._is_exact(record):
            return None
        return CaughtUp(
            pipeline=record.name,
            proved=workload.proves_catching_up,
            basis=proof.basis,
            waited_seconds=round(time.monotonic() - self._started, 2),
            job_id=job.id,
            job_url=runtime.job_url(job.id),
        )

    def _note_progress(self, proof: Proof) -> None:
        """A copy's figures differ at every look, and each new message is a line in somebody's log."""
        now = time.monotonic()
        if proof.report and proof.report.copies:
            if now < self._quiet_until:
                return
            self._quiet_until = now + min(_PROGRESS_SECONDS + (now - self._started) / 20, _LONGEST_SILENCE)
        self.waiting_for = f"Waiting for {proof.waiting_for}."
        if self._exact and self.held:
            # The wait may run out before the proof is complete, and these would fail it even then.
            self.waiting_for += f" {held_rows.in_words(self.held)}"

    def _await_held(self, name: str) -> None:
        self._held_since = self._held_since or time.monotonic()
        if time.monotonic() - self._held_since > held_rows.RETRY_SECONDS:
            raise NotCaughtUp(f"{name}: the stream has not caught up. {held_rows.in_words(self.held)}")
        self.waiting_for = held_rows.in_words(self.held)

    def _is_exact(self, record: PipelineRecord) -> bool:
        """Raises once it is plain that the job will not put the rest right."""
        self._workloads.take_in_followed()
        workload = self._workloads.at(self._ledger.read().state.revision)
        drift = workload.drift(self._tables)
        earlier, whole = self._faults, {row.table for row in self.held if not row.key}
        self._faults = [
            d.message
            for d in drift
            if d.table not in whole and (d.spoils_target or (d.kind == "added" and workload.fails_on_new_columns))
        ]
        if self._faults and record.open_operation:
            self._pause(f"Waiting for the {record.open_operation.operation.kind} to end.")
        # The change may have come after the moment, so the job gets one more proof in which to follow it.
        elif self._faults and self._faults == earlier:
            raise NotCaughtUp("\n- ".join([f"{record.name}: the source has changed under the stream.", *self._faults]))
        elif self.held and not self._faults:
            self._await_held(record.name)
        return not (self._faults or self.held)

    def _explain_unsteady(self, record: PipelineRecord, workload: AnyWorkload, job: Job | None) -> CaughtUp | None:
        observed = observe_job(workload.runtime, job.id if job else None)
        if observed and observed.job.is_alive:
            if needs_purged_log(observed.cause):
                raise NotCaughtUp(f"{record.name}: {explained(observed.cause)}")
            return self._pause(f"Waiting for the job to recover: {explained(observed.cause)}")
        if self._ledger.read().version != record.version:
            # An operation has begun since the ledger was read, and may be what ended the job.
            return None
        cause = observed.cause if observed else "the cluster does not know its job"
        raise NotCaughtUp(f"{record.name}: the stream is dead: {explained(cause)} Run `flinkcdc reconcile`.")

    def _pause(self, reason: str) -> CaughtUp | None:
        self.close()
        self.waiting_for = reason
        return None


def await_columns(workloads: Workloads, timeout: float = _COLUMN_SECONDS) -> None:
    """The job may be about to follow a change that the source shows already."""
    workloads.take_in_followed()
    revision = workloads.ledger.read().state.revision
    if revision and any(each.spoils_target or each.kind == "dropped" for each in workloads.at(revision).drift()):
        with suppress(NotCaughtUp), CatchUp(workloads) as catch_up:
            catch_up.wait(min(timeout, _COLUMN_SECONDS))
        workloads.take_in_followed()
