"""Rows that a mirror's job holds back, since the target cannot take them: in words, and in a check's verdict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from airflow_provider_flinkcdc.engines.registry import portable_columns
from airflow_provider_flinkcdc.ledger.journal import Suspects
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import HeldRow
from airflow_provider_flinkcdc.model.verdicts import CheckResult, Difference, TableVerdict, worst

RETRY_SECONDS = 8
"""Within so long the job has tried them again, and their cause may just have been fixed."""
_SHOWN = 5
_SPELLED_ALIKE = ("integer", "char", "text")
"""Kinds of key that the job and a check write as the same text."""


def in_words(rows: Sequence[HeldRow]) -> str:
    """Names a row of each table before a second of any."""
    if tables := [row for row in rows if not row.key]:
        held = " ".join(sentence(str(table)) for table in tables[:_SHOWN])
        keyed = [row for row in rows if row.key]
        advice = in_words(keyed) if keyed else "All else flows. The job goes on by itself once that is put right."
        return f"Whole tables are held: {held} {advice}"
    firsts = [*{row.table: row for row in reversed(rows)}.values()][::-1]
    shown = [*firsts, *(row for row in rows if row not in firsts)][:_SHOWN]
    more = " There are more." * (len(rows) > len(shown))
    return (
        f"The target cannot hold these rows: {' '.join(sentence(str(row)) for row in shown)}{more} All else flows."
        " Change the value in the source, or the column in the target, and the job writes the row by itself."
    )


def among_suspects(suspects: Mapping[str, Suspects], mirror: Mirror, rows: Sequence[HeldRow]) -> dict[str, Suspects]:
    """So that a check compares them, whichever sample it draws."""
    found = dict(suspects)
    for row in (row for row in rows if row.key and row.table in mirror.table_names):
        table = mirror.table(row.table)
        known = found.get(row.table, Suspects(key_columns=table.key))
        if known.key_columns == table.key and all(portable_columns(table)[c].kind in _SPELLED_ALIKE for c in table.key):
            found[row.table] = known.but(keys=tuple(dict.fromkeys([*known.keys, row.key])))
    return found


def in_verdict(result: CheckResult, rows: Sequence[HeldRow]) -> CheckResult:
    """A sample that missed a held row does not pass. A comparison of every row has the last word."""

    def judged(table: TableVerdict) -> TableVerdict:
        held = [row for row in rows if row.table == table.table]
        if not held:
            return table
        if table.verdict != "pass" or table.bound is None:
            return table.but(causes=(in_words(held), *table.causes)) if table.verdict == "fail" else table
        table = table.but(summary=in_words(held), bound=None, confidence=None)
        held = [row for row in held if row.key]
        if result.partial == "rows" or not held:
            return table.but(verdict="inconclusive")
        examples = (Difference(key=r.key, kind="different", columns=(r.column,) if r.column else ()) for r in held)
        return table.but(verdict="fail", different=len(held), examples=tuple(examples))

    tables = tuple(map(judged, result.tables))
    return result.but(tables=tables, verdict=worst([result.verdict, *(table.verdict for table in tables)]))
