"""Looks in the source for the few values that Flink CDC cannot carry, in columns whose other values it can."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.jobs.mysql.ddl import quote
from airflow_provider_flinkcdc.jobs.mysql.preflight_columns import TOUCHED_UP, place, refusal
from airflow_provider_flinkcdc.jobs.mysql.snapshot_pace import CHUNK_ROWS
from airflow_provider_flinkcdc.jobs.mysql.types import TEXTS, is_unsigned, labels
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

ROWS_LOOKED_AT = 20_000
"""Of each table. This runs before every deploy, so it must not scan a large one."""

_DATES = ("date", "datetime")
_UNDEFINED_IN_CP1252 = ("81", "8D", "8F", "90", "9D")


@dataclass(frozen=True)
class _Hazard:
    condition: str
    """MySQL, with `{0}` for the column."""
    what: str
    remedy: str | None
    """None if there is none: the job would fail on such a value, or on those that the column is likely to get."""


def value_problems(table: MirroredTable, source: Database) -> Iterator[Problem]:
    """A warning for each hazard found; a refusal if it is in the key, or would stop the job."""
    hazards = [(column.name, hazard) for column in table.columns for hazard in _hazards(column)]
    leading = table.source.column((table.source.primary_key or table.key)[0])
    hazards += [(leading.name, hazard) for hazard in _hazards_to_chunking(table.name, leading)]
    if not hazards:
        return
    tests = ", ".join(f"MAX({hazard.condition.format(quote(name))})" for name, hazard in hazards)
    # As text, since MySQL would zero an impossible date on its way out of the subquery.
    columns = ", ".join(
        f"CAST({quote(name)} AS CHAR) AS {quote(name)}" if table.source.column(name).type in _DATES else quote(name)
        for name in dict(hazards)
    )
    try:
        (found,) = source.rows(
            f"SELECT {tests} FROM (SELECT {columns} FROM {quote(table.name)} LIMIT {ROWS_LOOKED_AT}) t"
        )
    except Rejected as error:
        message = f"The values of `{table.name}` could not be looked at: {error}."
        yield Problem(message=message, fix="Plan again once the table can be read.", warning=True)
        return
    first_found: dict[str, _Hazard] = {}
    for name, hazard in sorted(compress(hazards, found), key=lambda each: each[1].remedy is not None):
        first_found.setdefault(name, hazard)
    for name, hazard in first_found.items():
        if hazard.remedy and name not in table.key:
            message = f"{place(table, name)} holds {hazard.what}."
            inexact = (table.name,) if hazard.remedy == TOUCHED_UP else ()
            yield Problem(message=message, fix=hazard.remedy, warning=True, inexact=inexact)
        else:
            yield refusal(table, name, f"it holds {hazard.what}", "change those values")


def _hazards_to_chunking(table: str, column: Column) -> Iterator[_Hazard]:
    """The snapshot splits a table by its key's first column, and reads the bounds into Java's old types."""
    if column.type == "bigint" and is_unsigned(column):
        rows = quote(table).replace("{", "{{").replace("}", "}}")
        yield _Hazard(
            f"(SELECT MAX({{0}}) FROM {rows}) >= {2**63} AND (SELECT 1 FROM {rows} LIMIT {CHUNK_ROWS - 1}, 1)",
            "numbers from 2^63 up, at which the snapshot would split this large table for ever",
            None,
        )
    if column.type == "time":
        yield _Hazard(
            "{0} < '00:00:00' OR {0} >= '24:00:00'", "times outside a day, by which no table can be split", None
        )
    if column.type == "date":
        yield _Hazard(
            "{0} BETWEEN '1582-10-05' AND '1582-10-14'", "days of October 1582 that Java's calendar lacks", None
        )


def _hazards(column: Column) -> Iterator[_Hazard]:
    if column.type in _DATES:
        yield _Hazard(
            "{0} LIKE '0000-%' OR {0} LIKE '%-00%'",
            "dates with a zero year, month or day, which the stream turns into NULL, the default or 1970-01-01",
            "Replace them with NULL or real dates. A backfill copies them exactly, until the row next changes.",
        )
        yield _Hazard(
            "SUBSTRING({0}, 9, 2) > DAY(LAST_DAY(CONCAT(LEFT({0}, 8), '01')))",
            "dates that no calendar has, such as 30 February",
            None,
        )
    if column.type == "datetime":
        yield _Hazard(
            "{0} >= '1582-10-05' AND {0} < '1582-10-15'",
            "moments from 5 to 14 October 1582, which the snapshot moves by ten days",
            TOUCHED_UP,
        )
    if column.type == "time":
        yield _Hazard(
            "{0} < '00:00:00' AND ({0} > '-01:00:00' OR SECOND({0}) + MICROSECOND({0}) = 0)",
            "negative times that Flink CDC misreads: whole minutes in the log, under an hour in the snapshot",
            None,
        )
        yield _Hazard(
            "{0} < '00:00:00'",
            "negative times. Flink CDC would misread one that is a whole number of minutes, or under an hour",
            "Keep durations as numbers, or schedule a check with repair.",
        )
    if column.type == "year":
        yield _Hazard("{0} + 0 = 0", "the year 0000, which the snapshot reads as 2000", TOUCHED_UP)
    if column.type == "enum" and "" not in labels(column):
        yield _Hazard("{0} = ''", "the empty value that MySQL stores for a wrong label, which the target refuses", None)
    if column.type in ("enum", "set") and "?" in column.full_type:
        yield _Hazard(
            "CONVERT({0} USING utf8mb3) <> CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin",
            "labels beyond the Basic Multilingual Plane, such as emoji, which MySQL describes as `?`",
            None,
        )
    if column.type in TEXTS and column.charset in ("ucs2", "utf16", "utf32"):
        yield _Hazard(
            "HEX(CONVERT(LEFT({0}, 1) USING utf16)) IN ('FEFF', 'FFFE')",
            "text that starts with a byte order mark, which Java obeys and drops when it reads the log",
            "Remove the marks, or convert the column to utf8mb4.",
        )
    if column.type in TEXTS and column.charset == "gbk":
        yield _Hazard("INSTR({0} COLLATE gbk_bin, _gbk X'A892')", "the character ⊕, which Java's gbk lacks", None)
    if column.type in TEXTS and column.charset == "latin1":
        yield _Hazard(
            " OR ".join(f"INSTR(CAST({{0}} AS BINARY), X'{byte}')" for byte in _UNDEFINED_IN_CP1252),
            "bytes that Java's latin1 lacks (81, 8D, 8F, 90 or 9D), as UTF-8 stored in latin1 does",
            None,
        )
