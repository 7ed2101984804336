"""A line for each table: what the stream is doing with it, and its last check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_provider_flinkcdc.ledger.timeline import CheckRecord
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.definition import Link
from airflow_provider_flinkcdc.model.describe import copy_progress
from airflow_provider_flinkcdc.model.results import Status
from airflow_provider_flinkcdc.ui.health import LEVELS, Finding, Health

_BY_PHASE = {
    "streaming": Finding("healthy", "following", ""),
    "snapshot": Finding("healthy", "following", ""),
    "behind": Finding("warning", "behind", ""),
    "dead": Finding("broken", "down", ""),
    "failing": Finding("broken", "restarting", ""),
}
_NOT_KNOWN = Finding("unknown", "not known", "")


@dataclass(frozen=True)
class LastCheck:
    verdict: str
    checked_at: datetime | None = None


@dataclass(frozen=True)
class TableLine:
    source: str
    link: Link
    stream: Finding
    check: LastCheck | None

    @property
    def rank(self) -> tuple[bool, int]:
        return not (self.check and self.check.verdict == "fail"), list(LEVELS).index(self.stream.level)


def last_checks(checks: Sequence[CheckRecord], suspect_tables: Sequence[str]) -> dict[str, LastCheck]:
    """Each table's newest, since a check may cover only some of them. One of a range tells only if it fails."""
    newest = {
        table.table: LastCheck(table.verdict, check.checked_at)
        for check in reversed(checks)
        for table in check.result.tables
        if check.result.partial != "rows" or table.verdict == "fail"
    }
    uncleared = (name for name in suspect_tables if name not in newest or newest[name].verdict != "fail")
    return newest | dict.fromkeys(uncleared, LastCheck("fail"))


def table_lines(definition: Definition, health: Health, checks: Mapping[str, LastCheck]) -> list[TableLine]:
    """The worst first."""
    lines = [
        TableLine(
            name if name in link.sources else ", ".join(link.sources), link, _stream(name, health), checks.get(name)
        )
        for link in definition.links
        for name in link.checked_as
    ]
    return sorted(lines, key=lambda line: line.rank)


def _stream(name: str, health: Health) -> Finding:
    state, reading = health.overview.state, health.overview.reading
    if health.is_paused:
        return Finding("busy", health.phase or "paused", "")
    if state.wanted == "stopped":
        return Finding("off", "retired" if state.is_retired else "stopped", "")
    return _as_read(name, reading.status, state.unfinished) if reading and health.is_current else _NOT_KNOWN


def _as_read(name: str, status: Status, unfinished: Sequence[str]) -> Finding:
    if held := [row for row in status.held_rows if row.table == name]:
        return Finding("broken", "held", "some of its rows" if all(row.key for row in held) else "the whole table")
    if any(drift.table == name and drift.spoils_target for drift in status.drift or ()):
        return Finding("broken", "at risk", "it has changed at the source")
    for copy in status.copies:
        if copy.table == name:
            return Finding("busy", "copying", copy_progress(copy))
    if name in (*unfinished, *status.unfinished_tables):
        return Finding("warning", "unfinished", "it may hold wrong rows")
    return _BY_PHASE.get(status.phase, _NOT_KNOWN)
