"""One operator for each operation on a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow_provider_flinkcdc.model.errors import PipelineBusy
from airflow_provider_flinkcdc.model.requests import Backfill, Deploy, Reconcile, Request, Resync, Savepoint, Stop
from airflow_provider_flinkcdc.operations.control import Control
from airflow_provider_flinkcdc.operators.base import POLL_SECONDS, PipelineOperator, Summary
from airflow_provider_flinkcdc.operators.task import JOB_LINK
from airflow_provider_flinkcdc.triggers.base import Event, PipelineTrigger
from airflow_provider_flinkcdc.triggers.operation import OperationTrigger

if TYPE_CHECKING:
    from airflow.sdk import Context


class _OperationOperator(PipelineOperator):
    def _request(self) -> Request:
        raise NotImplementedError

    def _start(self, context: Context, control: Control, deadline: float) -> Event | PipelineTrigger:
        request = self._request()
        self._link_newest_job(context, control.history())
        report = control.begin(request)
        if report.state != "open":
            return {"outcome": "finished", "report": report.model_dump(mode="json")}
        if report.caller != self._caller(context):
            # Someone else left the same request open. This task may help that along, but must never abort it.
            raise PipelineBusy(f"A {report.kind} by {report.caller} holds the pipeline.", report.id)
        JOB_LINK.point_at(context, report.job_url)
        return OperationTrigger(operation_id=report.id, **self._trigger_arguments(context, deadline, POLL_SECONDS))


class FlinkCdcDeployOperator(_OperationOperator):
    """Converges on the declaration: a first start, nothing, a savepoint redeploy, or a resume.

    Ends once the job is healthy. Its first snapshot may still be running: follow with `FlinkCdcCaughtUpSensor`.

    :param restart: Redeploy from a savepoint even if nothing changed. Templated.
    :param expect: The hash of the plan that was reviewed; any other plan is refused. Templated.
    """

    template_fields: Sequence[str] = ("pipeline", "restart", "expect")

    def __init__(self, *, restart: bool | str = False, expect: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.restart = restart
        self.expect = expect
        self._note_narrowing()

    def _request(self) -> Request:
        return Deploy(pipeline=self._declaration, restart=self.restart, expect=self._narrowing("expect"))


class FlinkCdcStopOperator(_OperationOperator):
    """Stops the stream with a savepoint. It stays stopped until the next deploy."""

    def _request(self) -> Request:
        return Stop()


class FlinkCdcSavepointOperator(_OperationOperator):
    """Takes a savepoint, and leaves the stream running."""

    def _request(self) -> Request:
        return Savepoint()


class FlinkCdcResyncOperator(_OperationOperator):
    """Starts again from empty state and a fresh snapshot, then removes the rows that the source no longer has."""

    default_timeout = timedelta(hours=24)

    def _request(self) -> Request:
        return Resync(pipeline=self._declaration)


class FlinkCdcReconcileOperator(_OperationOperator):
    """Finishes any interrupted operation, and brings back a job that should be running.

    Succeeds, changing nothing, for a pipeline that was never deployed, is stopped on purpose, or stays busy.
    Fails if what holds the pipeline is stuck on a server that is down.
    """

    def _request(self) -> Request:
        return Reconcile()

    def _conclude(self, context: Context, event: Event) -> Summary | None:
        if event["outcome"] == "busy" and not event["outage"]:
            self.log.info("Left for the next run: %s", event["message"])
            return None
        return super()._conclude(context, event)


class FlinkCdcBackfillOperator(_OperationOperator):
    """Stops the stream, overwrites the target from the source in batch, and resumes, also after a failure.

    :param tables: Source names, or one name. All tables if left out. Templated.
    :param where: One SQL expression that selects the rows. All rows if left out. Templated.
    """

    template_fields: Sequence[str] = ("pipeline", "tables", "where")
    template_fields_renderers = {"where": "sql"}  # noqa: RUF012
    default_timeout = timedelta(hours=6)

    def __init__(self, *, tables: Sequence[str] | str = (), where: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tables = tables
        self.where = where
        self._note_narrowing()

    def _request(self) -> Request:
        return Backfill(tables=self._chosen_tables(), where=self._narrowing("where"))
