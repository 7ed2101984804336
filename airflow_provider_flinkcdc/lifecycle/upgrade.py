"""Replaces the generated SQL that release 0.1.0 ran for a mirror. That job can be stopped, but never started again."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import AlterPhase, FinishPhase, SlicePhase, StopPhase
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, SomePhase, Step
from airflow_provider_flinkcdc.model.advice import UPGRADE
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.names import among


def is_due(state: PipelineState, definition: Definition | None) -> bool:
    return bool(state.earlier_job and definition and definition.mirrored_names)


def require_done(state: PipelineState, definition: Definition | None, error: type[FlinkCdcError] = Refused) -> None:
    if definition and is_due(state, definition):
        raise error(f"{definition.name}: this needs a newer job. {UPGRADE}")


def is_awaited(step: AnyStep) -> bool:
    """The operation runs on a mirror that awaits its upgrade, and nobody has tried the new job on its behalf."""
    return step.state.earlier_job is not None and step.traits.backfills and not step.handover.upgrades


def giving_way(step: AnyStep, seen: Seen) -> AnyStep | None:
    """Ends such an operation before it stops the earlier job for work, or waits for a report that it cannot give."""
    state, operation = step.state, step.operation
    phase = step.phase
    untouched = isinstance(phase, AlterPhase) or (
        isinstance(phase, StopPhase) and not (phase.has_asked or operation.savepoint)
    )
    would_stop = untouched and step.handover.resume and seen.live_stream
    would_wait = isinstance(phase, SlicePhase) or (
        isinstance(phase, FinishPhase) and state.wanted == "running" and state.unfinished
    )
    if not (is_awaited(step) and (would_stop or would_wait)):
        return None
    return step.blame(f"The {operation.kind} needs a newer job to go on.").end(UPGRADE)


def with_unfinished_tables(step: Step[SomePhase], seen: Seen) -> Step[SomePhase]:
    """Before a job goes on from the earlier one's state: what that may have left wrong."""
    earlier, point, operation = step.state.earlier_job, step.state.restore_point, step.operation
    if earlier is None or not operation.traits.backfills:
        return step
    tables = step.handover.previous_tables
    if not seen.loaded:
        # Its snapshot may have begun anew, and then missed the deletion of rows that it had copied.
        step = step.must_sweep(tables).must_backfill(among(tables, earlier.inexact))
    if operation.traits.overwrites and point and point.kind == "checkpoint":
        # What its sinks had yet to commit is in state that the new ones do not claim.
        step = step.must_backfill(tables)
    return step
