"""Turns a tally into a table's verdict, claiming no more than was shown."""

from __future__ import annotations

from airflow_provider_flinkcdc.checks.bound import percent, upper_bound
from airflow_provider_flinkcdc.checks.diagnose import rows
from airflow_provider_flinkcdc.checks.tally import Tally
from airflow_provider_flinkcdc.model.verdicts import TableVerdict, Verdict

UNSETTLED_SHARE = 0.01
UNSETTLED_ROWS = 20
"""A pass may leave this many rows unsettled, or that share if it is more, but always under half."""


def table_verdict(tally: Tally, *, confidence: float, pending: int, interruption: str | None) -> TableVerdict:
    """`pending` rows were still in question when `interruption` ended the check."""
    notes = [*tally.notes, *_tolerances(tally)]
    compared = _compared(tally, pending)
    unsettled, population = _restless(tally)
    cut_short = interruption if pending or not tally.finished else None
    bound = None
    verdict: Verdict
    if tally.differences:
        verdict, summary = "fail", _failure(tally, compared)
        if cut_short:
            notes.append(f"There may be more, since the check ended early. {cut_short}")
        if tally.unfindable:
            notes.append(_unfindable(tally))
    elif cut_short:
        verdict, summary = "inconclusive", cut_short
    elif tally.unfindable:
        verdict, summary = "inconclusive", _unfindable(tally)
    elif tally.has_unnamed_suspects and not tally.covered:
        verdict = "inconclusive"
        summary = (
            "The sample shows no difference, but cannot clear an earlier failure: that had more rows than are"
            " remembered, or another key. Run a full check."
        )
    elif too_restless(tally):
        verdict = "inconclusive"
        summary = (
            f"{unsettled:,} of {rows(population)} never stood still long enough to be compared. Check again at a"
            " quieter time, or leave busy rows out with `where`."
        )
    elif not tally.covered:
        bound = upper_bound(tally.trials, unsettled, confidence)
        verdict = "pass"
        summary = (
            f"No difference found in a sample of {rows(tally.trials)}; under {percent(bound)} of rows differ, at"
            f" {confidence * 100:.10g}% confidence."
        )
    elif not compared:
        scope = "have no rows that match `where`" if tally.pair.source.where else "are empty"
        verdict, summary = "pass", f"Both sides {scope}."
    else:
        rest = f", apart from {unsettled:,} that never stood still" if unsettled else ""
        verdict, summary = "pass", f"No difference found in {_whole(tally, compared)}{rest}."
    if tally.unsettled and verdict != "inconclusive":
        counted = f"; the bound counts the {unsettled:,} in the sample as different" if bound and unsettled else ""
        notes.append(f"{rows(tally.unsettled)} kept changing, and could not be compared{counted}.")
    if verdict == "pass" and tally.uncleared:
        notes.append(f"{rows(len(tally.uncleared))} that failed earlier could not be cleared, and will be tried again.")
    return TableVerdict(
        table=tally.pair.name,
        verdict=verdict,
        compared=compared,
        missing=tally.kinds["missing"],
        extra=tally.kinds["extra"],
        different=tally.kinds["different"],
        unsettled=tally.unsettled + pending,
        summary=summary,
        bound=bound,
        confidence=confidence if bound else None,
        source_rows=tally.rows[0] if tally.rows else None,
        target_rows=tally.rows[1] if tally.rows else None,
        by_column=dict(tally.by_column.most_common()),
        causes=tuple(tally.diagnosis.causes(compared)),
        examples=tuple(tally.examples),
        notes=tuple(notes),
    )


def too_restless(tally: Tally) -> bool:
    unsettled, population = _restless(tally)
    return unsettled > max(UNSETTLED_ROWS, UNSETTLED_SHARE * population) or 0 < population <= 2 * unsettled


def _restless(tally: Tally) -> tuple[int, int]:
    """How many rows were given up, and out of how many."""
    if tally.covered:
        return tally.unsettled, _compared(tally, 0)
    # Recent rows are chosen for being busy, so in a sample only the drawn ones speak for the table.
    return len(tally.unsettled_asked & tally.drawn), tally.trials


def _compared(tally: Tally, pending: int) -> int:
    compared = tally.rows[0] + tally.kinds["extra"] if tally.rows and tally.covered else tally.looked_at
    return max(compared, tally.differences + tally.unsettled + pending)


def _failure(tally: Tally, compared: int) -> str:
    counts = [f"{tally.kinds[kind]:,} {kind}" for kind in ("missing", "extra", "different") if tally.kinds[kind]]
    part = f"{'a sample of' if tally.drawn else 'the first'} {rows(compared)}"
    return f"{', '.join(counts)} in {_whole(tally, compared) if tally.covered else part}."


def _whole(tally: Tally, compared: int) -> str:
    return f"the {rows(compared)} within `where`" if tally.pair.source.where else f"the whole table of {rows(compared)}"


def _unfindable(tally: Tally) -> str:
    return (
        f"{rows(tally.unfindable)} could not be compared, since the database does not find a row by its key as it"
        " prints it. Use another key, or a query that casts this one."
    )


def _tolerances(tally: Tally) -> list[str]:
    return [
        f"`{field.name}` may differ by up to {field.tolerance.normalize():f};"
        f" that let {rows(tally.tolerated[field.name])} pass."
        for field in tally.pair.fields
        if field.tolerance is not None
    ]
