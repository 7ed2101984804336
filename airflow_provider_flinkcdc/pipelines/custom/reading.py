"""Reads a custom pipeline's files, and finds what is wrong with them that no server is needed to see."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.flink.statements import Statement
from airflow_provider_flinkcdc.model.custom import CdcYamlJob, CustomJob, NamedSlot, SqlJob
from airflow_provider_flinkcdc.model.custom_declarations import CdcYamlPipeline, JarPipeline, SqlPipeline
from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.pipelines.custom import cdc_yaml, files, jar, sql_job
from airflow_provider_flinkcdc.pipelines.custom.credentials import find_login, options_of

_VARIABLE_PREFIX = "FLINKCDC_VAR_"
_SETTINGS = {
    "parallelism.default": "parallelism",
    "execution.checkpointing.dir": "checkpoint_dir",
    "state.checkpoints.dir": "checkpoint_dir",
    "execution.checkpointing.savepoint-dir": "savepoint_dir",
    "state.savepoints.dir": "savepoint_dir",
}


@dataclass(frozen=True)
class CustomFiles:
    job: CustomJob
    conn_ids: tuple[str, ...]
    settings: dict[str, object] = field(default_factory=dict)
    """Those that the file gives and the declaration does not."""


def read_files(pipeline: SqlPipeline | JarPipeline | CdcYamlPipeline) -> CustomFiles:
    if isinstance(pipeline, JarPipeline):
        job = jar.read_jar(pipeline._file(pipeline.jar), pipeline.entry_class, pipeline.args, pipeline.locate())
        return CustomFiles(job, jar.conn_ids_in(job.args))
    if isinstance(pipeline, SqlPipeline):
        return _read_sql(pipeline)
    kept = files.keep(pipeline._file(pipeline.definition), is_sql=False)
    document = files.parsed_yaml(kept.text, kept.path)
    own = document.get("pipeline") or {}
    if not isinstance(own, dict):
        raise DeclarationError(f"{kept.path}: `pipeline` must be a mapping.")
    given = {"parallelism": own["parallelism"]} if "parallelism" in own else {}
    return CustomFiles(
        CdcYamlJob(definition=kept), cdc_yaml.conn_ids_of(document), _undeclared(pipeline, given, kept.path)
    )


def _read_sql(pipeline: SqlPipeline) -> CustomFiles:
    kept = files.keep(pipeline._file(pipeline.script), is_sql=True)
    backfill = files.keep(pipeline._file(pipeline.backfill_script), is_sql=True) if pipeline.backfill_script else None
    prefixed = (
        (name.removeprefix(_VARIABLE_PREFIX), value)
        for name, value in os.environ.items()
        if name.startswith(_VARIABLE_PREFIX)
    )
    texts = kept.text + (backfill.text if backfill else "")
    # Those that no script uses are another pipeline's business.
    variables = pipeline.variables | {name: value for name, value in prefixed if f"${{{name}}}" in texts}
    statements = sql_job.read_stream(kept.text, kept.path, variables).statements
    given = {
        _SETTINGS[each.setting[0]]: each.setting[1]
        for each in statements
        if each.setting and each.setting[0] in _SETTINGS
    }
    slots = tuple(dict.fromkeys(filter(None, map(_slot_of, statements))))
    if backfill:
        # A variable may be left to the backfill's caller.
        statements += sql_job.read_backfill(backfill.text, backfill.path, _Lenient(variables)).statements
    paths = [pipeline._file(name) for name in pipeline.python_files]
    modules = {path.name: files.read_text(path) for path in paths}
    if len(modules) < len(paths):
        raise DeclarationError(f"{pipeline.locate('python_files')}: two of `python_files` have the same name.")
    return CustomFiles(
        SqlJob(script=kept, backfill_script=backfill, variables=variables, python_files=modules, slots=slots),
        tuple(dict.fromkeys(login.conn_id for login in map(find_login, statements) if login)),
        _undeclared(pipeline, given, kept.path),
    )


def _slot_of(statement: Statement) -> NamedSlot | None:
    options, login = options_of(statement), find_login(statement)
    if options.get("connector") != "postgres-cdc" or "slot.name" not in options:
        return None
    return NamedSlot(name=options["slot.name"], conn_id=login.conn_id if login else None)


class _Lenient(dict[str, str]):
    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return "0"


def _undeclared(pipeline: SqlPipeline | CdcYamlPipeline, given: dict[str, str], path: str) -> dict[str, object]:
    settings: dict[str, object] = {
        name: value for name, value in given.items() if name not in pipeline.model_fields_set
    }
    if "parallelism" in settings:
        text = str(settings["parallelism"])
        if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= MAX_PARALLELISM):
            raise DeclarationError(f"{path}: its parallelism must be a whole number from 1 to {MAX_PARALLELISM}.")
        settings["parallelism"] = int(text)
    return settings
