"""What the control DAG can do, in the words of its form and of the page."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.model.requests import (
    Adopt,
    Reconcile,
    Request,
    Resume,
    Resync,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)


@dataclass(frozen=True)
class ControlAction:
    request: type[Request]
    about: str
    deletes: str = ""
    """What it can delete. Such an action asks for the pipeline's name."""
    options: tuple[str, ...] = ()
    starts_the_stream: bool = False
    hours: int = 1
    """Its task's timeout."""


CONTROL_ACTIONS = {
    "stop": ControlAction(Stop, "Stops the stream with a savepoint. Resume it before the source purges its log."),
    "resume": ControlAction(
        Resume,
        "Starts the deployed revision where it stopped. Edits of the declaration wait for a deploy.",
        starts_the_stream=True,
    ),
    "savepoint": ControlAction(Savepoint, "Saves the stream's place, and leaves it running."),
    "reconcile": ControlAction(
        Reconcile, "Does now what the watch would: finishes what was left, and revives the job."
    ),
    "rollback": ControlAction(
        Rollback,
        "Runs an earlier revision again, from the newest state. It undoes no writes.",
        "It deletes the target's rows that the earlier revision's `row_filter` leaves out.",
        ("to",),
        starts_the_stream=True,
    ),
    "resync": ControlAction(
        Resync,
        "Deploys the declaration from empty state, and copies every table again.",
        "It deletes the target's rows that the source lacks.",
        ("allow_deletes", "sinks_are_empty"),
        starts_the_stream=True,
        hours=24,
    ),
    "retire": ControlAction(
        Retire,
        "Stops the stream for good. The target keeps its rows.",
        "It deletes the stream's place in the log, and any replication slot. A later deploy copies everything again.",
    ),
    "adopt": ControlAction(
        Adopt,
        "Takes over a job that was started by hand, and goes on from its state with the declared one.",
        options=("job_id",),
        starts_the_stream=True,
    ),
}
