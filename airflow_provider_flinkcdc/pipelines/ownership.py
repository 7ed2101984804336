"""A target table has one owner, and no row travels in a circle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.neighbours import Neighbour
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.routes import Route

END_SHARING = "Retire one of the two, give one another `target`, or declare `existing_rows: keep` in both."


@dataclass(frozen=True)
class Claim:
    """The routes that a pipeline wants, and those that it has."""

    wanted: Collection[Route]
    held: Collection[Route]

    @classmethod
    def of(cls, wanted: Collection[Route], ledger: Ledger, state: PipelineState) -> Claim:
        return cls(wanted, held_routes(ledger, state))

    def problems(self, neighbours: Sequence[Neighbour]) -> list[Problem]:
        """What the pipeline does already is only warned of, so that its stream can go on."""
        return list(dict.fromkeys([*self._taken_targets(neighbours), *self._loops(neighbours)]))

    def is_free(self, neighbours: Sequence[Neighbour]) -> bool:
        return all(problem.warning for problem in self.problems(neighbours))

    def _taken_targets(self, neighbours: Sequence[Neighbour]) -> Iterator[Problem]:
        writers, written = owners(neighbours), {route.target for route in self.held}
        for route in self.wanted:
            if (owner := writers.get(route.target)) is None:
                continue
            if route.target in written:
                message = shared_with(owner, f"the target table `{route.target_name}`")
                yield Problem(message=message, fix=END_SHARING, warning=True)
            else:
                yield Problem(
                    message=f"The target table `{route.target_name}` belongs to the pipeline {owner}.",
                    fix=f"Write to another table. Or first take it out of {owner}, or retire {owner}.",
                )

    def _loops(self, neighbours: Sequence[Neighbour]) -> Iterator[Problem]:
        onward: dict[str | None, list[tuple[str, str | None]]] = defaultdict(list)
        for route in self.wanted:
            onward[route.source].append((route.target, None))
        for neighbour in neighbours:
            for route in neighbour.routes:
                onward[route.source].append((route.target, neighbour.name))
        for route in self.wanted:
            if through := _way_back(route, onward):
                yield Problem(
                    message=f"What is written to `{route.target_name}` would come back to its source through"
                    f" {', '.join(through)}: a loop, in which old values overwrite new ones without end.",
                    fix="Mirror each table in one direction only.",
                    warning=route in self.held,
                )


def held_routes(ledger: Ledger, state: PipelineState) -> frozenset[Route]:
    return frozenset(ledger.revision(state.revision).routes if state.revision and not state.is_retired else ())


def owners(neighbours: Sequence[Neighbour]) -> dict[str, str]:
    """By a table's id, another pipeline that writes it."""
    return {route.target: neighbour.name for neighbour in neighbours for route in neighbour.routes}


def shared_with(owner: str, target: str) -> str:
    return f"The pipeline {owner} writes {target} too, so neither may delete from it."


def _way_back(route: Route, onward: dict[str | None, list[tuple[str, str | None]]]) -> tuple[str, ...]:
    """The other pipelines by which the target leads to the source."""
    ways: dict[str | None, tuple[str, ...]] = {route.target: ()}
    pending = [route.target]
    while pending:
        table = pending.pop()
        for reached, name in onward.get(table, ()):
            if reached not in ways:
                ways[reached] = (*ways[table], *filter(None, [name]))
                pending.append(reached)
    return ways.get(route.source, ())
