"""What operators and sensors share: the pipeline, the caller, the deadline, the link and rendered fields."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.operation import Origin
from airflow_provider_flinkcdc.links import FlinkJobLink
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, Refused
from airflow_provider_flinkcdc.model.loading import load_pipelines
from airflow_provider_flinkcdc.model.requests import Asked
from airflow_provider_flinkcdc.model.results import History
from airflow_provider_flinkcdc.operators.failures import as_bad_input, no_retry_on_bad_input, reason_first

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage
    from airflow.sdk import Context

    from airflow_provider_flinkcdc.model.custom import Definition
    from airflow_provider_flinkcdc.model.datasets import Lineage

PipelineArgument = Pipeline | str | PathLike[str]

JOB_LINK = FlinkJobLink()

# Left out, each of these means "everything" or "unchecked", which a template must not come to mean by accident.
_NARROWING_FIELDS = ("tables", "where", "interval_column", "expect")


def task_name(context: Context) -> str:
    """With its index, if the task is mapped."""
    ti = context["ti"]
    return f"{ti.task_id}[{ti.map_index}]" if ti.map_index is not None and ti.map_index >= 0 else ti.task_id


class PipelineTask(BaseOperator):
    """A task about one pipeline.

    :param pipeline: A declaration, or the path of its YAML file, relative to the DAG file. Templated.
    :param deferrable: Whether long waits go to the triggerer, which frees the worker.
    """

    template_fields: Sequence[str] = ("pipeline",)
    operator_extra_links = (JOB_LINK,)
    ui_color = "#fde3ea"

    def __init__(self, *, pipeline: PipelineArgument, deferrable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pipeline = pipeline
        self.deferrable = deferrable
        self._narrowed: frozenset[str] = frozenset()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> OperatorLineage[Any, Any] | None:
        """From the ledger, since a task that was deferred remembers nothing. Asked after a failure too."""
        from airflow_provider_flinkcdc.lineage.facets import operator_lineage

        lineage = self._lineage()
        return operator_lineage(lineage) if lineage else None

    @contextmanager
    def vetting(self, context: Context) -> Iterator[None]:
        """What is refused within it goes to the ledger and to the log, and is not retried."""
        with reason_first(self.log), no_retry_on_bad_input():
            try:
                with as_bad_input():
                    yield
            except (DeclarationError, Refused) as error:
                self._record_refusal(context, error)
                raise

    def _verb(self) -> str | None:
        """What history calls its attempts. None keeps them out."""
        return None

    def _record_refusal(self, context: Context, error: FlinkCdcError) -> None:
        # These are as they were given, which may be what is wrong.
        tables, where = getattr(self, "tables", None) or (), getattr(self, "where", None)
        names = tables if isinstance(tables, list | tuple) else [tables]
        asked = Asked().but(tables=tuple(map(str, names)), where=str(where) if where else None)
        if verb := self._verb():
            with suppress(FlinkCdcError), self._control(context) as control:
                control.record_refusal(verb, asked, error)

    def _lineage(self) -> Lineage | None:
        return None

    def _deployed(self) -> Definition | None:
        with Control(self._declaration.name, AirflowConnections(), "lineage") as control:
            return control.deployed()

    def _stream_lineage(
        self, tables: Sequence[str] = (), backfill: Mapping[str, object] | None = None
    ) -> Lineage | None:
        from airflow_provider_flinkcdc.pipelines.kinds import workload_class

        deployed = self._deployed()
        return workload_class(deployed).lineage(deployed, AirflowConnections(), tables, backfill) if deployed else None

    def _note_narrowing(self) -> None:
        """Ends a constructor: after rendering, a field that was left out and one that came out empty look alike."""
        given = {name: getattr(self, name, None) for name in _NARROWING_FIELDS}
        # What a function returns is deliberate, None included.
        self._narrowed = frozenset(name for name, value in given.items() if value and not callable(value))

    def _narrowing(self, name: str) -> Any:
        value = getattr(self, name)
        blank_text = isinstance(value, str) and value.strip() in ("", "None")
        if blank_text or (not value and name in self._narrowed):
            raise DeclarationError(
                f"`{name}` came out as {value!r}. Nothing was changed. Give it a value, or leave `{name}` out."
            )
        return value

    def _chosen_tables(self) -> tuple[str, ...]:
        tables = self._narrowing("tables")
        return (tables,) if isinstance(tables, str) else tuple(tables or ())

    @cached_property
    def _declaration(self) -> Pipeline:
        if isinstance(self.pipeline, Pipeline):
            return self.pipeline
        dag = self.get_dag()
        path = Path(dag.folder if dag else "", self.pipeline)
        if path.is_dir():
            raise DeclarationError(f"{path} is a folder, and a task needs one pipeline. Name its file.")
        return load_pipelines(path)[0]

    @staticmethod
    def _caller(context: Context) -> str:
        """Without the try number, so that a retry joins the operation that an earlier try began."""
        ti = context["ti"]
        return f"DAG {ti.dag_id}, run {ti.run_id}, task {task_name(context)}"

    def _control(self, context: Context) -> Control:
        # Clearing a task raises `max_tries`, and a retry does not.
        origin = Origin(user=context["dag_run"].triggering_user_name, clearing=context["ti"].max_tries)
        return Control(self._declaration.name, AirflowConnections(), self._caller(context), origin)

    def _deadline(self, timeout: float) -> float:
        # Airflow does not apply `execution_timeout` to a deferred task.
        limit = self.execution_timeout.total_seconds() if self.execution_timeout else timeout
        return time.time() + min(timeout, limit)

    def _trigger_arguments(self, context: Context, deadline: float, interval: float) -> dict[str, Any]:
        caller = self._caller(context)
        return {"pipeline": self._declaration.name, "caller": caller, "deadline": deadline, "interval": interval}

    @staticmethod
    def _link_newest_job(context: Context, history: History) -> None:
        JOB_LINK.point_at(context, next((past.job_url for past in history.operations if past.job_url), None))
