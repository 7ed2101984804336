"""A hidden column may have taken a copied one's name. Behind a connector, nothing has followed it there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing

from airflow_provider_flinkcdc.engines.registry import source_named
from airflow_provider_flinkcdc.model.advice import sentence
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, Refused
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import without
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.proof import Proof

_PATIENCE_SECONDS = 60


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
                yield Problem(
                    message=f"The hidden column `{table.name}`.`{hidden}` may be called `{name}` now, which would be"
                    " copied in the clear.",
                    fix="Declare what is to be hidden by the present names, and deploy. If the columns have only"
                    f" changed places, exclude `{name}` for one deploy.",
                )
                break


def require_word_of_the_log(pipeline: str, tables: Sequence[str], proof: Proof | None) -> None:
    """A migration can leave every name as it was. Only the stream, which reads the log, knows what they stand for."""
    doubt = f"{pipeline}: only the stream can tell whether a hidden column of `{tables[0]}` has taken another's name"
    if proof is None:
        raise Refused(f"{doubt}, and it is not running. Nothing was changed. Run `flinkcdc deploy` first.")
    with closing(proof):
        if not proof.completes_within(_PATIENCE_SECONDS):
            raise NotCaughtUp(f"{doubt}, and it is behind. Nothing was changed. Try again after `flinkcdc wait`.")
    for held in proof.report.held if proof.report else ():
        if held.table in tables and not held.key:
            raise Refused(f"{pipeline}: nothing was changed, since the stream holds {sentence(str(held))}")
