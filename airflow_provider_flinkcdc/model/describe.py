"""Results as plain text, for logs and terminals."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.model.names import count
from airflow_provider_flinkcdc.model.results import TableCopy
from airflow_provider_flinkcdc.model.verdicts import CheckResult, Difference, TableVerdict

COUNTS = ("compared", "missing", "extra", "different", "unsettled")

_MAX_VALUE_LENGTH = 200
_GIST_LENGTH = 140
# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with whatever a terminal or a log viewer would act on spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def gist(message: str) -> str:
    """The sentence of an error that says why, as one short line."""
    head, *obstacles = message.split("\n- ")
    text = obstacles[0] if obstacles and "nothing was changed" in head else head
    sentence = re.split(r"(?<=[.?])\s+(?=[A-Z`])|\n", text.strip(), maxsplit=1)[0]
    return printable(sentence if len(sentence) <= _GIST_LENGTH else f"{sentence[: _GIST_LENGTH - 3]}...")


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def describe_check(result: CheckResult) -> str:
    """The verdict, a table of counts, and each table's findings."""
    rows = [("table", "verdict", *COUNTS), *map(count_row, result.tables)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [headline(result), ""]
    for row in rows:
        cells = (cell.ljust(widths[at]) if at < 2 else cell.rjust(widths[at]) for at, cell in enumerate(row))
        lines.append("  ".join(cells))
    for table in result.tables:
        lines += ["", printable(f"{table.table}: {table.summary}")]
        lines += [f"  {label}: {text}" for label, text in findings(table)]
    return "\n".join([*lines, "", *footnotes(result)])


def headline(result: CheckResult) -> str:
    seed = "" if result.seed is None or result.mode == "full" else f", seed {result.seed}"
    return printable(
        f"{result.pipeline}: {result.verdict} ({'full' if result.mode == 'full' else 'sampled'} check{seed})"
    )


def count_row(table: TableVerdict) -> tuple[str, ...]:
    return (printable(table.table), table.verdict, *(f"{getattr(table, count):,}" for count in COUNTS))


def findings(table: TableVerdict) -> list[tuple[str, str]]:
    """Labelled, printable lines, the most telling first."""
    found = [("likely cause", cause) for cause in table.causes]
    if table.by_column:
        columns = sorted(table.by_column.items(), key=lambda item: -item[1])
        found.append(("by column", ", ".join(f"{column} ({count:,})" for column, count in columns)))
    found += [(example.kind, _difference(example)) for example in table.examples]
    if table.examples and (unlisted := table.missing + table.extra + table.different - len(table.examples)) > 0:
        found.append(("not listed", f"{unlisted:,} more"))
    if table.source_rows is not None and table.target_rows is not None and table.source_rows != table.target_rows:
        found.append(("rows", f"{table.source_rows:,} in the source, {table.target_rows:,} in the target"))
    for outcome in table.expectations:
        subject = f"{outcome.type} on {outcome.column}" if outcome.column else outcome.type
        found.append(("expectation met" if outcome.success else "expectation failed", f"{subject}: {outcome.message}"))
    if table.repaired:
        found.append(("repaired", count(table.repaired, "row")))
    found += [("note", note) for note in table.notes]
    return [(label, printable(text)) for label, text in found]


def footnotes(result: CheckResult) -> list[str]:
    return [printable(line) for line in (result.basis, result.report and f"Report: {result.report}") if line]


def _difference(example: Difference) -> str:
    key = f"key ({', '.join(example.key)})"
    if example.values:
        pairs = (
            f"{name}: source {_value(ours)}, target {_value(theirs)}" for name, (ours, theirs) in example.values.items()
        )
        return f"{key}: {'; '.join(pairs)}"
    return f"{key} in {', '.join(example.columns)}" if example.columns else key


def _value(text: str | None) -> str:
    if text is None:
        return "NULL"
    return f"'{text}'" if len(text) <= _MAX_VALUE_LENGTH else f"'{text[:_MAX_VALUE_LENGTH]}'... ({len(text):,} long)"


def copy_progress(copy: TableCopy) -> str:
    total = f" of about {copy.rows_expected:,}" if copy.rows_expected else ""
    parts = [
        f"{copy.rows:,}{total} rows",
        copy.percent is not None and f"{copy.percent:.0f}%",
        copy.seconds_left is not None and f"about {duration(copy.seconds_left)} left",
        copy.reason and f"again after {copy.reason}",
        copy.waiting_for and f"waiting for {copy.waiting_for}",
    ]
    return ", ".join(part for part in parts if isinstance(part, str) and part)
