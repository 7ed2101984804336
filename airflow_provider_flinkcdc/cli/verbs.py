"""What each verb does for one pipeline."""

from __future__ import annotations

import getpass
import os
import socket
import time
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from airflow_provider_flinkcdc.cli import views
from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.cli.terminal import Block, Terminal
from airflow_provider_flinkcdc.cli.time_limit import time_limit
from airflow_provider_flinkcdc.engines.sql.predicate import one_expression
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model import requests
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError
from airflow_provider_flinkcdc.model.faults import KeyPath
from airflow_provider_flinkcdc.pipelines.validation import validate_files

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.control import Control

_Request = TypeVar("_Request", requests.Check, requests.Backfill)
_VERDICT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}


def perform(pipeline: Pipeline, options: Namespace, terminal: Terminal) -> Answer:
    if options.verb == "validate":
        return _validate(pipeline)
    if options.verb == "jars":
        from airflow_provider_flinkcdc.cli.jars import jars

        return jars(pipeline, options, terminal)
    if getattr(options, "where", None) and pipeline.source_conn_id:
        one_expression(options.where, AirflowConnections().database(pipeline.source_conn_id).engine)
    if options.verb in ("plan", "check", "backfill"):
        _vet_expectations(pipeline)
    # Only now, so that `--help` and `validate` do not wait for SQLAlchemy.
    from airflow_provider_flinkcdc.control import Control

    with Control(pipeline.name, AirflowConnections(), _caller()) as control:
        verbs = _Verbs(pipeline, options, terminal, control)
        answer: Answer = getattr(verbs, options.verb)()
        return answer


@dataclass
class _Verbs:
    pipeline: Pipeline
    options: Namespace
    terminal: Terminal
    control: Control

    def plan(self) -> Answer:
        with time_limit(self.options.timeout):
            plan = self.control.plan(self.pipeline)
        return Answer(plan.model_dump(mode="json"), [*views.plan(plan)], plan.exit_code, plan)

    def status(self) -> Answer:
        status = self.control.status()
        return Answer(status.model_dump(mode="json"), [*views.status(status)], result=status)

    def history(self) -> Answer:
        with time_limit(self.options.timeout):
            history = self.control.history()
        return Answer(history.model_dump(mode="json"), [*views.history(history)])

    def deploy(self) -> Answer:
        return self._run(
            requests.Deploy(pipeline=self.pipeline, restart=self.options.restart, expect=self.options.expect)
        )

    def adopt(self) -> Answer:
        return self._run(requests.Adopt(pipeline=self.pipeline, job_id=self.options.job_id))

    def stop(self) -> Answer:
        return self._run(requests.Stop())

    def retire(self) -> Answer:
        return self._run(requests.Retire())

    def savepoint(self) -> Answer:
        return self._run(requests.Savepoint())

    def rollback(self) -> Answer:
        return self._run(requests.Rollback(to=self.options.to))

    def resync(self) -> Answer:
        empty, allowed = self.options.sinks_are_empty, self.options.allow_deletes or 0
        return self._run(requests.Resync(pipeline=self.pipeline, sinks_are_empty=empty, allow_deletes=allowed))

    def reconcile(self) -> Answer:
        return self._run(requests.Reconcile())

    def wait(self) -> Answer:
        caught_up = self.control.wait(timeout=self.options.timeout, tables=self.options.tables, on_progress=self._tell)
        return Answer(caught_up.model_dump(mode="json"), [*views.caught_up(caught_up)])

    def check(self) -> Answer:
        return self._check(self._from_options(requests.Check))

    def backfill(self) -> Answer:
        deadline = time.monotonic() + self.options.timeout
        done = self._run(self._from_options(requests.Backfill))
        if not (self.pipeline.tables or self.pipeline.checks):
            return Answer({**done.document, "check": None, "check_skipped": "It declares no checks."}, done.blocks)
        try:
            checked = self._check_backfill(deadline)
        except FlinkCdcError as error:
            message = f"The backfill succeeded, but its check could not run: {error}"
            return Answer({**done.document, "check": None, "error": message}, done.blocks, error.exit_code)
        if checked is None:
            skipped = "Not checked: the stream is stopped on purpose. Run `flinkcdc check` after the next deploy."
            return Answer(
                {**done.document, "check": None, "check_skipped": skipped}, [*done.blocks, views.line(skipped)]
            )
        blocks = [*done.blocks, views.line(""), *checked.blocks]
        return Answer({**done.document, "check": checked.document}, blocks, checked.exit_code)

    def _check_backfill(self, deadline: float) -> Answer | None:
        if self.control.status().wanted == "stopped":
            return None
        # Named one by one, which leaves out the query checks: the range is not about their columns.
        tables = tuple(self.options.tables or (table.full_name for table in self.pipeline.tables))
        timeout = max(deadline - time.monotonic(), 1)
        return self._check(self._from_options(requests.Check).but(tables=tables, timeout=timeout))

    def _check(self, request: requests.Check) -> Answer:
        with self.terminal.progress_bars() as on_progress:
            result = self.control.check(self.pipeline, request, on_progress)
        return Answer(result.model_dump(mode="json"), [*views.check(result)], _VERDICT_CODES[result.verdict])

    def _run(self, request: requests.Request) -> Answer:
        report = self.control.run(request, timeout=self.options.timeout, on_progress=self._tell)
        return Answer(report.model_dump(mode="json"), [*views.operation(report)])

    def _from_options(self, kind: type[_Request]) -> _Request:
        given = {name: getattr(self.options, name, None) for name in kind.model_fields}
        return kind.model_validate({name: value for name, value in given.items() if value is not None})

    def _tell(self, message: str) -> None:
        self.terminal.progress(f"{self.pipeline.name}: {message}")


def _validate(pipeline: Pipeline) -> Answer:
    validate_files(pipeline)
    blocks: list[Block] = [views.line(f"{pipeline.name}: valid, {pipeline.summary}")]
    if _expectations(pipeline):
        blocks.append(views.line("  The types and arguments of its expectations are left to `flinkcdc plan`."))
    tables = [table.full_name for table in pipeline.tables]
    return Answer({"version": 1, "pipeline": pipeline.name, "valid": True, "tables": tables}, blocks)


def _expectations(pipeline: Pipeline) -> dict[KeyPath, dict[str, Any]]:
    comparisons = [
        *((("tables", at, "check"), table.check) for at, table in enumerate(pipeline.tables)),
        *((("checks", at), check) for at, check in enumerate(pipeline.checks)),
    ]
    return {
        (*path, "expectations", at): expectation
        for path, comparison in comparisons
        for at, expectation in enumerate(comparison.expectations)
    }


def _vet_expectations(pipeline: Pipeline) -> None:
    """Before the long work, and with file and line."""
    if declared := _expectations(pipeline):
        from airflow_provider_flinkcdc.checks.expectations import faults_in

        faults = [f"{pipeline.locate(*path)}: {fault}" for path, each in declared.items() for fault in faults_in(each)]
        if faults:
            raise DeclarationError("\n".join(faults))


def _caller() -> str:
    user = "someone"
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    return f"{user} on {socket.gethostname()}, flinkcdc process {os.getpid()}"
