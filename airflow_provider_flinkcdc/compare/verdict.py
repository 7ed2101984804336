"""Turns a tally into a table's verdict, claiming no more than was shown."""

from __future__ import annotations

from airflow_provider_flinkcdc.compare.bound import percent, upper_bound
from airflow_provider_flinkcdc.compare.diagnose import rows
from airflow_provider_flinkcdc.compare.tally import Tally
from airflow_provider_flinkcdc.model.verdicts import TableVerdict, Verdict

UNSETTLED_SHARE = 0.01
UNSETTLED_ROWS = 20
"""A pass may leave this many rows unsettled, or that share if it is more, but always under half."""


def table_verdict(tally: Tally, *, confidence: float, pending: int, interruption: str | None) -> TableVerdict:
    """`pending` rows were still in question when `interruption` ended the check."""
    notes = [*tally.notes, *_tolerances(tally)]
    compared = tally.rows[0] + tally.kinds["extra"] if tally.rows and tally.covered else tally.looked_at
    compared = max(compared, tally.differences + tally.unsettled + pending)
    # Recent rows are chosen for being busy, so in a sample only the drawn ones speak for the table.
    doubtful = tally.unsettled if tally.covered else len(tally.unsettled_asked & tally.drawn)
    population = compared if tally.covered else tally.trials
    cut_short = interruption if pending or not tally.finished else None
    bound = None
    verdict: Verdict
    if tally.differences:
        verdict, summary = "fail", _failure(tally, compared)
        if cut_short:
            notes.append(f"There may be more, since the check ended early. {cut_short}")
    elif cut_short:
        verdict, summary = "inconclusive", cut_short
    elif doubtful > max(UNSETTLED_ROWS, UNSETTLED_SHARE * population) or 0 < population <= 2 * doubtful:
        verdict = "inconclusive"
        summary = (
            f"{doubtful:,} of {rows(population)} never stood still long enough to be compared. Check again at a quieter"
            " time, or leave busy rows out with `where`."
        )
    elif not tally.covered:
        bound = upper_bound(tally.trials, doubtful, confidence)
        verdict = "pass"
        summary = (
            f"No difference found in a sample of {rows(tally.trials)}; under {percent(bound)} of rows differ, at"
            f" {confidence * 100:.10g}% confidence."
        )
    elif not compared:
        scope = "have no rows that match `where`" if tally.pair.source.where else "are empty"
        verdict, summary = "pass", f"Both sides {scope}."
    else:
        rest = f", apart from {doubtful:,} that never stood still" if doubtful else ""
        verdict, summary = "pass", f"No difference found in the whole table of {rows(compared)}{rest}."
    if tally.unsettled and verdict != "inconclusive":
        counted = f"; the bound counts the {doubtful:,} in the sample as different" if bound and doubtful else ""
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
        causes=tuple(tally.diagnosis.causes()),
        examples=tuple(tally.examples),
        notes=tuple(notes),
    )


def _failure(tally: Tally, compared: int) -> str:
    counts = [f"{tally.kinds[kind]:,} {kind}" for kind in ("missing", "extra", "different") if tally.kinds[kind]]
    scope = "the whole table of" if tally.covered else "a sample of" if tally.drawn else "the first"
    return f"{', '.join(counts)} in {scope} {rows(compared)}."


def _tolerances(tally: Tally) -> list[str]:
    return [
        f"`{field.name}` may differ by up to {field.tolerance.normalize():f};"
        f" that let {rows(tally.tolerated[field.name])} pass."
        for field in tally.pair.fields
        if field.tolerance is not None
    ]
