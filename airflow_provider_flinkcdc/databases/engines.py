"""Picks the engine for a connection, and imports its driver only then."""

from __future__ import annotations

from importlib.util import find_spec
from pkgutil import resolve_name

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.errors import DeclarationError

SQL_ENGINES: dict[Engine, str] = {"mysql": "MySql", "postgres": "Postgres", "mssql": "SqlServer", "oracle": "Oracle"}
_OPTIONAL_DRIVERS = {"postgres": "psycopg", "oracle": "oracledb", "kafka": "confluent_kafka"}


def open_database(address: DatabaseAddress) -> Database:
    if address.engine not in SQL_ENGINES:
        raise DeclarationError(f"{address} is {address.engine}, and this needs one of {', '.join(SQL_ENGINES)}.")
    require_driver(address.engine)
    database: Database = resolve_name(f"{__package__}.{address.engine}:{SQL_ENGINES[address.engine]}")(address)
    return database


def require_driver(engine: Engine) -> None:
    if engine in _OPTIONAL_DRIVERS and find_spec(_OPTIONAL_DRIVERS[engine]) is None:
        raise DeclarationError(f"{engine} needs a driver. Install `airflow-provider-flinkcdc[{engine}]`.")
