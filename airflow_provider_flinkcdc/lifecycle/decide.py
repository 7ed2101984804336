"""The one state machine. Pure, so that any process can take the next step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import (
    AlterPhase,
    DisposePhase,
    FinishPhase,
    Phase,
    SavepointPhase,
    SlicePhase,
    StartPhase,
    StopPhase,
    UndoPhase,
    VerifyPhase,
    WorkPhase,
)
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle import spent_clusters, upgrade
from airflow_provider_flinkcdc.lifecycle.actions import Cancel
from airflow_provider_flinkcdc.lifecycle.phases.alter import alter
from airflow_provider_flinkcdc.lifecycle.phases.dispose import dispose, leave_savepoints, tidying_up
from airflow_provider_flinkcdc.lifecycle.phases.finish import finish
from airflow_provider_flinkcdc.lifecycle.phases.savepoint import savepoint
from airflow_provider_flinkcdc.lifecycle.phases.slice import between_slices
from airflow_provider_flinkcdc.lifecycle.phases.start import start
from airflow_provider_flinkcdc.lifecycle.phases.stop import stop
from airflow_provider_flinkcdc.lifecycle.phases.undo import undo
from airflow_provider_flinkcdc.lifecycle.phases.verify import verify
from airflow_provider_flinkcdc.lifecycle.phases.work import work
from airflow_provider_flinkcdc.lifecycle.restore_points import mark_log
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.flink_jobs import Job
from airflow_provider_flinkcdc.model.names import joined

_PHASES: dict[type[Phase], Callable[[Step[Any], Seen], AnyStep]] = {
    AlterPhase: alter,
    SavepointPhase: savepoint,
    SlicePhase: between_slices,
    StopPhase: stop,
    WorkPhase: work,
    StartPhase: start,
    VerifyPhase: verify,
    UndoPhase: undo,
    FinishPhase: finish,
    DisposePhase: dispose,
}


def decide(state: PipelineState, operation: Operation, seen: Seen) -> AnyStep:
    step: AnyStep = Step(state, operation)
    if operation.phase.unreachable_since is None:
        step = step.track(outage=None)
    if seen.late_jobs:
        return _clear_away(step, seen.late_jobs[0])
    for job_id in spent_clusters.to_remove(step, seen):
        return spent_clusters.remove(step, seen, job_id)
    if operation.handover.removing_since:
        step = step.hand_over(removing_since=None)
    if operation.phase.since is None:
        step = step.track(since=seen.now)
    if operation.handover.marking_log:
        return mark_log(step, seen)
    step = upgrade.giving_way(step, seen) or _PHASES[type(operation.phase)](step, seen)
    if step.operation.is_done and _stream_died(state, operation, seen):
        return _bring_back(step.note(failure=operation.failure))
    return tidying_up(step, seen) if step.operation.is_done and not isinstance(operation.phase, DisposePhase) else step


def decide_blind(state: PipelineState, operation: Operation, outage: str, abort_reason: str | None) -> AnyStep:
    """While the cluster does not answer, an operation can end only if it has nothing asked of the stream."""
    step: AnyStep = Step(state, operation)
    phase = operation.phase
    if isinstance(phase, DisposePhase):
        return leave_savepoints(step.during(DisposePhase), outage)
    untouched = (
        isinstance(phase, AlterPhase | SavepointPhase | SlicePhase | FinishPhase)
        or (isinstance(phase, StopPhase) and not phase.has_asked)
        or (isinstance(phase, WorkPhase) and not state.job_ended)
    )
    if abort_reason and untouched:
        step = step.blame(f"{abort_reason} {sentence(outage)}")
        return step.end(f"The stream is left as it is. {step.unfinished}".strip())
    return step.track(outage=outage).wait(f"Waiting: {outage}")


def _stream_died(state: PipelineState, operation: Operation, seen: Seen) -> bool:
    """In a phase that leaves it running, which may be taken up long after. Only a savepoint promises no job."""
    repairs_beside_it = operation.kind == "repair" and isinstance(operation.phase, WorkPhase) and state.revision
    runs = operation.phase.lets_the_stream_run or bool(repairs_beside_it)
    expected = runs and state.wanted == "running" and operation.kind != "savepoint"
    has_given_up = operation.failure and isinstance(operation.phase, DisposePhase)
    return expected and not (seen.live_stream or has_given_up)


def _bring_back(step: AnyStep) -> AnyStep:
    if step.operation.kind == "reconcile":
        step = step.note(goal="Brought the stream back.")
    warning = f"Job {step.state.job_id} ended during the {step.operation.kind}."
    return step.warn(warning).note(savepoint=None).hand_over(resume=True).enter(StopPhase()).wait(warning)


def _clear_away(step: AnyStep, late: Job) -> AnyStep:
    """It may have written old values over new ones, and brought back rows that were deleted."""
    tables = joined(step.handover.tables, step.handover.previous_tables)
    step = step.must_sweep(tables).must_backfill(tables)
    if isinstance(step.phase, DisposePhase):
        step = step.enter(FinishPhase())
    if late.is_alive:
        return step.abandon(late.id).do(Cancel(late.id), f"Cancelling job {late.id}, which was given up earlier.")
    then = "so every table is backfilled" if step.traits.backfills else "and may have written old values"
    return step.saw_end_of(late.id).warn(f"Job {late.id} ran after it had been given up, {then}.")
