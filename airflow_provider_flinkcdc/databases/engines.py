"""Picks the engine for a connection, and imports its driver only then."""

from __future__ import annotations

from importlib.util import find_spec

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError


def open_database(address: DatabaseAddress) -> Database:
    if address.engine == "mysql":
        from airflow_provider_flinkcdc.databases.mysql import MySql

        return MySql(address)
    if address.engine == "postgres":
        if find_spec("psycopg") is None:
            raise DeclarationError(f"{address} needs a driver. Install `airflow-provider-flinkcdc[postgres]`.")
        from airflow_provider_flinkcdc.databases.postgres import Postgres

        return Postgres(address)
    raise DeclarationError(f"{address} is of type {address.engine}; a source or target must be mysql or postgres.")
