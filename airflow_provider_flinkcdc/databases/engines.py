"""Picks the engine for a connection, and imports its driver only then."""

from __future__ import annotations

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError


def open_database(address: DatabaseAddress) -> Database:
    if address.engine == "mysql":
        from airflow_provider_flinkcdc.databases.mysql import MySql

        return MySql(address)
    raise DeclarationError(f"{address} is of type {address.engine}; a source or target must be mysql or postgres.")
