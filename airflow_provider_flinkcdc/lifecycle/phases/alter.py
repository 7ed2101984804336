"""Creates and alters tables. The running revision can write to those too, so the stream is not touched yet."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import AlterPhase, FinishPhase, StopPhase
from airflow_provider_flinkcdc.lifecycle import mass_delete
from airflow_provider_flinkcdc.lifecycle.actions import RunDdl
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.names import among


def alter(step: Step[AlterPhase], seen: Seen) -> AnyStep:
    operation = step.operation
    if reason := step.reason_to_give_up(seen):
        return step.blame(reason).end(f"The stream was not touched. {step.unfinished}".strip())
    if step.phase.ddl:
        return step.do(RunDdl(), "Creating and altering tables.")
    if load := step.handover.load:
        # The sweep counts again. This spares the stream a start on a source that is plainly the wrong one.
        # The job itself replaces the rows of a table with no key, so those are always counted first.
        is_afresh = operation.kind == "resync" or step.state.is_retired
        if counting := mass_delete.counting(
            step, load.to_sweep if is_afresh else among(load.to_sweep, step.traits.keyless)
        ):
            return counting
        command = None if operation.kind == "resync" else "resync"
        if refusal := mass_delete.refusal(operation.deletes.counts, operation.deletes.allowed, command):
            return step.blame(refusal).end("The stream was not touched.")
    return step.enter(StopPhase() if step.handover.resume else FinishPhase())
