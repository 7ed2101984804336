"""For each connector, the options that a connection stands for."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, urlencode

from airflow_provider_flinkcdc.jobs.connector_tls import cannot_honour, jdbc_tls, kafka_tls, refuse_overrides
from airflow_provider_flinkcdc.jobs.mysql.jdbc import UTC_SESSION, host, port, ssl_mode
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.errors import DeclarationError

Options = dict[str, str]
_KAFKA_SECURITY = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"
_KAFKA_TRUST = "properties.ssl.truststore."
INCREMENTAL = "scan.incremental.snapshot.enabled"


def connector_options(
    connector: tuple[str, str], address: DatabaseAddress, own: Options | None = None, *, by_our_jar: bool = False
) -> Options:
    """`own` are the options that the script gives itself. Our jar reads PostgreSQL without the connector's pool."""
    by_engine = CONNECTORS[connector]
    if address.engine not in by_engine:
        needs = f"{connector[1]} needs a {' or '.join(by_engine)} connection"
        raise DeclarationError(f"{needs}, and {address.conn_id} is {address.engine}.")
    options, own = by_engine[address.engine](address), own or {}
    refuse_overrides(address, options, own)
    pooled = connector[1] == "postgres-cdc" and is_incremental(own)
    if pooled and address.tls.is_required and not by_our_jar:
        what = f"With '{INCREMENTAL}', postgres-cdc pools connections that take no TLS options, so it"
        raise cannot_honour(address, what, "Leave that option out, or use a pipeline without `python_files`.")
    if any(name.startswith(_KAFKA_TRUST) for name in own):
        # Kafka refuses to have two.
        options = {name: value for name, value in options.items() if not name.startswith(_KAFKA_TRUST)}
    if connector[1] == "mysql-cdc" and "server-time-zone" not in own:
        # Otherwise the connector refuses a server whose zone is not the JVM's.
        options |= {"server-time-zone": "UTC", "jdbc.properties.sessionVariables": quote(UTC_SESSION, safe="")}
    return options


def is_incremental(options: Mapping[str, str]) -> bool:
    return options.get(INCREMENTAL, "").strip().lower() == "true"


def jdbc_url(address: DatabaseAddress, **properties: str) -> str:
    server = f"{host(address)}:{port(address)}"
    if address.engine == "oracle":
        return f"jdbc:oracle:thin:@//{server}/{address.database}"
    if address.engine == "mssql":
        name = address.database.replace("}", "}}")
        tls = ";".join(map("=".join, jdbc_tls(address).items()))
        return f"jdbc:sqlserver://{server};databaseName={{{name}}};{tls}"
    if address.engine == "postgres" and "schema" in address.options:
        properties["currentSchema"] = address.options["schema"]
    query = urlencode(jdbc_tls(address) | properties)
    return f"{_server_url(address)}/{quote(address.database, safe='')}?{query}".removesuffix("?")


def search_url(address: DatabaseAddress, *, for_flink: bool) -> str:
    server = f"{host(address)}:{port(address)}" if for_flink else f"{address.host}:{address.port}"
    return f"{'https' if address.tls.is_required else 'http'}://{server}"


def kafka_properties(address: DatabaseAddress, *, for_flink: bool) -> Options:
    """Those that Java's client and librdkafka share."""
    listed = "" if for_flink and address.flink_host else address.options.get("bootstrap.servers")
    own = f"{host(address)}:{port(address)}" if for_flink else f"{address.host}:{address.port}"
    protocol = ("SASL_" if address.user else "") + ("SSL" if address.tls.is_required else "PLAINTEXT")
    properties = {"bootstrap.servers": listed or own, "security.protocol": protocol}
    if address.user:
        properties["sasl.mechanism"] = address.options.get("sasl.mechanism", "PLAIN")
    return properties


def _login(address: DatabaseAddress) -> Options:
    return {"username": address.user, "password": address.password}


def _server_url(address: DatabaseAddress) -> str:
    return f"jdbc:{'mysql' if address.engine == 'mysql' else 'postgresql'}://{host(address)}:{port(address)}"


