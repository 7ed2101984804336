"""As much of a job's SQL as the fake needs: its tables, their options, and which INSERT reads and writes which."""

import re
from dataclasses import dataclass
from functools import cache

_NAME = r"`(?:[^`]|``)+`"
_TEXT = r"'(?:[^']|'')*'"


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    key: tuple[str, ...]
    options: dict[str, str]


@dataclass(frozen=True)
class Insert:
    sink: Table
    query: str
    readers: tuple[Table, ...]


@dataclass(frozen=True)
class Definition:
    config: dict[str, str]
    inserts: tuple[Insert, ...]
    reader: Table | None = None
    """A mirror's one reader of the log, which its INSERTs reach through a view."""

    @property
    def name(self):
        return self.config.get("pipeline.name", "insert-into")

    @property
    def is_batch(self):
        """Its sources end, whatever its runtime mode."""
        readers = [reader.options for insert in self.inserts for reader in insert.readers]
        return bool(readers) and all(o["connector"] == "jdbc" or "number-of-rows" in o for o in readers)

    @property
    def parallelism(self):
        return int(self.config.get("parallelism.default", 1))

    @property
    def stateful_operators(self):
        return frozenset({"source", *("aggregate" for insert in self.inserts if "GROUP BY" in insert.query)})


@cache
def parse_table(ddl):
    name, body, options = re.fullmatch(rf"CREATE TEMPORARY TABLE ({_NAME}) \((.*?)\) WITH \((.*)\)", ddl, re.S).groups()
    columns, _, key = body.partition("PRIMARY KEY")
    pairs = re.findall(rf"({_TEXT}) = ({_TEXT})", options)
    return Table(_unquoted(name), _names(columns), _names(key), {_unquoted(k): _unquoted(v) for k, v in pairs})


def parse_job(statement_set, tables, config):
    """Raises KeyError for a sink that the session does not have."""
    inserts = []
    for sink, query in re.findall(rf"INSERT INTO ({_NAME}) (.*?);\n", statement_set, re.S):
        read = map(_unquoted, re.findall(rf"FROM ({_NAME})", query))
        inserts.append(Insert(tables[_unquoted(sink)], query, tuple(tables[name] for name in read if name in tables)))
    return Definition(config, tuple(inserts), tables.get("source"))


def _names(text):
    return tuple(map(_unquoted, re.findall(_NAME, text)))


def _unquoted(text):
    return text[1:-1].replace(text[0] * 2, text[0])
