"""Which target tables a check speaks for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from airflow_provider_flinkcdc.flink.statements import split_as_written
from airflow_provider_flinkcdc.lineage.clauses import tables_read
from airflow_provider_flinkcdc.lineage.datasets import Assertion, Dataset, Lineage
from airflow_provider_flinkcdc.lineage.locations import Location, database_at, table_at
from airflow_provider_flinkcdc.lineage.mirrors import mirror_lineage
from airflow_provider_flinkcdc.lineage.scripts import program_lineage
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.model.program_declarations import Pipeline
from airflow_provider_flinkcdc.model.verdicts import CheckResult, TableVerdict


@dataclass(frozen=True)
class CheckedTable:
    """A table of the target."""

    name: str
    location: Location
    verdicts: tuple[TableVerdict, ...]
    """Of each of its shards or query checks that was compared."""
    is_whole: bool
    """None of those was left out."""


def checked_tables(
    declared: Pipeline, deployed: Definition, result: CheckResult, connections: Connections
) -> list[CheckedTable]:
    """Every table that a check can speak for, also where this one did not."""
    if isinstance(deployed, Mirror):
        target = connections.database(deployed.target_conn_id)
        parts = {
            (name, table_at(target, name)): [t.name for t in shards] for name, shards in deployed.by_target.items()
        }
    else:
        parts = {}
        sinks = {dataset.location for dataset in program_lineage(deployed, connections).outputs}
        for check, location in _queried(declared, sinks, connections):
            parts.setdefault((location.parts[-1], location), []).append(check)
    verdicts = {table.table: table for table in result.tables}
    return [
        CheckedTable(name, location, tuple(verdicts[n] for n in names if n in verdicts), verdicts.keys() >= set(names))
        for (name, location), names in parts.items()
    ]


def _queried(declared: Pipeline, sinks: set[Location], connections: Connections) -> Iterator[tuple[str, Location]]:
    """A query may also join tables that the job does not write."""
    if declared.target_conn_id is None:
        return
    target = database_at(connections.database(declared.target_conn_id))
    for check in declared.checks:
        named = (target.holding(*name) for name in _names_in(check.target_query, folded=target.scheme == "postgres"))
        read = [location for location in named if location in sinks]
        swept = [target.holding(check.sweep_table)] if check.sweep_table else []
        yield from ((check.name, location) for location in dict.fromkeys([*swept, *read]))


def _names_in(query: str, *, folded: bool) -> Iterator[tuple[str, ...]]:
    # A query that Flink's lexer cannot read speaks only for its `sweep_table`.
    with suppress(DeclarationError):
        for statement in split_as_written(query, ""):
            tokens = (t._replace(text=t.text.lower()) if folded and t.kind == "word" else t for t in statement.tokens)
            yield from (mention.name for mention in tables_read(replace(statement, tokens=tuple(tokens))))


def check_lineage(declared: Pipeline, deployed: Definition, result: CheckResult, connections: Connections) -> Lineage:
    """A check reads both sides, and writes only where it repairs."""
    tables = [table for table in checked_tables(declared, deployed, result, connections) if table.verdicts]
    if not tables:
        return Lineage()
    if isinstance(deployed, Mirror):
        stream = mirror_lineage(deployed, connections, [found.table for table in tables for found in table.verdicts])
        sources = stream.inputs
    else:
        stream, sources = program_lineage(deployed, connections), ()
    written = {dataset.location: dataset for dataset in stream.outputs}
    targets = [(table, written.get(table.location, Dataset(table.location))) for table in tables]
    judged = (replace(dataset, ancestors={}, assertions=tuple(_assertions(table))) for table, dataset in targets)
    repaired = (dataset for table, dataset in targets if any(found.repaired for found in table.verdicts))
    return Lineage((*sources, *judged), tuple(repaired))


def _assertions(table: CheckedTable) -> Iterator[Assertion]:
    for found in table.verdicts:
        if found.verdict == "inconclusive":
            continue
        differs = found.missing or found.extra or found.different
        # A table also fails for a missing column, or for an expectation alone.
        blamed = not differs and any(not outcome.success for outcome in found.expectations)
        if found.verdict == "pass" or not blamed:
            yield Assertion("equals_source", found.table, found.verdict == "pass")
        yield from (Assertion(each.type, found.table, each.success, each.column) for each in found.expectations)
