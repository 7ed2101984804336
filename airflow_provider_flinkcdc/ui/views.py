"""Gathers what each of the two views shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from airflow_provider_flinkcdc.ledger.fleet import Fleet, Overview
from airflow_provider_flinkcdc.ledger.journal import Journal
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.timeline import CheckRecord, Timeline
from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.ui.access import Access
from airflow_provider_flinkcdc.ui.data_docs import report_page
from airflow_provider_flinkcdc.ui.diagram import diagram_of
from airflow_provider_flinkcdc.ui.health import Health, health_of
from airflow_provider_flinkcdc.ui.plots import Window
from airflow_provider_flinkcdc.ui.revisions import revision_views

_NEWEST = 10


def fleet_view(fleet: Fleet, access: Access, search: str, level: str) -> dict[str, Any]:
    names = access.visible({*fleet.pipelines, *access.declared()})
    everything = sorted((health_of(fleet.overview(name), access.dags(name)) for name in names), key=lambda h: h.order)
    found = [health for health in everything if _matches(health, search.strip().casefold())]
    return {
        "now": fleet.now,
        "total": len(everything),
        "counts": Counter(health.worst.level for health in found),
        "rows": [health for health in found if level in ("", health.worst.level)],
        "search": search,
        "level": level,
    }


def _matches(health: Health, search: str) -> bool:
    each = health.overview
    names = (each.name, each.flink_conn_id, each.source_conn_id, each.target_conn_id)
    return any(search in name.casefold() for name in names if name)


def pipeline_view(store: Store, overview: Overview, access: Access, days: int) -> dict[str, Any]:
    name, state, reading = overview.name, overview.state, overview.reading
    ledger, journal, timeline = Ledger(store, name), Journal(store, name), Timeline(store, name)
    window, dags = Window(overview.now, days), access.dags(name)
    checks, operations, revisions = timeline.checks(_NEWEST), journal.operations(), journal.revisions()
    number = state.revision or next((revision.number for revision in revisions), None)
    definition = ledger.revision(number).definition if number else None
    job_url = reading.status.job_url if reading and reading.status.job_id == state.job_id else None
    alerts = [record.alert for record in reversed(WatchLog(store, name).alerts())]
    return {
        "now": overview.now,
        "health": health_of(overview, dags),
        "dags": dags,
        "job_url": job_url if job_url and job_url.startswith(("http://", "https://")) else None,
        "definition": definition,
        "diagram": definition and diagram_of(definition, _verdicts(overview, checks)),
        "days": days,
        "lag_plot": window.lag(timeline.lags(window.start)),
        "check_plot": window.checks(timeline.verdicts(window.start)),
        "deploys": [
            (window.x(at), revision.number)
            for revision in revisions
            if (at := revision.created_at.timestamp()) >= window.start
        ],
        "checks": checks,
        "reports": {check.id for check in checks if report_page(check.result)},
        "failed_job": timeline.last_failing_reading(),
        "failed_operation": next((each for each in operations if each.operation.failure and not each.is_open), None),
        "operations": operations[:_NEWEST],
        "revisions": revision_views(ledger, overview, revisions[:_NEWEST]),
        "restore_points": journal.restore_points()[:_NEWEST],
        "cleared_alerts": [alert for alert in alerts if alert.cleared_at][:_NEWEST],
    }


def _verdicts(overview: Overview, checks: Sequence[CheckRecord]) -> dict[str, str]:
    """Each table's newest, since a check may cover only some of them. One of a range tells only if it fails."""
    newest = {
        table.table: str(table.verdict)
        for check in reversed(checks)
        for table in check.result.tables
        if check.result.partial != "rows" or table.verdict == "fail"
    }
    return (
        newest | dict.fromkeys(overview.state.unfinished, "unfinished") | dict.fromkeys(overview.suspect_tables, "fail")
    )
