"""Looks in the source for the few values that Flink CDC cannot carry, in columns whose other values it can."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.jobs.mysql.preflight_values import ROWS_LOOKED_AT
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

_OUTSIDE = "NOT ({0} >= '0001-01-01' AND {0} < '10000-01-01')"
# By type: what finds such a value, what it is, and whether the job would fail on it.
_HAZARDS = {
    "numeric": ("{0}::text IN ('NaN', 'Infinity', '-Infinity')", "NaN or an infinity, which may arrive as NULL", False),
    "date": (_OUTSIDE, "dates outside the years 1 to 9999", True),
    "timestamp": (f"isfinite({{0}}) AND {_OUTSIDE}", "times outside the years 1 to 9999", True),
    "timestamptz": ("isfinite({0}) AND {0} < '1582-10-16'", "times before October 1582, which move by days", False),
}


def value_problems(table: MirroredTable, source: Database) -> Iterator[Problem]:
    hazards = {column.name: _HAZARDS[column.type] for column in table.columns if column.type in _HAZARDS}
    if not hazards:
        return
    tests = ", ".join(f"bool_or({condition.format(source.quote(name))})" for name, (condition, *_) in hazards.items())
    some = f"SELECT {', '.join(map(source.quote, hazards))} FROM {source.relation(table.name)} LIMIT {ROWS_LOOKED_AT}"
    try:
        (found,) = source.rows(f"SELECT {tests} FROM ({some}) t")
    except Rejected as error:
        yield Problem(message=f"`{table.name}` cannot be read: {error}.", fix="Grant the user SELECT on it.")
        return
    for name, (_, what, is_fatal) in compress(hazards.items(), found):
        is_borne = not is_fatal and name not in table.key
        yield Problem(
            message=f"`{table.name}`.`{name}` holds {what}.",
            fix="A check reports such rows." if is_borne else "Change those values, or name it in `exclude_columns`.",
            warning=is_borne,
        )
