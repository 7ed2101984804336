"""Says where a mirror will write NULL for a zero date."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress

from airflow_provider_flinkcdc.engines.mysql.dialect import is_zero_date
from airflow_provider_flinkcdc.engines.registry import may_become_null
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.results import Problem

# This runs before every deploy, so it must not scan a large table.
_ROWS_LOOKED_AT = 20_000


def zero_date_warnings(table: MirroredTable, source: Database, target: EngineName) -> Iterator[Problem]:
    copied = (column for column in table.columns if not table.disguise_of(column.name))
    names = [column.name for column in copied if may_become_null(column, "mysql", target)]
    found = {*_defaulting(source, table.name), *_holding(source, table.name, names)} if names else set()
    if values := [name for name in names if name in found and name not in table.key]:
        yield Problem(
            message=f"{target} has no zero dates, so those of {_listed(table, values)} become NULL.",
            fix="Checks take the two for equal. Where the target's column is NOT NULL, such a row is held back.",
            warning=True,
        )
    if keys := [name for name in table.key if name in names and name in found]:
        yield Problem(
            message=f"{target} has no zero dates, so a row with one in its key, {_listed(table, keys)}, is held back.",
            fix="Give those rows real dates, or declare another `key`.",
            warning=True,
        )


def _defaulting(source: Database, table: str) -> list[str]:
    rows = source.rows(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = COALESCE(%s, DATABASE())"
        " AND table_name = %s"
        " AND (column_default LIKE %s OR column_default LIKE %s)",
        [*source.locate(table), "%0000-%", "%-00%"],
    )
    return [name for (name,) in rows]


def _holding(source: Database, table: str, names: list[str]) -> list[str]:
    tests = ", ".join(f"{is_zero_date(source.quote(name))} AS z{place}" for place, name in enumerate(names))
    some = f"SELECT {tests} FROM {source.relation(table)} LIMIT {_ROWS_LOOKED_AT}"
    try:
        (found,) = source.rows(f"SELECT {', '.join(f'MAX(z{place})' for place in range(len(names)))} FROM ({some}) t")
    except Rejected:
        # The check of privileges says why.
        return []
    return list(compress(names, found))


def _listed(table: MirroredTable, names: list[str]) -> str:
    return ", ".join(f"`{table.name}`.`{name}`" for name in names)
