"""MySQL as the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, create_engine, text

from airflow_provider_flinkcdc.engines.ledger_database import TIMEOUT, LedgerDatabase
from airflow_provider_flinkcdc.engines.mysql.database import connect
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Unreachable


class MySqlLedger(LedgerDatabase):
    clock = "UNIX_TIMESTAMP(NOW(3))"
    skips_by_group = True

    def pool(self, address: DatabaseAddress) -> Engine:
        return create_engine(
            "mysql+pymysql://",
            # With FOUND_ROWS, an UPDATE counts the rows that it matched, as on the other engines.
            creator=lambda: connect(address, timeout=TIMEOUT, client_flag=2, init_command="SET time_zone = '+00:00'"),
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
        )

    @contextmanager
    def migration_lock(self, connection: Connection) -> Iterator[None]:
        if not connection.scalar(text("SELECT GET_LOCK('flinkcdc_ledger', 20)")):
            raise Unreachable("Another process has been migrating the ledger for 20 seconds. Try again.")
        try:
            yield
        finally:
            connection.execute(text("DO RELEASE_LOCK('flinkcdc_ledger')"))
