"""Puts the page into Airflow's API server, and into its menu."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from airflow_provider_flinkcdc.ui.paths import ROOT

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

# Its colour must stand out from Airflow's menu in both themes, and from the chosen item's background.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#e8618c" stroke-width="2"'
    ' stroke-linecap="round" stroke-linejoin="round"><rect x="1" y="5" width="6" height="14" rx="2"/>'
    '<rect x="17" y="5" width="6" height="14" rx="2"/><path d="M7 12h7m-3-3 3 3-3 3"/></svg>'
)


class _Page:
    """Every task loads every plugin, and should not pay for importing FastAPI."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from airflow_provider_flinkcdc.ui.routes import app

        await app(scope, receive, send)


class PagePlugin(AirflowPlugin):
    name = "flinkcdc_page"
    fastapi_apps = [{"app": _Page(), "url_prefix": "/flinkcdc", "name": "Flink CDC"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Flink CDC",
            "href": f"{ROOT}/",
            "url_route": "flinkcdc",
            "destination": "nav",
            "icon": f"data:image/svg+xml,{quote(_ICON)}",
        }
    ]
