"""Forgets a pipeline's old history."""

from __future__ import annotations

from sqlalchemy import ColumnElement, Connection, Table, delete, select, true

from airflow_provider_flinkcdc.ledger.journal import IS_TELLING, NEWEST, SPEAKS_FOR_THE_PIPELINE
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import alerts, checks, operations, refusals

HISTORY_DAYS = 90
_ROWS_AT_A_TIME = 1000


def prune(store: Store, name: str) -> None:
    """Spares the newest entries, and the checks that a verdict rests on: no failure may clear by growing old."""
    with store.transaction() as connection:
        before = float(connection.execute(select(store.now)).scalar_one()) - HISTORY_DAYS * 86_400
        _prune(connection, name, operations, operations.c.finished_at < before)
        _prune(connection, name, refusals, refusals.c.refused_at < before)
        _prune(connection, name, alerts, alerts.c.cleared_at < before)
        _prune(connection, name, checks, checks.c.checked_at < before, IS_TELLING, SPEAKS_FOR_THE_PIPELINE)


def _prune(
    connection: Connection, name: str, table: Table, is_old: ColumnElement[bool], *spared: ColumnElement[bool]
) -> None:
    ids = select(table.c.id).where(table.c.pipeline == name)
    old = set(connection.scalars(ids.where(is_old).order_by(table.c.id).limit(_ROWS_AT_A_TIME)))
    for kind in (true(), *spared):
        if old:
            old -= set(connection.scalars(ids.where(kind).order_by(table.c.id.desc()).limit(NEWEST)))
    if old:
        # By their ids, so that MySQL locks no range in which another pipeline writes.
        connection.execute(delete(table).where(table.c.id.in_(old)))
