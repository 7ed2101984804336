"""What PostgreSQL, SQL Server and Oracle share as sources: one CDC reader for all tables, and JDBC for a batch.

Users' savepoints depend on the reader's place in the graph, as they do for MySQL.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.flink.sql import create_table, identifier, literal
from airflow_provider_flinkcdc.jobs import spelling
from airflow_provider_flinkcdc.jobs.connector_options import connector_options
from airflow_provider_flinkcdc.jobs.feed import Carried, Feed, Part, Piece
from airflow_provider_flinkcdc.jobs.markers import marker_route
from airflow_provider_flinkcdc.jobs.source import Source
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column

_TABLE, _METADATA, _KEY = "flinkcdc table", "flinkcdc metadata", "flinkcdc key"
_READING = {
    "scan.startup.mode": "initial",
    "scan.incremental.snapshot.enabled": "true",
    "debezium.decimal.handling.mode": "string",
    "debezium.binary.handling.mode": "base64",
    "debezium.poll.interval.ms": "10",
}


def field(name: str) -> str:
    """A column of the reader's, which is text."""
    return f"`changes`.{identifier(name)}"


class DebeziumSource(Source):
    connector: ClassVar[str]
    has_row_kind: ClassVar[bool] = False
    """Without it, the old half of an update cannot be dropped, and reaches the target as a delete."""
    throttles = False

    @abstractmethod
    def reader_options(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, tables: str
    ) -> dict[str, str]:
        """`tables` is a pattern of the tables' own names."""

    @abstractmethod
    def server_problems(self, mirror: Mirror, database: Database) -> Iterator[Problem]: ...

    def changes(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, to: Engine
    ) -> tuple[Part, dict[str, Feed]]:
        fold, metadata = open_database(address).dialect.fold, identifier(_METADATA)
        names = [*sorted(mirror.table_names), *([fold(mirror.marker_table)] if mirror.heartbeat else [])]
        feeds = {
            table.name: _feed(table.name, {column.name: self.from_log(column) for column in table.columns})
            for table in mirror.tables
        }
        fields = [column.name for table in mirror.tables for column in table.columns]
        if mirror.heartbeat:
            # A marker that the snapshot read proves nothing. It has the epoch for its time, unless backfill is skipped.
            logged = f"{metadata} <> '+I'" if self.has_row_kind else f"{metadata} > TO_TIMESTAMP_LTZ(0, 3)"
            own = f" AND {field(fold('pipeline'))} = {literal(mirror.name)} AND {logged}"
            columns = marker_route(mirror).source.column_names
            feeds[mirror.marker_table] = _feed(names[-1], {name: Carried(field(fold(name))) for name in columns}, own)
            fields += map(fold, columns)
        telling = "STRING METADATA FROM 'row_kind'" if self.has_row_kind else "TIMESTAMP_LTZ(3) METADATA FROM 'op_ts'"
        schema = dict.fromkeys([*fields, _KEY], "STRING")
        schema |= {_TABLE: "STRING METADATA FROM 'table_name' VIRTUAL", _METADATA: f"{telling} VIRTUAL"}
        options = {
            "connector": self.connector,
            **connector_options(("connector", self.connector), address),
            **_READING,
            **self.reader_options(mirror, address, first_server_id, f"({'|'.join(map(spelling.pattern, names))})"),
        }
        kept = f"{metadata} <> '-U'" if self.has_row_kind else f"{identifier(_TABLE)} <> ''"
        view = f"CREATE TEMPORARY VIEW `changes` AS SELECT * FROM `source` WHERE {kept}"
        return Part((create_table("source", schema, options, [_KEY]), view)), feeds

    def from_log(self, column: Column) -> Carried:
        text, digits = field(column.name), spelling.unit_digits(column.scale)
        match self.kind(column):
            case "bytes":
                return Carried(f"CAST(FROM_BASE64({text}) AS BYTES)", "BYTES")
            case "boolean":
                return Carried(f"CAST(CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' END AS STRING)")
            case "float":
                # As the batch job spells it.
                return Carried(f"CAST(CAST(CAST({text} AS FLOAT) AS DOUBLE) AS STRING)")
            case "date":
                return Carried(spelling.day(text))
            case "time":
                return Carried(spelling.time_of_day(text, digits))
            case "datetime":
                return Carried(spelling.moment(text, digits))
            case "instant":
                return Carried(spelling.instant(text))
            case "char":
                return Carried(f"RTRIM({text})")
            case "uuid":
                return Carried(f"LOWER({text})")
        return Carried(text)

    def rows(
        self, mirror: Mirror, address: DatabaseAddress, name: str, piece: Piece, seconds_per_row: float, to: Engine
    ) -> tuple[Part, Feed]:
        table, database = mirror.table(piece.table), open_database(address)
        values = {
            column.name: Carried(f"f{place}", "BYTES" if self.kind(column) == "bytes" else "STRING")
            for place, column in enumerate(table.columns)
        }
        cells = ", ".join(f"{database.dialect.cell(column)} AS {values[column.name].sql}" for column in table.columns)
        condition = self.batch_condition(piece.condition or "1 = 1", seconds_per_row)
        options = {
            "connector": "jdbc",
            **connector_options(("connector", "jdbc"), address),
            # For these engines the connector quotes no name, so a query will do for one.
            "table-name": f"(SELECT {cells} FROM {database.relation(table.name)} WHERE {condition}) chosen",
            # PostgreSQL's driver holds the whole result unless it is in a transaction.
            "scan.auto-commit": "false",
            "scan.fetch-size": "1000",
        }
        definition = create_table(name, {value.sql: value.type for value in values.values()}, options)
        return Part((definition,)), Feed(values, identifier(name))

    def batch_condition(self, condition: str, seconds_per_row: float) -> str:
        return condition

    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        problems = list(self.server_problems(mirror, database))
        base_tables = database.table_names()
        for table in mirror.tables:
            problems += self._table_problems(table, base_tables, mirror.target_engine)
        if mirror.snapshot_rows_per_second:
            message = f"A snapshot of {database.address.engine} cannot be throttled."
            problems.append(Problem(message=message, fix="Take `snapshot_rows_per_second` out; lower `parallelism`."))
        return problems

    def run_ddl(self, database: Database, statement: str) -> None:
        database.execute(statement)

    def _table_problems(self, table: MirroredTable, base_tables: list[str], to: Engine) -> Iterator[Problem]:
        if table.name not in base_tables:
            message = f"`{table.name}` is a view, or is spelled otherwise on the server, so the log never names it."
            yield Problem(message=message, fix="Declare a base table, spelled as the catalog has it.")
        if set(table.key) != set(table.source.primary_key):
            message = f"The {self.connector} connector reads by the primary key, and `{table.name}` is keyed otherwise."
            yield Problem(message=message, fix=f"Make ({', '.join(table.key)}) its primary key, or take `key` out.")
        for column in table.columns:
            # Between two engines, the preflight that they share reports the type.
            if column.generated or (table.engine == to and self.portable(column) is None):
                why = "is computed, and so is not in the log" if column.generated else f"is {column.full_type}"
                message = f"`{table.name}`.`{column.name}` {why}, so it cannot be copied."
                yield Problem(message=message, fix="Name it in the table's `exclude_columns`.")


def _feed(table: str, values: dict[str, Carried], condition: str = "") -> Feed:
    return Feed(values, f"`changes` WHERE {identifier(_TABLE)} = {literal(table)}{condition}")
