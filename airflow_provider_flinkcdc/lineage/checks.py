"""Which target tables a check speaks for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.datasets import Assertion, Dataset, Lineage
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.verdicts import CheckResult, TableVerdict
from airflow_provider_flinkcdc.pipelines.kinds import workload_class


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
    parts = workload_class(deployed).checked_targets(deployed, declared, connections)
    verdicts = {table.table: table for table in result.tables}
    return [
        CheckedTable(name, location, tuple(verdicts[n] for n in names if n in verdicts), verdicts.keys() >= set(names))
        for (name, location), names in parts.items()
    ]


def check_lineage(declared: Pipeline, deployed: Definition, result: CheckResult, connections: Connections) -> Lineage:
    """A check reads both sides, and writes only where it repairs."""
    tables = [table for table in checked_tables(declared, deployed, result, connections) if table.verdicts]
    if not tables:
        return Lineage()
    names = [found.table for table in tables for found in table.verdicts]
    stream = workload_class(deployed).lineage(deployed, connections, names)
    # A query check may read any table of the source.
    sources = stream.inputs if deployed.mirrored_names else ()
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