def _jdbc(address: DatabaseAddress) -> Options:
    tuning = {"characterEncoding": "UTF-8", "rewriteBatchedStatements": "true"} if address.engine == "mysql" else {}
    return {"url": jdbc_url(address, **tuning), **_login(address)}


def _jdbc_catalog(address: DatabaseAddress) -> Options:
    if address.tls.is_required:
        fix = "Declare its tables with the `jdbc` connector instead."
        raise cannot_honour(address, "A JDBC catalog takes no TLS options, so it", fix)
    return {"base-url": _server_url(address), "default-database": address.database, **_login(address)}


def _cdc(address: DatabaseAddress) -> Options:
    return {"hostname": host(address), "port": str(port(address)), "database-name": address.database, **_login(address)}


def _mysql_cdc(address: DatabaseAddress) -> Options:
    return _cdc(address) | {
        # The connector takes it for a pattern.
        "database-name": re.escape(address.database),
        "debezium.database.ssl.mode": ssl_mode(address).lower(),
        **{f"jdbc.properties.{name}": value for name, value in jdbc_tls(address).items()},
    }


def _postgres_cdc(address: DatabaseAddress) -> Options:
    tls = {f"debezium.database.{name}": value for name, value in jdbc_tls(address).items()}
    return _cdc(address) | {"schema-name": address.schema, **tls}


def _sqlserver_cdc(address: DatabaseAddress) -> Options:
    return _cdc(address) | {f"debezium.database.{name}": value for name, value in jdbc_tls(address).items()}


def _oracle_cdc(address: DatabaseAddress) -> Options:
    """LogMiner runs in the container database, and is told which pluggable one to follow."""
    container = address.options.get("container") or address.database
    pluggable = {"debezium.database.pdb.name": address.database.upper()} if container != address.database else {}
    return _cdc(address) | {
        "url": jdbc_url(address).removesuffix(address.database) + container,
        "database-name": container.upper(),
        "schema-name": address.schema,
        **pluggable,
    }


def _kafka(address: DatabaseAddress) -> Options:
    properties = kafka_properties(address, for_flink=True) | kafka_tls(address)
    if address.user:
        module = "plain.PlainLoginModule" if properties["sasl.mechanism"] == "PLAIN" else "scram.ScramLoginModule"
        user, password = (re.sub(r'(["\\])', r"\\\1", text) for text in (address.user, address.password))
        properties["sasl.jaas.config"] = f'{_KAFKA_SECURITY}.{module} required username="{user}" password="{password}";'
    return {f"properties.{name}": value for name, value in properties.items()}


def _search(address: DatabaseAddress) -> Options:
    return {"hosts": search_url(address, for_flink=True), **(_login(address) if address.user else {})}


def _paimon(address: DatabaseAddress) -> Options:
    return {**address.options, "warehouse": address.host}


CONNECTORS: Mapping[tuple[str, str], Mapping[Engine, Callable[[DatabaseAddress], Options]]] = {
    ("connector", "jdbc"): dict.fromkeys(("mysql", "postgres", "mssql", "oracle"), _jdbc),
    ("connector", "mysql-cdc"): {"mysql": _mysql_cdc},
    ("connector", "postgres-cdc"): {"postgres": _postgres_cdc},
    ("connector", "sqlserver-cdc"): {"mssql": _sqlserver_cdc},
    ("connector", "oracle-cdc"): {"oracle": _oracle_cdc},
    ("connector", "kafka"): {"kafka": _kafka},
    ("connector", "upsert-kafka"): {"kafka": _kafka},
    ("connector", "opensearch-2"): {"opensearch": _search},
    ("connector", "elasticsearch-7"): {"elasticsearch": _search},
    ("type", "jdbc"): {"mysql": _jdbc_catalog, "postgres": _jdbc_catalog},
    ("type", "paimon"): {"paimon": _paimon},
}
"""By the option that names the connector, its name, and the connection's engine."""
