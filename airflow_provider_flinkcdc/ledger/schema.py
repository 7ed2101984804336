"""Brings a ledger's tables up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, column, inspect, select, table, text

from airflow_provider_flinkcdc.model.errors import Refused, Unreachable

VERSION_TABLE = "flinkcdc_ledger_version"
NEWEST = "0001"

# Alembic keeps its context in a global.
_one_thread = Lock()


def migrate(connection: Connection) -> None:
    if _is_current(connection):
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    connection.rollback()
    with _one_thread, _one_process(connection):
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


@contextmanager
def _one_process(connection: Connection) -> Iterator[None]:
    if connection.dialect.name == "mysql":
        if not connection.scalar(text("SELECT GET_LOCK('flinkcdc_ledger', 20)")):
            raise Unreachable("Another process has been migrating the ledger for 20 seconds. Try again.")
        try:
            yield
        finally:
            connection.execute(text("DO RELEASE_LOCK('flinkcdc_ledger')"))
        return
    sqlite = connection.dialect.name == "sqlite"
    connection.execute(text("BEGIN IMMEDIATE" if sqlite else "SELECT pg_advisory_xact_lock(hashtext('flinkcdc'))"))
    yield
