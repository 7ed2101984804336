"""Brings a ledger's tables up to date."""

from __future__ import annotations

from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, column, inspect, select, table

from airflow_provider_flinkcdc.engines.ledger_database import LedgerDatabase
from airflow_provider_flinkcdc.model.errors import Refused

VERSION_TABLE = "flinkcdc_ledger_version"
NEWEST = "0003"

# Alembic keeps its context in a global.
_one_thread = Lock()


def migrate(connection: Connection, database: LedgerDatabase) -> None:
    if _is_current(connection):
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    connection.rollback()
    with _one_thread, database.migration_lock(connection):
        # Whoever had the lock before may be a newer release.
        if not _is_current(connection):
            command.upgrade(config, NEWEST)
        connection.commit()


def _is_current(connection: Connection) -> bool:
    found = _version(connection)
    if found > NEWEST:
        raise Refused(
            f"The ledger has format {found}, and this release reads up to {NEWEST}. Nothing was changed."
            " Upgrade airflow-provider-flinkcdc here."
        )
    return found == NEWEST


def _version(connection: Connection) -> str:
    if not inspect(connection).has_table(VERSION_TABLE):
        return ""
    return connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE))) or ""
