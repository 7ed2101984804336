"""What a column's new type means for its values, in the terms of its table's engine."""

from __future__ import annotations

from airflow_provider_flinkcdc.jobs.mysql import preflight_fit
from airflow_provider_flinkcdc.jobs.mysql.types import BINARIES, INTEGERS, TEXTS, labels
from airflow_provider_flinkcdc.jobs.systems import portable
from airflow_provider_flinkcdc.model.connections import Engine
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column

# Within each of these, the stream writes a value as it is or fails, and never rounds it. A CHAR stands alone, since it
# loses trailing spaces. The readers of SQL Server and Oracle keep to an integer's old width, and could wrap a value.
_ALIKE: dict[Engine, tuple[set[str], ...]] = {
    "mysql": ({*INTEGERS}, {"char"}, {*TEXTS} - {"char"}, {*BINARIES} - {"binary"}, {"enum"}, {"set"}),
    "postgres": ({"int2", "int4", "int8"}, {"bpchar"}, {"varchar", "text"}, {"enum"}),
    "mssql": ({"char", "nchar"}, {"varchar", "nvarchar"}, {"varbinary"}),
    "oracle": ({"char", "nchar"}, {"varchar2", "nvarchar2"}, {"raw"}),
}
_UNICODE = ("nchar", "nvarchar", "nvarchar2")


def is_retyped(before: Column, after: Column) -> bool:
    return (before.full_type, before.charset) != (after.full_type, after.charset)


def keeps_values(table: MirroredTable, before: Column, after: Column) -> bool:
    """Whether the rows that the target has, and those that the old job writes, stay right."""
    if not is_retyped(before, after):
        return True
    alike = any({before.type, after.type} <= family for family in _ALIKE[table.engine])
    return alike and before.charset == after.charset and is_widened(table, before, after)


def is_widened(table: MirroredTable, before: Column, after: Column) -> bool:
    """Whether every old value reads back the same from the new type."""
    if table.engine == "mysql":
        return preflight_fit.holds(after, before)
    if after.type == "enum":
        # PostgreSQL cannot reorder labels, only rename them, which changes rows without logging any.
        kept = [label for label in labels(after) if label in labels(before)]
        return before.type == "enum" and kept == labels(before)
    old, new = portable(table, before), portable(table, after)
    # These pad or rewrite what they are given, or are no text although they travel as text.
    if not (old and new) or after.type in ("binary", "jsonb") or (new.kind == "text" and after.scale):
        return False
    # In SQL Server, the collation chooses the code page.
    recoded = before.type in _UNICODE or (table.engine == "mssql" and before.collation != after.collation)
    return new.holds(old) and (after.type in _UNICODE or not recoded)
