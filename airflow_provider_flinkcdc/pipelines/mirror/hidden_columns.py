"""A hidden column may have taken a copied one's name. Behind a connector, nothing has followed it there."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from airflow_provider_flinkcdc.engines.registry import source_named
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import without
from airflow_provider_flinkcdc.model.results import HeldRow, Problem
from airflow_provider_flinkcdc.model.schema import Table

_HELD = re.compile("Its hidden column `(?P<hidden>.*)` may be called `(?P<name>.*)` now")
"""As `Names.exposure` says it."""


def declared_hidden(table: MirroredTable) -> tuple[str, ...]:
    return without(table.hidden, table.ignored)


def suspects(deployed: MirroredTable, live: Table) -> Iterator[tuple[str, str]]:
    """Each copied name that a hidden column may have now, and that column. `Names.suspects` has the same rule."""
    key = str.lower if source_named(deployed.engine).folds_column_case else str
    spelled, present = {key(name): name for name in deployed.source.column_names}, [*map(key, live.column_names)]
    was = [name for folded, name in spelled.items() if folded in present]
    now = [spelled[folded] for folded in present if folded in spelled]
    for hidden in declared_hidden(deployed):
        # A renamed column keeps its place. One that has vanished may be anywhere.
        names = [now[was.index(hidden)]] if hidden in was else now
        yield from ((name, hidden) for name in names if deployed.reveals(name) and name not in deployed.key)


def exposing(earlier: Sequence[Mirror | None], mirror: Mirror, *, is_declared: bool) -> Iterator[Problem]:
    """Whoever takes a name out of the declaration has decided. A rollback and the watch read no declaration."""
    versions = [each.by_name for each in earlier if each]
    for table in mirror.tables:
        found = (pair for each in versions if table.name in each for pair in suspects(each[table.name], table.source))
        for name, hidden in found:
            if table.reveals(name) and (hidden in table.hidden or not is_declared):
                yield _exposure(table, name, hidden)
                break


def forgotten_by_a_new_start(held: Sequence[HeldRow], mirror: Mirror) -> Iterator[Problem]:
    """What the running job knows from the log is in its state, and the names may show nothing of it."""
    tables = mirror.by_name
    for row in held:
        table, said = tables.get(row.table), _HELD.match(row.error)
        if table and said and table.reveals(said["name"]) and said["hidden"] in table.hidden:
            yield _exposure(table, said["name"], said["hidden"])


def _exposure(table: MirroredTable, name: str, hidden: str) -> Problem:
    return Problem(
        message=f"The hidden column `{table.name}`.`{hidden}` may be called `{name}` now, which would be copied in the"
        " clear.",
        fix="Declare what is to be hidden by the present names, and deploy. If the columns have only changed places,"
        f" exclude `{name}` for one deploy.",
    )
