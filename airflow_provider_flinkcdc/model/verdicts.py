"""What a check answers."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from airflow_provider_flinkcdc.model.results import Result
from airflow_provider_flinkcdc.model.value import Value

Verdict = Literal["pass", "fail", "inconclusive"]
Key = tuple[str, ...]
"""A row's key as text, from which the row can be looked up again."""


class Difference(Value):
    key: Key
    kind: Literal["missing", "extra", "different"]
    columns: tuple[str, ...] = ()
    values: dict[str, tuple[str | None, str | None]] | None = None
    """By column, the source's and the target's value. None unless values were asked for."""


class ExpectationOutcome(Value):
    type: str
    column: str | None = None
    success: bool
    message: str


class TableVerdict(Value):
    table: str
    verdict: Verdict
    compared: int = 0
    missing: int = 0
    extra: int = 0
    different: int = 0
    unsettled: int = 0
    summary: str
    """One sentence: the bound of a pass, the size of a failure, or why there is no answer."""
    bound: float | None = None
    """Of a sampled pass: the share of rows that may still differ, at `confidence`."""
    confidence: float | None = None
    source_rows: int | None = None
    target_rows: int | None = None
    by_column: dict[str, int] = Field(default_factory=dict)
    causes: tuple[str, ...] = ()
    examples: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()
    """Whatever was skipped or tolerated."""
    expectations: tuple[ExpectationOutcome, ...] = ()
    repaired: int = 0


class CheckResult(Result):
    verdict: Verdict
    mode: Literal["sample", "full"]
    partial: Literal["tables", "rows"] | None = None
    """What it left out. Such a check speaks for the pipeline only if it fails."""
    seed: int | None = None
    basis: str
    """How lag was told from damage, as a sentence."""
    tables: tuple[TableVerdict, ...]
    report: str | None = None
    """The path of the Data Docs' index page."""

    @property
    def differences(self) -> int:
        return sum(table.missing + table.extra + table.different for table in self.tables)


def worst(verdicts: list[Verdict]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    return "inconclusive" if "inconclusive" in verdicts else "pass"
