"""The database that holds the ledger."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, Double, literal_column
from sqlalchemy.exc import DBAPIError, IntegrityError

from airflow_provider_flinkcdc.engines.registry import ledger_database
from airflow_provider_flinkcdc.ledger.schema import migrate
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Unreachable
from airflow_provider_flinkcdc.model.secrets import redact


class Store:
    def __init__(self, address: DatabaseAddress) -> None:
        self.database = ledger_database(address)
        self._address = address
        self._pool = self.database.pool(address)
        self._migrated = False
        self.now: ColumnElement[float] = literal_column(self.database.clock, Double(asdecimal=False))

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            if not self._migrated:
                with self._pool.connect() as connection:
                    migrate(connection, self.database)
                self._migrated = True
            with self._pool.begin() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            reason = redact(" ".join(str(error.orig).split()), [self._address.password])
            raise Unreachable(f"The ledger, {self._address}, cannot be used: {reason}") from None

    def close(self) -> None:
        self._pool.dispose()
