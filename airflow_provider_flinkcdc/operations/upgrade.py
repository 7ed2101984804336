"""Replaces the generated SQL that release 0.1.0 ran for a mirror. That job can be stopped, but never started again."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.records import PipelineState
from airflow_provider_flinkcdc.model.advice import UPGRADE
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.operations.steps import Seen, Step, among

CHANGE = "Replace the job of release 0.1.0."


def is_due(state: PipelineState, definition: Definition | None) -> bool:
    return state.earlier_job is not None and isinstance(definition, Mirror)


def require_done(state: PipelineState, definition: Definition | None, error: type[FlinkCdcError] = Refused) -> None:
    if definition and is_due(state, definition):
        raise error(f"{definition.name}: this needs a newer job. {UPGRADE}")


def is_awaited(step: Step) -> bool:
    """The operation runs on a mirror that awaits its upgrade, and nobody has tried the new job on its behalf."""
    return step.state.earlier_job is not None and step.operation.traits.refills and not step.operation.upgrades


def giving_way(step: Step, seen: Seen) -> Step | None:
    """Ends such an operation before it stops the earlier job for work, or waits for a report that it cannot give."""
    state, operation = step.state, step.operation
    untouched = operation.phase == "alter" or (
        operation.phase == "stop" and not (operation.trigger_id or operation.cancelling or operation.savepoint)
    )
    would_stop = untouched and operation.resume and seen.stream is not None and seen.stream.job.is_alive
    would_wait = operation.phase == "slice" or (
        operation.phase == "sweep" and state.wanted == "running" and bool(state.unfinished)
    )
    if not (is_awaited(step) and (would_stop or would_wait)):
        return None
    return step.blame(f"The {operation.kind} needs a newer job to go on.").finish(UPGRADE)


def with_doubts(step: Step, seen: Seen) -> Step:
    """Before a job goes on from the earlier one's state: what that may have left wrong."""
    earlier, point, operation = step.state.earlier_job, step.state.restore_point, step.operation
    if earlier is None or not operation.traits.refills:
        return step
    tables = operation.previous_tables
    if not seen.loaded:
        # Its snapshot may have begun anew, and then missed the deletion of rows that it had copied.
        step = step.to_sweep(tables).to_refill(among(tables, earlier.inexact))
    if operation.traits.overwrites and point and point.kind == "checkpoint":
        # What its sinks had yet to commit is in state that the new ones do not claim.
        step = step.to_refill(tables)
    return step
