"""Spells out `match` and `tables: all` against the live source."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE

# What pt-online-schema-change and gh-ost make beside a table.
_SHADOW = re.compile(r"(?s)_+(.+?)_(?:new|old|gho|ghc|(?:\d{14}_)?del)")


def patterns_of(pipeline: MirrorPipeline) -> tuple[str, ...]:
    return tuple(sorted(table.match or ".*" for table in pipeline.tables if table.is_pattern))


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Never the provider's own tables, which a source holds if it is also the ledger or a target, nor a shadow."""
    names = set(names)
    shadows = {name for name in names if (found := _SHADOW.fullmatch(name)) and found[1] in names}
    prefix = POSITION_TABLE.partition("_")[0] + "_"
    return sorted(
        name for name in names - shadows if re.fullmatch(pattern, name) and not name.lower().startswith(prefix)
    )


def spelled_out(pipeline: MirrorPipeline, source: Database) -> MirrorPipeline:
    """With one entry for each source table. A name wins over a `match`, and a `match` over `*`."""
    if not patterns_of(pipeline):
        return pipeline
    present, entries = source.table_names(), list(enumerate(pipeline.tables))
    taken = {table.name: (at, table) for at, table in entries if not table.is_pattern}
    named = set(taken)
    for at, entry in sorted((e for e in entries if e[1].is_pattern), key=lambda e: e[1].name == EVERY_TABLE):
        place, found = pipeline.locate("tables", at), matching(entry.match or ".*", present)
        if not found:
            what = f"no table whose whole name matches `{entry.match}`" if entry.match else "no table"
            raise DeclarationError(f"{place}: {source.address.conn_id} has {what}.")
        for name in found:
            if name not in taken:
                taken[name] = (at, entry.but(name=name, match=None, target=entry.match and entry.target_name))
            elif entry.match and name not in named:
                other = taken[name][1].target
                raise DeclarationError(f"{place}: `{name}` also matches the pattern of `{other}`. Narrow one of them.")
    _refuse_shared_targets(pipeline, list(taken.values()))
    return pipeline._spelled_out(sorted(taken.values(), key=lambda entry: entry[0]))


def members(names: Sequence[str], tables: Sequence[tuple[str, str | None]]) -> tuple[str, ...]:
    """`names`, where the target of shards stands for them all. `tables` gives each table, and its target if shared."""
    own = {name for name, _ in tables}
    spelled = ([name] if name in own else [t for t, group in tables if group == name] or [name] for name in names)
    return tuple(dict.fromkeys(name for group in spelled for name in group))


def _refuse_shared_targets(pipeline: MirrorPipeline, tables: Sequence[tuple[int, MirrorTable]]) -> None:
    writers: dict[str, MirrorTable] = {}
    for at, table in tables:
        first = writers.setdefault(table.target_name.lower(), table)
        if first is not table and not (table.origin_column and table.origin_column == first.origin_column):
            raise DeclarationError(
                f"{pipeline.locate('tables', at)}: `{table.name}` and `{first.name}` would both be written to"
                f" `{table.target_name}`. Name one of them, with another `target`."
            )
