"""Judges whether an existing target table can hold every row of its source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.engines.mysql.ddl import column_ddl, key_ddl, quote, target_column
from airflow_provider_flinkcdc.engines.mysql.types import (
    ALL_OF_UNICODE,
    BINARIES,
    GEOMETRIES,
    INTEGER_BITS,
    INTEGERS,
    TEXTS,
    is_unsigned,
)
from airflow_provider_flinkcdc.engines.portable import labels
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table

_BYTES_A_CHARACTER = {"ascii": 1, "latin1": 1, "ucs2": 2, "utf8": 3, "utf8mb3": 3}


def fit_problems(table: MirroredTable, existing: Table, triggers: Sequence[str] = ()) -> Iterator[Problem]:
    name, alter = quote(existing.name), f"Run: ALTER TABLE {quote(existing.name)}"
    # MySQL ignores the letter case of column names.
    unmatched = {column.name.lower(): column for column in existing.columns}
    for column in table.columns:
        wanted = column_ddl(target_column(table, column))
        found = unmatched.pop(column.name.lower(), None)
        if found is None:
            yield Problem(
                message=f"The target's {name} has no column {quote(column.name)}.",
                fix=f"{alter} ADD COLUMN {wanted}; Or name it in `exclude_columns`.",
            )
        elif misfit := _misfit(column, found, is_key=column.name in table.key):
            reason, warning = misfit
            message = f"The target's {name}.{quote(found.name)} {reason}."
            yield Problem(message=message, fix=f"{alter} MODIFY {wanted};", warning=warning)
    for extra in unmatched.values():
        if not (extra.nullable or extra.has_default or extra.generated):
            yield Problem(
                message=f"The target's {name}.{quote(extra.name)} is NOT NULL, has no default, and is not mirrored.",
                fix=f"{alter} MODIFY {column_ddl(extra.but(nullable=True))};",
            )
    yield from _key_problems(table, existing)
    if triggers:
        yield Problem(
            message=f"The target's {name} has triggers, which may change rows, and fire again on a replay.",
            fix="Unless they are meant: " + " ".join(f"DROP TRIGGER {quote(trigger)};" for trigger in triggers),
            warning=True,
        )


def _key_problems(table: MirroredTable, existing: Table) -> Iterator[Problem]:
    def is_the_key(columns: Sequence[str]) -> bool:
        return {name.lower() for name in columns} == {name.lower() for name in table.key}

    name = quote(existing.name)
    if table.key and not any(map(is_the_key, [existing.primary_key] if existing.primary_key else existing.unique_keys)):
        has = f"the primary key ({', '.join(existing.primary_key)})" if existing.primary_key else "no primary key"
        drop = "DROP PRIMARY KEY, " if existing.primary_key else ""
        yield Problem(
            message=f"The target's {name} has {has}, and rows are written by ({', '.join(table.key)}).",
            fix=f"Run: ALTER TABLE {name} {drop}ADD PRIMARY KEY ({key_ddl(table)});",
        )
    for unique in (*existing.unique_keys, *[existing.primary_key] * bool(existing.primary_key and not table.key)):
        if not is_the_key(unique):
            yield Problem(
                message=f"The target's {name} has a unique key over ({', '.join(unique)}). "
                "Two rows that swap or share such values are held back.",
                fix="Replace it with a plain index.",
                warning=True,
            )


def _misfit(source: Column, target: Column, *, is_key: bool) -> tuple[str, bool] | None:
    """What is wrong with the target's column, and whether a warning will do."""
    if target.generated:
        return "is generated, so it cannot be written", False
    if not holds(target, source):
        return f"is {_spelled(target)}, which cannot hold every {_spelled(source)} unchanged", False
    if source.nullable and not target.nullable:
        return "is NOT NULL, and the source's may be NULL", False
    if is_key and target.type in TEXTS and target.collation != source.collation:
        collation = target.collation or ""
        if not collation.endswith(("_bin", "_cs", "_cs_ks")):
            return f"is a key in {collation}, so two rows whose keys differ only in letter case would be one", False
        ignores_padding = source.type != "char" and not collation.endswith(("_0900_bin", "_nopad_bin"))
        if ignores_padding or not collation.endswith("_bin"):
            return f"is a key in {collation}, which takes some unlike keys, such as `a` and `a `, for one", True
    return None


def holds(target: Column, source: Column) -> bool:
    """Whether every value of `source` reads back the same from `target`."""
    if is_unsigned(target) and not is_unsigned(source):
        return False
    if source.type in (*INTEGERS, "decimal"):
        return _holds_number(target, source)
    if source.type in (*TEXTS, "enum", "set"):
        return _holds_text(target, source)
    if source.type in BINARIES:
        if target.type == "binary":
            return (source.type, source.length) == ("binary", target.length)
        return target.type in BINARIES and (target.length or 0) >= (source.length or 0)
    if source.type in GEOMETRIES:
        return target.type in (source.type, "geometry") and target.srid in (None, source.srid)
    if source.type in ("float", "double"):
        # With a scale, they are rounded.
        same_digits = (target.precision, target.scale) == (source.precision, source.scale)
        return target.type == source.type and (target.scale is None or same_digits)
    same_kind = target.type == source.type or (source.type, target.type) == ("timestamp", "datetime")
    return (
        same_kind and (target.scale or 0) >= (source.scale or 0) and (target.precision or 0) >= (source.precision or 0)
    )


def _holds_number(target: Column, source: Column) -> bool:
    if target.type not in (*INTEGERS, "decimal") or (target.scale or 0) < (source.scale or 0):
        return False
    return _size(target) >= _size(source)


def _size(number: Column) -> int:
    """The largest whole part."""
    if number.type == "decimal":
        return int(10 ** ((number.precision or 0) - (number.scale or 0)) - 1)
    return int(2 ** (INTEGER_BITS[number.type] - (not is_unsigned(number))) - 1)


def _holds_text(target: Column, source: Column) -> bool:
    if target.charset not in (source.charset, *ALL_OF_UNICODE) and source.charset != "ascii" and not source.only_ascii:
        return False
    if target.type in ("enum", "set"):
        # A SET reads back in the order of its definition.
        shared = [label for label in labels(target) if label in labels(source)]
        arrange = sorted if target.type == "enum" else list
        return target.type == source.type and arrange(shared) == arrange(labels(source))
    # CHAR drops trailing spaces.
    if target.type not in TEXTS or (target.type == "char" and source.type not in ("char", "enum", "set")):
        return False
    characters = source.length or 0
    if target.type in ("char", "varchar"):
        return (target.length or 0) >= characters
    # The TEXT types are measured in bytes. Nothing is larger than LONGTEXT.
    if source.type.endswith("text") and source.charset == target.charset:
        return (target.length or 0) >= characters
    needed = characters * _BYTES_A_CHARACTER.get(target.charset or "", 4)
    return target.type == "longtext" or (target.length or 0) >= needed


def _spelled(column: Column) -> str:
    srid = "" if column.srid is None else f" SRID {column.srid}"
    return column.full_type + (f" in {column.charset}" if column.charset else srid)
