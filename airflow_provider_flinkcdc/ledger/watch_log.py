"""What the watch has seen of one pipeline, and whom it has told."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import Connection, Row, delete, insert, select, update

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import alerts, pipelines, readings
from airflow_provider_flinkcdc.model.results import Alert, AlertKind, Reading, Status
from airflow_provider_flinkcdc.model.value import Value

READINGS_SECONDS = 14 * 86_400
"""How long a reading is kept."""
_NEWEST_ALERTS = 100
IS_MEASURED = readings.c.lag_seconds.is_not(None) | ~readings.c.body.contains('"noted_after":"', autoescape=True)
"""The reading at an operation's end does not try to measure lag."""


class _StoredStatus(Status):
    noted_after: str | None = None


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
        with self._transaction() as connection:
            self._add(connection, status, None)
            judged = {*get_args(AlertKind)} - {*unknown}
            for kind in self._revise(connection, problems, judged):
                new = {"pipeline": self._name, "kind": kind, "message": problems[kind], "started_at": self._store.now}
                connection.execute(insert(alerts).values(body=Delivery().model_dump_json(), **new))

    def record_after(
        self, after: str, status: Status, problems: Mapping[AlertKind, str], judged: Collection[AlertKind]
    ) -> None:
        """A reading that is not the watch's. It opens no alert."""
        with self._transaction() as connection:
            self._add(connection, status, after)
            self._revise(connection, problems, judged)

    def revise(self, problems: Mapping[AlertKind, str], judged: Collection[AlertKind]) -> None:
        with self._transaction() as connection:
            self._revise(connection, problems, judged)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._store.transaction() as connection:
            # Locks the pipeline's row, so that two watches cannot both open an alert.
            connection.execute(update(pipelines).where(pipelines.c.name == self._name).values(name=self._name))
            yield connection

    def _add(self, connection: Connection, status: Status, after: str | None) -> None:
        now, body = self._store.now, _StoredStatus(**dict(status), noted_after=after).model_dump_json()
        row = {"pipeline": self._name, "lag_seconds": status.lag_seconds, "body": body}
        connection.execute(insert(readings).values(taken_at=now, **row))
        old = readings.c.taken_at < now - READINGS_SECONDS
        connection.execute(delete(readings).where(readings.c.pipeline == self._name, old))

    def _revise(
        self, connection: Connection, problems: Mapping[AlertKind, str], judged: Collection[AlertKind]
    ) -> list[AlertKind]:
        """Clears the judged alerts that have no problem, and rewords the others. Returns the problems that are new."""
        firing = update(alerts).where(alerts.c.pipeline == self._name, alerts.c.cleared_at.is_(None))
        gone = alerts.c.kind.in_([kind for kind in judged if kind not in problems])
        connection.execute(firing.where(gone).values(cleared_at=self._store.now))
        return [
            kind
            for kind, message in problems.items()
            if not connection.execute(firing.where(alerts.c.kind == kind).values(message=message)).rowcount
        ]

    def last_reading(self, *, measured: bool = False) -> Reading | None:
        query = select(readings).where(readings.c.pipeline == self._name).order_by(readings.c.id.desc()).limit(1)
        with self._store.transaction() as connection:
            row = connection.execute(query.where(IS_MEASURED) if measured else query).first()
        return None if row is None else reading_of(row)

    def last_caught_up_at(self) -> float | None:
        """When the stream was last seen to keep up, or else when the readings begin."""
        mine = select(readings.c.taken_at).where(readings.c.pipeline == self._name, IS_MEASURED).limit(1)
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
    status = _StoredStatus.model_validate_json(row.body)
    return Reading(taken_at=moment(row.taken_at), status=status, after=status.noted_after)


def alert_of(row: Row[Any]) -> Alert:
    return Alert(
        pipeline=row.pipeline,
        kind=row.kind,
        state="firing" if row.cleared_at is None else "cleared",
        message=row.message,
        started_at=moment(row.started_at),
        cleared_at=None if row.cleared_at is None else moment(row.cleared_at),
    )
