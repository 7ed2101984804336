"""Lag and check results over time, as columns. Positions are percentages, so a plot fits any width."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.model.names import count
from airflow_provider_flinkcdc.model.results import CheckSummary
from airflow_provider_flinkcdc.ui.words import span

_HOUR = 3600
_DAY = 24 * _HOUR
# By the days shown: the seconds in a column of lag, in a column of checks, and between two labels.
_SPACING = {1: (_HOUR // 4, _HOUR, 4 * _HOUR), 7: (2 * _HOUR, 6 * _HOUR, _DAY), 14: (4 * _HOUR, 12 * _HOUR, 2 * _DAY)}
PERIODS = {1: "24 hours", 7: "7 days", 14: "14 days"}
_ROUND_SECONDS = (1, 2, 4, 10, 20, 60, 120, 240, 600, 1200, 3600)
_LEAST_HEIGHT = 3


@dataclass(frozen=True)
class Column:
    x: float
    width: float
    height: float
    kind: str
    title: str


@dataclass(frozen=True)
class Plot:
    columns: list[Column]
    scale: tuple[str, str]
    """The values at the top and halfway up."""
    times: list[tuple[float, str]]


@dataclass(frozen=True)
class Window:
    now: float
    days: int

    @property
    def start(self) -> float:
        return self.now - self.days * _DAY

    def x(self, at: float) -> float:
        return round(100 * min(max(at - self.start, 0) / (self.days * _DAY), 1), 2)

    def lag(self, readings: Iterable[tuple[float, float | None]]) -> Plot:
        """A column is the worst of its readings. Where there were none, there is a gap."""
        step = _SPACING[self.days][0]
        slots = defaultdict(list)
        for taken_at, lag in readings:
            slots[self._slot(taken_at, step)].append(lag)
        most = max((lag for lags in slots.values() for lag in lags if lag is not None), default=0)
        top = next((seconds for seconds in _ROUND_SECONDS if seconds >= most), math.ceil(most / 7200) * 7200)
        columns = []
        for slot, lags in sorted(slots.items()):
            measured = [lag for lag in lags if lag is not None]
            if unmeasured := len(lags) - len(measured):
                text = f"no lag measured in {unmeasured} of {count(len(lags), 'reading')}"
                columns.append(self._column(slot, step, 1, "unmeasured", text))
            if measured:
                worst = max(measured)
                columns.append(self._column(slot, step, worst / top, "lag", f"up to {span(worst, exact=True)}"))
        return Plot(columns, (span(top), "0.5 s" if top == 1 else span(top / 2)), self._times())

    def checks(self, checks: Iterable[CheckSummary]) -> Plot:
        """A column is the worst of its checks, as high as the number of rows that were wrong."""
        step = _SPACING[self.days][1]
        slots = defaultdict(list)
        for check in checks:
            slots[self._slot(check.checked_at.timestamp(), step)].append(check)
        most = max((check.differences for each in slots.values() for check in each), default=0)
        top = next(size * 10**power for power in range(20) for size in (2, 4, 10) if size * 10**power >= most)
        columns = []
        for slot, each in sorted(slots.items()):
            worst = max(each, key=lambda check: (check.verdict == "fail", check.verdict != "pass", check.differences))
            text = f"{worst.verdict}, {count(worst.differences, 'wrong row')}"
            text += f" (the worst of {len(each)} checks)" if len(each) > 1 else ""
            columns.append(self._column(slot, step, worst.differences / top, worst.verdict, text))
        return Plot(columns, (_short(top), _short(top // 2)), self._times())

    def _slot(self, at: float, step: int) -> int:
        return min(int((at - self.start) // step), self.days * _DAY // step - 1)

    def _column(self, slot: int, step: int, share: float, kind: str, text: str) -> Column:
        begins, width = self.start + slot * step, 100 * step / (self.days * _DAY)
        title = f"{moment(begins):%d %b %H:%M} to {moment(begins + step):%H:%M} UTC: {text}"
        height = round(max(100 * share, _LEAST_HEIGHT), 1)
        return Column(round((slot + 0.1) * width, 2), round(0.8 * width, 2), height, kind, title)

    def _times(self) -> list[tuple[float, str]]:
        step, form = _SPACING[self.days][2], "%H:%M" if self.days == 1 else "%d %b"
        ticks = range(math.ceil(self.start / step) * step, int(self.now), step)
        return [(self.x(at), moment(at).strftime(form)) for at in ticks if 3 < self.x(at) < 97]


def _short(number: int) -> str:
    for size, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if number >= size:
            return f"{number // size}{suffix}"
    return str(number)
