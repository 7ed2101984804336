"""How a pipeline is doing."""

from __future__ import annotations

import time
from contextlib import suppress

from airflow_provider_flinkcdc.ledger.journal import Journal, moment
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord, Slicing
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, NotCaughtUp
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.model.results import BackfillProgress, OperationReport, Status
from airflow_provider_flinkcdc.operations import held_log, upgrade
from airflow_provider_flinkcdc.operations.catch_up import CatchUp
from airflow_provider_flinkcdc.operations.causes import explained
from airflow_provider_flinkcdc.operations.drift import drift_of
from airflow_provider_flinkcdc.operations.observe import observe_job
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Observed

_PATIENCE_SECONDS = 3


def report(servers: Servers, ledger: Ledger, record: OperationRecord) -> OperationReport:
    operation = record.operation
    job_url = None
    if operation.host and operation.job_id:
        # An old revision's connection may be gone.
        with suppress(DeclarationError):
            cluster = servers.cluster(ledger.revision(operation.host).definition.flink_conn_id)
            job_url = cluster.address.job_url(operation.job_id)
    return OperationReport(
        pipeline=ledger.name,
        id=record.id,
        kind=operation.kind,
        state="open" if record.is_open else "failed" if operation.failure else "succeeded",
        message=operation.message,
        outage=operation.outage,
        changed=bool(record.id),
        caller=operation.caller,
        revision=operation.revision,
        job_id=operation.job_id,
        job_url=job_url,
        savepoint=operation.savepoint,
        warnings=operation.warnings,
        progress=operation.slicing and _progress(operation.slicing),
        pause_seconds=operation.longest_pause and round(operation.longest_pause, 2),
        started_at=moment(record.started_at),
        finished_at=None if record.finished_at is None else moment(record.finished_at),
    )


def _progress(slicing: Slicing) -> BackfillProgress:
    return BackfillProgress(
        rows_copied=slicing.rows_copied,
        rows_expected=slicing.rows_expected or None,
        slices=slicing.slices,
        seconds_left=None if slicing.seconds_left is None else round(slicing.seconds_left, 1),
        longest_pause_seconds=round(slicing.longest_pause, 1),
    )


def status(servers: Servers, ledger: Ledger, journal: Journal) -> Status:
    record = ledger.read()
    known, definition = recorded(servers, ledger, journal, record)
    if definition is None:
        return known
    known = with_source_facts(servers, record, definition, known)
    known, _ = with_job_facts(servers, record, definition, known)
    return measured(servers, ledger, record, definition, known) if known.phase == "unknown" else known


def recorded(
    servers: Servers, ledger: Ledger, journal: Journal, record: PipelineRecord
) -> tuple[Status, Definition | None]:
    """What the ledger alone knows."""
    state, current = record.state, record.open_operation
    number = state.revision or (current and current.operation.revision)
    definition = ledger.revision(number).definition if number else None
    followed = definition.table_names if isinstance(definition, Mirror) else None
    known = Status(
        pipeline=record.name,
        wanted=state.wanted,
        job_id=state.job_id,
        job_state=None,
        revision=state.revision,
        phase="unknown" if number else "not deployed",
        last_verdict=journal.last_verdict(),
        suspect_tables=tuple(name for name in journal.suspects() if followed is None or name in followed),
        unfinished_tables=state.unfinished,
        awaits_upgrade=upgrade.is_due(state, definition) and not state.is_retired,
        operation=current and report(servers, ledger, current),
    )
    return known, definition


def with_job_facts(
    servers: Servers, record: PipelineRecord, definition: Definition, known: Status
) -> tuple[Status, Observed | None]:
    """The phase stays `unknown` where only the job's progress can tell it."""
    cluster = servers.cluster_of(definition)
    stream = observe_job(cluster, record.state.job_id)
    if stream:
        latest = stream.checkpoints.latest
        known = known.but(
            job_state=stream.job.state.value,
            job_url=cluster.address.job_url(stream.job.id),
            last_checkpoint_at=latest and moment(latest.taken_at),
            last_failure=explained(stream.cause) if stream.failures else None,
        )
    return known.but(phase=_evident_phase(record, stream) or "unknown"), stream


def with_source_facts(servers: Servers, record: PipelineRecord, definition: Definition, known: Status) -> Status:
    with suppress(FlinkCdcError):
        found = known.but(held_log_bytes=held_log.size(servers, definition, record.first_server_id))
        if isinstance(definition, Program):
            return found
        return found.but(drift=drift_of(definition, servers.source(definition.source_conn_id)))
    return known if isinstance(definition, Program) else known.but(drift=None)


def _evident_phase(record: PipelineRecord, stream: Observed | None) -> str | None:
    if record.open_operation and not record.open_operation.operation.lets_the_stream_run:
        return "changing"
    if record.state.wanted == "stopped":
        return "retired" if record.state.is_retired else "stopped"
    if stream is None or not stream.job.is_alive:
        return "dead"
    return "failing" if stream.is_failing else None


def measured(
    servers: Servers,
    ledger: Ledger,
    record: PipelineRecord,
    definition: Definition,
    known: Status,
    patience: float = _PATIENCE_SECONDS,
) -> Status:
    """Flink's lag gauge is frozen when idle, so the job is timed until it passes the source's present position."""
    if not isinstance(definition, Mirror):
        return known.but(phase="streaming" if record.loaded else "unknown")
    if known.awaits_upgrade:
        return known
    started = time.monotonic()
    with CatchUp(servers, ledger) as catch_up:
        with suppress(NotCaughtUp):
            # The first proof is seen to its end, which records that the copy has ended.
            while not (catch_up.poll() or (record.loaded and catch_up.lag is not None)):
                waited = time.monotonic() - started
                if waited >= patience or (catch_up.report and catch_up.report.copies):
                    break
                time.sleep(min(0.05 + waited / 100, 1))
        lag, progress = catch_up.lag, catch_up.report
    if progress is None:
        return known.but(phase="behind" if record.loaded else "snapshot")
    known = known.but(copies=progress.copies, held_rows=progress.held, held_count=progress.held_count)
    if lag is not None:
        return known.but(phase="streaming", lag_seconds=round(lag, 2))
    # The source's clock may differ from the ledger's, but the job is behind by the time waited at least.
    age = progress.pending_since and ledger.read().now - progress.pending_since
    if progress.copies:
        return known.but(phase="snapshot", lag_seconds=age and round(max(age, 0), 2))
    return known.but(phase="behind", lag_seconds=round(max(age or 0, time.monotonic() - started), 2))
