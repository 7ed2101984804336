"""The hook for a pipeline's source or target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseHook

from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.engines.sql.database import Database, Row
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.schema import Table


class FlinkCdcDatabaseHook(BaseHook):
    """Reads a database as the provider does: in UTC, with timeouts, and with no other provider installed.

    :param conn_id: A connection of type `mysql`, `postgres`, `mssql` or `oracle`, or `generic` with the extra `engine`.
    """

    def __init__(self, conn_id: str) -> None:
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self) -> Database:
        """A new session, to be used in a `with` block."""
        return open_database(AirflowConnections().database(self.conn_id))

    def rows(self, sql: str, params: Sequence[Any] | None = None) -> list[Row]:
        """With `params`, mark each of them `%s` and double every other `%`."""
        with self.get_conn() as database:
            return database.rows(sql, params)

    def table_names(self) -> list[str]:
        with self.get_conn() as database:
            return database.table_names()

    def describe(self, table: str) -> Table | None:
        """None if there is no such table."""
        with self.get_conn() as database:
            return database.describe(table)

    def test_connection(self) -> tuple[bool, str]:
        try:
            return True, f"The database answers. Tables that its user can see: {len(self.table_names())}."
        except FlinkCdcError as error:
            return False, str(error)
