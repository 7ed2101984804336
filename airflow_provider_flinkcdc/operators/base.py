"""The life of an operator: take a turn, wait in the triggerer or the worker, and handle the outcome."""

from __future__ import annotations

import threading
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowFailException, AirflowTaskTimeout

from airflow_provider_flinkcdc.control import KILLED, Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, OperationFailed, PipelineBusy, TimedOut
from airflow_provider_flinkcdc.model.results import OperationReport
from airflow_provider_flinkcdc.operators.failures import reason_first
from airflow_provider_flinkcdc.operators.task import JOB_LINK, PipelineTask
from airflow_provider_flinkcdc.triggers.operation import AdvancingTrigger, OperationTrigger, TurnTrigger
from airflow_provider_flinkcdc.triggers.polling import Event

if TYPE_CHECKING:
    from airflow.sdk import Context

POLL_SECONDS = 0.3

Summary = dict[str, Any]


class PipelineOperator(PipelineTask):
    """Waits its turn if another operation holds the pipeline.

    :param timeout: For the whole task, the wait for its turn included. Seconds, or a timedelta.
    :param retry_any_failure: False spends no `retries` on a revision that was undone, or a delete that needs consent.
    """

    default_timeout = timedelta(hours=1)

    def __init__(
        self, *, timeout: float | timedelta | None = None, retry_any_failure: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.retry_any_failure = retry_any_failure
        limit = self.default_timeout if timeout is None else timeout
        self.timeout = limit.total_seconds() if isinstance(limit, timedelta) else limit
        if self.timeout <= 0:
            raise ValueError(f"`timeout` of task {self.task_id} must be more than 0 seconds.")
        self._running_as: str | None = None
        self._waiting_on: str | None = None
        self._killed = False

    def _start(self, context: Context, control: Control, deadline: float) -> Event | AdvancingTrigger:
        """Does the work and says how it went, or begins it and says what to wait for."""
        raise NotImplementedError

    def _given(self, *names: str) -> dict[str, Any]:
        """Jinja renders an optional param that was left empty as "None"."""
        return {name: getattr(self, name) for name in names if getattr(self, name) not in (None, "", "None")}

    def execute(self, context: Context) -> Summary | None:
        return self.execute_complete(context, {"outcome": "free", "deadline": self._deadline(self.timeout)})

    def execute_complete(self, context: Context, event: Event) -> Summary | None:
        """Every outcome arrives here, whether the task was deferred or not."""
        self._running_as = self._caller(context)
        with reason_first(self.log):
            return self._conclude(context, self._see_through(context, event))

    def _see_through(self, context: Context, event: Event) -> Event:
        while event["outcome"] in ("free", "rows", "defer"):
            if event["outcome"] == "free":
                step = self._take_turn(context, event["deadline"])
                event = self._wait(step) if isinstance(step, AdvancingTrigger) else step
            else:
                kind = OperationTrigger if event["is_own"] else TurnTrigger
                event = self._wait(kind(**event["arguments"]), for_rows=event["outcome"] == "rows")
        return event

    def _take_turn(self, context: Context, deadline: float) -> Event | AdvancingTrigger:
        with self.vetting(context), self._control(context) as control:
            try:
                return self._start(context, control, deadline)
            except PipelineBusy as busy:
                self.log.info("Waiting for a turn. %s", busy)
                self._link_newest_job(context, control.history())
                arguments = self._trigger_arguments(context, deadline, POLL_SECONDS)
                return TurnTrigger(operation_id=busy.operation_id, **arguments)

    def _wait(self, trigger: AdvancingTrigger, *, for_rows: bool = False) -> Event:
        self._waiting_on = trigger.pipeline
        if self._killed:
            # The kill came before there was an operation to abort.
            self._abort_own_operation()
            raise OperationFailed(f"{trigger.pipeline}: {KILLED}.")
        if self.deferrable and not for_rows:
            self.defer(trigger=trigger, method_name="execute_complete")
        try:
            return trigger.wait_while_rows_move() if for_rows else trigger.wait()
        except AirflowTaskTimeout:
            # Airflow's alarm comes before our own deadline, and would leave the stream stopped.
            if isinstance(trigger, OperationTrigger):
                successor = OperationTrigger(**trigger.serialize()[1])
                successor.deadline = time.time()
                successor.wait()
            raise

    def _conclude(self, context: Context, event: Event) -> Summary | None:
        match event["outcome"]:
            case "finished":
                report = OperationReport.model_validate(event["report"])
                return self._summarize(context, report.but(is_lasting=event.get("lasting", False)))
            case "busy":
                busy = PipelineBusy(f"The task's turn did not come in time, and it changed nothing: {event['message']}")
                self._record_refusal(context, busy)
                raise busy
            case "timeout":
                raise TimedOut(
                    f"The task ran out of time, and its operation has not ended yet: {event['message']}\n"
                    "The stream may be stopped. The watch DAG, or `flinkcdc reconcile`, will see the operation out."
                )
        raise (AirflowFailException if event["final"] else FlinkCdcError)(event["message"])

    def _summarize(self, context: Context, report: OperationReport) -> Summary:
        JOB_LINK.point_at(context, report.job_url)
        for warning in report.warnings:
            self.log.warning("%s", warning)
        if report.state == "failed":
            is_final = report.is_lasting and not self.retry_any_failure
            raise (AirflowFailException if is_final else OperationFailed)(report.message)
        self.log.info("%s", report.message)
        return report.model_dump(mode="json", exclude={"caller", "warnings"})

    def on_kill(self) -> None:
        self._killed = True
        # This runs in a signal handler, perhaps inside a ledger transaction that the abort would wait on for ever.
        aborting = threading.Thread(target=self._abort_own_operation)
        aborting.start()
        aborting.join(timeout=2)

    def _abort_own_operation(self) -> None:
        if self._running_as is None:
            return
        with Control(self._waiting_on or self._declaration.name, AirflowConnections(), self._running_as) as control:
            for operation in control.history().operations:
                if operation.state == "open" and operation.caller == self._running_as:
                    control.abort(operation.id, KILLED)
