"""A pipeline's revisions, each with what it changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from itertools import islice
from typing import Any, Literal

from airflow_provider_flinkcdc.ledger.fleet import Overview
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.results import RevisionSummary

_MOST_LINES = 300
# Digests and counters, which tell a reader nothing.
_DERIVED = {"name", "source_identity", "target_identity", "flows", "tables"}


@dataclass(frozen=True)
class RevisionView:
    summary: RevisionSummary
    fate: Literal["deployed", "replaced", "being deployed", "not kept"]
    base: int | None
    """The one that ran before it."""
    diff: list[str]
    is_cut: bool


def revision_views(ledger: Ledger, overview: Overview, summaries: Sequence[RevisionSummary]) -> list[RevisionView]:
    state, record = overview.state, overview.operation
    ran = [*state.earlier_revisions, *filter(None, [state.revision])]
    fates: dict[int | None, Any] = {record.operation.revision: "being deployed"} if record and record.is_open else {}
    fates |= dict.fromkeys(ran, "replaced") | {state.revision: "deployed"}
    bases = {each.number: max((number for number in ran if number < each.number), default=None) for each in summaries}
    needed = {*bases, *filter(None, bases.values())}
    outlines = {number: _outline(ledger.revision(number).definition) for number in needed}
    views = []
    for summary in summaries:
        base = bases[summary.number]
        lines = unified_diff(outlines[base] if base else [], outlines[summary.number], n=2, lineterm="")
        # Past the two names of files, and the place of the first hunk.
        diff = list(islice(lines, 3, 3 + _MOST_LINES + 1))
        fate = fates.get(summary.number, "not kept")
        views.append(RevisionView(summary, fate, base, diff[:_MOST_LINES], len(diff) > _MOST_LINES))
    return views


def _outline(definition: Definition) -> list[str]:
    """Each line names its table, so that it can be read out of context."""
    lines = list(_lines("", definition.model_dump(mode="json", exclude=_DERIVED)))
    for table, settings, types in definition.table_outlines():
        lines += _lines(f"table {table}, ", settings)
        lines += [f"column {table}.{column}: {full_type}" for column, full_type in types.items()]
    return lines


def _lines(prefix: str, fields: dict[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _lines(f"{prefix}{key}.", value)
        elif isinstance(value, str) and "\n" in value:
            yield f"{prefix}{key}:"
            yield from (f"  {line}" for line in value.expandtabs(4).splitlines())
        elif isinstance(value, list) and value:
            items = (" → ".join(item) if isinstance(item, list) else str(item) for item in value)
            yield f"{prefix}{key}: {', '.join(items)}"
        elif value not in (None, []):
            yield f"{prefix}{key}: {value}"
