"""Every engine, and the way to its parts."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Options
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, EngineName
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.schema import STAMP

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.engines.ledger_database import LedgerDatabase
    from airflow_provider_flinkcdc.engines.source import Source
    from airflow_provider_flinkcdc.engines.sql.database import Database
    from airflow_provider_flinkcdc.engines.target import Target
    from airflow_provider_flinkcdc.model.mirror import MirroredTable
    from airflow_provider_flinkcdc.model.schema import Column

_ENGINES = {
    "mysql": "mysql.engine:MySql",
    "postgres": "postgres.engine:Postgres",
    "mssql": "mssql.engine:SqlServer",
    "oracle": "oracle.engine:Oracle",
    "sqlite": "sqlite.engine:Sqlite",
    "kafka": "kafka.engine:Kafka",
    "opensearch": "search.engine:OpenSearch",
    "elasticsearch": "search.engine:Elasticsearch",
    "paimon": "paimon.engine:Paimon",
}
_Role = Literal["database", "source", "target", "ledger"]


@cache
def engine_named(name: EngineName) -> Engine:
    engine: Engine = resolve_name(f"{__package__}.{_ENGINES[name]}")()
    return engine


def engine_of(address: DatabaseAddress) -> Engine:
    return engine_named(address.engine)


def all_engines() -> list[Engine]:
    return [*map(engine_named, _ENGINES)]


def open_database(address: DatabaseAddress) -> Database:
    _require(address, "database", "{} is {}, and this needs one of {}.")
    database: Database = _part(address.engine, "database")(address)
    return database


def open_source(address: DatabaseAddress) -> Database:
    database = open_database(address)
    database.is_source = True
    return database


def source_for(address: DatabaseAddress) -> Source:
    _require(address, "source", "{} is {}, and a mirror reads {}.")
    return source_named(address.engine)


@cache
def source_named(name: EngineName) -> Source:
    source: Source = _part(name, "source")()
    return source


def open_target(address: DatabaseAddress) -> Target:
    _require(address, "target", "{} is {}, and a mirror writes to {}.")
    return target_class(address.engine)(address)


def target_class(name: EngineName) -> type[Target]:
    found: type[Target] = _part(name, "target")
    return found


def ledger_database(address: DatabaseAddress) -> LedgerDatabase:
    _require(address, "ledger", "The ledger, {}, is {}, and must be one of {}.")
    database: LedgerDatabase = _part(address.engine, "ledger")()
    return database


def connectors() -> dict[tuple[str, str], dict[EngineName, Connector]]:
    """By the option that names it, its name, and the engine that it leads to."""
    found: dict[tuple[str, str], dict[EngineName, Connector]] = {}
    for engine in all_engines():
        for connector in engine.connectors:
            found.setdefault((connector.named_by, connector.name), {})[engine.name] = connector
    return found


def connector_options(
    connector: tuple[str, str], address: DatabaseAddress, own: Options | None = None, *, by_our_jar: bool = False
) -> Options:
    """The options that a connection stands for. `own` are those that the script gives itself."""
    by_engine = connectors()[connector]
    if address.engine not in by_engine:
        needs = f"{connector[1]} needs a {' or '.join(by_engine)} connection"
        raise DeclarationError(f"{needs}, and {address.conn_id} is {address.engine}.")
    return engine_of(address).script_options(by_engine[address.engine], address, own or {}, by_our_jar)


def portable(table: MirroredTable, column: Column) -> Portable | None:
    return Portable("instant", scale=6) if column.type == STAMP else source_named(table.engine).portable(column)


def portable_columns(table: MirroredTable) -> dict[str, Portable]:
    """Of the copied columns. Preflight refuses one that has no such type."""
    return {column.name: portable(table, column) or Portable("text") for column in table.columns}


def may_become_null(column: Column, source: EngineName, target: EngineName) -> bool:
    """In a target that has no zero dates, NULL stands for one."""
    return engine_named(source).may_be_a_zero_date(column) and not engine_named(target).holds_zero_dates


def _require(address: DatabaseAddress, role: _Role, fault: str) -> None:
    if getattr(engine_of(address), role) is None:
        able = ", ".join(engine.name for engine in all_engines() if getattr(engine, role))
        raise DeclarationError(fault.format(address, address.engine, able))


def _part(name: EngineName, role: _Role) -> Any:
    engine = engine_named(name)
    # A source is handed its connection, and so needs no driver to be described.
    if role != "source" and engine.optional_driver and find_spec(engine.optional_driver) is None:
        raise DeclarationError(f"{name} needs a driver. Install `airflow-provider-flinkcdc[{name}]`.")
    return resolve_name(f"{type(engine).__module__.rpartition('.')[0]}.{getattr(engine, role)}")


def table_at(address: DatabaseAddress, table: str, home: str | None = None) -> Location:
    engine = engine_of(address)
    return engine.location(address).holding(home, table) if home else engine.table_location(address, table)
