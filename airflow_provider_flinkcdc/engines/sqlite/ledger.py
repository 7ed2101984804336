"""SQLite as the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, Engine, create_engine, text

from airflow_provider_flinkcdc.engines.ledger_database import TIMEOUT, LedgerDatabase
from airflow_provider_flinkcdc.model.connections import DatabaseAddress


class SqliteLedger(LedgerDatabase):
    clock = "((JULIANDAY('now') - 2440587.5) * 86400)"

    def pool(self, address: DatabaseAddress) -> Engine:
        return create_engine(URL.create("sqlite", database=address.host), connect_args={"timeout": TIMEOUT})

    @contextmanager
    def migration_lock(self, connection: Connection) -> Iterator[None]:
        connection.execute(text("BEGIN IMMEDIATE"))
        yield
