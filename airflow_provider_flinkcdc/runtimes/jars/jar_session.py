"""Flink SQL through the provider's own jar, which the JobManager runs. Its source is in `java/`."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from airflow_provider_flinkcdc.flink.provider_jar import plan_main, run_main
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import (
    STATEMENT_TIMEOUT,
    UNSPLIT_CODE,
    Row,
    SqlSession,
    setting_in,
    submission_config,
)
from airflow_provider_flinkcdc.flink.statements import split_as_written
from airflow_provider_flinkcdc.runtimes.jars.jar_answers import ask
from airflow_provider_flinkcdc.runtimes.program import Program

_SCRIPT_VERSION = 4
_POSTGRES = re.compile(r"'connector'\s*=\s*'postgres-cdc'")
_INCREMENTAL = re.compile(r"'scan\.incremental\.snapshot\.enabled'\s*=\s*'\s*(?i:true)\s*'")


def needs_the_jar(script: Script) -> bool:
    """It fixes the incremental PostgreSQL reader. It cannot run Python functions."""
    sql = "\n".join((*script.setup, *script.inserts))
    reads_postgres = _POSTGRES.search(sql) and _INCREMENTAL.search(sql)
    return bool(reads_postgres and not script.python_files)


class JarSession(SqlSession):
    """The cluster keeps nothing of it: each request has all that was set up so far."""

    def __init__(
        self,
        cluster: Callable[[], RestClient],
        script: Script,
        timeout: float = STATEMENT_TIMEOUT,
        start: Callable[[Program], None] | None = None,
    ) -> None:
        """`cluster` plans and runs statements. It runs their jobs too, unless `start` does."""
        super().__init__(script)
        self._open_cluster = cluster
        self._timeout = timeout
        self._start = start or self._run
        self._setup = list(script.setup)

    def set_up(self, sql: str) -> list[Row]:
        rows = self.execute(sql)
        self._setup.append(sql)
        return rows

    def explain(self, detail: str = "") -> str:
        """The JobManager tells only of the operators, so that is all that this has, whatever the `detail`."""
        vertices = plan_main(self._cluster(), self._program(UNSPLIT_CODE).request_to_plan(), self._timeout)
        lines = (html.unescape(line) for description in vertices.values() for line in description.split("<br/>"))
        return f"== Physical Execution Plan ==\n{json.dumps({'nodes': [{'contents': line} for line in lines if line]})}"

    def submit(self, job_id: str, restore_from: str | None) -> None:
        self._start(self._program(submission_config(job_id, restore_from)))

    def start_job(self, sql: str, job_id: str, restore_from: str | None = None) -> list[Row]:
        self._start(self._program(submission_config(job_id, restore_from), sql))
        return [(job_id,)]

    def stream(self, sql: str, config: Mapping[str, str] | None = None) -> Iterator[Row]:
        if "sql" not in next(_steps([sql])):
            return iter([("OK",)])
        return map(tuple, ask(self._cluster(), {"script": self._document(config or {}, sql)}, self._timeout))

    def close(self) -> None:
        pass

    def _cluster(self) -> RestClient:
        cluster = self._open_cluster()
        cluster.keep_secret(*self._script.secrets)
        return cluster

    def _run(self, program: Program) -> None:
        run_main(self._cluster(), program.request_to_run(), self._timeout)

    def _program(self, overrides: Mapping[str, str], statement: str | None = None) -> Program:
        overrides = {**overrides, "table.dml-sync": "false"}
        document = json.dumps(self._document(overrides, statement))
        return Program("flinkcdc.Main", [document], {**self._script.config, **overrides})

    def _document(self, overrides: Mapping[str, str], statement: str | None) -> dict[str, Any]:
        return {
            "version": _SCRIPT_VERSION,
            "config": self._script.config,
            "reads_postgres": needs_the_jar(self._script),
            "setup": [*_steps(self._setup), {"set": overrides}],
            "inserts": self._script.inserts,
            "statement": statement,
        }


def _steps(setup: Iterable[str]) -> Iterator[dict[str, Any]]:
    keys = []
    for sql in setup:
        if setting := setting_in(sql):
            keys.append(setting[0].strip())
            yield {"set": {keys[-1]: setting[1].strip()}}
        elif sql[:5].upper() == "RESET":
            named = [term.value.strip() for term in split_as_written(sql, "a RESET")[0].terms[1:]]
            yield {"reset": named or list(keys)}
        else:
            yield {"sql": sql}
