"""SQLite, which serves only as a ledger."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow_provider_flinkcdc.engines.engine import Engine, Malformed
from airflow_provider_flinkcdc.model.connections import DatabaseAddress


class Sqlite(Engine):
    name = "sqlite"
    ledger = "ledger:SqliteLedger"

    def address(self, given: DatabaseAddress, extra: Mapping[str, Any]) -> DatabaseAddress:
        # In the URI `sqlite:////var/ledger.db`, Airflow takes the path for the schema.
        path = Path(given.host or given.database).expanduser()
        if not path.is_absolute():
            raise Malformed("its host must be the SQLite file's absolute path, so that every process finds one file")
        return DatabaseAddress(conn_id=given.conn_id, engine=self.name, host=str(path))
