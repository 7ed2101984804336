"""Puts a sample's cells and an expectation's arguments into forms that pandas compares as a database would."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pandas as pd

from airflow_provider_flinkcdc.checks.settled_rows import SettledRows

_INT64 = range(-(2**63), 2**63)
# These expectations' bounds count something, whatever the column holds.
_COUNTING = re.compile("length|count|proportion|z_score")


class _WideDecimal(Decimal):
    """A number that no float holds. Great Expectations makes each bound a float, and the bound 0.1 must mean 0.1."""

    def __lt__(self, other: Any) -> bool:
        return super().__lt__(_as_written(other))

    def __le__(self, other: Any) -> bool:
        return super().__le__(_as_written(other))

    def __gt__(self, other: Any) -> bool:
        return super().__gt__(_as_written(other))

    def __ge__(self, other: Any) -> bool:
        return super().__ge__(_as_written(other))


class SampleFrame:
    def __init__(self, sample: SettledRows) -> None:
        columns = {name: _column([row[at] for row in sample.rows]) for at, name in enumerate(sample.columns)}
        self.frame = pd.DataFrame({name: series for name, (series, _) in columns.items()})
        self._readers = {name: reader for name, (_, reader) in columns.items()}

    def arguments(self, expectation_type: str, declared: Mapping[str, Any]) -> dict[str, Any]:
        """The declared arguments, with those that stand for cells read as their column's type."""
        arguments = dict(declared)
        read = self._readers.get(declared.get("column", ""))
        if read is None or _COUNTING.search(expectation_type):
            return arguments

        def as_cell(value: Any) -> Any:
            with suppress(ValueError, TypeError, ArithmeticError):
                return None if value is None else read(value)
            return value

        arguments.update({name: as_cell(declared[name]) for name in ("min_value", "max_value") if name in declared})
        if isinstance(declared.get("value_set"), list):
            arguments["value_set"] = [as_cell(value) for value in declared["value_set"]]
        return arguments


def _column(cells: Sequence[Any]) -> tuple[pd.Series[Any], Callable[[Any], Any]]:
    """The column, and how to read an argument that is compared with it."""
    present = [cell for cell in cells if cell is not None]

    def series(convert: Callable[[Any], Any], dtype: str) -> pd.Series[Any]:
        return pd.Series([None if cell is None else convert(cell) for cell in cells], dtype=dtype)

    def all_are(*types: type) -> bool:
        return bool(present) and all(isinstance(cell, types) for cell in present)

    if all_are(int) and all(int(cell) in _INT64 for cell in present):
        # Left to itself, pandas would turn a column with one NULL into floats.
        return series(int, "int64" if len(present) == len(cells) else "Int64"), _integer
    if all_are(int, float, Decimal):
        if all_are(float) or all(_as_written(float(cell)) == cell or cell != cell for cell in present):
            return series(float, "float64"), float
        # Its sums and means choke on None among decimals, and skip NaN.
        wide = pd.Series([math.nan if cell is None else _WideDecimal(cell) for cell in cells], dtype="object")
        return wide, lambda value: Decimal(str(value))
    if all_are(date):
        return series(_moment, "datetime64[us]"), _moment
    if all_are(timedelta):
        return series(timedelta.total_seconds, "float64"), _seconds
    return series(_unchanged, "object"), _text if all_are(str) else _unchanged


def _as_written(number: Any) -> Any:
    return Decimal(repr(float(number))) if isinstance(number, float) else number


def _integer(value: Any) -> Any:
    return int(value) if isinstance(value, str) else value


def _moment(value: Any) -> datetime:
    """Dates and times alike, in UTC, so that either kind of bound suits either kind of column."""
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time())
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _seconds(value: Any) -> float:
    return float(pd.Timedelta(value).total_seconds() if isinstance(value, str) else value)


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _unchanged(value: Any) -> Any:
    return value
