"""The page's routes. All of them only read, and all need Airflow's login."""

from __future__ import annotations

import logging
import re
from functools import lru_cache
from urllib.parse import quote, urlencode

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import ConnectionDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.fleet import read_fleet
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.timeline import Timeline
from airflow_provider_flinkcdc.model.connections import LEDGER_CONN_ID
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.ui import render
from airflow_provider_flinkcdc.ui.access import Access
from airflow_provider_flinkcdc.ui.actions import ACTIONS
from airflow_provider_flinkcdc.ui.data_docs import report_page
from airflow_provider_flinkcdc.ui.health import LEVELS, UNREADABLE
from airflow_provider_flinkcdc.ui.paths import AIRFLOW_ROOT
from airflow_provider_flinkcdc.ui.plots import PERIODS
from airflow_provider_flinkcdc.ui.views import action_view, fleet_view, pipeline_view

_log = logging.getLogger(__name__)
_store_at = lru_cache(maxsize=1)(Store)
_NAME = re.compile(r"[a-z0-9_-]{1,100}")


def _logged_in(request: Request, user: GetUserDep) -> None:
    request.state.reader = user


# Airflow leaves a plugin's routes open to anyone, its OpenAPI pages included.
app = FastAPI(dependencies=[Depends(_logged_in)], openapi_url=None, redirect_slashes=False)


@app.get("/")
def fleet(user: GetUserDep, q: str = "", state: str = "") -> Response:
    view = fleet_view(read_fleet(_store()), Access(user), q, state if state in LEVELS else "")
    return render.page("fleet.html", view)


@app.get("/pipelines/{name}")
def pipeline(user: GetUserDep, name: str, days: str = "") -> Response:
    access = Access(user)
    if not (_NAME.fullmatch(name) and access.visible([name])):
        return not_found()
    store = _store()
    found = read_fleet(store, only=name)
    if not (found.pipelines or access.is_declared(name)):
        return not_found()
    period = next((each for each in PERIODS if str(each) == days), 1)
    return render.page("pipeline.html", pipeline_view(store, found.overview(name), access, period))


@app.get("/pipelines/{name}/actions/{verb}")
def action_form(request: Request, user: GetUserDep, name: str, verb: str) -> Response:
    access, action = Access(user), ACTIONS.get(verb)
    if not (action and _NAME.fullmatch(name) and access.visible([name]) and action.dag in access.dags(name)):
        return not_found()
    store = _store()
    view = action_view(store, read_fleet(store, only=name).overview(name), access, action)
    return render.page("action.html", view | {"given": request.query_params})


@app.get("/pipelines/{name}/checks/{check}/{page:path}")
def data_docs(user: GetUserDep, name: str, check: str, page: str) -> Response:
    if _NAME.fullmatch(name) and re.fullmatch("[0-9]{1,9}", check) and Access(user).visible([name]):
        for record in Timeline(_store(), name).checks(1, int(check)):
            if file := report_page(record.result, page):
                return render.report(file)
    return not_found()


@app.get("/{anything:path}")
def not_found() -> Response:
    return render.notice(404, "Not found", "There is nothing here, or you may not read the DAGs that it belongs to.")


@app.exception_handler(HTTPException)
def _not_logged_in(request: Request, error: HTTPException) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return render.notice(error.status_code, "Log in", "This page needs Airflow's login.")
    here = quote(request.scope["path"]) + (f"?{request.url.query}" if request.url.query else "")
    return RedirectResponse(f"{AIRFLOW_ROOT}/api/v2/auth/login?{urlencode({'next': here})}")


@app.exception_handler(FlinkCdcError)
def _no_ledger(request: Request, error: FlinkCdcError) -> Response:
    _log.warning("The Flink CDC page cannot read the ledger: %s", error)
    user: BaseUser = request.state.reader
    # The reason names the ledger's host, and perhaps its user.
    ledger = ConnectionDetails(conn_id=LEDGER_CONN_ID)
    may_know = get_auth_manager().is_authorized_connection(method="GET", user=user, details=ledger)
    reason = str(error) if may_know else "The log of Airflow's API server has the reason."
    return render.notice(503, "The ledger cannot be read", f"So nothing is known of any pipeline. {reason}")


@app.exception_handler(ValidationError)
def _unreadable(request: Request, error: ValidationError) -> Response:
    return render.notice(503, "This pipeline cannot be shown", UNREADABLE)


def _store() -> Store:
    return _store_at(AirflowConnections().database(LEDGER_CONN_ID))
