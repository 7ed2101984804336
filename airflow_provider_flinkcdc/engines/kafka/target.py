"""Kafka as a mirror's target: a compacted topic for each table, keyed by the row's key as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from airflow_provider_flinkcdc.engines.copied_target import CopiedTarget, Positions, Record
from airflow_provider_flinkcdc.engines.feed import Carried, Feed, Part, query
from airflow_provider_flinkcdc.engines.kafka.client import KafkaClient
from airflow_provider_flinkcdc.engines.kafka.engine import KAFKA
from airflow_provider_flinkcdc.engines.registry import connector_options, portable_columns
from airflow_provider_flinkcdc.engines.target import Alteration
from airflow_provider_flinkcdc.engines.typed_values import flink_type, typed
from airflow_provider_flinkcdc.flink.sql import create_table, identifier
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table

_CREATE = "CREATE TOPIC "
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")


class KafkaTarget(CopiedTarget):
    jars = (KAFKA,)
    layout_settings = ("format", "buckets")
    is_a_log = True

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self._client = KafkaClient(address)
        self._prefix = f"{address.database}." if address.database else ""

    def identity(self) -> str:
        return f"{self._client.cluster()[0]}/{self.address.database}"

    def table_names(self) -> list[str]:
        return [name.removeprefix(self._prefix) for name in self._client.cluster()[1] if name.startswith(self._prefix)]

    def holds_rows(self, table: MirroredTable) -> bool:
        return any(True for _ in self._client.read(self._prefix + table.target, {}))

    def creation(self, table: MirroredTable) -> str:
        config = {"cleanup.policy": "compact"}
        topic = {"topic": self._prefix + table.target, "partitions": table.layout.buckets, "config": config}
        return _CREATE + json.dumps(topic)

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        return None

    def run_ddl(self, statement: str) -> None:
        self._client.create(**json.loads(statement.removeprefix(_CREATE)))

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        problems, present = [], set(self.table_names())
        for table in tables:
            topic = self._prefix + table.target
            if not _TOPIC.fullmatch(topic):
                message = f"`{topic}` cannot be a topic's name, which has only letters, digits, `.`, `_` and `-`."
                problems.append(Problem(message=message, fix="Set another `target`."))
            elif table.target in present and self._client.setting(topic, "cleanup.policy") != "compact":
                message = f"The topic {topic} drops old messages, and a check will find their rows missing."
                problems.append(Problem(message=message, fix="Set its cleanup.policy to compact.", warning=True))
        return problems

    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        values, format_ = portable_columns(table), table.layout.format or "json"
        connector = "upsert-kafka" if format_ == "json" else "kafka"
        options = {
            "connector": connector,
            **connector_options(("connector", connector), self.address),
            "topic": self._prefix + table.target,
            "key.format": "json",
            **({} if format_ == "json" else {"key.fields": ";".join(table.key)}),
            "value.format": format_,
            "key.json.encode.decimal-as-plain-number": "true",
            f"value.{format_}.encode.decimal-as-plain-number": "true",
            "sink.delivery-guarantee": "at-least-once",
        }

        def convert(column: str, value: Carried) -> str:
            # Flink's JSON format reads a TIMESTAMP_LTZ only with its zone.
            return typed(values[column], value) + (" || 'Z'" if values[column].kind == "instant" else "")

        definition = create_table(name, {c: flink_type(value) for c, value in values.items()}, options, table.key)
        return Part((definition,), (f"INSERT INTO {identifier(name)} {query(feeds, convert)}",))

    def records(self, table: MirroredTable, positions: Positions) -> Iterator[Record]:
        for message in self._client.read(self._prefix + table.target, positions):
            yield f"{message.partition()} {(message.key() or b'').hex()}", _row(table, message)

    def delete(self, table: MirroredTable, handles: Sequence[str]) -> None:
        """In the partition where the row is, which is not its key's once partitions have been added."""

        def deletion(handle: str) -> tuple[int, bytes, bytes | None]:
            partition, key = handle.split(" ")
            # A reader of Debezium's format takes the rest of the old row from its own state.
            event = b'{"before":%b,"after":null,"op":"d"}' % bytes.fromhex(key)
            return int(partition), bytes.fromhex(key), event if table.layout.format == "debezium-json" else None

        self._client.write(self._prefix + table.target, map(deletion, handles))


def _row(table: MirroredTable, message: Any) -> dict[str, Any] | None:
    if message.value() is None:
        return None
    with suppress(ValueError, TypeError, KeyError):
        value: dict[str, Any] = json.loads(message.value(), parse_float=Decimal)
        row = value if table.layout.format != "debezium-json" else None if value["op"] == "d" else value["after"]
        if row is None or (message.key() and all(row[name] is not None for name in table.key)):
            return row
    raise Refused(
        f"The message at offset {message.offset()} of partition {message.partition()} of {message.topic()} is not a"
        f" keyed row in {table.layout.format or 'json'}, so something else writes there. Set another `target`."
    )
