"""The likely causes of confirmed differences. No sentence here holds a cell's value."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from airflow_provider_flinkcdc.checks.pair import Finding, Pair
from airflow_provider_flinkcdc.checks.sample import is_read_in_part
from airflow_provider_flinkcdc.engines.sql.database import CascadingKey
from airflow_provider_flinkcdc.engines.sql.dialect import DATES, NUMBERS, Cell, Kind
from airflow_provider_flinkcdc.engines.sql.values import EXACT, Field, quantity
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.errors import Refused, Rejected
from airflow_provider_flinkcdc.model.verdicts import Key

_CELLS_EXAMINED = 1000
_MISSING_KEYS_KEPT = 2000
_GAP_PROBES = 40
_ZERO_DATE = re.compile(r"0000-|[0-9]{4}-(00|[0-9]{2}-00)")


class Diagnosis:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._fields = {field.name: field for field in pair.fields}
        self._examined: Counter[str] = Counter()
        self._symptoms: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._offsets: defaultdict[str, Counter[Decimal]] = defaultdict(Counter)
        self._stand_ins: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._key_faults: Counter[str] = Counter()
        self._missing: list[Key] = []
        self._extra = 0
        self._gap: str | None = None
        self._cascades: list[CascadingKey] = []

    def add(self, key: Key, finding: Finding) -> None:
        if finding.key_fault:
            self._key_faults[finding.key_fault] += 1
        elif finding.kind == "extra":
            self._extra += 1
        elif finding.kind == "missing" and len(self._missing) < _MISSING_KEYS_KEPT:
            self._missing.append(key)
        for name, (source, target) in finding.cells.items():
            if self._examined[name] < _CELLS_EXAMINED:
                self._examined[name] += 1
                field = self._fields[name]
                if source is None:
                    self._stand_ins[name][hash(target)] += 1
                elif symptom := _symptom(field, source, target):
                    self._symptoms[name][symptom] += 1
                elif field.kind not in NUMBERS and (gap := field.gap(source, target)):
                    self._offsets[name][gap] += 1

    def find_gap(self) -> None:
        """Missing rows that share their next neighbour in the target are one hole in it."""
        side = self._pair.target
        if len(self._missing) < 3 or is_read_in_part(side) or not side.index or not set(side.index) <= set(side.key):
            return

        def neighbour(key: Key, operator: str, direction: str) -> Key | None:
            position = tuple(key[side.key.index(column)] for column in side.index)
            tail = f"{side.order(direction)} {side.dialect.limit(1)}"
            rows = list(side.select(side.key_cells, side.beyond(position, operator), tail=tail))
            return side.key_of(rows[0]) if rows else None

        holes: defaultdict[Key | None, list[Key]] = defaultdict(list)
        for key in self._missing[:: 1 + len(self._missing) // _GAP_PROBES]:
            with suppress(Refused, Rejected):  # The target's type cannot hold this key.
                holes[neighbour(key, ">", "ASC")].append(key)
        after, keys = max(holes.items(), key=lambda hole: len(hole[1]), default=(None, []))
        if len(keys) >= 3:
            before = neighbour(keys[0], "<", "DESC")
            ends = [f"{word} key {', '.join(key)}" for word, key in (("after", before), ("before", after)) if key]
            self._gap = f"A missing key range: the target has no rows {' and '.join(ends) or 'at all'}."

    def find_cascades(self) -> None:
        if self._may_have_unlogged_changes and (self._extra or self._examined):
            self._cascades = self._pair.source.database.unlogged_cascades(self._pair.name)

    def causes(self, compared: int) -> Iterator[str]:
        for fault, count in self._key_faults.items():
            yield f"Not a usable key: in {rows(count)} {fault}."
        if self._extra:
            yield f"Lost deletes: the target has {rows(self._extra)} that the source does not."
        if self._may_have_unlogged_changes:
            yield from self._unlogged_changes(compared)
        if self._gap:
            yield self._gap
        for name, examined in self._examined.items():
            symptoms = self._symptoms[name].copy()
            for gap, count in self._offsets[name].most_common(1):
                # One row is always off by a constant; that means something only if it is a time zone's.
                if count > 1 or (gap.copy_abs() <= 14 * 3600 and gap % 900 == 0):
                    direction = "ahead" if gap > 0 else "behind"
                    symptoms[f"a constant {_duration(gap.copy_abs())} offset (the target is {direction})"] = count
            for _, count in self._stand_ins[name].most_common(1):
                symptoms["a default in place of NULL"] = count
            for symptom, count in symptoms.most_common():
                if count * 4 >= examined:
                    yield f"`{name}`: {symptom}, in {count:,} of {rows(examined)} examined."

    @property
    def _may_have_unlogged_changes(self) -> bool:
        return not self._pair.is_query and not self._pair.source.database.logs_every_change

    def _unlogged_changes(self, compared: int) -> Iterator[str]:
        """MySQL logs no rows for these, so a custom job misses them, as release 0.1.0 did."""
        deleting = [key.parent for key in self._cascades if self._extra and "ON DELETE CASCADE" in key.rules]
        if self._extra >= 3 and self._extra * 3 >= compared:
            yield f"That is what a TRUNCATE at the source leaves, where no mirror has followed it. {RESYNC}"
        elif self._extra >= 3 and not deleting:
            yield f"A TRUNCATE and a reload at the source leave such rows, where no mirror has followed them. {RESYNC}"
        if deleting:
            yield (
                f"Cascaded deletes: ON DELETE CASCADE removes this table's rows along with those of"
                f" {', '.join(dict.fromkeys(deleting))}, and MySQL does not log that. {RESYNC}"
            )
        pair = self._pair
        # A cascade that changes a row's key shows as one row missing and another extra.
        rekeyed = [column.name for column in pair.source.key] if self._extra and self._missing else []
        for key in self._cascades:
            rules = [rule for rule in key.rules if rule != "ON DELETE CASCADE"]
            if rules and (changed := [name for name in key.columns if name in self._examined or name in rekeyed]):
                yield (
                    f"Cascaded changes: {' and '.join(rules)} sets `{'`, `'.join(changed)}` when a row of {key.parent}"
                    f" changes, and MySQL does not log that. {RESYNC}"
                )


def rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _symptom(field: Field, source: str | bytes, target: Cell) -> str | None:
    if field.kind in DATES and isinstance(source, str):
        if _ZERO_DATE.match(source):
            return "a zero date, which did not survive the copy"
        if "1582-10-05" <= source[:10] <= "1582-10-14":
            return "a day that Java's calendar skips in October 1582"
    if target is None:
        return "NULL in place of a value"
    first, gap = quantity(field.source if field.source in NUMBERS else field.kind, source), field.gap(source, target)
    if first is not None and gap is not None:
        if not _is_rounded(field, first, EXACT.add(first, gap)):
            return None
        hint = " (a FLOAT read as text keeps six digits; declare a `tolerance`)" if field.source is Kind.FLOAT else ""
        return f"lost precision{hint}"
    if isinstance(source, bytes) or isinstance(target, bytes):
        return "truncation" if source[: len(target)] == target else None
    if source.rstrip() == target.rstrip():
        return "trailing whitespace"
    if source.startswith(target):
        return "truncation"
    return "garbled encoding" if _is_garbled(source, target) else None


def _is_rounded(field: Field, source: Decimal, target: Decimal) -> bool:
    """Whether the target is the source, cut or rounded to fewer digits."""
    error = EXACT.subtract(target, source).copy_abs()
    if field.kind is Kind.INTEGER and source.copy_abs() < 2**53:
        return False
    if field.kind in NUMBERS and field.kind is not Kind.DECIMAL and error <= source.copy_abs() * Decimal("5e-6"):
        return True
    if field.source is Kind.DATETIME and field.target is Kind.DATE:
        return error < 86400
    places, kept = (max(0, -int(EXACT.normalize(value).as_tuple().exponent)) for value in (source, target))
    return kept < places and error < Decimal(1).scaleb(-kept)


def _is_garbled(source: str, target: str) -> bool:
    if source.isascii():
        return False
    if unicodedata.normalize("NFC", source) == unicodedata.normalize("NFC", target):
        return True
    # Whatever mangles an encoding spares the ASCII, and leaves marks or more characters in place of the rest.
    plain, kept = (re.sub(r"[^\x00-\x7f]|\?", "", text) for text in (source, target))
    return plain == kept and ("?" in target or "\ufffd" in target or _is_misread(source, target))


def _is_misread(source: str, target: str) -> bool:
    return any(
        right.encode().decode(encoding, errors="ignore") == re.sub(r"[\x81\x8d\x8f\x90\x9d]" * strip, "", wrong)
        for right, wrong in ((source, target), (target, source))
        for encoding, strip in (("latin-1", False), ("cp1252", True))
    )


def _duration(seconds: Decimal) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds % size == 0:
            return f"{int(seconds // size):,} {unit}"
    return f"{seconds.normalize():f} s"
