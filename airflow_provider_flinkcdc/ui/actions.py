"""The page's buttons. Each leads to a form that has Airflow's own API trigger a DAG."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.actions import CONTROL_ACTIONS
from airflow_provider_flinkcdc.ui.paths import ROOT

_SWEEPS = "It deletes the target's rows that the source lacks"


@dataclass(frozen=True)
class Action:
    name: str
    dag: str
    """The last word of its id."""
    about: str
    deletes: str = ""
    """What it can delete. Such an action asks for the pipeline's name."""
    fields: tuple[str, ...] = ()
    """Those of the DAG's params that the form shows."""
    conf: Mapping[str, object] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return "Roll back" if self.name == "rollback" else self.name.capitalize()

    def path(self, pipeline: str) -> str:
        return f"{ROOT}/pipelines/{pipeline}/actions/{self.name}"


ACTIONS = {
    action.name: action
    for action in (
        Action(
            "deploy",
            "deploy",
            "Starts the stream, or brings it in line with its declaration.",
            "It deletes the target's rows that the declaration does not want: those outside a new `row_filter`, those"
            " that `soft_delete` kept if that is now off, and those that `existing_rows: replace` gives up.",
            ("restart",),
        ),
        Action("check", "check", "Compares the target with the source.", fields=("tables", "full")),
        Action(
            "repair",
            "check",
            "Compares every row, rewrites those that differ, and checks again.",
            f"{_SWEEPS}.",
            ("tables", "allow_deletes"),
            {"repair": True, "full": True},
        ),
        Action(
            "backfill",
            "backfill",
            "Writes the target's rows again from the source.",
            f"{_SWEEPS}, within the chosen tables and range.",
            ("tables", "where", "live", "only_differences", "max_pause", "allow_deletes"),
        ),
        Action("watch", "watch", "Runs the watch now: measures lag, looks for problems, and brings back a dead job."),
        *(
            Action(name, "control", each.about, each.deletes, each.options, {"action": name})
            for name, each in CONTROL_ACTIONS.items()
        ),
    )
}


def offered(state: PipelineState) -> list[Action]:
    """Those that make sense now. Advice may lead to the others."""
    if state.revision is None:
        names = "deploy adopt check"
    elif state.is_retired:
        names = "deploy"
    elif state.wanted == "stopped":
        names = "resume deploy backfill watch rollback resync retire"
    else:
        names = "deploy check repair backfill watch stop savepoint reconcile rollback resync retire"
    return [ACTIONS[name] for name in names.split()]
