"""Records the state that the stream can go on from."""

from __future__ import annotations

from typing import Literal

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.lifecycle.actions import MarkLog
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, SomePhase, Step
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.names import joined
from airflow_provider_flinkcdc.model.results import RestorePoint

PATIENCE_SECONDS = 15
"""How long a restarting job is given to settle, and a stopped one to end."""


def record_state(
    step: Step[SomePhase], path: str, kind: Literal["savepoint", "checkpoint"], taken_at: float
) -> Step[SomePhase]:
    state, operation = step.state, step.operation
    ran = operation.revision if step.handover.lost_while_starting else state.revision
    point = RestorePoint(path=path, kind=kind, job_id=state.job_id or "", revision=ran or 0, taken_at=moment(taken_at))
    if kind == "savepoint":
        step = step.set_state(savepoints=joined(state.savepoints, (path,)), saved_at=taken_at)
    return step.set_state(restore_point=point).note(savepoint=path if kind == "savepoint" else None)


def take_over_last_checkpoint(step: Step[SomePhase], stream: Observed) -> Step[SomePhase]:
    if latest := stream.checkpoints.latest:
        step = record_state(step, latest.path, "savepoint" if latest.is_savepoint else "checkpoint", latest.taken_at)
    return step.at_newest_state()


def take_over_found(step: Step[SomePhase], found: RestorePoint) -> Step[SomePhase]:
    return record_state(step, found.path, found.kind, found.taken_at.timestamp())


def mark_log(step: AnyStep, seen: Seen) -> AnyStep:
    """A source that cannot be asked must not keep the stream from stopping."""
    if step.reason_to_give_up(seen) or out_of_patience(step, seen):
        return step.hand_over(marking_log=False).enter(step.phase.anew())
    return step.do(MarkLog(), "Noting how far the source's log has been read.")


def out_of_patience(step: AnyStep, seen: Seen) -> bool:
    return seen.now - (step.phase.since or 0) > PATIENCE_SECONDS
