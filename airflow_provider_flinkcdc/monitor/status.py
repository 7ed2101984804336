"""How a pipeline is doing."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Literal

from airflow_provider_flinkcdc.ledger.journal import Journal, moment
from airflow_provider_flinkcdc.ledger.operation import BackfillRun, Operation
from airflow_provider_flinkcdc.ledger.phases import AlterPhase, SlicePhase
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord
from airflow_provider_flinkcdc.ledger.work import Batch
from airflow_provider_flinkcdc.lifecycle import mass_delete, upgrade
from airflow_provider_flinkcdc.lifecycle.causes import explained
from airflow_provider_flinkcdc.lifecycle.stale import stale_tables
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, NotCaughtUp
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.names import joined
from airflow_provider_flinkcdc.model.results import BackfillProgress, OperationReport, Status
from airflow_provider_flinkcdc.monitor.catch_up import CatchUp
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload, Workloads
from airflow_provider_flinkcdc.pipelines.stream import observe_job

_PATIENCE_SECONDS = 3


def report(workloads: Workloads, record: OperationRecord) -> OperationReport:
    operation = record.operation
    job_url = None
    if operation.host and operation.job_id:
        # An old revision's connection may be gone.
        with suppress(DeclarationError):
            runtime = workloads.servers.runtime(workloads.ledger.revision(operation.host).definition.flink_conn_id)
            job_url = runtime.job_url(operation.job_id)
    return OperationReport(
        pipeline=workloads.ledger.name,
        id=record.id,
        kind=operation.kind,
        state="open" if record.is_open else "failed" if operation.failure else "succeeded",
        message=operation.message,
        outage=operation.phase.outage,
        changed=bool(record.id),
        caller=operation.caller,
        revision=operation.revision,
        job_id=operation.job_id,
        job_url=job_url,
        savepoint=operation.savepoint,
        warnings=operation.warnings,
        progress=operation.backfill and _progress(operation.backfill),
        pause_seconds=operation.tally.longest_pause and round(operation.tally.longest_pause, 2),
        is_lasting=_is_lasting(operation),
        driver=_driver(operation),
        started_at=moment(record.started_at),
        finished_at=None if record.finished_at is None else moment(record.finished_at),
    )


def _is_lasting(operation: Operation) -> bool:
    lacks_consent = mass_delete.refusal(operation.deletes.counts, operation.deletes.allowed)
    # Another resync would begin its copy anew, where the watch goes on with this one's.
    return bool(operation.failure and (operation.handover.going_back or lacks_consent or operation.kind == "resync"))


def _driver(operation: Operation) -> Literal["triggerer", "either", "same"]:
    if isinstance(operation.phase, SlicePhase) and isinstance(operation.work, Batch):
        return "triggerer"
    is_flowing = operation.phase.lets_the_stream_run or isinstance(operation.phase, AlterPhase | SlicePhase)
    return "either" if is_flowing and not operation.work else "same"


def _progress(run: BackfillRun) -> BackfillProgress:
    return BackfillProgress(
        rows_copied=run.rows_copied,
        rows_expected=run.rows_expected or None,
        slices=run.slices,
        seconds_left=None if run.seconds_left is None else round(run.seconds_left, 1),
        longest_pause_seconds=round(run.longest_pause, 1),
    )


def status(workloads: Workloads, journal: Journal) -> Status:
    record = workloads.ledger.read()
    known, workload = recorded(workloads, journal, record)
    if workload is None:
        return known
    known = with_source_facts(record, workload, known)
    known, _ = with_job_facts(record, workload, known)
    return measured(workloads, record, workload, known) if known.phase == "unknown" else known


def recorded(workloads: Workloads, journal: Journal, record: PipelineRecord) -> tuple[Status, AnyWorkload | None]:
    """What the ledger alone knows."""
    state, current = record.state, record.open_operation
    number = state.revision or (current and current.operation.revision)
    definition = workloads.ledger.revision(number).definition if number else None
    followed = definition.mirrored_names if definition else ()
    known = Status(
        pipeline=record.name,
        wanted=state.wanted,
        job_id=state.job_id,
        job_state=None,
        revision=state.revision,
        phase="unknown" if number else "not deployed",
        last_verdict=journal.last_verdict(),
        suspect_tables=tuple(name for name in journal.suspects() if not followed or name in followed),
        unfinished_tables=state.unfinished,
        awaits_upgrade=upgrade.is_due(state, definition) and not state.is_retired,
        operation=current and report(workloads, current),
    )
    return known, workloads.of(definition) if definition else None


def with_job_facts(record: PipelineRecord, workload: AnyWorkload, known: Status) -> tuple[Status, Observed | None]:
    """The phase stays `unknown` where only the job's progress can tell it."""
    runtime = workload.runtime
    stream = observe_job(runtime, record.state.job_id)
    if stream:
        latest = stream.checkpoints.latest
        known = known.but(
            job_state=stream.job.state.value,
            job_url=runtime.job_url(stream.job.id),
            last_checkpoint_at=moment(latest.taken_at) if latest else None,
            last_failure=explained(stream.cause) if stream.failures or stream.job.obstacle else None,
        )
    return known.but(phase=_evident_phase(record, stream) or "unknown"), stream


def with_source_facts(record: PipelineRecord, workload: AnyWorkload, known: Status) -> Status:
    with suppress(FlinkCdcError):
        sizes = [size for slot in workload.slots(record.first_server_id) if (size := slot.held_bytes()) is not None]
        return known.but(held_log_bytes=max(sizes, default=None), drift=workload.drift())
    return known.but(drift=None) if workload.definition.mirrored_names else known


def with_progress(record: PipelineRecord, workload: AnyWorkload, known: Status, progress: JobReport) -> Status:
    unfinished = joined(known.unfinished_tables, tuple(stale_tables(record.state, workload, progress)))
    return known.but(
        copies=progress.copies, held_rows=progress.held, held_count=progress.held_count, unfinished_tables=unfinished
    )


def _evident_phase(
    record: PipelineRecord, stream: Observed | None
) -> Literal["changing", "retired", "stopped", "dead", "failing"] | None:
    if record.open_operation and not record.open_operation.operation.phase.lets_the_stream_run:
        return "changing"
    if record.state.wanted == "stopped":
        return "retired" if record.state.is_retired else "stopped"
    if stream is None or not stream.job.is_alive:
        return "dead"
    return "failing" if stream.is_failing else None


def measured(
    workloads: Workloads,
    record: PipelineRecord,
    workload: AnyWorkload,
    known: Status,
    patience: float = _PATIENCE_SECONDS,
) -> Status:
    """Flink's lag gauge is frozen when idle, so the job is timed until it passes the source's present position."""
    if not workload.reports_progress:
        return known.but(phase="streaming" if record.loaded else "unknown")
    if known.awaits_upgrade:
        return known
    started = time.monotonic()
    with CatchUp(workloads) as catch_up:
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
    known = with_progress(record, workload, known, progress)
    if lag is not None:
        return known.but(phase="streaming", lag_seconds=round(lag, 2))
    # The source's clock may differ from the ledger's, but the job is behind by the time waited at least.
    age = progress.pending_since and workloads.ledger.read().now - progress.pending_since
    if progress.copies:
        return known.but(phase="snapshot", lag_seconds=age and round(max(age, 0), 2))
    return known.but(phase="behind", lag_seconds=round(max(age or 0, time.monotonic() - started), 2))
