"""Flink SQL that turns Debezium's counts of days and fractions of a second into text."""

from __future__ import annotations


def padded(number: str, digits: int) -> str:
    return f"LPAD(CAST({number} AS STRING), {digits}, '0')"


def day(field: str) -> str:
    return _or_raw(f"SUBSTRING({_moment(f'{_number(field)} * 86400000')}, 1, 10)", field)


def unit_digits(scale: int | None) -> int:
    """Debezium counts in the coarsest of milli-, micro- and nanoseconds that loses nothing."""
    return 3 if (scale or 0) <= 3 else 6 if (scale or 0) <= 6 else 9


def moment(field: str, digits: int) -> str:
    number, unit = _number(field), 10**digits
    if digits == 3:
        return _or_raw(_moment(number), field)
    fraction = f"MOD(MOD({number}, {unit}) + {unit}, {unit})"
    second = _moment(f"({number} - {fraction}) / {unit // 1000}")
    return _or_raw(f"SUBSTRING({second}, 1, 20) || {padded(fraction, digits)}", field)


def time_of_day(field: str, digits: int) -> str:
    number, unit = _number(field), 10**digits
    parts = (f"{number} / {unit * 3600}", f"MOD({number} / {unit * 60}, 60)", f"MOD({number} / {unit}, 60)")
    clock = " || ':' || ".join(padded(part, 2) for part in parts)
    return f"{clock} || '.' || {padded(f'MOD({number}, {unit})', digits)}"


def instant(field: str) -> str:
    return f"REPLACE(REPLACE({field}, 'T', ' '), 'Z', '')"


def pattern(*names: str) -> str:
    """Matches just this dotted name, in this letter case. Debezium splits its lists on `,;:` even if escaped."""
    escaped = ("".join(c if c.isalnum() or c == "_" else f"\\x{{{ord(c):x}}}" for c in name) for name in names)
    return "(?-i)" + "\\.".join(escaped)


def _number(field: str) -> str:
    return f"CAST({field} AS BIGINT)"


def _moment(epoch_millis: str) -> str:
    return f"CAST(TO_TIMESTAMP_LTZ({epoch_millis}, 3) AS STRING)"


def _or_raw(converted: str, field: str) -> str:
    """Flink turns a moment out of range into NULL, as after an ALTER to more digits. Let the target refuse it."""
    return f"COALESCE({converted}, 'unreadable: ' || {field})"
