"""Removes the savepoints beyond `keep_savepoints`, once the clusters of ended jobs are gone."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import DisposePhase, Done
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle import spent_clusters
from airflow_provider_flinkcdc.lifecycle.actions import Dispose
from airflow_provider_flinkcdc.lifecycle.step import SUBMIT_ATTEMPTS, AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.advice import sentence


def surplus_savepoints(state: PipelineState, operation: Operation) -> tuple[str, ...]:
    if operation.failure:
        return ()
    needed = (state.restored_from, state.restore_point and state.restore_point.path)
    return tuple(path for path in state.savepoints[: -operation.rules.keep_savepoints] if path not in needed)


def tidying_up(step: AnyStep, seen: Seen) -> AnyStep:
    """For an operation that is otherwise done."""
    if not (surplus_savepoints(step.state, step.operation) or spent_clusters.to_remove(step, seen)):
        return step
    return step.enter(DisposePhase(outcome=step.operation.message))


def dispose(step: Step[DisposePhase], seen: Seen) -> AnyStep:
    """Never fails the operation: what stays is tried again after the next one."""
    operation = step.operation
    untried = surplus_savepoints(step.state, operation)[len(step.phase.rejections) :]
    if untried and len(step.phase.rejections) < SUBMIT_ATTEMPTS and not (step.phase.outage or seen.abort_reason):
        return step.do(Dispose(untried[0]), "Disposing of old savepoints.")
    given_up = seen.abort_reason if untried else None
    return leave_savepoints(step, step.phase.outage or next(iter(step.phase.rejections), given_up))


def leave_savepoints(step: Step[DisposePhase], fault: str | None) -> AnyStep:
    operation = step.operation
    if fault:
        left = "savepoint" if surplus_savepoints(step.state, operation) else "cluster"
        step = step.warn(f"An old {left} was not disposed of: {sentence(fault)}")
    return step.enter(Done()).wait(step.phase.outcome or operation.goal)
