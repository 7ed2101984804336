"""PostgreSQL as the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, Engine, create_engine, event, text

from airflow_provider_flinkcdc.engines.ledger_database import TIMEOUT, LedgerDatabase
from airflow_provider_flinkcdc.engines.postgres.libpq import tls_parameters
from airflow_provider_flinkcdc.engines.sql.database import CONNECT_TIMEOUT
from airflow_provider_flinkcdc.model.connections import DatabaseAddress


class PostgresLedger(LedgerDatabase):
    clock = "CAST(EXTRACT(EPOCH FROM CLOCK_TIMESTAMP()) AS DOUBLE PRECISION)"

    def pool(self, address: DatabaseAddress) -> Engine:
        url = URL.create(
            "postgresql+psycopg", address.user, address.password, address.host, address.port, address.database
        )
        limits = {
            "connect_timeout": CONNECT_TIMEOUT,
            "tcp_user_timeout": TIMEOUT * 1000,
            # Behind a pooler, each transaction may have another session.
            "prepare_threshold": None,
        }
        pool = create_engine(url, connect_args=limits | tls_parameters(address), pool_pre_ping=True)
        event.listen(pool, "begin", lambda own: own.exec_driver_sql(f"SET LOCAL statement_timeout = '{TIMEOUT}s'"))
        return pool

    @contextmanager
    def migration_lock(self, connection: Connection) -> Iterator[None]:
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('flinkcdc'))"))
        yield
