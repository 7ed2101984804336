"""What the watch has seen of one pipeline, and whom it has told."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, delete, insert, select, update

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import alerts, pipelines, readings
from airflow_provider_flinkcdc.model.results import Alert, AlertKind, Reading, Status
from airflow_provider_flinkcdc.model.value import Value

READINGS_SECONDS = 14 * 86_400
"""How long a reading is kept."""
_NEWEST_ALERTS = 100


class Delivery(Value):
    """The recipients that have heard of an alert's start, and of its end."""

    firing: tuple[str, ...] = ()
    cleared: tuple[str, ...] = ()
    is_closed: bool = False
    """All who were due to hear of its end have."""


@dataclass(frozen=True)
class AlertRecord:
    id: int
    alert: Alert
    delivery: Delivery


class WatchLog:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name

    def record(self, status: Status, problems: Mapping[AlertKind, str], unknown: Collection[AlertKind] = ()) -> None:
        """Opens an alert for each new problem. Clears the others, but for those that could not be looked into."""
        now = self._store.now
        row = {"pipeline": self._name, "lag_seconds": status.lag_seconds, "body": status.model_dump_json()}
        firing = (alerts.c.pipeline == self._name) & alerts.c.cleared_at.is_(None)
        with self._store.transaction() as connection:
            # Locks the pipeline's row, so that two watches cannot both open an alert.
            connection.execute(update(pipelines).where(pipelines.c.name == self._name).values(name=self._name))
            connection.execute(insert(readings).values(taken_at=now, **row))
            old = readings.c.taken_at < now - READINGS_SECONDS
            connection.execute(delete(readings).where(readings.c.pipeline == self._name, old))
            gone = alerts.c.kind.not_in([*problems, *unknown])
            connection.execute(update(alerts).where(firing, gone).values(cleared_at=now))
            for kind, message in problems.items():
                known = update(alerts).where(firing, alerts.c.kind == kind)
                if not connection.execute(known.values(message=message)).rowcount:
                    new = {"pipeline": self._name, "kind": kind, "message": message}
                    connection.execute(insert(alerts).values(started_at=now, body=Delivery().model_dump_json(), **new))

    def last_reading(self) -> Reading | None:
        query = select(readings).where(readings.c.pipeline == self._name).order_by(readings.c.id.desc()).limit(1)
        with self._store.transaction() as connection:
            row = connection.execute(query).first()
        return None if row is None else reading_of(row)

    def last_caught_up_at(self) -> float | None:
        """When the stream was last seen to keep up, or else when the readings begin."""
        mine = select(readings.c.taken_at).where(readings.c.pipeline == self._name).limit(1)
        newest = mine.where(readings.c.body.contains('"phase":"streaming"')).order_by(readings.c.id.desc())
        with self._store.transaction() as connection:
            taken_at: float | None = connection.scalar(newest) or connection.scalar(mine.order_by(readings.c.id))
        return taken_at

    def alerts(self) -> list[AlertRecord]:
        """Those that fire, and the newest of the others, oldest first."""
        mine = select(alerts).where(alerts.c.pipeline == self._name)
        with self._store.transaction() as connection:
            newest = connection.execute(mine.order_by(alerts.c.id.desc()).limit(_NEWEST_ALERTS)).all()
            firing = connection.execute(mine.where(alerts.c.cleared_at.is_(None))).all()
        rows = sorted({row.id: row for row in (*newest, *firing)}.items())
        return [AlertRecord(at, alert_of(row), Delivery.model_validate_json(row.body)) for at, row in rows]

    def note_delivery(self, alert_id: int, delivery: Delivery) -> None:
        with self._store.transaction() as connection:
            connection.execute(update(alerts).where(alerts.c.id == alert_id).values(body=delivery.model_dump_json()))


def reading_of(row: Row[Any]) -> Reading:
    return Reading(taken_at=moment(row.taken_at), status=Status.model_validate_json(row.body))


def alert_of(row: Row[Any]) -> Alert:
    return Alert(
        pipeline=row.pipeline,
        kind=row.kind,
        state="firing" if row.cleared_at is None else "cleared",
        message=row.message,
        started_at=moment(row.started_at),
        cleared_at=None if row.cleared_at is None else moment(row.cleared_at),
    )
