"""The tables that the ledger's other pipelines read and write."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select, tuple_

from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.ledger.tables import operations, pipelines, revisions
from airflow_provider_flinkcdc.model.routes import Route


@dataclass(frozen=True)
class Neighbour:
    name: str
    routes: frozenset[Route]
    """Of the revision that is deployed, running or not, and of the one that is being deployed."""
    visited_targets: tuple[str, ...]
    """All that it has ever written to."""


def read_neighbours(connection: Connection, name: str) -> list[Neighbour]:
    rows = connection.execute(
        select(pipelines.c.name, pipelines.c.state, operations.c.body)
        .select_from(pipelines.outerjoin(operations, operations.c.id == pipelines.c.operation_id))
        .where(pipelines.c.name != name)
        .order_by(pipelines.c.name)
    ).all()
    states = {row.name: PipelineState.model_validate_json(row.state) for row in rows}
    wanted = [(row.name, number) for row in rows for number in _claiming_revisions(states[row.name], row.body)]
    routes: dict[str, set[Route]] = {other: set() for other in states}
    if wanted:
        chosen = tuple_(revisions.c.pipeline, revisions.c.number).in_(wanted)
        for other, body in connection.execute(select(revisions.c.pipeline, revisions.c.body).where(chosen)):
            routes[other].update(Revision.model_validate_json(body).routes)
    return [
        Neighbour(other, frozenset(routes[other]), (*state.known_targets, *state.visited_targets))
        for other, state in states.items()
    ]


def _claiming_revisions(state: PipelineState, open_operation: str | None) -> Iterator[int]:
    if state.revision and not state.is_retired:
        yield state.revision
    coming = open_operation and Operation.model_validate_json(open_operation).revision
    if coming and coming != state.revision:
        yield coming
