"""What the options of a script's table or catalog lead to. Only hosts and names are taken, never a login."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from airflow_provider_flinkcdc.engines.registry import all_engines, engine_named, engine_of
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.locations import Location, first_server, folder_at
from airflow_provider_flinkcdc.pipelines.custom.credentials import CONN_ID

Options = Mapping[str, str]

_JDBC = re.compile(
    r"jdbc:(?P<driver>\w+):(?:\w+:.*@(?://)?|//(?:[^?;]*@)?)(?P<host>[\w.-]+|\[[\w:.]+\])(?::(?P<port>\d+))?"
    r"(?:[/:](?P<database>[^?;@]*))?(?P<rest>[?;].*)?",
    re.DOTALL,
)
_PROPERTY = re.compile(r"[?&;](databaseName|database|currentSchema)=\{?([^&;},]*)", re.IGNORECASE)


def table_locations(options: Options, connections: Connections) -> list[Location]:
    """None for a connector that keeps nothing, or that is not known here."""
    connector, known = options.get("connector", ""), _connected(options, connections)
    if "path" in options and connector in ("filesystem", "paimon"):
        return [folder_at(options["path"])]
    if connector in ("kafka", "upsert-kafka"):
        server = _listed("kafka", options.get("properties.bootstrap.servers")) or known
        names = [[topic.strip()] for topic in options.get("topic", "").split(";")]
    elif connector.startswith(("opensearch", "elasticsearch")):
        server = _listed(connector.partition("-")[0], options.get("hosts")) or known
        names = [[options.get("index", "")]]
    elif connector == "jdbc":
        server = _at_url(options["url"], options) if "url" in options else known
        names = [_qualified(options.get("table-name", ""))]
    elif connector.endswith("-cdc"):
        server, table = _followed(connector.removesuffix("-cdc"), options, known), options.get("table-name", "")
        # For the others, a dot belongs to a pattern.
        names = [_qualified(table) if connector == "sqlserver-cdc" else [table]]
    else:
        return []
    return [server.holding(*name) for name in names if server and all(name)]


def catalog_location(options: Options, database: str, table: str, connections: Connections) -> Location | None:
    known = _connected(options, connections)
    if options.get("type") == "paimon":
        warehouse = folder_at(options["warehouse"]) if "warehouse" in options else known
        return warehouse.in_warehouse(database, table) if warehouse else None
    server = _at_url(options["base-url"], options) if "base-url" in options else known
    if options.get("type") != "jdbc" or server is None:
        return None
    # A JDBC catalog ignores the connection's schema.
    schema = engine_named(server.scheme).default_schema("")
    parts = (database, schema) if schema else (database,)
    return replace(server, parts=parts).holding(*_qualified(table))


def default_database(options: Options, connections: Connections) -> str:
    """Of a catalog."""
    is_a_database = options.get("type") == "jdbc" and CONN_ID in options
    own = connections.database(options[CONN_ID]).database if is_a_database else "default"
    return options.get("default-database", own)


def _connected(options: Options, connections: Connections) -> Location | None:
    address = connections.database(options[CONN_ID]) if CONN_ID in options else None
    return engine_of(address).location(address) if address else None


def _listed(scheme: str, servers: str | None) -> Location | None:
    server = first_server(servers or "")
    # The ledger has a mask in place of a URL with a password.
    return Location(scheme, server) if server and " " not in server else None


def _qualified(name: str) -> list[str]:
    return [part.strip('`"[]') for part in name.split(".")]


def _at_url(url: str, options: Options) -> Location | None:
    found = _JDBC.fullmatch(url)
    if not found:
        return None
    properties = {key.lower(): value for key, value in _PROPERTY.findall(found["rest"] or "")}
    database = found["database"] or properties.get("databasename") or properties.get("database", "")
    schema = properties.get("currentschema")
    return _server(found["driver"], found["host"], found["port"], unquote(database), schema, options)


def _followed(system: str, options: Options, known: Location | None) -> Location | None:
    database, schema = options.get("database-name"), options.get("schema-name")
    if "hostname" in options or known is None:
        database = database or (known.parts[0] if known else "")
        return _server(system, options.get("hostname"), options.get("port"), database, schema, options)
    return replace(known, parts=tuple(own or part for own, part in zip((database, schema), known.parts, strict=False)))


def _server(
    system: str, host: str | None, port: str | None, database: str, schema: str | None, options: Options
) -> Location | None:
    engine = next((each for each in all_engines() if each.database and system in (each.name, *each.url_schemes)), None)
    if not host or engine is None:
        return None
    default = engine.default_schema(options.get("username", ""))
    parts = (database,) if default is None else (database, schema or default)
    return Location(engine.name, f"{host}:{port or engine.default_port}", parts)
