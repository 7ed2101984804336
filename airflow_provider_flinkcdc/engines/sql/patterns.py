"""Spells out `match`, `tables: all` and other homes against the live source."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE
from airflow_provider_flinkcdc.model.mirror import Pattern
from airflow_provider_flinkcdc.model.schema import Table

_ANY = ".*"
# What pt-online-schema-change and gh-ost make beside a table.
_SHADOW = re.compile(r"(?s)_+(.+?)_(?:new|old|gho|ghc|(?:\d{14}_)?del)")


def patterns_of(pipeline: MirrorPipeline) -> tuple[Pattern, ...]:
    return tuple(sorted((_pattern(table) for table in pipeline.tables if table.is_pattern), key=str))


def star_settings_of(pipeline: MirrorPipeline) -> tuple[tuple[Pattern, tuple[bool, bool, bool]], ...]:
    stars = (table for table in pipeline.tables if table.name == EVERY_TABLE)
    settings = ((_pattern(star), (star.soft_delete, star.synced_at, star.copies_indexes)) for star in stars)
    return tuple(sorted((each for each in settings if any(each[1])), key=str))


def is_star(pattern: Pattern) -> bool:
    return (pattern if isinstance(pattern, str) else pattern[1]) == _ANY


def fits(pattern: Pattern, table: Table) -> bool:
    """Whether the pattern would have given the table its name."""
    if isinstance(pattern, str):
        return table.home is None and bool(re.fullmatch(pattern, table.name))
    return bool(table.home and re.fullmatch(pattern[0], table.home) and re.fullmatch(pattern[1], table.bare_name))


def found_by(pattern: Pattern, source: Database) -> list[str]:
    """Never a partition of a table that it finds too."""
    if isinstance(pattern, str):
        found = {(source.own_home, name): name for name in matching(pattern, source.table_names())}
    else:
        homes: dict[str, list[str]] = {}
        for home, name in source.tables_everywhere():
            homes.setdefault(home, []).append(name)
        found = {
            (home, name): f"{home}.{name}"
            for home in sorted(homes)
            if re.fullmatch(pattern[0], home)
            for name in matching(pattern[1], homes[home])
        }
    parents = source.partitions()
    return [name for place, name in found.items() if parents.get(place) not in found]


def place_of(name: str, source: Database) -> tuple[str, str]:
    """The same for both names of one table."""
    home, bare_name = source.locate(name)
    return home or source.own_home, bare_name


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Never the provider's own tables, which a source holds if it is also the ledger or a target, nor a shadow."""
    names = set(names)
    shadows = {name for name in names if (found := _SHADOW.fullmatch(name)) and found[1] in names}
    prefix = POSITION_TABLE.partition("_")[0] + "_"
    return sorted(
        name for name in names - shadows if re.fullmatch(pattern, name) and not name.lower().startswith(prefix)
    )


def spelled_out(pipeline: MirrorPipeline, source: Database) -> MirrorPipeline:
    """With one entry for each source table, by its full name. A name wins over a `match`, and a `match` over `*`."""
    if not any(table.is_pattern or table.home for table in pipeline.tables):
        return pipeline
    entries = list(enumerate(pipeline.tables))
    for at, entry in entries:
        _vet_home(pipeline, at, entry, source)
    taken: dict[tuple[str, str], tuple[int, MirrorTable]] = {}
    for at, entry in (each for each in entries if not each[1].is_pattern):
        own = at, _named(entry, entry.full_name, entry.target_name if entry.home else entry.target)
        if taken.setdefault(place_of(entry.full_name, source), own) is not own:
            raise DeclarationError(f"{pipeline.locate('tables', at)}: `{entry.full_name}` is named twice.")
    named = set(taken)
    for at, entry in sorted((e for e in entries if e[1].is_pattern), key=lambda e: e[1].name == EVERY_TABLE):
        line, found = pipeline.locate("tables", at), found_by(_pattern(entry), source)
        if not found:
            what = f"no table whose whole name matches `{entry.match}`" if entry.match else "no table"
            where = f" in a {source.home_key} {'that matches ' * bool(entry.match)}`{entry.home}`" * bool(entry.home)
            raise DeclarationError(f"{line}: {source.address.conn_id} has {what}{where}.")
        for name in found:
            place = place_of(name, source)
            if place not in taken:
                target = entry.target_name if entry.match else place[1] if entry.home else None
                taken[place] = at, _named(entry, name, target)
            elif entry.match and place not in named:
                other = taken[place][1].target
                raise DeclarationError(f"{line}: `{name}` also matches the pattern of `{other}`. Narrow one of them.")
    _refuse_shared_targets(pipeline, list(taken.values()))
    return pipeline._spelled_out(sorted(taken.values(), key=lambda entry: entry[0]))


def _pattern(entry: MirrorTable) -> Pattern:
    if not entry.home:
        return entry.match or _ANY
    return (entry.home, entry.match) if entry.match else (re.escape(entry.home), _ANY)


def _named(entry: MirrorTable, name: str, target: str | None) -> MirrorTable:
    return entry.but(name=name, target=target, match=None, database=None, schema=None)


def _vet_home(pipeline: MirrorPipeline, at: int, entry: MirrorTable, source: Database) -> None:
    key = "database" if entry.database else "schema"
    if entry.home and key != source.home_key:
        fix = f"Use `{source.home_key}`." if source.home_key else "Give it a connection and a pipeline of its own."
        raise DeclarationError(
            f"{pipeline.locate('tables', at, key)}: a mirror of {source.address.engine} cannot read another {key} than"
            f" its connection's. {fix}"
        )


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
