"""Which pipelines a user may see, going by the DAGs that Airflow lets them read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models.dag import DagModel
from airflow.utils.session import create_session
from sqlalchemy import select

_DAG_ID = re.compile(r"flinkcdc_(?P<name>.+)_(?P<verb>deploy|backfill|check|watch|control)")


@dataclass(frozen=True)
class Dag:
    id: str
    is_paused: bool
    is_removed: bool
    """No file defines it any more."""


class Access:
    def __init__(self, user: BaseUser) -> None:
        self._user = user
        with create_session() as session:
            self._readable = get_auth_manager().get_authorized_dag_ids(user=user, session=session)
            rows = session.execute(select(DagModel.dag_id, DagModel.is_paused, DagModel.is_stale)).all()
        self._reads_every_dag = all(dag_id in self._readable for dag_id, _, is_removed in rows if not is_removed)
        self._dags: defaultdict[str, dict[str, Dag]] = defaultdict(dict)
        for dag_id, is_paused, is_removed in rows:
            if found := _DAG_ID.fullmatch(dag_id):
                self._dags[found["name"]][found["verb"]] = Dag(dag_id, is_paused, is_removed)

    def dags(self, name: str) -> dict[str, Dag]:
        """Those that can be run, by their last word."""
        return {verb: dag for verb, dag in self._dags.get(name, {}).items() if not dag.is_removed}

    def may_trigger(self, dag: Dag) -> bool:
        """Only for how a button looks: Airflow's API decides when it is pressed."""
        details = DagDetails(id=dag.id, team_name=DagModel.get_team_name(dag.id))
        return get_auth_manager().is_authorized_dag(
            method="POST", access_entity=DagAccessEntity.RUN, details=details, user=self._user
        )

    def is_declared(self, name: str) -> bool:
        """Whether `pipeline_dags` has made its DAGs, so that it exists before the ledger knows of it."""
        return {"deploy", "watch"} <= self.dags(name).keys()

    def declared(self) -> set[str]:
        return set(filter(self.is_declared, self._dags))

    def visible(self, names: Iterable[str]) -> set[str]:
        """It takes all of a pipeline's DAGs but its control DAG, which few need be granted.

        One without any has no known owner, and so takes every DAG there is.
        """
        seen, unowned = set(), {}
        for name in names:
            dags = self.dags(name) or self._dags.get(name, {})
            if needed := [dag for verb, dag in dags.items() if verb != "control"]:
                if all(dag.id in self._readable for dag in needed):
                    seen.add(name)
            elif self._reads_every_dag:
                unowned[f"flinkcdc_{name}_deploy"] = name
        if unowned:
            # A user who was granted today's DAGs one by one has not been granted this one.
            allowed = get_auth_manager().filter_authorized_dag_ids(dag_ids=set(unowned), user=self._user)
            seen |= {name for dag_id, name in unowned.items() if dag_id in allowed}
        return seen
