"""One pipeline's past, in more detail than the journal gives."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from airflow_provider_flinkcdc.ledger.journal import SPEAKS_FOR_THE_PIPELINE, StoredCheck, moment, summary_of
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import checks, readings
from airflow_provider_flinkcdc.ledger.watch_log import IS_MEASURED, reading_of
from airflow_provider_flinkcdc.model.results import CheckSummary, Reading


@dataclass(frozen=True)
class CheckRecord:
    id: int
    checked_at: datetime
    result: StoredCheck


class Timeline:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._readings = readings.c.pipeline == name
        self._checks = checks.c.pipeline == name

    def lags(self, since: float) -> list[tuple[float, float | None]]:
        """When each reading was taken, and the lag that it measured."""
        query = select(readings.c.taken_at, readings.c.lag_seconds).where(self._readings, readings.c.taken_at >= since)
        with self._store.transaction() as connection:
            return [(row.taken_at, row.lag_seconds) for row in connection.execute(query.where(IS_MEASURED)).all()]

    def last_failing_reading(self) -> Reading | None:
        """A job that has been brought back no longer knows why the one before it failed."""
        failing = readings.c.body.contains('"last_failure":"', autoescape=True)
        query = select(readings).where(self._readings, failing).order_by(readings.c.taken_at.desc()).limit(1)
        with self._store.transaction() as connection:
            row = connection.execute(query).first()
        return None if row is None else reading_of(row)

    def verdicts(self, since: float) -> list[CheckSummary]:
        query = select(checks.c.checked_at, checks.c.verdict, checks.c.differences).where(SPEAKS_FOR_THE_PIPELINE)
        with self._store.transaction() as connection:
            return [*map(summary_of, connection.execute(query.where(self._checks, checks.c.checked_at >= since)))]

    def checks(self, limit: int, check_id: int | None = None) -> list[CheckRecord]:
        """Newest first."""
        query = select(checks).where(self._checks).order_by(checks.c.id.desc()).limit(limit)
        with self._store.transaction() as connection:
            rows = connection.execute(query if check_id is None else query.where(checks.c.id == check_id)).all()
        return [CheckRecord(row.id, moment(row.checked_at), StoredCheck.model_validate_json(row.body)) for row in rows]
