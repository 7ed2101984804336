"""Waits until the target holds everything that was committed before the wait began."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Self

from airflow_provider_flinkcdc.databases.patterns import members
from airflow_provider_flinkcdc.flink.rest import Job
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.model.advice import RECONCILE
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Rejected, Unreachable, did_you_mean
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.results import CaughtUp, HeldRow
from airflow_provider_flinkcdc.operations import held_rows, upgrade
from airflow_provider_flinkcdc.operations.causes import explained, needs_purged_log
from airflow_provider_flinkcdc.operations.drift import drift_of
from airflow_provider_flinkcdc.operations.observe import observe_job, strays
from airflow_provider_flinkcdc.operations.proofs import Proof, start_proof
from airflow_provider_flinkcdc.operations.servers import Servers

_PROGRESS_SECONDS = 2
_LONGEST_SILENCE = 60


def require_tables(definition: Definition, names: Sequence[str]) -> tuple[str, ...]:
    """The deployed tables that the names stand for."""
    if isinstance(definition, Program):
        if names:
            raise DeclarationError(f"{definition.name}: only a mirror has tables to choose from. Leave them out.")
        return ()
    if not names or EVERY_TABLE in names:
        return ()
    tables = members(names, [(table.name, table.origin_column and table.target) for table in definition.tables])
    for table in tables:
        if table not in definition.table_names:
            hint = did_you_mean(table, definition.table_names)
            raise DeclarationError(f"{definition.name}: the deployed pipeline has no table `{table}`.{hint}")
    return tables


class CatchUp:
    """Follows the pipeline through restarts and redeploys, starting its proof again after each."""

    def __init__(
        self,
        servers: Servers,
        ledger: Ledger,
        tables: Sequence[str] = (),
        *,
        mended: bool = False,
        exact: bool = False,
    ) -> None:
        """With `mended`, it also waits until the tables that the stream cannot put right have been gone over.

        With `exact`, a stream that holds rows back, or misreads a changed table, has not caught up, however far it is.
        """
        self._exact = exact
        self._servers = servers
        self._ledger = ledger
        self._tables = tuple(tables)
        self._mended = mended
        self._quiet_until = 0.0
        self._held_since: float | None = None
        self._started = time.monotonic()
        self._proof: Proof | None = None
        self._began_at_load = 0
        self.job: Job | None = None
        """The run of the job that the latest evidence is about."""
        self.waiting_for = "Waiting for the stream."

    @property
    def lag(self) -> float | None:
        return self._proof.lag if self._proof else None

    @property
    def report(self) -> JobReport | None:
        return self._proof.report if self._proof else None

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
        proof, self._proof = self._proof, None
        if proof:
            proof.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _poll(self) -> CaughtUp | None:
        record = self._ledger.read()
        state, current = record.state, record.open_operation
        if current and not current.operation.lets_the_stream_run:
            return self._pause(f"Waiting for the {current.operation.kind} by {current.operation.caller} to end.")
        if state.revision is None:
            raise NotCaughtUp(f"{record.name} has never been deployed. Run `flinkcdc deploy`.")
        definition = self._ledger.revision(state.revision).definition
        self._tables = require_tables(definition, self._tables)
        upgrade.require_done(state, definition, NotCaughtUp)
        if state.wanted == "stopped":
            raise NotCaughtUp(f"{record.name}: the stream is stopped. Run `flinkcdc deploy` to resume it.")
        unfinished = [table for table in state.unfinished if not self._tables or table in self._tables]
        if unfinished and self._mended:
            stale = f"{', '.join(unfinished)} may hold wrong rows"
            if current:
                return self._pause(f"Waiting for the {current.operation.kind} to end: {stale}.")
            raise NotCaughtUp(f"{record.name}: {stale}. {state.how_to_finish}")
        job = self._servers.cluster_of(definition).job(state.job_id or "")
        if job is None or not job.steady:
            return self._explain_unsteady(record, definition, job)
        return self._prove(record, definition, job)

    def _prove(self, record: PipelineRecord, definition: Definition, job: Job) -> CaughtUp | None:
        if not (self._proof and self._proof.is_about(job) and self._began_at_load == record.state.load):
            self.close()
            self._began_at_load = record.state.load
            self._proof = start_proof(self._servers, definition, job, self._tables)
        self.job = job
        cluster = self._servers.cluster_of(definition)
        try:
            complete = self._proof.poll()
        except Rejected:
            if self._proof.is_about(cluster.job(job.id)):
                raise
            return None
        if not complete:
            self._note_progress(self._proof)
            return None
        if late := strays(cluster.jobs(), record.state):
            raise NotCaughtUp(
                f"{record.name}: job {late[0].id} has run after it was given up, and may have written old values."
                f" {RECONCILE}"
            )
        if self._proof.covers_every_table and not record.loaded:
            self._ledger.mark_loaded(record.state.load)
        if self._exact and isinstance(definition, Mirror):
            self._vet_schema(definition)
            if self.held:
                return self._await_held(record.name)
        return CaughtUp(
            pipeline=record.name,
            proved=self._proof.proves,
            basis=self._proof.basis,
            waited_seconds=round(time.monotonic() - self._started, 2),
            job_id=job.id,
            job_url=cluster.address.job_url(job.id),
        )

    def _note_progress(self, proof: Proof) -> None:
        """A copy's figures differ at every look, and each new message is a line in somebody's log."""
        now = time.monotonic()
        if proof.report and proof.report.copies:
            if now < self._quiet_until:
                return
            self._quiet_until = now + min(_PROGRESS_SECONDS + (now - self._started) / 20, _LONGEST_SILENCE)
        self.waiting_for = f"Waiting for {proof.waiting_for}."

    def _await_held(self, name: str) -> CaughtUp | None:
        self._held_since = self._held_since or time.monotonic()
        if time.monotonic() - self._held_since > held_rows.RETRY_SECONDS:
            raise NotCaughtUp(f"{name}: the stream has not caught up. {held_rows.in_words(self.held)}")
        self.waiting_for = held_rows.in_words(self.held)
        return None

    def _vet_schema(self, mirror: Mirror) -> None:
        drift = drift_of(mirror, self._servers.source(mirror.source_conn_id), self._tables)
        if faults := [
            d.message for d in drift if d.spoils_target or (d.kind, mirror.on_new_column) == ("added", "fail")
        ]:
            raise NotCaughtUp("\n- ".join([f"{mirror.name}: the source has changed under the stream.", *faults]))

    def _explain_unsteady(self, record: PipelineRecord, definition: Definition, job: Job | None) -> CaughtUp | None:
        observed = observe_job(self._servers.cluster_of(definition), job.id if job else None)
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
