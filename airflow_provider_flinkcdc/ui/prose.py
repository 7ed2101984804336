"""A message as HTML. Where it advises a command, the page names the button that does the same."""

from __future__ import annotations

import re
import shlex
from collections.abc import Container
from contextlib import suppress
from urllib.parse import urlencode

from markupsafe import Markup, escape

from airflow_provider_flinkcdc.model.describe import printable
from airflow_provider_flinkcdc.ui.actions import ACTIONS

_CODE = re.compile(r"(?:\b([Rr]un) )?`([^`]+)`")
_FOR_A_TERMINAL = (" `flinkcdc wait` returns once it has caught up.", " (in Airflow, `allow_deletes`)")
_FIELDS = {
    "--allow-deletes": "Allow deletes",
    "--full": "Full comparison",
    "--job-id": "Job",
    "--live": "Live",
    "--max-pause": "Longest pause",
    "--only-differences": "Only differences",
    "--sinks-are-empty": "Sinks are empty",
    "--table": "Tables",
    "--where": "Range",
}


def prose(text: str, pipeline: str = "", dags: Container[str] = ()) -> Markup:
    """A command stays one if the pipeline has no DAG for it."""
    text = printable(" ".join(text.split()))
    for aside in _FOR_A_TERMINAL if dags else ():
        text = text.replace(aside, "")
    parts, at = [], 0
    for found in _CODE.finditer(text):
        run, code = found.groups()
        button = _button(code, pipeline, dags) if dags else None
        lead = {"Run": "Press ", "run": "press "}[run] if run and button else f"{run} " if run else ""
        parts += [escape(text[at : found.start()] + lead), button or Markup("<code>{}</code>").format(code)]
        at = found.end()
    return Markup().join([*parts, escape(text[at:])])


def _button(code: str, pipeline: str, dags: Container[str]) -> Markup | None:
    with suppress(ValueError, KeyError):
        match shlex.split(code):
            case ["--repair"]:
                return _link("repair", [], pipeline, dags)
            case ["flinkcdc", verb, *words]:
                return _link(verb, _options(words), pipeline, dags)
            case [*words] if code.startswith("--"):
                return _named(_options(words))
    return None


def _link(verb: str, options: list[tuple[str, str]], pipeline: str, dags: Container[str]) -> Markup | None:
    action = ACTIONS[verb]
    if action.dag not in dags:
        return None
    # Consent to a delete is never filled in.
    query = [("tables", value) for option, value in options if option == "--table"]
    query += [("full", "on") for option, _ in options if option == "--full"]
    path = action.path(pipeline) + (f"?{urlencode(query)}" if query else "")
    link = Markup('<a class="button" href="{}">{}</a>').format(path, action.label)
    return link + Markup(" ({})").format(_named(options)) if options else link


def _options(words: list[str]) -> list[tuple[str, str]]:
    values = ["" if word.startswith("--") else word for word in (*words[1:], "")]
    return [(word, value) for word, value in zip(words, values, strict=False) if word.startswith("--")]


def _named(options: list[tuple[str, str]]) -> Markup:
    fields = (Markup("<i>{}</i>{}").format(_FIELDS[option], value and f": {value}") for option, value in options)
    return Markup(", ").join(fields)
