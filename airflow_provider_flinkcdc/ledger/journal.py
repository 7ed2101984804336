"""What has happened to one pipeline: its checks, and the newest entries of every kind."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

from sqlalchemy import Column, Row, delete, insert, select, update

from airflow_provider_flinkcdc.ledger.ledger import operation_record
from airflow_provider_flinkcdc.ledger.operation import Origin
from airflow_provider_flinkcdc.ledger.records import OperationRecord, Revision
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import checks, operations, pipelines, restore_points, revisions, suspects
from airflow_provider_flinkcdc.model.requests import Asked
from airflow_provider_flinkcdc.model.results import CheckSummary, RestorePoint, RevisionSummary
from airflow_provider_flinkcdc.model.value import Value
from airflow_provider_flinkcdc.model.verdicts import CheckResult, Key, TableVerdict

NEWEST = 50
_PARTIAL = "~"
"""Leads the stored verdict of a check that says nothing of the pipeline as a whole."""
SPEAKS_FOR_THE_PIPELINE = ~checks.c.verdict.startswith(_PARTIAL)
_MENDED = "+"
"""Ends the stored verdict of a failure whose tables have all passed since, in checks that were partial."""
IS_TELLING = checks.c.verdict.startswith("fail") | (
    checks.c.verdict.endswith("pass") & ~checks.c.body.contains('"partial":"rows"')
)


class Suspects(Value):
    """What earlier checks found wrong in a table, and none has cleared."""

    key_columns: tuple[str, ...]
    keys: tuple[Key, ...] = ()
    incomplete: bool = False
    """Other rows failed too, whose keys are not known. Only comparing every row clears those."""


class Requester(Value):
    """Who asked for a check, and for what."""

    caller: str
    origin: Origin = Origin()
    asked: Asked = Asked()


class StoredCheck(CheckResult):
    requester: Requester | None = None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def summary_of(row: Row[*tuple[Any, ...]]) -> CheckSummary:
    verdict, partial = row.verdict.removeprefix(_PARTIAL), row.verdict.startswith(_PARTIAL)
    return CheckSummary(
        checked_at=moment(row.checked_at),
        verdict=verdict.removesuffix(_MENDED),
        differences=row.differences,
        partial=partial,
        mended=verdict.endswith(_MENDED),
    )


class Journal:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name

    def record_check(
        self, result: CheckResult, by_table: Mapping[str, Suspects], requester: Requester | None = None
    ) -> None:
        """Stores a result that holds no cell values, and replaces the suspects of the tables that it covers."""
        verdict = _PARTIAL * bool(result.partial and result.verdict != "fail") + result.verdict
        stored = StoredCheck(**dict(result), requester=requester)
        row = {"verdict": verdict, "differences": result.differences, "body": stored.model_dump_json()}
        checked = [table.table for table in result.tables]
        with self._store.transaction() as connection:
            # Locks the pipeline's row, so that two checks that end together take turns.
            connection.execute(update(pipelines).where(pipelines.c.name == self._name).values(name=self._name))
            connection.execute(insert(checks).values(pipeline=self._name, checked_at=self._store.now, **row))
            connection.execute(
                delete(suspects).where(suspects.c.pipeline == self._name, suspects.c.table_name.in_(checked))
            )
            for table in checked:
                if table in by_table:
                    body = by_table[table].model_dump_json()
                    connection.execute(insert(suspects).values(pipeline=self._name, table_name=table, body=body))
        if result.partial == "tables" and result.verdict != "fail":
            self._note_mending()

    def _note_mending(self) -> None:
        query = select(checks).where(checks.c.pipeline == self._name, SPEAKS_FOR_THE_PIPELINE)
        with self._store.transaction() as connection:
            newest = connection.execute(query.order_by(checks.c.id.desc()).limit(NEWEST)).all()
        if not newest or newest[0].verdict != "fail":
            return
        # The last failure may have left out a table that failed before it.
        unmended = takewhile(lambda row: row.verdict not in ("pass", f"fail{_MENDED}"), newest)
        tables = (table for row in unmended for table in StoredCheck.model_validate_json(row.body).tables)
        last, failed = newest[0], {each.table for each in tables if each.verdict == "fail"}
        standing = self.standing_verdicts(failed)
        if all(table in standing and standing[table].verdict == "pass" for table in failed):
            with self._store.transaction() as connection:
                connection.execute(update(checks).where(checks.c.id == last.id).values(verdict=f"fail{_MENDED}"))

    def suspects(self) -> dict[str, Suspects]:
        with self._store.transaction() as connection:
            rows = connection.execute(select(suspects).where(suspects.c.pipeline == self._name)).all()
        return {row.table_name: Suspects.model_validate_json(row.body) for row in rows}

    def checks(self, limit: int = NEWEST) -> tuple[CheckSummary, ...]:
        rows = self._newest(checks.c.id, [checks.c.checked_at, checks.c.verdict, checks.c.differences], limit)
        return tuple(map(summary_of, rows))

    def last_verdict(self) -> str | None:
        query = select(checks.c.verdict).where(checks.c.pipeline == self._name, SPEAKS_FOR_THE_PIPELINE)
        with self._store.transaction() as connection:
            verdict: str | None = connection.scalar(query.order_by(checks.c.id.desc()).limit(1))
        return verdict and verdict.removesuffix(_MENDED)

    def standing_verdicts(self, tables: Collection[str]) -> dict[str, TableVerdict]:
        """Each table's newest pass or failure. A pass of some of its rows is neither."""
        query = select(checks.c.body).where(checks.c.pipeline == self._name, IS_TELLING)
        standing: dict[str, TableVerdict] = {}
        with self._store.transaction() as connection:
            bodies = connection.scalars(query.order_by(checks.c.id.desc()).limit(NEWEST)).all()
        for body in bodies:
            if standing.keys() >= set(tables):
                break
            result = StoredCheck.model_validate_json(body)
            for found in result.tables:
                is_telling = found.verdict == "fail" or (found.verdict == "pass" and result.partial != "rows")
                if found.table in tables and is_telling:
                    standing.setdefault(found.table, found)
        return standing

    def operations(self, limit: int = NEWEST) -> list[OperationRecord]:
        return [operation_record(row) for row in self._newest(operations.c.id, list(operations.c), limit)]

    def revisions(self) -> tuple[RevisionSummary, ...]:
        return tuple(
            RevisionSummary(
                number=row.number,
                created_at=moment(row.created_at),
                changes=Revision.model_validate_json(row.body).changes,
            )
            for row in self._newest(revisions.c.number, list(revisions.c))
        )

    def restore_points(self) -> tuple[RestorePoint, ...]:
        rows = self._newest(restore_points.c.id, [restore_points.c.body])
        return tuple(RestorePoint.model_validate_json(row.body) for row in rows)

    def _newest(self, order: Column[Any], columns: list[Any], limit: int = NEWEST) -> Sequence[Row[Any]]:
        query = select(*columns).where(order.table.c.pipeline == self._name).order_by(order.desc()).limit(limit)
        with self._store.transaction() as connection:
            return connection.execute(query).all()
