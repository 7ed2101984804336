"""The newest of everything, for all pipelines at once, in a number of queries that does not grow with theirs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, Row, Table, false, func, or_, select, true

from airflow_provider_flinkcdc.ledger.journal import SPEAKS_FOR_THE_PIPELINE, summary_of
from airflow_provider_flinkcdc.ledger.ledger import operation_record
from airflow_provider_flinkcdc.ledger.records import OperationRecord, Revision
from airflow_provider_flinkcdc.ledger.refusals import RefusalRecord, refusal_of
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import (
    alerts,
    checks,
    operations,
    pipelines,
    readings,
    refusals,
    revisions,
    suspects,
)
from airflow_provider_flinkcdc.ledger.watch_log import alert_of, reading_of
from airflow_provider_flinkcdc.model.names import among
from airflow_provider_flinkcdc.model.results import Alert, CheckSummary, Reading

# A revision describes every column, and can run to megabytes. A mirror's connections stand at its start.
_HEAD_LENGTH = 4000


@dataclass(frozen=True)
class Overview:
    """Of a pipeline that the ledger does not know, it has only the name."""

    name: str
    now: float
    """The ledger's clock."""
    state: PipelineState = field(default_factory=PipelineState)
    reading: Reading | None = None
    check: CheckSummary | None = None
    operation: OperationRecord | None = None
    """The newest, open or not."""
    refusal: RefusalRecord | None = None
    """The newest."""
    alerts: tuple[Alert, ...] = ()
    """Those that fire."""
    suspect_tables: tuple[str, ...] = ()
    """They have differences that no check has cleared, though the last may have passed on other rows."""
    flink_conn_id: str | None = None
    source_conn_id: str | None = None
    target_conn_id: str | None = None
    is_readable: bool = True


@dataclass(frozen=True)
class Fleet:
    now: float
    pipelines: Mapping[str, Overview]

    def overview(self, name: str) -> Overview:
        return self.pipelines.get(name) or Overview(name, self.now)


def read_fleet(store: Store, only: str | None = None) -> Fleet:
    """A pipeline whose rows this release cannot read is marked so, and does not hide the others."""

    def chosen(name: ColumnElement[str]) -> ColumnElement[bool]:
        return true() if only is None else name == only

    def newest(table: Table, *columns: Any, only_if: tuple[ColumnElement[bool], ...] = ()) -> dict[str, Row[Any]]:
        if store.database.skips_by_group:
            ids = (
                select(func.max(table.c.id).label("id"))
                .where(chosen(table.c.pipeline), *only_if)
                .group_by(table.c.pipeline)
            )
        else:
            last = (
                select(func.max(table.c.id)).where(table.c.pipeline == pipelines.c.name, *only_if).correlate(pipelines)
            )
            ids = select(last.scalar_subquery().label("id")).select_from(pipelines).where(chosen(pipelines.c.name))
        picked = ids.subquery()
        query = select(table.c.pipeline, *columns).join_from(picked, table, table.c.id == picked.c.id)
        return {row.pipeline: row for row in connection.execute(query).all()}

    with store.transaction() as connection:
        rows = connection.execute(select(pipelines.c.name, pipelines.c.state).where(chosen(pipelines.c.name))).all()
        last_reading = newest(readings, readings.c.taken_at, readings.c.body)
        last_check = newest(
            checks, checks.c.checked_at, checks.c.verdict, checks.c.differences, only_if=(SPEAKS_FOR_THE_PIPELINE,)
        )
        last_operation = newest(operations, *(column for column in operations.c if column.name != "pipeline"))
        last_refusal = newest(refusals, refusals.c.refused_at, refusals.c.body)
        open_alerts = select(alerts).where(alerts.c.cleared_at.is_(None), chosen(alerts.c.pipeline))
        firing = _by_pipeline(connection, open_alerts.order_by(alerts.c.id))
        named = select(suspects.c.pipeline, suspects.c.table_name).where(chosen(suspects.c.pipeline))
        suspected = _by_pipeline(connection, named.order_by(suspects.c.table_name))
        now = float(connection.execute(select(store.now)).scalar_one())

        found: dict[str, Overview] = {}
        for name, state in rows:
            try:
                found[name] = Overview(
                    name,
                    now,
                    PipelineState.model_validate_json(state),
                    reading=reading_of(last_reading[name]) if name in last_reading else None,
                    check=summary_of(last_check[name]) if name in last_check else None,
                    operation=operation_record(last_operation[name]) if name in last_operation else None,
                    refusal=refusal_of(last_refusal[name]) if name in last_refusal else None,
                    alerts=tuple(map(alert_of, firing[name])),
                )
            except ValidationError:
                found[name] = Overview(name, now, is_readable=False)
        deployed = {name: each.state.revision for name, each in found.items() if each.state.revision}
        heads = _bodies(connection, func.substr(revisions.c.body, 1, _HEAD_LENGTH), deployed)
        whole = _bodies(connection, revisions.c.body, {name: at for name, at in deployed.items() if suspected[name]})

    for name, each in found.items():
        try:
            tables = _still_followed(tuple(row.table_name for row in suspected[name]), whole.get(name))
            found[name] = replace(each, suspect_tables=tables, **_connections(heads.get(name, "{}")))
        except ValueError:
            found[name] = Overview(name, now, is_readable=False)
    return Fleet(now, found)


def _by_pipeline(connection: Connection, query: Any) -> defaultdict[str, list[Row[Any]]]:
    grouped = defaultdict(list)
    for row in connection.execute(query).all():
        grouped[row.pipeline].append(row)
    return grouped


def _bodies(connection: Connection, body: ColumnElement[str], numbers: Mapping[str, int]) -> dict[str, str]:
    """Of one revision of each pipeline."""
    names = defaultdict(list)
    for name, number in numbers.items():
        names[number].append(name)
    wanted = or_(false(), *((revisions.c.number == at) & revisions.c.pipeline.in_(names[at]) for at in names))
    return {name: text for name, text in connection.execute(select(revisions.c.pipeline, body).where(wanted)).all()}  # noqa: C416


def _connections(head: str) -> dict[str, Any]:
    definition = from_json(head, allow_partial=True).get("definition", {})
    return {key: definition.get(key) for key in ("flink_conn_id", "source_conn_id", "target_conn_id")}


def _still_followed(tables: tuple[str, ...], revision: str | None) -> tuple[str, ...]:
    """No check would ever clear a table that has left the mirror."""
    followed = Revision.model_validate_json(revision).definition.mirrored_names if revision else ()
    return among(tables, followed) if followed else tables
