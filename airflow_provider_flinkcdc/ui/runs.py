"""What the page reads of a pipeline's DAGs: their forms, and the runs that somebody is waiting for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_provider_flinkcdc.ui.access import Dag
from airflow_provider_flinkcdc.ui.actions import ACTIONS
from airflow_provider_flinkcdc.ui.paths import AIRFLOW_ROOT

_MOST_RUNS = 5
_TASK = re.compile(r"DAG ([\w.-]+), run (.+), task .+")


@dataclass(frozen=True)
class Run:
    label: str
    state: str
    user: str | None
    path: str


def run_path(dag_id: str, run_id: str) -> str:
    return f"{AIRFLOW_ROOT}/dags/{dag_id}/runs/{quote(run_id, safe='')}"


def run_of(caller: str) -> tuple[str, str] | None:
    """The DAG's id and the run's path, if the caller is a task."""
    found = _TASK.fullmatch(caller)
    return (found[1], run_path(found[1], found[2])) if found else None


def runs_under_way(dags: Mapping[str, Dag]) -> list[Run]:
    """A run is queued for a while before the ledger hears of it."""
    verbs = {dag.id: verb for verb, dag in dags.items()}
    asked_for = DagRun.dag_id.in_(verbs), DagRun.state.in_(["queued", "running"]), DagRun.run_type == "manual"
    query = select(DagRun.dag_id, DagRun.run_id, DagRun.state, DagRun.conf, DagRun.triggering_user_name)
    with create_session() as session:
        rows = session.execute(query.where(*asked_for).order_by(DagRun.id).limit(_MOST_RUNS)).all()
    return [
        Run(_label(verbs[dag_id], conf or {}), state, user, run_path(dag_id, run_id))
        for dag_id, run_id, state, conf, user in rows
    ]


def _label(verb: str, conf: dict[str, Any]) -> str:
    name = "repair" if conf.get("repair") else str(conf.get("action", verb))
    return ACTIONS[name].label if name in ACTIONS and ACTIONS[name].dag == verb else verb.capitalize()


def params_of(dag: Dag) -> dict[str, dict[str, Any]]:
    """Each one's `value`, `description` and `schema`."""
    with create_session() as session:
        stored = SerializedDagModel.get_dag(dag.id, session=session)
        return {name: stored.params.get_param(name).dump() for name in stored.params} if stored else {}
