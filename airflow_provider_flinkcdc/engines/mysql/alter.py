"""Alters a target table to follow its source. Columns are only ever added, widened or allowed to be NULL."""

from __future__ import annotations

from collections.abc import Collection

from airflow_provider_flinkcdc.engines.mysql.ddl import column_ddl, quote, target_column
from airflow_provider_flinkcdc.engines.mysql.preflight_fit import holds
from airflow_provider_flinkcdc.engines.mysql.types import TEXTS
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.target import Alteration
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table


def alteration(
    table: MirroredTable, existing: Table, copied_so_far: Collection[str], target: Database
) -> Alteration | None:
    """None if nothing needs altering. What cannot be fixed like this is left for the preflight to refuse."""
    # MySQL ignores the letter case of column names.
    present = {column.name.lower(): column for column in existing.columns}
    wanted = {column.name.lower(): target_column(table, column) for column in table.columns}
    # A new column takes NULL, since neither the present rows nor the running job have a value for it.
    added = {name: c.but(nullable=True, generated=False) for name, c in wanted.items() if name not in present}
    formerly_copied = {name.lower() for name in copied_so_far}
    # One with the source's labels stays, though a new one would be text.
    for column in table.columns:
        if column.type in ("enum", "set") and (own := present.get(column.name.lower())) and holds(own, column):
            wanted[column.name.lower()] = column
    modified = {
        name: changed
        for name, found in present.items()
        if (name in wanted or name in formerly_copied) and (changed := _fitted(found, wanted.get(name))) != found
    }
    comments = _comments_of_plain_columns(target, existing.name) if modified else {}
    modified = {name: column for name, column in modified.items() if name in comments}
    if not (added or modified):
        return None
    order = list(wanted)
    clauses = [
        *(f"MODIFY {column_ddl(column)}{comments[name]}" for name, column in modified.items()),
        *(f"ADD COLUMN {column_ddl(column)} {_place(order, name, wanted)}" for name, column in added.items()),
    ]
    return Alteration(
        sql=f"ALTER TABLE {quote(existing.name)}\n  " + ",\n  ".join(clauses),
        result=existing.but(columns=tuple((present | modified | added).values())),
        added=tuple(column.name for column in added.values()),
        modified=tuple(column.name for column in modified.values()),
    )


def _fitted(found: Column, wanted: Column | None) -> Column:
    """`wanted` is None for a column that is no longer copied."""
    if found.has_default or found.generated:
        return found
    nullable = found.nullable or wanted is None or wanted.nullable
    if wanted and not holds(found, wanted) and holds(wanted, found):
        return wanted.but(name=found.name, nullable=nullable, generated=False)
    if wanted and not holds(found, wanted) and found.type in TEXTS and wanted.type in TEXTS:
        # One is longer, and the other has more characters.
        longer = max(found, wanted, key=lambda column: column.length or 0)
        both = longer.but(charset=wanted.charset, collation=wanted.collation)
        if holds(both, found) and holds(both, wanted):
            return both.but(name=found.name, nullable=nullable, generated=False)
    return found.but(nullable=nullable)


def _comments_of_plain_columns(target: Database, table: str) -> dict[str, str]:
    """MODIFY drops whatever it does not repeat, so it is not used on a column with more than a comment."""
    rows = target.rows(
        "SELECT LOWER(column_name), column_comment FROM information_schema.columns"
        " WHERE table_schema = DATABASE() AND table_name = %s AND extra = ''",
        [table],
    )
    with target.cursor() as cursor:
        return {name: cursor.mogrify(" COMMENT %s", [comment]) if comment else "" for name, comment in rows}


def _place(order: list[str], name: str, columns: dict[str, Column]) -> str:
    at = order.index(name)
    return f"AFTER {quote(columns[order[at - 1]].name)}" if at else "FIRST"
