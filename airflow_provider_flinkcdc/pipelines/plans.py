"""What the planners of all kinds have in common."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.phases import Ddl
from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.state import Exposure
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.definition import BaseDefinition
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Rejected
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.results import Plan, Problem
from airflow_provider_flinkcdc.pipelines.ownership import Claim

PAUSE = "The stream pauses for a few seconds, and goes on from a savepoint."

DeployAction = Literal["start", "nothing", "redeploy", "resume"]


@dataclass(frozen=True)
class PlanOptions:
    restart: bool = False
    resync: bool = False
    sinks_are_empty: bool = False
    adopting: bool = False
    """A job that is to be taken over has filled the target."""
    back_to: Revision | None = None
    follows: Revision | None = None
    """The deployed one, where nobody asked for this deploy."""


@dataclass(frozen=True)
class Planned:
    plan: Plan
    definition: Definition
    revision: Revision | None
    """Unless the deployed one will do."""
    load: Load | None
    targets: tuple[str, ...]
    """What becomes the pipeline's own to write."""
    visited: tuple[str, ...] = ()
    """All that it will write, whoever's rows that holds."""
    emptied: tuple[str, ...] = ()
    ddl: tuple[Ddl, ...] = ()
    leaving: int | None = None
    exposures: tuple[Exposure, ...] = ()
    claim: Claim | None = None
    warnings: tuple[str, ...] = ()
    """For the operation's report, beside the plan's problems."""


def action_for(stream: Observed | None, *, changed: bool, fresh: bool) -> DeployAction:
    if fresh:
        return "start"
    if stream is None:
        return "resume"
    return "redeploy" if changed or stream.is_failing else "nothing"


def new_revision(
    ledger: Ledger, definition: Definition, fingerprint: str, changes: tuple[str, ...], back_to: Revision | None
) -> Revision:
    return Revision(
        number=ledger.next_revision_number(),
        definition=definition,
        fingerprint=fingerprint,
        changes=(f"Roll back to revision {back_to.number}.", *changes) if back_to else changes,
        rollback_to=back_to.number if back_to else None,
    )


def other_kind(deployed: Definition) -> Problem:
    message = f"It is deployed as a {deployed.kind} pipeline, whose state a job of another kind cannot restore."
    return Problem(message=message, fix=RESYNC)


def unplannable(rejection: Rejected) -> Problem:
    return Problem(message=f"Flink cannot plan the job: {rejection}", fix="Nothing was changed.")


def only_warnings(problems: list[Problem]) -> bool:
    return all(problem.warning for problem in problems)


def refuse_for(name: str, problems: Iterable[Problem]) -> None:
    """Unless they are all warnings."""
    if obstacles := [problem for problem in problems if not problem.warning]:
        error = DeclarationError if any(problem.in_declaration for problem in obstacles) else Refused
        raise error("\n- ".join([f"{name}: refused, and nothing was changed.", *map(str, obstacles)]))


def setting_changes(old: BaseDefinition, new: BaseDefinition, settings: tuple[str, ...]) -> list[str]:
    values = [(setting, getattr(old, setting), getattr(new, setting)) for setting in settings]
    earlier, later = dict(old.cluster_options), dict(new.cluster_options)
    if old.flink_conn_id == new.flink_conn_id:
        values += [(option, earlier.get(option), later.get(option)) for option in earlier | later]
    return [f"Change {name} from {was} to {now}." for name, was, now in values if was != now]
