"""A table's `row_filter` and `indexes`, and what needs a key, as the live source sees them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

from airflow_provider_flinkcdc.engines.registry import source_named
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.predicate import reach_of
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.declaration import MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError, Rejected, did_you_mean
from airflow_provider_flinkcdc.model.fields import MAX_INDEX_COLUMNS
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

Line = Callable[..., str]
"""Gives the place of a table's setting in its declaration."""


def keyless_problems(line: Line, table: MirroredTable) -> list[Problem]:
    needing = {"row_filter": table.row_filter, "soft_delete": table.soft_delete, "match": table.origin_column}
    return [
        Problem(
            message=f"{line(setting)}: `{table.name}` has no key, and `{setting}` needs one to tell its rows apart.",
            fix="Give the table a primary key, or mirror it without that setting.",
            in_declaration=True,
        )
        for setting, value in needing.items()
        if value and not table.key
    ]


def filter_problems(line: Line, table: MirroredTable, source: Database) -> list[Problem]:
    if table.row_filter is None:
        return []
    fix = "Correct it."
    try:
        outside, functions = reach_of(table.row_filter, table.engine)
        source.rows(f"SELECT 1 FROM {source.relation(table.name)} WHERE ({table.row_filter}) AND 1 = 0")
        outside = outside or next((f"depends on `{name}`" for name in source.unsteady_functions(functions)), None)
        if outside is None:
            return []
        fault = f"`row_filter` {outside}, so a row could enter or leave it with nothing in the log to say so."
        fix = "Use only the row's own columns, and constants."
    except DeclarationError as error:
        fault = str(error)
    except Rejected as rejection:
        fault = f"`row_filter` does not run on `{table.name}`: {sentence(str(rejection))}"
    return [Problem(message=f"{line('row_filter')}: {fault}", fix=fix, in_declaration=True)]


def index_problems(line: Line, declared: MirrorTable, table: MirroredTable) -> list[Problem]:
    def fault(name: str) -> tuple[str, str] | None:
        if name in table.stamps:
            return None
        if name not in table.source.column_names:
            names = [*table.source.column_names, *table.stamps]
            return f"`{table.name}` has no column `{name}`.", did_you_mean(
                name, names
            ).strip() or "Use the source's names."
        if name in table.excluded:
            return f"`{name}` is excluded, so the target has nothing to index.", "Take it out of one of the two."
        if not _can_be_indexed(table, name):
            return f"`{name}` is {table.source.column(name).full_type}, which has no order to index.", "Take it out."
        return None

    return [
        Problem(message=f"{line('indexes', at)}: {found[0]}", fix=found[1], in_declaration=True)
        for at, index in enumerate(() if declared.copies_indexes else declared.indexes)
        for found in filter(None, map(fault, index))
    ]


def with_indexes(table: MirroredTable, declared: MirrorTable, source: Database) -> MirroredTable:
    """Of a source's index, the target gets as many of the first columns as it has."""
    if not declared.indexes:
        return table
    if not declared.copies_indexes:
        return table.but(indexes=tuple(sorted({*declared.indexes})))
    usable = {column.name for column in table.columns if _can_be_indexed(table, column.name)}
    found = {
        tuple(takewhile(usable.__contains__, index))[:MAX_INDEX_COLUMNS]
        for index in source.indexes(table.name).values()
    }
    return table.but(indexes=tuple(sorted(found - {(), table.key})), copies_indexes=True)


def _can_be_indexed(table: MirroredTable, name: str) -> bool:
    return bool(table.disguise_of(name)) or source_named(table.engine).has_an_order(table.source.column(name))
