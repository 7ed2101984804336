"""When two cells are the same value, and how a key is spelled."""

from __future__ import annotations

import json
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Context, Decimal
from typing import Any

from airflow_provider_flinkcdc.engines.sql.dialect import DATE_TIME, DATES, NUMBER, NUMBERS, Cell, Kind

NULL_KEY = "<NULL>"
EXACT = Context(prec=2000, traps=[])

_TIME = re.compile(r"(?:(-?[0-9]+) days? ?)?(?:([-+]?)([0-9]+):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?))?")
_TEXTS = (Kind.TEXT, Kind.CHAR)
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


@dataclass(frozen=True)
class Field:
    """A column that both sides have."""

    name: str
    source: Kind
    target: Kind
    tolerance: Decimal | None = None

    @property
    def kind(self) -> Kind:
        """What both are compared as: text that one side holds in a richer type is read as that type."""
        return self.target if self.source in _TEXTS and self.target not in _TEXTS else self.source

    @property
    def is_widened_float(self) -> bool:
        """A FLOAT's 1.1 may rightly arrive in a wider column as 1.1 or as 1.100000023841858."""
        return self.source is Kind.FLOAT and self.target is not Kind.FLOAT

    def same(self, source: Cell, target: Cell) -> bool:
        if source == target:
            return True
        if source is None or target is None:
            return False
        if self.kind is Kind.BYTES or isinstance(source, bytes) or isinstance(target, bytes):
            return _as_bytes(source) == _as_bytes(target)
        if self.kind is Kind.CHAR:
            return source.rstrip(" ") == target.rstrip(" ")
        if self.kind is Kind.UUID:
            return key_text(Kind.UUID, source) == key_text(Kind.UUID, target)
        if self.kind is Kind.JSON:
            return bool(_parsed(source) == _parsed(target))
        if self.is_widened_float:
            with suppress(ValueError, OverflowError):
                return struct.pack("f", float(source)) == struct.pack("f", float(target))
        return self.gap(source, target) == 0

    def canonical(self, cell: Cell) -> object:
        """Equal for two cells that are the `same`, and with one `repr`."""
        if cell is None or isinstance(cell, bytes) or Kind.BYTES in (self.source, self.target):
            return cell if cell is None else _as_bytes(cell)
        if self.kind is Kind.JSON:
            return _in_order(_parsed(cell))
        if self.is_widened_float:
            with suppress(ValueError, OverflowError):
                return struct.pack("f", float(cell) + 0.0)
        if (number := quantity(self.kind, cell)) is not None:
            return EXACT.normalize(number) if number else 0
        return key_text(self.kind, cell) if self.kind in (Kind.CHAR, Kind.UUID) else cell

    def tolerates(self, source: Cell, target: Cell) -> bool:
        if self.tolerance is None:
            return False
        gap = self.gap(source, target)
        return gap is not None and gap.copy_abs() <= self.tolerance

    def gap(self, source: Cell, target: Cell) -> Decimal | None:
        """The target less the source, in seconds for times. None unless both are quantities."""
        kind = self.kind
        if kind not in NUMBERS or (self.source in (Kind.FLOAT, Kind.DOUBLE) and self.target not in NUMBERS):
            first, second = quantity(kind, source), quantity(kind, target)
        else:
            first, second = _number(self.source, source), _number(self.target, target)
        return None if first is None or second is None else EXACT.subtract(second, first)


def quantity(kind: Kind, cell: Cell) -> Decimal | None:
    """A number, or a time in seconds. None for anything else, a zero date included."""
    if not isinstance(cell, str):
        return None
    if kind in NUMBERS:
        if not NUMBER.fullmatch(cell):
            return None
        # Engines may choose different digits for the same double.
        return Decimal(repr(float(cell)) if kind in (Kind.FLOAT, Kind.DOUBLE) else cell)
    if kind in DATES and DATE_TIME.fullmatch(cell):
        with suppress(ValueError):
            elapsed = datetime.fromisoformat(cell[:19]) - datetime.min
            return elapsed.days * 86400 + elapsed.seconds + Decimal("0" + cell[19:])
    if kind is Kind.TIME and cell and (match := _TIME.fullmatch(cell)):
        days, sign, hours, minutes, seconds = match.groups("0")
        clock = int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)
        return int(days) * 86400 + (-clock if sign == "-" else clock)
    return None


def _number(kind: Kind, cell: Cell) -> Decimal | None:
    """Text counts with all its digits, and only if a number can say all that it says: `00501` is not 501."""
    if kind in NUMBERS:
        return quantity(kind, cell)
    return Decimal(cell) if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) else None


def key_text(kind: Kind, cell: Cell) -> str:
    """One spelling for each value, whichever side it was read from."""
    if cell is None:
        return NULL_KEY
    if kind is Kind.BYTES:
        return "0x" + _as_bytes(cell).hex()
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if kind is Kind.CHAR:
        return cell.rstrip(" ")
    if kind is Kind.UUID and _UUID.fullmatch(cell):
        return cell.lower()
    if kind in DATES:
        return cell.removesuffix(" 00:00:00") if kind is Kind.DATE else cell + " 00:00:00" * (len(cell) == 10)
    if kind in NUMBERS and kind is not Kind.INTEGER and (number := quantity(kind, cell)) is not None:
        return f"{EXACT.normalize(number):f}" if number else "0"
    return cell


def key_cell(kind: Kind, text: str) -> str | bytes:
    if kind is Kind.BYTES:
        with suppress(ValueError):
            return bytes.fromhex(text.removeprefix("0x"))
    return text


def python_value(kind: Kind, cell: Cell) -> Any:
    """What a driver would give. A value that Python's types cannot hold, such as a zero date, stays text."""
    if not isinstance(cell, str):
        return cell
    with suppress(ValueError):
        match kind:
            case Kind.INTEGER:
                return int(cell)
            case Kind.DECIMAL:
                return Decimal(cell)
            case Kind.FLOAT | Kind.DOUBLE:
                return float(cell)
            case Kind.DATE:
                return date.fromisoformat(cell)
            case Kind.DATETIME:
                return datetime.fromisoformat(cell)
            case Kind.TIME if (seconds := quantity(kind, cell)) is not None:
                return timedelta(microseconds=int(seconds * 1_000_000))
    return cell


def _as_bytes(cell: str | bytes) -> bytes:
    return cell if isinstance(cell, bytes) else cell.encode()


def _in_order(value: Any) -> object:
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return type(value)(map(_in_order, value))
    return (EXACT.normalize(value) if value else 0) if isinstance(value, Decimal) else value


def _parsed(text: str) -> Any:
    def number(digits: str) -> tuple[Decimal]:
        # In a tuple, since Python holds `true` equal to 1.
        return (Decimal(digits),)

    try:
        return json.loads(text, parse_int=number, parse_float=number)
    except (ValueError, RecursionError, ArithmeticError):
        return (text,)
