"""Runs a bounded Flink SQL script."""

from __future__ import annotations

import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.hooks.flink import FlinkCdcRestHook
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.operators.failures import no_retry_on_bad_input, reason_first
from airflow_provider_flinkcdc.operators.task import JOB_LINK, task_name
from airflow_provider_flinkcdc.operators.task_state import task_state
from airflow_provider_flinkcdc.pipelines.custom.bounded_run import BoundedRun, Progress
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from airflow_provider_flinkcdc.triggers.polling import Event
from airflow_provider_flinkcdc.triggers.sql import SqlJobTrigger

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage
    from airflow.sdk import Context

_PROGRESS_KEY = "flinkcdc_sql_progress"


class FlinkCdcSqlOperator(BaseOperator):
    """Runs a script's statements in order, in batch mode, each job to its end. Returns `{"job_ids": [...]}`.

    A retry attaches to a job that still runs, and otherwise goes on after the last job that finished. A task that
    was cleared runs the whole script again.

    :param sql: The script, or the path of a `.sql` file, relative to the DAG file. Templated.
    :param flink_conn_id: A connection of type `flinkcdc`. Templated.
    :param variables: The values of the script's `${NAME}`s. Templated.
    :param timeout: For one try, after which the job is cancelled. Seconds, or a timedelta.
    :param deferrable: Whether the triggerer waits for each job, which frees the worker.
    """

    template_fields: Sequence[str] = ("sql", "variables", "flink_conn_id")
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers: ClassVar[dict[str, str]] = {"sql": "sql", "variables": "json"}
    operator_extra_links = (JOB_LINK,)
    ui_color = "#fde3ea"

    def __init__(
        self,
        *,
        sql: str,
        flink_conn_id: str = FlinkCdcRestHook.default_conn_name,
        variables: Mapping[str, object] | None = None,
        timeout: float | timedelta = timedelta(hours=6),
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.sql = sql
        self.flink_conn_id = flink_conn_id
        self.variables = variables
        self.deferrable = deferrable
        self.timeout = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        if self.timeout <= 0:
            raise ValueError(f"`timeout` of task {self.task_id} must be more than 0 seconds.")
        # Airflow replaces a file's name with its text.
        self._source = sql if isinstance(sql, str) and sql.endswith(".sql") else "<sql>"
        self._run: BoundedRun | None = None
        self._killed = False

    def execute(self, context: Context) -> dict[str, list[str]]:
        # Airflow does not apply `execution_timeout` to a deferred task.
        limit = self.execution_timeout.total_seconds() if self.execution_timeout else self.timeout
        return self._drive(context, time.time() + min(self.timeout, limit), None)

    def execute_complete(self, context: Context, event: Event) -> dict[str, list[str]]:
        return self._drive(context, event["deadline"], event)

    def on_kill(self) -> None:
        self._killed = True
        if self._run:
            self._run.kill()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> OperatorLineage[Any, Any]:
        from airflow_provider_flinkcdc.lineage.facets import operator_lineage
        from airflow_provider_flinkcdc.pipelines.custom.lineage.scripts import script_lineage

        return operator_lineage(script_lineage(self._script(), AirflowConnections()))

    def _drive(self, context: Context, deadline: float, event: Event | None) -> dict[str, list[str]]:
        with reason_first(self.log), no_retry_on_bad_input():
            self._run = run = self._restored_run(context, deadline)
            run.killed = self._killed
            with closing(run.runtime):
                while job_id := self._next_job(run, event):
                    JOB_LINK.point_at(context, run.runtime.job_url(job_id))
                    trigger = SqlJobTrigger(flink_conn_id=self.flink_conn_id, job_id=job_id, deadline=deadline)
                    if self._killed:
                        # The kill came before there was a job to cancel.
                        run.kill()
                    elif self.deferrable:
                        self.defer(trigger=trigger, method_name="execute_complete")
                    event = trigger.wait()
        task_state(context).delete(_PROGRESS_KEY)
        return {"job_ids": list(run.progress.finished_jobs)}

    @staticmethod
    def _next_job(run: BoundedRun, event: Event | None) -> str | None:
        if event is None:
            return run.begin()
        return run.go_on(event["outcome"] and JobState(event["outcome"]), overdue=event["overdue"])

    def _script(self) -> UserScript:
        variables = {} if self.variables is None else self.variables
        if not isinstance(self.sql, str) or not isinstance(variables, Mapping):
            raise DeclarationError("`sql` must be one script or the path of a .sql file, and `variables` a dict.")
        return UserScript.read(self.sql, self._source, variables)

    def _restored_run(self, context: Context, deadline: float) -> BoundedRun:
        ti, store, connections = context["ti"], task_state(context), AirflowConnections()
        return BoundedRun(
            script=self._script(),
            connections=connections,
            runtime=open_runtime(connections.cluster(self.flink_conn_id)),
            job_name=f"{ti.dag_id}.{task_name(context)} {ti.run_id}",
            # Clearing a task raises `max_tries`, and a retry does not.
            run=f"until try {ti.max_tries + 1}",
            attempt=uuid.uuid5(ti.id, str(ti.try_number)),
            deadline=deadline,
            progress=Progress.model_validate(store.get(_PROGRESS_KEY, {})),
            record=lambda progress: store.set(_PROGRESS_KEY, progress.model_dump(mode="json")),
        )
