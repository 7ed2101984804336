"""The database that holds the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, ColumnElement, Connection, Double, Engine, create_engine, literal_column
from sqlalchemy.exc import DBAPIError, IntegrityError

from airflow_provider_flinkcdc.databases.base import CONNECT_TIMEOUT
from airflow_provider_flinkcdc.databases.libpq import tls_parameters
from airflow_provider_flinkcdc.ledger.schema import migrate
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, Unreachable
from airflow_provider_flinkcdc.model.secrets import redact

_TIMEOUT = 30

_CLOCKS = {
    "mysql": "UNIX_TIMESTAMP(NOW(3))",
    "postgres": "CAST(EXTRACT(EPOCH FROM CLOCK_TIMESTAMP()) AS DOUBLE PRECISION)",
    "sqlite": "((JULIANDAY('now') - 2440587.5) * 86400)",
}


class Store:
    def __init__(self, address: DatabaseAddress) -> None:
        if address.engine not in _CLOCKS:
            engines = ", ".join(_CLOCKS)
            raise DeclarationError(f"The ledger, {address}, is {address.engine}, and must be one of {engines}.")
        self._address = address
        self._engine = _engine(address)
        self._migrated = False
        self.now: ColumnElement[float] = literal_column(_CLOCKS[address.engine], Double(asdecimal=False))

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            if not self._migrated:
                with self._engine.connect() as connection:
                    migrate(connection)
                self._migrated = True
            with self._engine.begin() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            reason = redact(" ".join(str(error.orig).split()), [self._address.password])
            raise Unreachable(f"The ledger, {self._address}, cannot be used: {reason}") from None

    def close(self) -> None:
        self._engine.dispose()


def _engine(address: DatabaseAddress) -> Engine:
    if address.engine == "sqlite":
        return create_engine(URL.create("sqlite", database=address.host), connect_args={"timeout": _TIMEOUT})
    if address.engine == "mysql":
        from airflow_provider_flinkcdc.databases.mysql import connect

        return create_engine(
            "mysql+pymysql://",
            # With FOUND_ROWS, an UPDATE counts the rows that it matched, as on the other engines.
            creator=lambda: connect(address, timeout=_TIMEOUT, client_flag=2, init_command="SET time_zone = '+00:00'"),
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
        )
    url = URL.create("postgresql+psycopg", address.user, address.password, address.host, address.port, address.database)
    limits = {
        "connect_timeout": CONNECT_TIMEOUT,
        "tcp_user_timeout": _TIMEOUT * 1000,
        "options": f"-c statement_timeout={_TIMEOUT}s",
    }
    try:
        return create_engine(url, connect_args=limits | tls_parameters(address), pool_pre_ping=True)
    except ImportError:
        raise DeclarationError(f"{address} needs psycopg. Install airflow-provider-flinkcdc[postgres].") from None
