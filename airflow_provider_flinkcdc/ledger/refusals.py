"""Attempts that ended before they became an operation or a check."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from airflow_provider_flinkcdc.ledger.journal import NEWEST
from airflow_provider_flinkcdc.ledger.operation import Origin
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import refusals
from airflow_provider_flinkcdc.model.requests import Asked
from airflow_provider_flinkcdc.model.value import Value


class Refusal(Value):
    verb: str
    caller: str
    origin: Origin = Origin()
    asked: Asked = Asked()
    reason: str
    is_outage: bool = False
    """A server was in the way, and nothing is wrong with the request."""
    is_overtaken: bool = False
    """A later attempt has gone ahead, so this one is no longer news."""


@dataclass(frozen=True)
class RefusalRecord:
    refusal: Refusal
    refused_at: float


class Refusals:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._newest = select(refusals).where(refusals.c.pipeline == name).order_by(refusals.c.id.desc())

    def record(self, refusal: Refusal) -> None:
        """One that its caller has just met already, as on a retry, only moves to the present."""
        now = self._store.now
        with self._store.transaction() as connection:
            row_id, last = self._standing(connection)
            if last and (last.caller, last.reason) == (refusal.caller, refusal.reason):
                connection.execute(update(refusals).where(refusals.c.id == row_id).values(refused_at=now))
            else:
                body = refusal.model_dump_json()
                connection.execute(insert(refusals).values(pipeline=self._name, body=body, refused_at=now))

    def overtake(self, verbs: Collection[str] | None) -> None:
        """Marks the newest, if it is of one of these verbs. None stands for any."""
        with self._store.transaction() as connection:
            row_id, last = self._standing(connection)
            if last and (verbs is None or last.verb in verbs):
                body = last.but(is_overtaken=True).model_dump_json()
                connection.execute(update(refusals).where(refusals.c.id == row_id).values(body=body))

    def newest(self, limit: int = NEWEST) -> list[RefusalRecord]:
        with self._store.transaction() as connection:
            return [*map(refusal_of, connection.execute(self._newest.limit(limit)).all())]

    def _standing(self, connection: Connection) -> tuple[int, Refusal | None]:
        """The newest and its id, unless it is overtaken."""
        for row in connection.execute(self._newest.limit(1)).all():
            if not (newest := refusal_of(row).refusal).is_overtaken:
                return row.id, newest
        return 0, None


def refusal_of(row: Row[Any]) -> RefusalRecord:
    return RefusalRecord(Refusal.model_validate_json(row.body), row.refused_at)
