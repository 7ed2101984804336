"""One operator for each operation on a pipeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.model.errors import PipelineBusy
from airflow_provider_flinkcdc.model.requests import (
    Adopt,
    Backfill,
    Deploy,
    Reconcile,
    Request,
    Resync,
    Retire,
    Rollback,
    Savepoint,
    Stop,
)
from airflow_provider_flinkcdc.model.results import Kind
from airflow_provider_flinkcdc.operators.base import POLL_SECONDS, PipelineOperator, Summary
from airflow_provider_flinkcdc.operators.interval import require_moments, within_interval
from airflow_provider_flinkcdc.operators.task import JOB_LINK
from airflow_provider_flinkcdc.triggers.operation import AdvancingTrigger, OperationTrigger
from airflow_provider_flinkcdc.triggers.polling import Event

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_flinkcdc.model.datasets import Lineage


class OperationOperator(PipelineOperator):
    kind: ClassVar[Kind]

    def _verb(self) -> str | None:
        return self.kind

    def _request(self, context: Context) -> Request:
        raise NotImplementedError

    def _start(self, context: Context, control: Control, deadline: float) -> Event | AdvancingTrigger:
        request = self._request(context)
        self._link_newest_job(context, control.history())
        began = context["dag_run"].start_date if context["ti"].try_number > 1 else None
        report = control.begin(request, trying_since=began.timestamp() if began else None)
        if report.state != "open":
            return {"outcome": "finished", "report": report.model_dump(mode="json")}
        if report.caller != self._caller(context):
            # Someone else left the same request open. This task may help that along, but must never abort it.
            raise PipelineBusy(f"A {report.kind} by {report.caller} holds the pipeline.", report.id)
        JOB_LINK.point_at(context, report.job_url)
        trigger = OperationTrigger(operation_id=report.id, **self._trigger_arguments(context, deadline, POLL_SECONDS))
        # Deferring would only wake the task at once.
        return trigger.handing_over("rows") if self.deferrable and control.begins_with_rows(report.id) else trigger


class _StartingOperator(OperationOperator):
    """Decides which tables the stream reads and writes."""

    def _lineage(self) -> Lineage | None:
        return self._stream_lineage()


class FlinkCdcDeployOperator(_StartingOperator):
    """Makes the cluster match the declaration: a first start, nothing, a savepoint redeploy, or a resume.

    Ends once the job is healthy. Its first copy may still be running: follow with `FlinkCdcCaughtUpSensor`.

    :param restart: Redeploy from a savepoint even if nothing changed. Templated.
    :param expect: The hash of the plan that was reviewed; any other plan is refused. Templated.
    """

    kind = "deploy"
    template_fields: Sequence[str] = ("pipeline", "restart", "expect")

    def __init__(self, *, restart: bool | str = False, expect: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.restart = restart
        self.expect = expect
        self._note_narrowing()

    def _request(self, context: Context) -> Request:
        return Deploy(pipeline=self._declaration, restart=self.restart, expect=self._narrowing("expect"))


class FlinkCdcAdoptOperator(_StartingOperator):
    """Takes over a job that was started by hand, and goes on from its state with the declared one.

    :param job_id: The job to adopt. By default the live one that has the pipeline's name. Templated.
    """

    kind = "adopt"
    template_fields: Sequence[str] = ("pipeline", "job_id")

    def __init__(self, *, job_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.job_id = job_id

    def _request(self, context: Context) -> Request:
        return Adopt(pipeline=self._declaration, job_id=self.job_id)


class FlinkCdcStopOperator(OperationOperator):
    """Stops the stream with a savepoint. It stays stopped until the next deploy."""

    kind = "stop"

    def _request(self, context: Context) -> Request:
        return Stop()


class FlinkCdcRetireOperator(OperationOperator):
    """Stops the stream for good, and frees what it holds at the source. The target keeps its rows."""

    kind = "retire"

    def _request(self, context: Context) -> Request:
        return Retire()


class FlinkCdcSavepointOperator(OperationOperator):
    """Takes a savepoint, and leaves the stream running."""

    kind = "savepoint"

    def _request(self, context: Context) -> Request:
        return Savepoint()


class FlinkCdcRollbackOperator(_StartingOperator):
    """Runs an earlier definition again, from the newest state. It undoes no writes.

    :param to: A revision that has run. By default the last one that differs from the deployed one. Templated.
    """

    kind = "rollback"
    template_fields: Sequence[str] = ("pipeline", "to")

    def __init__(self, *, to: int | str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to = to

    def _request(self, context: Context) -> Request:
        return Rollback(to=self.to)


class FlinkCdcResyncOperator(_StartingOperator):
    """Starts again from empty state and copies every table, then removes the rows that the source no longer has.

    :param sinks_are_empty: Go ahead though a script has sinks that only append. Templated.
    :param allow_deletes: Permits a mass delete of up to so many rows. Templated.
    """

    kind = "resync"
    template_fields: Sequence[str] = ("pipeline", "sinks_are_empty", "allow_deletes")
    default_timeout = timedelta(hours=24)

    def __init__(
        self, *, sinks_are_empty: bool | str = False, allow_deletes: int | str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sinks_are_empty = sinks_are_empty
        self.allow_deletes = allow_deletes

    def _request(self, context: Context) -> Request:
        return Resync(pipeline=self._declaration, sinks_are_empty=self.sinks_are_empty, **self._given("allow_deletes"))


class FlinkCdcReconcileOperator(OperationOperator):
    """Finishes any interrupted operation, brings back a job that should be running, and takes a savepoint when due.

    Succeeds, changing nothing, for a pipeline that was never deployed, is stopped on purpose, or stays busy.
    Fails if what holds the pipeline is stuck on a server that is down.
    """

    kind = "reconcile"

    def _request(self, context: Context) -> Request:
        return Reconcile()

    def _conclude(self, context: Context, event: Event) -> Summary | None:
        if event["outcome"] == "busy" and not event["outage"]:
            self.log.info("Left for the next run: %s", event["message"])
            return None
        return super()._conclude(context, event)


class FlinkCdcBackfillOperator(OperationOperator):
    """Overwrites the target from the source in batch, a slice at a time, with the stream stopped for each.

    The stream resumes after a failure too, and a retry goes on from the last finished slice.

    :param tables: Source names, or one name. All tables if left out. Templated.
    :param where: One SQL expression that selects the rows. All rows if left out. Templated.
    :param interval_column: Only the rows whose value of it lies in the run's data interval, in UTC. Templated.
    :param max_pause: The longest pause of the stream, in seconds or as a timedelta. 300 by default. Templated.
    :param max_rows_per_second: Read the source no faster than this. Templated.
    :param replica_conn_id: A direct replica of the source, to read from. Templated.
    :param parallelism: The most reads at once. Templated.
    :param from_start: Do not go on from where an unfinished backfill of the same rows got to. Templated.
    :param only_differences: Compare first, and rewrite only the rows that differ. Templated.
    :param live: Have the running stream rewrite the rows, and stop nothing. Templated.
    :param allow_deletes: Permits a mass delete of up to so many rows. Templated.
    :param variables: For a SQL pipeline's `backfill_script`, on top of the declared ones. Templated.
    """

    kind = "backfill"
    _options = (
        "max_pause",
        "max_rows_per_second",
        "replica_conn_id",
        "parallelism",
        "from_start",
        "only_differences",
        "live",
        "variables",
    )
    template_fields: Sequence[str] = ("pipeline", "tables", "where", "interval_column", "allow_deletes", *_options)
    template_fields_renderers = {"where": "sql"}  # noqa: RUF012
    default_timeout = timedelta(hours=6)

    def __init__(
        self,
        *,
        tables: Sequence[str] | str = (),
        where: str | None = None,
        interval_column: str | None = None,
        max_pause: float | timedelta | str | None = None,
        max_rows_per_second: int | str | None = None,
        replica_conn_id: str | None = None,
        parallelism: int | str | None = None,
        from_start: bool | str = False,
        only_differences: bool | str = False,
        live: bool | str = False,
        allow_deletes: int | str | None = None,
        variables: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tables = tables
        self.where = where
        self.interval_column = interval_column
        self.max_pause = max_pause.total_seconds() if isinstance(max_pause, timedelta) else max_pause
        self.max_rows_per_second = max_rows_per_second
        self.replica_conn_id = replica_conn_id
        self.parallelism = parallelism
        self.from_start = from_start
        self.only_differences = only_differences
        self.live = live
        self.allow_deletes = allow_deletes
        self.variables = variables
        self._note_narrowing()

    def _request(self, context: Context) -> Request:
        options = {name: value for name in self._options if (value := getattr(self, name)) is not None}
        tables, column = self._chosen_tables(), self._narrowing("interval_column")
        where = within_interval(self._declaration, self._narrowing("where"), column, context)
        if column:
            require_moments(self._declaration._as_compared(), tables, column)
            self.log.info("The range is %s", where)
        return Backfill(tables=tables, where=where, **options, **self._given("allow_deletes"))

    def _lineage(self) -> Lineage | None:
        return self._stream_lineage(self._chosen_tables(), backfill=self.variables or {})
