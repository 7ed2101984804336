"""Writes the tables in docs/reference from the code. Run `make docs`.

A page asks for a table with the two lines `<!-- generated: NAME -->` and `<!-- end -->`.
"""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from airflow_provider_flinkcdc import operators, sensors
from airflow_provider_flinkcdc.cli.arguments import VERBS, options_of
from airflow_provider_flinkcdc.dag_factory import pipeline_dags
from airflow_provider_flinkcdc.model.cluster_settings import KubernetesSettings, YarnSettings
from airflow_provider_flinkcdc.model.custom_declarations import CdcYamlPipeline, JarPipeline, SqlPipeline
from airflow_provider_flinkcdc.model.declaration import (
    BasePipeline,
    CheckOptions,
    Comparison,
    MirrorPipeline,
    MirrorTable,
    QueryCheck,
    Totals,
)
from airflow_provider_flinkcdc.model.json_schema import json_schema
from airflow_provider_flinkcdc.operators.base import PipelineOperator
from airflow_provider_flinkcdc.operators.task import PipelineTask
from airflow_provider_flinkcdc.provider_info import get_provider_info

REFERENCE = Path(__file__).parent / "reference"
_REGION = re.compile(r"<!-- generated: ([\w -]+) -->\n.*?<!-- end -->", re.DOTALL)
_PARAMETER = re.compile(r"^:param (\w+): (.*(?:\n +.*)*)", re.MULTILINE)


def filled(page: str) -> str:
    """The page's text, with each marked region as the code has it now."""
    parts = tables()
    return _REGION.sub(lambda found: f"<!-- generated: {found[1]} -->\n{parts[found[1]]}\n<!-- end -->", page)


def tables() -> dict[str, str]:
    every_pipeline = [*BasePipeline.model_fields, "source_conn_id", "target_conn_id", "checks"]
    fields = get_provider_info()["connection-types"][0]["conn-fields"]
    kubernetes, yarn = KubernetesSettings.model_fields, YarnSettings.model_fields
    # A session cluster takes these too, so they are listed once, with the extras of every mode.
    general = [name for name in fields if name not in {*kubernetes, *yarn} or name in ("auth_type", "flink_home")]
    return {
        "pipeline keys": _keys(MirrorPipeline, only=every_pipeline),
        "mirror keys": _keys(MirrorPipeline, without=every_pipeline),
        "sql keys": _keys(SqlPipeline, without=every_pipeline),
        "jar keys": _keys(JarPipeline, without=every_pipeline),
        "cdc-yaml keys": _keys(CdcYamlPipeline, without=every_pipeline),
        "table keys": _keys(MirrorTable),
        "comparison keys": _keys(Comparison),
        "totals keys": _keys(Totals),
        "query check keys": _keys(QueryCheck, without=list(Comparison.model_fields)),
        "check option keys": _keys(CheckOptions),
        "verbs": _verbs(),
        "options": _options(),
        "pipeline_dags": _parameters(pipeline_dags),
        "task parameters": _parameters(PipelineTask, PipelineOperator),
        "operators": "\n\n".join(_task(getattr(operators, name)) for name in operators.__all__),
        "sensors": "\n\n".join(_task(getattr(sensors, name)) for name in sensors.__all__),
        "extras": _extras(fields, general, {}),
        "own cluster extras": _extras(fields, [name for name in kubernetes if name in yarn], kubernetes),
        "kubernetes extras": _extras(fields, [name for name in kubernetes if name not in yarn], kubernetes),
        "yarn extras": _extras(fields, [name for name in yarn if name not in {*kubernetes, *general}], yarn),
    }


def _keys(model: type[BaseModel], only: Sequence[str] = (), without: Sequence[str] = ()) -> str:
    described = json_schema()["definitions"][model.__name__]["properties"]
    rows = []
    for key, field in model.model_fields.items():
        if key in (only or model.model_fields) and key not in without:
            part = described[key]
            most = f" At most {part['maximum']:,}." if "maximum" in part else ""
            rows.append((f"`{key}`", _default(field), part["description"] + most))
    return _table(("key", "default", "meaning"), rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.default
    if isinstance(value, float):
        return f"`{value:g}`"
    return f"`{json.dumps(value).strip(chr(34))}`" if isinstance(value, str | int) else ""


def _verbs() -> str:
    rows = [(f"`{name}`", _sentence(does), _duration(seconds)) for name, (does, seconds) in VERBS.items()]
    return _table(("verb", "does", "timeout"), rows)


def _options() -> str:
    verbs_by_option: dict[tuple[str, str], list[str]] = {}
    for verb in VERBS:
        for option in options_of(verb):
            written = " ".join([option.option_strings[0], *([str(option.metavar)] if option.metavar else [])])
            meaning = (option.help or "").replace(" (%(default)s)", "").replace("%%", "%")
            verbs_by_option.setdefault((written, meaning), []).append(f"`{verb}`")
    rows = [
        (f"`{written}`", "all but `schema`" if len(verbs) == len(VERBS) - 1 else ", ".join(verbs), _sentence(meaning))
        for (written, meaning), verbs in verbs_by_option.items()
    ]
    return _table(("option", "verbs", "meaning"), rows)


def _task(task: type[Any]) -> str:
    about = _PARAMETER.sub("", inspect.cleandoc(task.__doc__ or ""))
    timeout: timedelta = getattr(task, "default_timeout", PipelineOperator.default_timeout)
    if timeout != PipelineOperator.default_timeout:
        about += f" Its default `timeout` is {_duration(timeout.total_seconds())}."
    return "\n\n".join(filter(None, [f"### `{task.__name__}`", " ".join(about.split()), _parameters(task)]))


def _parameters(*owners: Callable[..., object]) -> str:
    rows = []
    for owner in owners:
        signature = inspect.signature(vars(owner).get("__init__", owner)).parameters
        for name, text in _PARAMETER.findall(inspect.cleandoc(owner.__doc__ or "")):
            meaning = " ".join(text.split()).removesuffix(" Templated.")
            default = signature[name].default if name in signature else None
            if default is inspect.Parameter.empty:
                meaning += " Required."
            elif isinstance(default, timedelta):
                meaning += f" Default: {_duration(default.total_seconds())}."
            elif default:
                meaning += f" Default: `{default!r}`."
            if name not in getattr(owner, "template_fields", [name]):
                meaning += " Not templated."
            rows.append((f"`{name}`", meaning))
    return _table(("parameter", "meaning"), rows) if rows else ""


def _extras(fields: dict[str, Any], names: Iterable[str], settings: dict[str, FieldInfo]) -> str:
    rows = []
    for name in names:
        meaning = fields[name]["description"]
        if settings:
            # The form has no headings, so there a description starts with its modes.
            meaning = _sentence(meaning.partition(": ")[2]) + (" Required." if settings[name].is_required() else "")
        rows.append((f"`{name}`", meaning))
    return _table(("extra", "meaning"), rows)


def _duration(seconds: float) -> str:
    if not seconds:
        return ""
    return f"{seconds / 3600:g} h" if seconds >= 3600 else f"{seconds / 60:g} min"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows])
    return "\n".join([head, "|" + "---|" * len(header), *body])


if __name__ == "__main__":
    for path in REFERENCE.glob("*.md"):
        path.write_text(filled(path.read_text()))
