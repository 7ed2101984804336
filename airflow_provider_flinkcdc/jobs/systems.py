"""Picks the source or the target for an engine, and imports it only then."""

from __future__ import annotations

from pkgutil import resolve_name

from airflow_provider_flinkcdc.databases.engines import require_driver
from airflow_provider_flinkcdc.jobs.feed import Portable
from airflow_provider_flinkcdc.jobs.source import Source
from airflow_provider_flinkcdc.jobs.target import Target
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column

_SOURCES: dict[Engine, str] = {
    "mysql": "mysql.source:MySqlSource",
    "postgres": "postgres.source:PostgresSource",
    "mssql": "mssql.source:SqlServerSource",
    "oracle": "oracle.source:OracleSource",
}
_TARGETS: dict[Engine, str] = {
    "mysql": "mysql.target:MySqlTarget",
    "postgres": "postgres.target:PostgresTarget",
    "kafka": "kafka.target:KafkaTarget",
    "opensearch": "search.target:OpenSearchTarget",
    "elasticsearch": "search.target:ElasticsearchTarget",
    "paimon": "paimon.target:PaimonTarget",
}


def source_for(address: DatabaseAddress) -> Source:
    if address.engine not in _SOURCES:
        raise DeclarationError(f"{address} is {address.engine}, and a mirror reads {', '.join(_SOURCES)}.")
    return _source(address.engine)


def open_target(address: DatabaseAddress) -> Target:
    if address.engine not in _TARGETS:
        raise DeclarationError(f"{address} is {address.engine}, and a mirror writes to {', '.join(_TARGETS)}.")
    return target_class(address.engine)(address)


def target_class(engine: Engine) -> type[Target]:
    require_driver(engine)
    found: type[Target] = resolve_name(f"{__package__}.{_TARGETS[engine]}")
    return found


def portable(table: MirroredTable, column: Column) -> Portable | None:
    return _source(table.engine).portable(column)


def portable_columns(table: MirroredTable) -> dict[str, Portable]:
    """Of the copied columns. Preflight refuses one that has no such type."""
    source = _source(table.engine)
    return {column.name: source.portable(column) or Portable("text") for column in table.columns}


def _source(engine: Engine) -> Source:
    source: Source = resolve_name(f"{__package__}.{_SOURCES[engine]}")()
    return source
