"""Creates and alters tables. The running revision can write to those too, so the stream is not touched yet."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import AlterPhase, FinishPhase, StopPhase
from airflow_provider_flinkcdc.lifecycle import mass_delete
from airflow_provider_flinkcdc.lifecycle.actions import RunDdl
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step


def alter(step: Step[AlterPhase], seen: Seen) -> AnyStep:
    operation = step.operation
    if reason := step.reason_to_give_up(seen):
        return step.blame(reason).end(f"The stream was not touched. {step.unfinished}".strip())
    if step.phase.ddl:
        return step.do(RunDdl(), "Creating and altering tables.")
    if step.handover.load and (operation.kind == "resync" or step.state.is_retired):
        # The sweep counts again. This spares the stream a start on a source that is plainly the wrong one.
        if counting := mass_delete.counting(step, step.handover.load.to_sweep):
            return counting
        command = None if operation.kind == "resync" else "resync"
        if refusal := mass_delete.refusal(operation.deletes.counts, operation.deletes.allowed, command):
            return step.blame(refusal).end("The stream was not touched.")
    return step.enter(StopPhase() if step.handover.resume else FinishPhase())
