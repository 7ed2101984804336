"""Lays out a pipeline's tables, from source to target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.definition import Link

_MOST_TARGETS = 12
_MOST_SOURCES = 4
"""Of one target."""
_ORDER = {"fail": 0, "unfinished": 1, "inconclusive": 2}


@dataclass(frozen=True)
class Route(Link):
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
    judged = (Route(**vars(link), verdict=_verdict(link, verdicts)) for link in definition.links)
    routes = sorted(judged, key=lambda route: _ORDER.get(route.verdict or "", len(_ORDER)))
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


def _verdict(link: Link, verdicts: Mapping[str, str]) -> str | None:
    # A shard that was never checked keeps the others from speaking for the target.
    found = [verdicts.get(name) for name in link.checked_as]
    return next((each for each in (*_ORDER, None) if each in found), "pass")
