"""Updates that mypy must refuse. It reports an `ignore` that has nothing to ignore."""

from airflow_provider_flinkcdc.ledger.phases import StopPhase
from airflow_provider_flinkcdc.lifecycle.step import Step


def updates(step: Step[StopPhase]) -> None:
    step.state.but(job="a misspelled name")  # type: ignore[call-arg]
    step.state.marked(("orders",), needs_sweep="a wrong type")  # type: ignore[arg-type]
    step.set_state(wanted="no such state")  # type: ignore[arg-type]
    step.note(phase="stop")  # type: ignore[arg-type]
    step.track(batch_id="of another phase")  # type: ignore[call-arg]
    step.track(cancelling=True)
