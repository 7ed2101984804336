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
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.requests import FinishCopy
from airflow_provider_flinkcdc.model.results import CaughtUp
from airflow_provider_flinkcdc.operations.causes import explained, needs_purged_log
from airflow_provider_flinkcdc.operations.drift import drift_of
from airflow_provider_flinkcdc.operations.kinds import digest
from airflow_provider_flinkcdc.operations.observe import observe_job, restarted_while_copying, strays
from airflow_provider_flinkcdc.operations.proofs import Proof, start_proof
from airflow_provider_flinkcdc.operations.servers import Servers

_RESTARTED = "The job restarted before its snapshot was seen to end, so its tables need a sweep."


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
        finish_copy: Callable[[], None] | None = None,
        true_to_schema: bool = False,
    ) -> None:
        """With `finish_copy`, it also waits until the rows that the stream cannot put right are mended.

        That is called to open the sweep after a restarted snapshot, and to take each of its steps.

        With `true_to_schema`, a stream that misreads a changed source table has not caught up, however far it is.
        """
        self._true_to_schema = true_to_schema
        self._servers = servers
        self._ledger = ledger
        self._tables = tuple(tables)
        self._finish_copy = finish_copy
        self._started = time.monotonic()
        self._proof: Proof | None = None
        self._began_at_load = 0
        self.job: Job | None = None
        """The run of the job that the latest evidence is about."""
        self.waiting_for = "Waiting for the stream."

    @property
    def lag(self) -> float | None:
        return self._proof.lag if self._proof else None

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
        if current and self._finish_copy and current.operation.request == digest(FinishCopy()):
            self._finish_copy()
            return self._pause(f"{_RESTARTED} {current.operation.message}".strip())
        if current and not current.operation.lets_the_stream_run:
            return self._pause(f"Waiting for the {current.operation.kind} by {current.operation.caller} to end.")
        if state.revision is None:
            raise NotCaughtUp(f"{record.name} has never been deployed. Run `flinkcdc deploy`.")
        definition = self._ledger.revision(state.revision).definition
        self._tables = require_tables(definition, self._tables)
        if state.wanted == "stopped":
            raise NotCaughtUp(f"{record.name}: the stream is stopped. Run `flinkcdc deploy` to resume it.")
        unfinished = [table for table in state.unfinished if not self._tables or table in self._tables]
        if unfinished and self._finish_copy:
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
            self._proof = start_proof(self._servers, definition, job, loaded=record.loaded)
        self.job = job
        cluster = self._servers.cluster_of(definition)
        try:
            complete = self._proof.poll()
        except Rejected:
            if self._proof.is_about(cluster.job(job.id)):
                raise
            return None
        if not complete:
            self.waiting_for = f"Waiting for {self._proof.waiting_for}."
            return None
        if late := strays(cluster.jobs(), record.state):
            raise NotCaughtUp(
                f"{record.name}: job {late[0].id} has run after it was given up, and may have written old values."
                f" {RECONCILE}"
            )
        if restarted_while_copying(job, record.state, loaded=record.loaded):
            if self._finish_copy and (current := record.open_operation):
                return self._pause(f"{_RESTARTED} The {current.operation.kind} that is open has to end first.")
            if self._finish_copy:
                self._finish_copy()
                return self._pause(_RESTARTED)
        elif not record.loaded:
            self._ledger.mark_loaded(record.state.load)
        if self._true_to_schema and isinstance(definition, Mirror):
            self._vet_schema(definition)
        return CaughtUp(
            pipeline=record.name,
            proved=self._proof.proves,
            basis=self._proof.basis,
            waited_seconds=round(time.monotonic() - self._started, 2),
            job_id=job.id,
            job_url=cluster.address.job_url(job.id),
        )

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
