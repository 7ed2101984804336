"""Which of a custom pipeline's sinks its query checks speak for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.flink.statements import split_as_written
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.pipelines.custom.lineage.clauses import tables_read


def queried_sinks(declared: Pipeline, sinks: set[Location], connections: Connections) -> Iterator[tuple[str, Location]]:
    """A query may also join tables that the job does not write."""
    if declared.target_conn_id is None:
        return
    address = connections.database(declared.target_conn_id)
    target, folded = engine_of(address).location(address), engine_of(address).folds_names
    for check in declared.checks:
        named = (target.holding(*name) for name in _names_in(check.target_query, folded=folded))
        read = [location for location in named if location in sinks]
        swept = [target.holding(check.sweep_table)] if check.sweep_table else []
        yield from ((check.name, location) for location in dict.fromkeys([*swept, *read]))


def _names_in(query: str, *, folded: bool) -> Iterator[tuple[str, ...]]:
    # A query that Flink's lexer cannot read speaks only for its `sweep_table`.
    with suppress(DeclarationError):
        for statement in split_as_written(query, ""):
            tokens = (t._replace(text=t.text.lower()) if folded and t.kind == "word" else t for t in statement.tokens)
            yield from (mention.name for mention in tables_read(replace(statement, tokens=tuple(tokens))))
