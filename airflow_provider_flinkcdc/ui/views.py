"""Gathers what each of the two views shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from airflow_provider_flinkcdc.ledger.fleet import Fleet, Overview
from airflow_provider_flinkcdc.ledger.journal import NEWEST, Journal
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.refusals import Refusals
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.timeline import CheckRecord, Timeline
from airflow_provider_flinkcdc.ledger.watch_log import WatchLog
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.ui.access import Access
from airflow_provider_flinkcdc.ui.actions import Action, offered
from airflow_provider_flinkcdc.ui.data_docs import report_page
from airflow_provider_flinkcdc.ui.diagram import diagram_of
from airflow_provider_flinkcdc.ui.health import Health, health_of
from airflow_provider_flinkcdc.ui.plots import Window
from airflow_provider_flinkcdc.ui.revisions import revision_views
from airflow_provider_flinkcdc.ui.runs import params_of, runs_under_way
from airflow_provider_flinkcdc.ui.tables import LastCheck, last_checks, table_lines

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
    health, checked = health_of(overview, dags), _last_checks(timeline, checks, definition, overview)
    verdicts = {table: last.verdict for table, last in checked.items()} | dict.fromkeys(state.unfinished, "unfinished")
    attempts = [
        *((each.started_at, each, None) for each in operations),
        *((each.refused_at, None, each.refusal) for each in Refusals(store, name).newest(_NEWEST)),
    ]
    may_trigger = {verb: access.may_trigger(dag) for verb, dag in dags.items()}
    return {
        "now": overview.now,
        "health": health,
        "buttons": [(action, may_trigger[action.dag]) for action in offered(state) if action.dag in dags],
        "runs": runs_under_way(dags),
        "lines": table_lines(definition, health, checked) if definition else [],
        "job_url": job_url if job_url and job_url.startswith(("http://", "https://")) else None,
        "definition": definition,
        "diagram": definition and diagram_of(definition, verdicts | dict.fromkeys(overview.suspect_tables, "fail")),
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
        "attempts": sorted(attempts, key=lambda each: each[0], reverse=True)[:_NEWEST],
        "revisions": revision_views(ledger, overview, revisions[:_NEWEST]),
        "restore_points": journal.restore_points()[:_NEWEST],
        "cleared_alerts": [alert for alert in alerts if alert.cleared_at][:_NEWEST],
    }


def action_view(store: Store, overview: Overview, access: Access, action: Action) -> dict[str, Any]:
    dag, number = access.dags(overview.name)[action.dag], overview.state.revision
    params = params_of(dag)
    return {
        "name": overview.name,
        "action": action,
        "dag": dag,
        "may_run": access.may_trigger(dag),
        "fields": {name: params[name] for name in action.fields if name in params},
        "sends_name": "confirm" in params,
        "tables": Ledger(store, overview.name).revision(number).definition.mirrored_names if number else (),
    }


def _last_checks(
    timeline: Timeline, checks: Sequence[CheckRecord], definition: Definition | None, overview: Overview
) -> dict[str, LastCheck]:
    found = last_checks(checks, overview.suspect_tables)
    if len(checks) == _NEWEST and definition and not found.keys() >= {*definition.mirrored_names}:
        return last_checks(timeline.checks(NEWEST), overview.suspect_tables)
    return found
