"""Renamed, hashed and masked columns, as a database's own SQL has to see them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.hashing import hash_sql
from airflow_provider_flinkcdc.engines.sql.predicate import ColumnUse, columns_in, require_contained
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

# Flink and the source spell each value of these alike, so both arrive at the same hash.
_HASHABLE = re.compile(r"n?(var)?char2?|bpchar|citext|(tiny|medium|long|n)?text|(tiny|small|medium|big)?int[248]?|uuid")


def treatment_problems(place: str, table: MirroredTable) -> list[Problem]:
    return [Problem(message=f"{place}: {fault}", fix=fix, in_declaration=True) for fault, fix in _faults(table)]


def _faults(table: MirroredTable) -> Iterator[tuple[str, str]]:
    masked = dict(table.masked)
    for name in dict.fromkeys([*dict(table.renamed), *table.hashed, *masked]):
        column = table.source.column(name)
        if name in table.excluded:
            yield f"`{name}` is excluded, so nothing of it reaches the target.", "Name it in one list only."
        elif name in table.hashed and name in masked:
            yield f"`{name}` is both hashed and masked.", "Name it in one list only."
        elif name in table.key and table.disguise_of(name):
            yield (
                f"`{name}` is part of the key, by which rows are matched.",
                "Declare another `key`, or copy it as it is.",
            )
        elif name in table.hashed and (not _HASHABLE.fullmatch(column.type) or "zerofill" in column.full_type):
            yield (
                f"`{name}` is {column.full_type}, and only text, UUIDs and integers without ZEROFILL can be hashed.",
                "Mask or exclude it.",
            )
    taken = [*(table.target_name_of(column.name) for column in table.columns), table.origin_column or ""]
    for stamp in table.stamps:
        if stamp in map(str.casefold, taken):
            yield (
                f"`{table.name}` has a column `{stamp}` of its own.",
                "Rename it with `rename_columns`, or exclude it.",
            )
    for name, new in table.renamed:
        if sum(other.casefold() == new.casefold() for other in taken) > 1:
            yield f"`{name}` would become `{new}`, which the target gets from elsewhere too.", "Choose another name."


def disguised_query(source: Database, table: MirroredTable) -> str | None:
    """The rows and values that the target should have, under the source's names. None if those are its own."""
    dialect = source.dialect

    def selected(column: Column) -> str:
        name = dialect.quote(column.name)
        match table.disguise_of(column.name):
            case "hash":
                return f"{hash_sql(source, table.hash_key, dialect.spelled(dialect.cell(column)))} AS {name}"
            case "mask":
                mask = dialect.literal(table.written(column), dict(table.masked)[column.name])
                return f"CASE WHEN {name} IS NOT NULL THEN {mask} END AS {name}"
        return name

    if not (table.hashed or table.masked or table.row_filter):
        return None
    wanted = f" WHERE ({table.row_filter})" if table.row_filter else ""
    return f"SELECT {', '.join(map(selected, table.source.columns))} FROM {source.relation(table.name)}{wanted}"


def in_target_terms(table: MirroredTable, where: str | None, target: Database | None = None) -> str | None:
    """A condition on the source's columns, as one on the target's. Without a `target`, no name is quoted."""
    if not where:
        return None
    quote, parts, done = target.quote if target else str, [], 0
    for use in columns_in(where, table.engine):
        name = _column_meant(table, use)
        if name and table.disguise_of(name):
            raise DeclarationError(
                f"`where` names `{name}`, whose values the target of `{table.name}` does not have. Select by another."
            )
        # The target may quote otherwise, and MySQL would take "a" for a string.
        if name and (table.target_name_of(name) != name or use.is_quoted or use.table):
            qualifier = f"{quote(table.target)}." if use.table else ""
            parts += [where[done : use.span.start], qualifier, quote(table.target_name_of(name))]
            done = use.span.stop
    translated = "".join([*parts, where[done:]])
    if target:
        require_contained(translated, target.address.engine)
    return translated


def _column_meant(table: MirroredTable, use: ColumnUse) -> str | None:
    """None for another table's."""
    names = [column.name for column in table.columns]
    name = use.name if use.name in names else next((n for n in names if n.casefold() == use.name.casefold()), None)
    own = table.source.bare_name.casefold()
    if name is None or use.table.casefold() not in ("", own):
        return None
    if use.table or all(other.casefold() == own for other in use.candidates):
        return name
    if table.disguise_of(name) or table.target_name_of(name) != name:
        raise DeclarationError(
            f"`where` names `{use.name}` in a subquery, where it could be another table's column or `{table.name}`'s,"
            " which is not the same in the target. Write its table before it."
        )
    return None
