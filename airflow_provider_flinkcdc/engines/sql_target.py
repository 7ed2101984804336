"""What all targets that are SQL databases do alike."""

from __future__ import annotations

import json
import re
from abc import abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from math import inf

from airflow_provider_flinkcdc.engines.registry import open_database, portable_columns, source_for
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.job_plan import POSITION_TABLE, ColumnPlan, Index, TablePlan
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.schema import STAMP, Table

_INDEX_PREFIX = "flinkcdc_index_"
_LOOKUP_COLUMNS = 4
_SHORT_TEXT = 128


class SqlTarget(Target):
    rewrites_rows = True

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self.database = open_database(address)

    def close(self) -> None:
        self.database.close()

    def identity(self) -> str:
        return self.database.identity()

    def table_names(self) -> list[str]:
        return self.database.table_names()

    def holds_rows(self, table: MirroredTable) -> bool:
        database = self.database
        rows = f"SELECT 1 FROM {database.quote(table.target)}"
        existing = table.origin_column and database.describe(table.target)
        if not (table.origin_column and existing and table.origin_column in existing.column_names):
            return bool(database.rows(f"{rows} LIMIT 1"))
        own = f"{rows} WHERE {database.quote(table.origin_column)}".replace("%", "%%")
        return bool(database.rows(f"{own} = %s LIMIT 1", [table.name]))

    def holds_other_shards(self, shards: Sequence[MirroredTable]) -> bool:
        table = self.database.describe(shards[0].target)
        others = table and of_no_shard(self.database, table, shards)
        return bool(
            table
            and others
            and self.database.rows(f"SELECT 1 FROM {self.database.quote(table.name)} WHERE {others} LIMIT 1")
        )

    def has_columns(self, table: str, columns: Collection[str]) -> bool:
        described = self.database.describe(table)
        return described is not None and all(counterpart(name, described.column_names) for name in columns)

    @abstractmethod
    def definition(self, table: MirroredTable, column: str) -> str:
        """The type that `creation` gives a column that is not part of the key."""

    def knows_collations_of(self, source: Database) -> bool:
        return True

    def cataloguing(self) -> AbstractContextManager[None]:
        return self.database.cataloguing()

    @abstractmethod
    def index_ddl(self, table: MirroredTable, name: str, columns: Sequence[str]) -> str:
        """It lets writes go on."""

    @abstractmethod
    def index_drop(self, table: str, name: str) -> str: ...

    def wanted_indexes(self, table: MirroredTable) -> list[tuple[str, ...]]:
        return [tuple(self.own_names(table.target, index)) for index in table.indexes]

    def missing_indexes(self, table: MirroredTable) -> tuple[Index, ...]:
        """An index is known by its columns, which a rename takes along."""
        existing = self.database.indexes(table.target) if table.indexes else {}
        present, taken = {*map(_folded, existing.values())}, sorted(existing)
        missing = (index for index in dict.fromkeys(self.wanted_indexes(table)) if _folded(index) not in present)
        named = ((_INDEX_PREFIX + digest([table.target, index, taken], digits=12), index) for index in missing)
        return tuple(Index(name=name, sql=self.index_ddl(table, name, index)) for name, index in named)

    def surplus_indexes(self, table: MirroredTable) -> tuple[str, ...]:
        wanted = {*map(_folded, self.wanted_indexes(table))}
        return tuple(
            self.index_drop(table.target, name)
            for name, columns in self.database.indexes(table.target).items()
            if name.startswith(_INDEX_PREFIX) and _folded(columns) not in wanted
        )

    def written_keys(self, table: TablePlan) -> TablePlan | None:
        database, reading = self.database, source_for(self.address)
        described, planned = database.describe(table.target), {column.name: column for column in table.columns}
        names = [planned[part.column].target for part in table.key]
        if described is None or not names or not all(counterpart(name, described.column_names) for name in names):
            return None
        own = [described.column(counterpart(name, described.column_names) or name) for name in names]
        origin = table.origin_column and counterpart(table.origin_column, described.column_names)
        shard = origin and database.dialect.comparand(described.column(origin), table.name)
        conditions = [
            origin and f"{database.quote(origin)} = {shard}",
            table.deleted_at and f"{database.quote(table.deleted_at)} IS NULL",
        ]
        return TablePlan(
            name=table.name,
            relation=database.quote(table.target),
            target=table.target,
            columns=tuple(
                ColumnPlan(
                    name=column.name, target=column.name, kind=planned[part.column].kind, select=reading.select(column)
                )
                for column, part in zip(own, table.key, strict=True)
            ),
            key=tuple(map(reading.key_column, own)),
            condition=" AND ".join(filter(None, conditions)) or None,
        )

    def recorded_position(self, pipeline: str) -> str | None:
        query = f"SELECT progress FROM {POSITION_TABLE} WHERE pipeline = %s AND subject = ''"
        rows = self.database.rows(query, [pipeline]) if self.database.describe(POSITION_TABLE) else []
        return next((json.loads(progress)["position"] for (progress,) in rows), None)

    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        select_nothing_written(self.database, table, where)


def lookup_columns(table: MirroredTable) -> list[str]:
    """Of a table with no key: those of an index by which the job finds a row to delete."""
    own = [(name, value) for name, value in portable_columns(table).items() if table.source.column(name).type != STAMP]
    texts = [(name, value) for name, value in own if value.kind in ("char", "text")]
    narrow = [
        name
        for name, value in own
        if value.kind in ("integer", "date", "datetime", "instant", "uuid")
        or ((name, value) in texts and (value.size or inf) <= _SHORT_TEXT)
    ]
    plain = (name for name, _ in texts if re.fullmatch(r"[a-z]*(text|char)", table.source.column(name).type))
    return narrow[:_LOOKUP_COLUMNS] or [*plain][:1]


def _folded(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.casefold() for name in names)


def select_nothing(database: Database, name: str, table: MirroredTable, predicate: str | None) -> None:
    """Has the server judge the columns, and a condition that has been vetted."""
    live = database.describe(name) or table.source
    columns = ", ".join(database.quote(counterpart(c.name, live.column_names) or c.name) for c in table.columns)
    condition = "" if predicate is None else f"{predicate} AND "
    database.rows(f"SELECT {columns} FROM {database.relation(name)} WHERE {condition}1 = 0")


def select_nothing_written(target: Database, table: MirroredTable, where: str | None) -> None:
    predicate = in_target_terms(table, where and one_expression(where, table.engine), target)
    select_nothing(target, table.target, table.as_written, predicate)


def of_no_shard(target: Database, table: Table, shards: Sequence[MirroredTable]) -> str | None:
    name = shards and counterpart(shards[0].origin_column or "", table.column_names)
    if not name:
        return None
    origins = filter(None, (target.dialect.comparand(table.column(name), shard.name) for shard in shards))
    return f"NOT {target.dialect.one_of(target.quote(name), list(origins))}"
