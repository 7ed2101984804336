"""One step of an operation: take the lease, observe, record the intent, act once, let go."""

from __future__ import annotations

from contextlib import suppress

from airflow_provider_flinkcdc.ledger.ledger import Lease
from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import StopPhase
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord
from airflow_provider_flinkcdc.ledger.work import RowWork
from airflow_provider_flinkcdc.lifecycle.actions import RowAction
from airflow_provider_flinkcdc.lifecycle.decide import decide, decide_blind
from airflow_provider_flinkcdc.lifecycle.observe import observe
from airflow_provider_flinkcdc.lifecycle.perform import Performer
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Step
from airflow_provider_flinkcdc.model.errors import LeaseLost, Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.pipelines.kinds import Workloads


def advance(operation_id: int, performer: Performer, *, moves_rows: bool) -> bool:
    """Whether the step is one that moves rows in this process. Without `moves_rows`, such a step is not taken.

    Does nothing if the operation has ended, or another process is taking a step.
    """
    ledger = performer.workloads.ledger
    with suppress(LeaseLost), ledger.lease(operation_id) as lease:
        while lease and (current := (record := ledger.read()).open_operation):
            step, is_about_rows = next_step(performer.workloads, record, current)
            if moves_rows or not is_about_rows:
                _take(step, record, current.operation, performer, lease)
            # Decisions that need no wait follow each other at once, which shortens the stream's pause.
            if is_about_rows or step.operation.is_done or step.phase.name == current.operation.phase.name:
                return is_about_rows
    return False


def next_step(workloads: Workloads, record: PipelineRecord, current: OperationRecord) -> tuple[AnyStep, bool]:
    """And whether it moves rows, or stops the stream in order to."""
    try:
        step = decide(record.state, current.operation, observe(workloads, record, current))
    except Unreachable as outage:
        return decide_blind(record.state, current.operation, str(outage), current.abort_reason), False
    # Only a process that will go on to move the rows may stop the stream for them.
    is_pausing = isinstance(step.operation.work, RowWork) and isinstance(step.phase, StopPhase)
    is_given_up = current.abort_reason or step.operation.failure
    return step, isinstance(step.action, RowAction) or (is_pausing and not is_given_up)


def _take(step: AnyStep, record: PipelineRecord, before: Operation, performer: Performer, lease: Lease) -> None:
    if step != Step(record.state, before):
        point = step.state.restore_point
        lease.save(step.state, step.operation, point if point != record.state.restore_point else None)
    after = _act(step, record, performer, lease)
    if after != step:
        lease.save(after.state, after.operation)


def _act(step: AnyStep, record: PipelineRecord, performer: Performer, lease: Lease) -> AnyStep:
    if step.action is None:
        return step
    try:
        return performer.perform(step.action, step, record, lease).track(unreachable_since=None, outage=None)
    except (Rejected, Refused) as rejection:
        return step.track(rejections=(*step.phase.rejections[-9:], str(rejection)))
    except Unreachable as outage:
        since = step.phase.unreachable_since or record.now
        return step.track(unreachable_since=since, outage=str(outage)).wait(f"Waiting: {outage}")
