"""OpenSearch and Elasticsearch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from airflow_provider_flinkcdc.engines.connectors import login, server
from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Malformed, Options
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.security_extras import ENCRYPTED, PLAIN
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.tls import TlsMode

_UNBUNDLED = "The OpenSearch connector bundles nothing. Add its runtime dependencies, but for log4j and slf4j."


def search_url(address: DatabaseAddress, *, for_flink: bool) -> str:
    place = server(address) if for_flink else f"{address.host}:{address.port}"
    return f"{'https' if address.tls.is_required else 'http'}://{place}"


def _options(address: DatabaseAddress) -> Options:
    return {"hosts": search_url(address, for_flink=True), **(login(address) if address.user else {})}


def _connector(name: str, what: str, coordinates: str, note: str = "") -> Connector:
    return Connector(
        name, _options, (Jar(f"the {what} connector", f"org.apache.flink:{coordinates}", name, note=note),)
    )


class _Search(Engine):
    default_port = 9200
    tls_modes = (TlsMode.OFF, TlsMode.VERIFY_FULL)
    tls_extras: ClassVar = {"scheme": {"http": PLAIN, "https": ENCRYPTED}}

    def address(self, given: DatabaseAddress, extra: Mapping[str, Any]) -> DatabaseAddress:
        address = super().address(given, extra)
        if address.database.lower() == "https" and not address.tls.is_required:
            # As Airflow's own Elasticsearch connections have it.
            raise Malformed("its `schema` field is a prefix of names here; for TLS, put https in the extra `scheme`")
        return address


class OpenSearch(_Search):
    name = "opensearch"
    target = "target:OpenSearchTarget"
    connectors = (_connector("opensearch-2", "OpenSearch", "flink-connector-opensearch2:2.0.0-1.19", _UNBUNDLED),)


class Elasticsearch(_Search):
    name = "elasticsearch"
    target = "target:ElasticsearchTarget"
    connectors = (_connector("elasticsearch-7", "Elasticsearch", "flink-sql-connector-elasticsearch7:3.0.1-1.17"),)
