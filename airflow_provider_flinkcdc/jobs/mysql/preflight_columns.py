"""Judges, from a table's definition alone, which of its names and columns the connectors cannot carry."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.jobs.mysql.ddl import quote
from airflow_provider_flinkcdc.jobs.mysql.types import KNOWN, TEXTS, cdc_type, labels
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

CHARSETS = (
    *("utf8mb4", "utf8mb3", "utf8", "ucs2", "utf16", "utf16le", "utf32", "ascii", "latin1", "latin2", "latin5"),
    *("latin7", "cp850", "cp852", "cp932", "cp1250", "cp1251", "cp1256", "cp1257", "gb2312", "gbk", "koi8r"),
    *("macce", "macroman"),
)
"""Those whose bytes in the log Java reads as MySQL does, but for the few that `preflight_values` looks for."""
TOUCHED_UP = "The deploy that copies the table waits for the snapshot to end, and then rewrites those values exactly."

# The CDC connector writes these into SQL, and into its state, unescaped.
_BREAKS_THE_READER = re.compile(r"""[.`'"\\\[\]\x00-\x1f]""")
# The JDBC sink takes these for parameters, wherever they stand.
_BREAKS_THE_WRITER = re.compile(r"[:?]")
# And it names a parameter after each column, in the characters of a Java identifier.
_JAVA_IDENTIFIER_PART = ("L", "Nd", "Nl", "Mn", "Mc", "Pc", "Sc")


def name_problems(mirror: Mirror, source_database: str) -> Iterator[Problem]:
    if found := _BREAKS_THE_READER.search(source_database):
        yield Problem(
            message=f"Flink CDC cannot read a database with {found[0]!r} in its name ({quote(source_database)}).",
            fix="Move the tables to a database with a plainer name.",
        )
    for table in mirror.tables:
        if found := _BREAKS_THE_READER.search(table.name):
            yield Problem(
                message=f"Flink CDC cannot read a table with {found[0]!r} in its name ({quote(table.name)}).",
                fix="Rename the table, or leave it out.",
            )
        if found := _BREAKS_THE_WRITER.search(table.target):
            yield Problem(
                message=f"Flink cannot write to a table with {found[0]!r} in its name ({quote(table.target)}).",
                fix="Give it another name with `target:`.",
            )


def column_problems(table: MirroredTable, invisible: Sequence[str] = ()) -> Iterator[Problem]:
    unreadable = [name for name in table.source.column_names if "`" in name]
    for name in unreadable:
        yield Problem(
            message=f"{place(table, name)} has a backtick in its name, so Flink CDC cannot read its table.",
            fix="Rename it: `exclude_columns` is not enough.",
        )
    for column in table.columns:
        if column.name not in (*invisible, *unreadable) and (fault := _fault(column, is_key=column.name in table.key)):
            reason, cure = fault
            yield refusal(table, column.name, reason, cure)
    for name in invisible:
        # The snapshot runs SELECT *, and takes the columns by position: excluding this one would not help.
        yield Problem(
            message=f"{place(table, name)} is invisible, and Flink CDC's snapshot cannot read such a table.",
            fix=f"Run: ALTER TABLE {quote(table.name)} ALTER COLUMN {quote(name)} SET VISIBLE; "
            "`exclude_columns` can then keep it out of the target.",
        )


def clash_problems(tables: Sequence[MirroredTable]) -> Iterator[Problem]:
    """One reader serves all the tables, and has one type for each column name."""
    namesakes: dict[str, list[tuple[MirroredTable, Column]]] = defaultdict(list)
    for table in tables:
        for column in table.columns:
            namesakes[column.name].append((table, column))
    for name, uses in namesakes.items():
        for table, column in uses:
            if cdc_type(column) == "STRING":
                continue
            if clash := next(((each, other) for each, other in uses if cdc_type(other) != cdc_type(column)), None):
                reason = f"one reader cannot take both its {column.type} and the {clash[1].type} of "
                yield refusal(table, name, reason + place(clash[0], name), "mirror its table in another pipeline")


def precision_warnings(tables: Sequence[MirroredTable]) -> Iterator[Problem]:
    def named(type_: str) -> str:
        return ", ".join(place(t, column.name) for t in tables for column in t.columns if column.type == type_)

    if floats := named("float"):
        yield Problem(
            message=f"The snapshot reads only the six digits that MySQL prints of a FLOAT: {floats}.",
            fix=TOUCHED_UP,
            warning=True,
            inexact=tables_with(tables, "float"),
        )
    if documents := named("json"):
        yield Problem(
            message=f"JSON travels as text, so a number with a fraction may change in its 16th digit: {documents}.",
            fix="Keep numbers that need more digits in strings.",
            warning=True,
        )


def tables_with(tables: Sequence[MirroredTable], type_: str) -> tuple[str, ...]:
    return tuple(table.name for table in tables if any(column.type == type_ for column in table.columns))


def place(table: MirroredTable, column: str) -> str:
    return f"{quote(table.name)}.{quote(column)}"


def refusal(table: MirroredTable, column: str, reason: str, cure: str) -> Problem:
    excluding = "`exclude_columns` cannot leave out part of the key, so"
    if column not in table.key:
        excluding = "Name it in the table's `exclude_columns`, or"
    return Problem(message=f"{place(table, column)} cannot be copied exactly: {reason}.", fix=f"{excluding} {cure}.")


def _fault(column: Column, *, is_key: bool) -> tuple[str, str] | None:
    """Why the column cannot be copied, and what besides excluding it would help."""
    if odd := [c for c in column.name if not unicodedata.category(c).startswith(_JAVA_IDENTIFIER_PART)]:
        return f"Flink's JDBC sink cannot write to a column with {odd[0]!r} in its name", "rename it"
    if column.type not in KNOWN:
        return f"Flink CDC does not know the type {column.type}", "change its type"
    if column.type in TEXTS and column.charset not in CHARSETS:
        return f"Java reads some characters of {column.charset} otherwise than MySQL", "convert it to utf8mb4"
    if column.type in ("enum", "set"):
        if column.charset == "binary":
            return "its labels are bytes", "convert it to utf8mb4"
        for label in labels(column):
            if "\\" in label or "''''" in label:
                return f"Flink CDC misreads its label '{label}' in the log", "make it a VARCHAR"
    if is_key and column.type == "bit" and column.precision != 1:
        return "the snapshot cannot be trusted with a BIT in a key, whose bytes it reverses", "make it an integer"
    if is_key and column.type == "float":
        return (
            "the snapshot reads six digits of a FLOAT, too few for a key",
            "make it a DOUBLE or declare another `key`",
        )
    return None
