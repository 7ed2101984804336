"""OpenSearch and Elasticsearch as a mirror's target: an index for each table, and a document for each row."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from airflow_provider_flinkcdc.engines.certificates import ca_file
from airflow_provider_flinkcdc.engines.copied_target import BETWEEN_KEYS, CopiedTarget, Positions, Record
from airflow_provider_flinkcdc.engines.feed import Carried, Feed, Part, query
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import connector_options, portable_columns
from airflow_provider_flinkcdc.engines.search.engine import Elasticsearch, OpenSearch, search_url
from airflow_provider_flinkcdc.engines.target import Alteration
from airflow_provider_flinkcdc.engines.typed_values import flink_type, typed
from airflow_provider_flinkcdc.flink.http import JsonApi
from airflow_provider_flinkcdc.flink.sql import create_table, identifier
from airflow_provider_flinkcdc.model.connections import ClusterAddress, DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Table

_INDEX = re.compile(r"[a-z0-9][a-z0-9._-]{0,254}")
_PAGE = 2000
_TOO_NEW = 8
"""Of Elasticsearch's major versions. OpenSearch's are far lower."""
# A value that its field cannot index, such as a zero date, is still stored as it is.
_MAPPINGS: dict[str, Any] = {
    kind: mapping
    for kinds, mapping in {
        "text json": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}},
        "date datetime instant": {"type": "date", "ignore_malformed": True},
        "decimal float double": {"type": "double", "ignore_malformed": True},
        "integer": {"type": "long", "ignore_malformed": True},
        "boolean": {"type": "boolean"},
        "bytes": {"type": "binary"},
        "char uuid time": {"type": "keyword"},
    }.items()
    for kind in kinds.split()
}


class _SearchTarget(CopiedTarget):
    connector: ClassVar[str]
    flushing_at_checkpoints: ClassVar[Mapping[str, str]]
    layout_settings = ("buckets",)
    largest_sample = 10_000

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        url = search_url(address, for_flink=False)
        login = ClusterAddress(
            conn_id=address.conn_id,
            rest_url=url,
            user=address.user,
            password=address.password,
            verify=ca_file(address) if address.tls.ca else True,
        )
        self._api = JsonApi(login, url, server=address.engine)
        self._open.callback(self._api.close)
        self._prefix = f"{address.database}." if address.database else ""

    def identity(self) -> str:
        cluster = self._api.get("/_cluster/state/version", local="true")
        return f"{cluster['cluster_uuid']}/{self.address.database}"

    def table_names(self) -> list[str]:
        names = (entry["index"] for entry in self._api.get("/_cat/indices", format="json", h="index"))
        return [name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix)]

    def holds_rows(self, table: MirroredTable) -> bool:
        self._api.send("POST", f"{self._path(table)}/_refresh")
        return bool(self._api.get(f"{self._path(table)}/_count")["count"])

    def creation(self, table: MirroredTable) -> str:
        settings = {"number_of_shards": table.layout.buckets} if table.layout.buckets else {}
        return f"PUT {self._path(table)} {json.dumps({'settings': settings, 'mappings': _mappings(table, ())})}"

    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        (index,) = self._api.get(f"{self._path(table)}/_mapping").values()
        lacking = _mappings(table, index["mappings"].get("properties", ()))
        if not lacking["properties"]:
            return None
        statement = f"PUT {self._path(table)}/_mapping {json.dumps(lacking)}"
        return Alteration(statement, table.source.but(name=table.target), tuple(lacking["properties"]), ())

    def run_ddl(self, statement: str) -> None:
        method, path, body = statement.split(" ", 2)
        try:
            self._api.send(method, path, json.loads(body))
        except Rejected as rejection:
            if "resource_already_exists_exception" not in str(rejection):
                raise

    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        problems = list(self._server_problems())
        for table in tables:
            if not _INDEX.fullmatch(index := self._prefix + table.target):
                message = f"`{index}` cannot be an index's name, which has only a-z, 0-9, `.`, `_` and `-`."
                problems.append(Problem(message=message, fix="Set another `target`."))
            for name, value in portable_columns(table).items():
                if name.startswith("_") or "." in name:
                    message = f"`{table.name}`.`{name}` would be taken for the index's own field, or for an object."
                    problems.append(Problem(message=message, fix="Name it in `exclude_columns`, or rename it."))
                if name in table.key and value.kind == "bytes":
                    message = f"`{table.name}`.`{name}` is binary, and so cannot be a document's id."
                    problems.append(Problem(message=message, fix="Declare another `key`."))
        return problems

    def sink(self, name: str, table: MirroredTable, feeds: Sequence[Feed]) -> Part:
        values = portable_columns(table)
        options = {
            "connector": self.connector,
            **connector_options(("connector", self.connector), self.address),
            "index": self._prefix + table.target,
            # With the connector's own `_`, the keys (a_b, c) and (a, b_c) would be one document.
            "document-id.key-delimiter": BETWEEN_KEYS,
            **self.flushing_at_checkpoints,
            "sink.bulk-flush.interval": "100ms",
        }

        def convert(column: str, carried: Carried) -> str:
            value = values[column]
            if value.kind in ("datetime", "instant"):
                return f"REPLACE({typed(value, carried)}, ' ', 'T')" + (" || 'Z'" if value.kind == "instant" else "")
            return f"CAST({typed(value, carried)} AS {_stored_as(value)})"

        definition = create_table(name, {c: _stored_as(value) for c, value in values.items()}, options, table.key)
        return Part((definition,), (f"INSERT INTO {identifier(name)} {query(feeds, convert)}",))

    def records(self, table: MirroredTable, positions: Positions) -> Iterator[Record]:
        self._whole(self._api.send("POST", f"{self._path(table)}/_refresh"))
        search = {"size": _PAGE, "sort": ["_doc"]}
        page = self._api.send("POST", f"{self._path(table)}/_search", search, params={"scroll": "5m"})
        try:
            while hits := self._whole(page)["hits"]["hits"]:
                yield from ((hit["_id"], hit.get("_source", {})) for hit in hits)
                page = self._api.send("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": page["_scroll_id"]})
        finally:
            with suppress(FlinkCdcError):
                self._api.send("DELETE", "/_search/scroll", {"scroll_id": page.get("_scroll_id")})

    def records_at(self, table: MirroredTable, handles: Sequence[str]) -> Iterator[Record]:
        for start in range(0, len(handles), _PAGE):
            found = self._api.send("POST", f"{self._path(table)}/_mget", {"ids": handles[start : start + _PAGE]})
            for document in found["docs"]:
                if "error" in document:
                    raise Unreachable(f"{self.address} answered for only some of its shards.")
                if document["found"]:
                    yield document["_id"], document.get("_source", {})

    def random_records(self, table: MirroredTable, count: int, seed: int) -> Iterator[Record]:
        self._whole(self._api.send("POST", f"{self._path(table)}/_refresh"))
        search = {"size": count, "query": {"function_score": {"random_score": {"seed": str(seed), "field": "_seq_no"}}}}
        page = self._whole(self._api.send("POST", f"{self._path(table)}/_search", search))
        return ((hit["_id"], hit.get("_source", {})) for hit in page["hits"]["hits"])

    def delete(self, table: MirroredTable, handles: Sequence[str]) -> None:
        lines = "".join(json.dumps({"delete": {"_id": handle}}) + "\n" for handle in handles)
        headers = {"Content-Type": "application/x-ndjson"}
        answer = self._api.send("POST", f"{self._path(table)}/_bulk", data=lines, headers=headers)
        for item in answer["items"]:
            if error := item["delete"].get("error"):
                raise Rejected(f"{self.address} did not delete a document: {error['type']}")

    def _server_problems(self) -> Iterator[Problem]:
        # Every node's, since a cluster may be in the middle of an upgrade.
        nodes = self._api.get("/_nodes", filter_path="nodes.*.version")["nodes"].values()
        if too_new := [node["version"] for node in nodes if int(node["version"].partition(".")[0]) >= _TOO_NEW]:
            yield Problem(
                message=f"{self.address} leads to Elasticsearch {too_new[0]}, whose answers the {self.connector}"
                " connector cannot read.",
                fix="Use Elasticsearch 7 or OpenSearch 2, or mirror to Kafka and fill the index from there.",
            )
        elif (engine := self._api.get("/")["version"].get("distribution", "elasticsearch")) != self.address.engine:
            message = f"{self.address} leads to {engine}, on which the {self.connector} connector keeps failing."
            yield Problem(message=message, fix=f"Give the connection the type {engine}.")

    def _path(self, table: MirroredTable) -> str:
        return f"/{self._prefix}{table.target}"

    def _whole(self, answer: Any) -> Any:
        """A search that some shards failed is answered with the rest."""
        if answer["_shards"]["failed"] or answer.get("timed_out"):
            raise Unreachable(f"{self.address} answered for only some of its shards.")
        return answer


class OpenSearchTarget(_SearchTarget):
    connector, jars = OpenSearch.connectors[0].name, OpenSearch.connectors[0].jars
    flushing_at_checkpoints: ClassVar = {"sink.delivery-guarantee": "at-least-once"}


class ElasticsearchTarget(_SearchTarget):
    connector, jars = Elasticsearch.connectors[0].name, Elasticsearch.connectors[0].jars
    flushing_at_checkpoints: ClassVar = {"sink.flush-on-checkpoint": "true"}


def _stored_as(value: Portable) -> str:
    """An update reads a document's numbers as doubles, and writes them back. As text, a decimal keeps its digits."""
    type_ = flink_type(value)
    return "STRING" if type_.startswith("DECIMAL") else type_


def _mappings(table: MirroredTable, present: Collection[str]) -> dict[str, Any]:
    return {"properties": {c: _MAPPINGS[v.kind] for c, v in portable_columns(table).items() if c not in present}}
