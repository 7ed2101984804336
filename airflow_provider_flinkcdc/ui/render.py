"""Turns a view into a response that loads nothing more, and runs no script but its own."""

from __future__ import annotations

from base64 import b64encode
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from airflow_provider_flinkcdc.ledger.journal import moment
from airflow_provider_flinkcdc.model import describe
from airflow_provider_flinkcdc.model.names import count
from airflow_provider_flinkcdc.model.verdicts import TableVerdict
from airflow_provider_flinkcdc.ui import health, plots, words
from airflow_provider_flinkcdc.ui.paths import AIRFLOW_ROOT, ROOT
from airflow_provider_flinkcdc.ui.prose import prose
from airflow_provider_flinkcdc.ui.runs import run_of

_TEMPLATES = Path(__file__).with_name("templates")
_ROWS_OF_A_KIND = 3
_NOTHING_ELSE = "default-src 'none'; img-src data:; base-uri 'none'; frame-ancestors 'self'"
_STYLE, _SCRIPT = ((_TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _headers(policy: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{_NOTHING_ELSE}; {policy}",
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


_PAGE = _headers(f"style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; connect-src 'self'; form-action 'self'")
# Without its origin, a report's links would lose the login's cookie.
_REPORT = _headers("style-src 'unsafe-inline'; form-action 'none'; sandbox allow-same-origin")


def _shown(value: object) -> object:
    """Escaping leaves the characters that reverse or hide the text around them."""
    return describe.printable(value) if type(value) is str and not value.isprintable() else value


def _advice(text: str, about: health.Health) -> Markup:
    return prose(text, about.overview.name, about.dags)


def _findings(table: TableVerdict) -> list[tuple[str, str]]:
    """Of each kind of wrong row a few. It then says how many more there are."""
    kinds = dict.fromkeys(each.kind for each in table.examples)
    few = [each for kind in kinds for each in [one for one in table.examples if one.kind == kind][:_ROWS_OF_A_KIND]]
    return describe.findings(table.but(examples=tuple(few)))


def _ago(when: datetime | float, now: float) -> Markup:
    at = when if isinstance(when, datetime) else moment(when)
    return Markup(f'<time title="{at:%Y-%m-%d %H:%M:%S} UTC">{words.span(now - at.timestamp())} ago</time>')


_environment = Environment(
    loader=FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters |= {
    "prose": prose,
    "advice": _advice,
    "ago": _ago,
    "span": words.span,
    "counted": count,
    "moment": moment,
}
_environment.globals |= {
    "STYLE": Markup(_STYLE),
    "SCRIPT": Markup(_SCRIPT),
    "ROOT": ROOT,
    "AIRFLOW_ROOT": AIRFLOW_ROOT,
    "LEVELS": health.LEVELS,
    "FRESH_SECONDS": health.FRESH_SECONDS,
    "PERIODS": plots.PERIODS,
    "alert_label": health.alert_label,
    "findings_of": _findings,
    "run_of": run_of,
}


def page(template: str, view: dict[str, Any], status: int = 200) -> HTMLResponse:
    return HTMLResponse(_environment.get_template(template).render(view), status, _PAGE)


def notice(status: int, title: str, text: str) -> HTMLResponse:
    return page("notice.html", {"title": title, "text": text}, status)


def report(file: Path) -> HTMLResponse:
    return HTMLResponse(file.read_bytes(), headers=_REPORT)
