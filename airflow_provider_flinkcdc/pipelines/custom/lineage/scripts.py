"""What a Flink SQL script reads and writes, from its text alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Custom, SqlJob
from airflow_provider_flinkcdc.model.datasets import Dataset, Lineage
from airflow_provider_flinkcdc.pipelines.custom.credentials import options_of
from airflow_provider_flinkcdc.pipelines.custom.lineage.clauses import (
    Mention,
    columns_declared,
    mention_at,
    tables_read,
)
from airflow_provider_flinkcdc.pipelines.custom.lineage.connectors import (
    catalog_location,
    default_database,
    table_locations,
)
from airflow_provider_flinkcdc.pipelines.custom.sql_job import inserts_of
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript, defined_name, dotted_name

_DEFINES = re.compile(r"(?:CREATE (?:OR REPLACE )?|REPLACE )(?:TEMPORARY )?(TABLE|VIEW|CATALOG) ")
_WRITES = re.compile(r"(?:EXECUTE )?(?:(?:INSERT|UPSERT) (?:INTO|OVERWRITE) (?:TABLE )?|UPDATE |DELETE FROM )")


def stream_lineage(custom: Custom, connections: Connections) -> Lineage:
    """Nothing is known of a jar, and a Flink CDC file finds its tables only as it runs."""
    job = custom.job
    if not isinstance(job, SqlJob):
        return Lineage()
    return script_lineage(
        UserScript.read(job.script.text, job.script.path, job.variables, skip_queries=True), connections
    )


def backfill_lineage(custom: Custom, connections: Connections, variables: Mapping[str, object]) -> Lineage:
    job = custom.job
    if not (isinstance(job, SqlJob) and (file := job.backfill_script)):
        return Lineage()
    return script_lineage(UserScript.read(file.text, file.path, {**job.variables, **variables}), connections)


def script_lineage(script: UserScript, connections: Connections) -> Lineage:
    session = _Session(connections)
    for statement in script.statements:
        for member in inserts_of(statement) or (statement,):
            session.follow(member)
    return Lineage(_distinct(session.read), _distinct(session.written))


def _distinct(datasets: Iterable[Dataset]) -> tuple[Dataset, ...]:
    """Two of a script's tables may stand for one, each with some of its columns."""
    found: dict[object, Dataset] = {}
    for dataset in datasets:
        earlier = found.get(dataset.location, dataset)
        found[dataset.location] = Dataset(dataset.location, {**earlier.columns, **dataset.columns})
    return tuple(found.values())


@dataclass(frozen=True)
class _Table:
    options: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)


class _Session:
    """What each name means, as the statements go by."""

    def __init__(self, connections: Connections) -> None:
        self.read: list[Dataset] = []
        self.written: list[Dataset] = []
        self._connections = connections
        self._current: tuple[str, ...] = ("default_catalog", "default_database")
        self._catalogs: dict[str, dict[str, str]] = {}
        self._named: dict[tuple[str, ...], _Table | tuple[Dataset, ...]] = {}
        """A view is what it reads."""

    def follow(self, statement: Statement) -> None:
        opening, name = statement.opening, defined_name(statement)
        if writes := _WRITES.match(opening):
            start = len(writes[0].split())
            self.written += self._datasets(mention_at(statement, start))
            self.read += self._read_by(statement, start)
        elif defines := _DEFINES.match(opening):
            self._define(defines[1], name, statement, len(defines[0].split()))
        elif name and opening.startswith(("ALTER TABLE ", "ALTER VIEW ", "DROP ")):
            self._named.pop(self._in_full(name), None)
        elif opening.startswith("USE CATALOG "):
            catalog = statement.terms[2].value
            options = self._catalogs.get(catalog, {"default-database": "default_database"})
            self._current = (catalog, default_database(options, self._connections))
        elif opening.startswith("USE ") and not opening.startswith("USE MODULES "):
            self._current = self._in_full((*dotted_name(statement, 1), ""))[:2]

    def _define(self, kind: str, name: tuple[str, ...], statement: Statement, start: int) -> None:
        if kind == "CATALOG":
            self._catalogs[name[0]] = options_of(statement)
        elif kind == "VIEW":
            self._named[self._in_full(name)] = self._read_by(statement, start)
        else:
            model = self._model_of(statement)
            table = _Table(model.options | options_of(statement), model.columns | columns_declared(statement))
            self._named[self._in_full(name)] = table
            if statement.fills_a_new_table:
                self.written += self._datasets(Mention(name, {}))
                self.read += self._read_by(statement, start)

    def _model_of(self, statement: Statement) -> _Table:
        """What a table inherits through LIKE."""
        like = next((term for term in statement.outermost_terms() if term.text.upper() == "LIKE"), None)
        if like is None or statement.fills_a_new_table:
            return _Table()
        start = next(at for at, term in enumerate(statement.terms) if term is like) + 1
        model = self._named.get(self._in_full(dotted_name(statement, start)))
        if not isinstance(model, _Table):
            return _Table()
        rules = " ".join(term.text.upper() for term in statement.terms[start:])
        without_options = re.search("EXCLUDING (ALL|OPTIONS)", rules) and not re.search(
            "(INCLUDING|OVERWRITING) OPTIONS", rules
        )
        return _Table({} if without_options else model.options, model.columns)

    def _read_by(self, statement: Statement, start: int) -> tuple[Dataset, ...]:
        return _distinct(dataset for mention in tables_read(statement, start) for dataset in self._datasets(mention))

    def _datasets(self, mention: Mention) -> Sequence[Dataset]:
        catalog, database, name = self._in_full(mention.name)
        table = self._named.get((catalog, database, name), _Table())
        if not isinstance(table, _Table):
            return table
        if "connector" in table.options:
            locations = table_locations(table.options | mention.options, self._connections)
            return [Dataset(location, table.columns) for location in locations]
        location = catalog_location(self._catalogs.get(catalog, {}), database, name, self._connections)
        return [Dataset(location, table.columns)] if location else []

    def _in_full(self, name: tuple[str, ...]) -> tuple[str, ...]:
        return (*self._current[: max(3 - len(name), 0)], *name[-3:])
