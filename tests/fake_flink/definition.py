"""What a job was submitted as: a mirror's plan, or as much of a user's SQL as the fake needs."""

import re
from dataclasses import dataclass
from functools import cache

from airflow_provider_flinkcdc.model.job_plan import JobPlan

_NAME = r"`(?:[^`]|``)+`"
_TEXT = r"'(?:[^']|'')*'"


@dataclass(frozen=True)
class Table:
    name: str
    options: dict[str, str]


@dataclass(frozen=True)
class Insert:
    sink: Table
    query: str
    readers: tuple[Table, ...]


@dataclass(frozen=True)
class SqlDefinition:
    config: dict[str, str]
    inserts: tuple[Insert, ...]

    @property
    def name(self):
        return self.config.get("pipeline.name", "insert-into")

    @property
    def is_batch(self):
        """Its sources end, whatever its runtime mode."""
        readers = [reader.options for insert in self.inserts for reader in insert.readers]
        return bool(readers) and all(o["connector"] == "jdbc" or "number-of-rows" in o for o in readers)

    @property
    def slots(self):
        return int(self.config.get("parallelism.default", 1))

    @property
    def stateful_operators(self):
        return frozenset({"source", *("aggregate" for insert in self.inserts if "GROUP BY" in insert.query)})


@dataclass(frozen=True)
class MirrorDefinition:
    plan: JobPlan
    slots = 1
    stateful_operators = frozenset({"mirror"})

    @property
    def config(self):
        return self.plan.config

    @property
    def name(self):
        return self.config["pipeline.name"]

    @property
    def is_batch(self):
        return self.plan.pieces is not None

    @property
    def parallelism(self):
        """As the pipeline declares it."""
        return self.plan.readers


@cache
def parse_table(ddl):
    name, options = re.fullmatch(rf"CREATE TEMPORARY TABLE ({_NAME}) \(.*?\) WITH \((.*)\)", ddl, re.S).groups()
    pairs = re.findall(rf"({_TEXT}) = ({_TEXT})", options)
    return Table(_unquoted(name), {_unquoted(k): _unquoted(v) for k, v in pairs})


def parse_job(statement_set, tables, config):
    """Raises KeyError for a sink that the session does not have."""
    inserts = []
    for sink, query in re.findall(rf"INSERT INTO ({_NAME}) (.*?);\n", statement_set, re.S):
        read = map(_unquoted, re.findall(rf"FROM ({_NAME})", query))
        inserts.append(Insert(tables[_unquoted(sink)], query, tuple(tables[name] for name in read if name in tables)))
    return SqlDefinition(config, tuple(inserts))


def _unquoted(text):
    return text[1:-1].replace(text[0] * 2, text[0])
