"""Flink SQL through the provider's own jar, which the JobManager runs. Its source is in `java/`."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from airflow_provider_flinkcdc.flink.provider_jar import uploaded_jar
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql_session import (
    STATEMENT_TIMEOUT,
    UNSPLIT_CODE,
    Row,
    SqlSession,
    jar_submission,
    setting_in,
    submission_config,
)
from airflow_provider_flinkcdc.flink.statements import split_as_written
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected

_SCRIPT_VERSION = 3
_POSTGRES = re.compile(r"'connector'\s*=\s*'postgres-cdc'")
_INCREMENTAL = re.compile(r"'scan\.incremental\.snapshot\.enabled'\s*=\s*'\s*(?i:true)\s*'")


def needs_the_jar(script: Script) -> bool:
    """It fixes the incremental PostgreSQL reader. It cannot run Python functions."""
    sql = "\n".join((*script.setup, *script.inserts))
    reads_postgres = _POSTGRES.search(sql) and _INCREMENTAL.search(sql)
    return bool(reads_postgres and not script.python_files)


class JarSession(SqlSession):
    """The cluster keeps nothing of it: each request has the whole script."""

    def __init__(self, address: ClusterAddress, script: Script, timeout: float = STATEMENT_TIMEOUT) -> None:
        super().__init__(script)
        self._timeout = timeout
        self._cluster = RestClient(address)
        self._cluster.keep_secret(*script.secrets)

    def explain(self, detail: str = "") -> str:
        """The JobManager tells only of the operators, so that is all that this has, whatever the `detail`."""
        with uploaded_jar(self._cluster) as jar_id:
            vertices = self._cluster.plan_jar(jar_id, self._request(UNSPLIT_CODE), self._timeout)
        lines = (html.unescape(line) for description in vertices.values() for line in description.split("<br/>"))
        return f"== Physical Execution Plan ==\n{json.dumps({'nodes': [{'contents': line} for line in lines if line]})}"

    def submit(self, job_id: str, restore_from: str | None) -> None:
        request = self._request(submission_config(job_id, restore_from)) | jar_submission(job_id, restore_from)
        with uploaded_jar(self._cluster) as jar_id:
            self._cluster.run_jar(jar_id, request, self._timeout)

    def stream(self, sql: str, config: Mapping[str, str] | None = None) -> Iterator[Row]:
        raise Rejected("The provider's jar plans or submits a whole script, and runs no single statement.")

    def close(self) -> None:
        self._cluster.close()

    def _request(self, overrides: Mapping[str, str]) -> dict[str, Any]:
        script = self._script
        overrides = {**overrides, "table.dml-sync": "false"}
        document = {
            "version": _SCRIPT_VERSION,
            "config": script.config,
            "setup": [*_steps(script.setup), {"set": overrides}],
            "inserts": script.inserts,
        }
        return {
            "entryClass": "flinkcdc.Main",
            # Flink neither logs nor shows a jar's arguments.
            "programArgsList": [json.dumps(document)],
            # A cluster may forbid a program to change these itself.
            "flinkConfiguration": script.config | overrides,
        }


def _steps(setup: Iterable[str]) -> Iterator[dict[str, object]]:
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
