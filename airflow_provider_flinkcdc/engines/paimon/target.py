"""Paimon as a mirror's target: a table with a primary key, buckets and a changelog. It is reached through Flink."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from airflow_provider_flinkcdc.engines.copied_target import BETWEEN_KEYS, CopiedTarget, Positions, Record
from airflow_provider_flinkcdc.engines.feed import Feed, Part, query
from airflow_provider_flinkcdc.engines.paimon.engine import JARS
from airflow_provider_flinkcdc.engines.portable import TIMES_WITH_A_DATE, Portable
from airflow_provider_flinkcdc.engines.registry import connector_options, portable_columns
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms
from airflow_provider_flinkcdc.engines.target import Alteration
from airflow_provider_flinkcdc.engines.typed_values import flink_type, typed
from airflow_provider_flinkcdc.flink.sql import identifier, literal
from airflow_provider_flinkcdc.flink.statements import split_as_written
from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.job_plan import Rule
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.runtimes.runtime import Runtime

_CATALOG = "`lake`"
_READING = {
    "execution.runtime-mode": "batch",
    "table.local-time-zone": "UTC",
    "pipeline.name": "flinkcdc-read",
    "parallelism.default": "1",
    "table.exec.resource.default-parallelism": "1",
}
_EQUALITY = r"""\s*[`"]?(\w+)[`"]?\s*=\s*('(?:[^']|'')*'|-?\d+)\s*"""
_BUCKETS = 4
_LONGEST_LIST = 100
"""Flink takes minutes to plan an IN of thousands."""
_IN_A_STRING = 1000


class PaimonTarget(CopiedTarget):
    jars = JARS
    layout_settings = ("partition_by", "buckets")
    has_state = overwrites = has_catalog = True
    largest_sample = 10_000

    def identity(self) -> str:
        return f"{self.address.host.rstrip('/')}/{self.address.database}"

    def table_names(self) -> list[str]:
        if [self.address.database] not in self._execute(f"USE CATALOG {_CATALOG}", "SHOW DATABASES"):
            return []
        return [name for (name,) in self._execute(f"SHOW TABLES FROM {self._database}")]

    def holds_rows(self, table: MirroredTable) -> bool:
        return bool(list(self._select(f"SELECT 1 FROM {self._name(table.target)} LIMIT 1")))

    def creation(self, table: MirroredTable) -> str:
        key, partition_by, buckets = table.key, table.layout.partition_by, table.layout.buckets or _BUCKETS
        # The old half of an update does not reach the table, so it works its changelog out itself.
        options = f"'bucket' = '{buckets}', 'changelog-producer' = 'lookup'"
        columns = [f"{identifier(name)} {type_}" for name, type_ in _types(table).items()]
        parts = ",\n  ".join([*columns, f"PRIMARY KEY ({_listed(key)}) NOT ENFORCED"])
        partitions = f" PARTITIONED BY ({_listed(partition_by)})" if partition_by else ""
        return (
            f"CREATE DATABASE IF NOT EXISTS {self._database};\n"
            f"CREATE TABLE IF NOT EXISTS {self._name(table.target)} (\n  {parts}\n){partitions} WITH ({options})"
        )

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        present, wanted, values = self._described(table), _types(table), portable_columns(table)
        added = tuple(column for column in wanted if column not in present)
        widened = tuple(
            column for column in wanted if column in present and _is_wider(values[column], present[column][0])
        )
        changes = [
            f"ALTER TABLE {self._name(table.target)} {verb} {identifier(column)} {wanted[column]}"
            for verb, columns in (("ADD", added), ("MODIFY", widened))
            for column in columns
        ]
        result = Table(name=table.target, columns=tuple(map(table.source.column, (*added, *widened))))
        return Alteration(";\n".join(changes), result, added, widened) if changes else None

    def run_ddl(self, statement: str) -> None:
        for part in split_as_written(statement, "a table's definition"):
            try:
                self._execute(part.text)
            except Rejected as rejection:
                if "already exists" not in str(rejection):
                    raise

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        problems = [
            Problem(message=f"A backfill of `{table.name}` would overwrite the other shards.", fix="Take `match` out.")
            for table in mirror.tables
            if table.origin_column
        ]
        present, to_alter = self.table_names(), {table.name: table.column_names for table in altered}
        for table in tables:
            if loose := [name for name in table.layout.partition_by if name not in table.key]:
                message = f"`{table.name}`.`{loose[0]}` is no part of the key, so a row could change its partition."
                problems.append(Problem(message=message, fix="Partition by columns of the key.", in_declaration=True))
            elif set(table.layout.partition_by) == set(table.key):
                message = f"Each partition of `{table.name}` would hold one row."
                problems.append(Problem(message=message, fix="Partition by a part of the key.", in_declaration=True))
            if table.target in present:
                problems += self._fit_problems(table, to_alter.get(table.target, ()))
        return problems

    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        insert = f"INSERT INTO {self._name(table.target)} ({_listed(feeds[0].values)}) {_select(table, feeds)}"
        return Part((self._catalog,), (insert,))

    def batch_sinks(self, copies: Sequence[tuple[MirroredTable, Feed]], where: str | None) -> list[Part]:
        ((table, feed),) = copies
        partition, values = _partition(table, where), portable_columns(table)
        # The source's collation may take `EU` for `eu`.
        texts = [name for name in partition if values[name].kind in ("char", "text")]
        exact = " AND ".join(f"{feed.values[name].sql} = {partition[name]}" for name in texts)
        rest = replace(
            feed,
            values={name: value for name, value in feed.values.items() if name not in partition},
            relation=f"{feed.relation} WHERE {exact}" if exact else feed.relation,
        )
        static = ", ".join(f"{identifier(name)} = {value}" for name, value in partition.items())
        insert = (
            # A dynamic overwrite would keep a partition that the source has emptied.
            f"INSERT OVERWRITE {self._name(table.target)} /*+ OPTIONS('dynamic-partition-overwrite' = 'false') */"
            f"{f' PARTITION ({static})' if static else ''} ({_listed(rest.values)}) {_select(table, [rest])}"
        )
        return [Part((self._catalog,), (insert,), {"execution.runtime-mode": "batch"})]

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        _partition(table.as_written, in_target_terms(table, where))

    def rules(self, column: Column, value: Portable, source: EngineName) -> tuple[Rule, ...]:
        return ("calendar",) if value.kind in TIMES_WITH_A_DATE else ()

    def records(self, table: MirroredTable, positions: Positions) -> Iterator[Record]:
        return self._records(table, "")

    def records_at(self, table: MirroredTable, handles: Sequence[str]) -> Iterator[Record]:
        first, type_ = identifier(table.key[0]), _types(table)[table.key[0]]
        if len(table.key) == 1 and type_ in ("INT", "BIGINT", "STRING") and len(handles) <= _LONGEST_LIST:
            # By the column itself, Paimon passes over the files that have none of them.
            values = map(literal, handles) if type_ == "STRING" else (str(int(each)) for each in handles)
            return self._records(table, f"WHERE {first} IN ({', '.join(values)})")
        digests = [hashlib.md5(each.encode(), usedforsecurity=False).hexdigest() for each in handles]
        lists = (",".join(digests[start : start + _IN_A_STRING]) for start in range(0, len(digests), _IN_A_STRING))
        wanted = f"SELECT digest FROM (VALUES {', '.join(f'({literal(each)})' for each in lists)}) lists (joined)"
        return self._records(
            table, f"WHERE MD5({_handle(table)}) IN ({wanted}, UNNEST(SPLIT(joined, ',')) digests (digest))"
        )

    def random_records(self, table: MirroredTable, count: int, seed: int) -> Iterator[Record]:
        return self._records(table, f"ORDER BY MD5('{seed}' || {_handle(table)}) LIMIT {count}")

    def _records(self, table: MirroredTable, tail: str) -> Iterator[Record]:
        types = _types(table)
        # As JSON, a decimal would be a float.
        cells = (identifier(c) if t == "BYTES" else f"CAST({identifier(c)} AS STRING)" for c, t in types.items())
        for number, row in enumerate(self._select(f"SELECT {', '.join(cells)} FROM {self._name(table.target)} {tail}")):
            values = dict(zip(types, row, strict=True))
            yield BETWEEN_KEYS.join(values[name] for name in table.key) if tail else str(number), values

    def _fit_problems(self, table: MirroredTable, to_alter: Collection[str]) -> Iterator[Problem]:
        present, fix = self._described(table), "Alter it, or set another `target`."
        if {name for name, (_, is_key) in present.items() if is_key} != set(table.key):
            yield Problem(message=f"The target's `{table.target}` is not keyed by ({', '.join(table.key)}).", fix=fix)
        for name, type_ in _types(table).items():
            if name not in to_alter and present.get(name, ("",))[0] != type_:
                yield Problem(message=f"The target's `{table.target}` has no column `{name}` of type {type_}.", fix=fix)

    def _described(self, table: MirroredTable) -> dict[str, tuple[str, bool]]:
        """Each column's type, and whether it is part of the key."""
        return {row[0]: (row[1], bool(row[3])) for row in self._execute(f"DESCRIBE {self._name(table.target)}")}

    @property
    def _catalog(self) -> str:
        # A cached table would hide another session's ALTER.
        options = {"type": "paimon", "cache-enabled": "false", **connector_options(("type", "paimon"), self.address)}
        listed = ", ".join(f"{literal(key)} = {literal(value)}" for key, value in options.items())
        return f"CREATE CATALOG {_CATALOG} WITH ({listed})"

    @property
    def _database(self) -> str:
        return f"{_CATALOG}.{identifier(self.address.database)}"

    def _name(self, table: str) -> str:
        return f"{self._database}.{identifier(table)}"

    def _execute(self, *sql: str) -> list[list[Any]]:
        return self._runtime().execute(_READING, (self._catalog, *sql))

    def _select(self, sql: str) -> Iterator[list[Any]]:
        return self._runtime().select(_READING, (self._catalog, sql))

    def _runtime(self) -> Runtime:
        runtime = self.runtime()
        runtime.keep_secret(*self.secrets)
        return runtime


def _type(value: Portable) -> str:
    """A time of day stays text: Paimon's own keeps only milliseconds."""
    temporal = {"date": "DATE", "datetime": "TIMESTAMP(6)", "instant": "TIMESTAMP_LTZ(6)"}
    return temporal.get(value.kind) or flink_type(value)


def _types(table: MirroredTable) -> dict[str, str]:
    return {name: _type(value) for name, value in portable_columns(table).items()}


def _is_wider(value: Portable, present: str) -> bool:
    if digits := re.fullmatch(r"DECIMAL\((\d+), (\d+)\)", present):
        narrower = Portable("decimal", int(digits[1]), int(digits[2]))
        return _type(value) not in ("STRING", present) and value.holds(narrower)
    return (present, _type(value)) == ("INT", "BIGINT")


def _select(table: MirroredTable, feeds: Sequence[Feed]) -> str:
    values = portable_columns(table)
    return query(feeds, lambda name, carried: f"CAST({typed(values[name], carried)} AS {_type(values[name])})")


def _handle(table: MirroredTable) -> str:
    return f" || {literal(BETWEEN_KEYS)} || ".join(f"CAST({identifier(name)} AS STRING)" for name in table.key)


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(identifier, names))


def _partition(table: MirroredTable, where: str | None) -> dict[str, str]:
    """The literal for each partition column that `where` names."""
    if where is None:
        return {}
    named = re.findall(_EQUALITY, where) if re.fullmatch(f"(?i){_EQUALITY}(and{_EQUALITY})*", where) else []
    if not named or len(dict(named)) < len(named) or any(name not in table.layout.partition_by for name, _ in named):
        example = " AND ".join(f"{name} = '...'" for name in table.layout.partition_by)
        choice = f"no `where`, or one such as {example}" if example else "no `where`, as it has no partitions"
        raise Rejected(f"a Paimon table is overwritten by whole partitions, so give {choice}")
    return dict(named)
