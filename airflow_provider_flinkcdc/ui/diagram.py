"""Lays out a pipeline's tables, from source to target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.ui.words import count

_MOST_TARGETS = 12
_MOST_SOURCES = 4
"""Of one target."""
_ORDER = {"fail": 0, "unfinished": 1, "inconclusive": 2}


@dataclass(frozen=True)
class Route:
    """All that feeds one target."""

    sources: tuple[str, ...]
    target: str
    columns: tuple[str, ...] = ()
    """What becomes of those that are not copied as they are."""
    note: str = ""
    verdict: str | None = None


@dataclass(frozen=True)
class Diagram:
    routes: list[Route]
    """All of them, worst first."""
    sources: list[tuple[str, float]]
    """Those that are drawn, each with its row."""
    targets: list[tuple[Route, float]]
    edges: list[tuple[float, float, str | None]]
    rows: int


def diagram_of(definition: Definition, verdicts: Mapping[str, str]) -> Diagram:
    routes = sorted(_routes(definition, verdicts), key=lambda route: _ORDER.get(route.verdict or "", len(_ORDER)))
    rows: dict[str, float] = {}
    targets, edges, used = [], [], 0
    for route in routes[:_MOST_TARGETS]:
        drawn = list(route.sources)
        if len(drawn) > _MOST_SOURCES:
            drawn[_MOST_SOURCES - 1 :] = [f"{len(drawn) - _MOST_SOURCES + 1} more for {route.target}"]
        new = [source for source in drawn if source not in rows]
        rows |= {source: used + at for at, source in enumerate(new)}
        height = max(len(new), 1)
        row = used + (height - 1) / 2
        targets.append((route, row))
        edges += [(rows[source], row, route.verdict) for source in drawn]
        used += height
    return Diagram(routes, list(rows.items()), targets, edges, used)


def _routes(definition: Definition, verdicts: Mapping[str, str]) -> list[Route]:
    if isinstance(definition, Mirror):
        return [_mirrored(target, tables, verdicts) for target, tables in definition.by_target.items()]
    return [
        Route(
            tuple(dict.fromkeys(source.name for source in flow.sources)),
            flow.sink.name,
            note="joined or aggregated" if flow.combines else "",
            verdict=verdicts.get(flow.sink.name),
        )
        for flow in definition.flows
    ]


def _mirrored(target: str, shards: Sequence[MirroredTable], verdicts: Mapping[str, str]) -> Route:
    table = shards[0]
    changes = [f"{column} is left out" for column in table.excluded]
    changes += [f"{column} becomes {name}" for column, name in table.renamed]
    changes += [f"{column} is hashed" for column in table.hashed]
    changes += [f"{column} is masked" for column, _ in table.masked]
    kinds = {"left out": table.excluded, "renamed": table.renamed, "hashed": table.hashed, "masked": table.masked}
    parts = [count(len(table.columns), "column"), *(f"{len(each)} {kind}" for kind, each in kinds.items() if each)]
    # A shard that was never checked keeps the others from speaking for the target.
    found = [verdicts.get(shard.name) for shard in shards]
    verdict = next((each for each in (*_ORDER, None) if each in found), "pass")
    return Route(tuple(shard.name for shard in shards), target, tuple(changes), ", ".join(parts), verdict)
