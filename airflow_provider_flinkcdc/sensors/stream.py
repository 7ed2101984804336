"""Sensors for a job's state, and for a target that has caught up."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException

from airflow_provider_flinkcdc.model.datasets import Lineage
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError, did_you_mean
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.operators.failures import reason_first
from airflow_provider_flinkcdc.operators.task import JOB_LINK, PipelineTask
from airflow_provider_flinkcdc.triggers.base import PipelineTrigger
from airflow_provider_flinkcdc.triggers.polling import Event
from airflow_provider_flinkcdc.triggers.stream import CaughtUpTrigger, JobStateTrigger

if TYPE_CHECKING:
    from airflow.sdk import Context


# Deferring costs several seconds, and a healthy stream answers sooner than that.
_SECONDS_BEFORE_DEFERRING = 5


class _PipelineSensor(PipelineTask, BaseSensorOperator):
    def __init__(self, *, timeout: float | timedelta = timedelta(hours=24), **kwargs: Any) -> None:
        super().__init__(timeout=timeout, **kwargs)
        if self.reschedule and not self.deferrable:
            raise ValueError(f"Task {self.task_id} cannot use mode='reschedule'. To free the worker, let it defer.")

    def _trigger(self, **shared: Any) -> PipelineTrigger:
        raise NotImplementedError

    def execute(self, context: Context) -> dict[str, Any]:
        deadline = self._deadline(self.timeout)
        in_worker = min(deadline, time.time() + _SECONDS_BEFORE_DEFERRING) if self.deferrable else deadline
        with self.vetting(context):
            trigger = self._trigger(**self._trigger_arguments(context, in_worker, self.poke_interval))
            with self._control(context) as control:
                self._link_newest_job(context, control.history())
        event = trigger.wait()
        if event["outcome"] == "timeout" and time.time() < deadline:
            trigger = self._trigger(**self._trigger_arguments(context, deadline, self.poke_interval))
            self.defer(trigger=trigger, method_name="execute_complete")
        return self.execute_complete(context, event)

    def execute_complete(self, context: Context, event: Event) -> dict[str, Any]:
        """Every outcome arrives here, whether the task was deferred or not."""
        if event["outcome"] == "met":
            result: dict[str, Any] = event["result"]
            JOB_LINK.point_at(context, result["job_url"])
            self.log.info("%s", result.get("basis") or f"The job is {result['job_state']}.")
            return result
        if self.soft_fail or self.never_fail:
            raise AirflowSkipException(event["message"])
        with reason_first(self.log):
            if event["outcome"] == "timeout":
                raise AirflowSensorTimeout(f"The sensor ran out of time: {event['message']}")
            raise (AirflowFailException if event.get("final") else FlinkCdcError)(event["message"])


class FlinkCdcJobSensor(_PipelineSensor):
    """Waits until the pipeline's current job is in a given state. A running job may still be far behind.

    :param states: Flink's job states, or one of them. Templated.
    :param poke_interval: Seconds between looks, each of which costs a `flinkcdc status`.
    """

    template_fields: Sequence[str] = ("pipeline", "states")

    def __init__(
        self, *, states: Sequence[str] | str = "RUNNING", poke_interval: float | timedelta = 5, **kwargs: Any
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        self.states = states

    def _trigger(self, **shared: Any) -> PipelineTrigger:
        states = [self.states] if isinstance(self.states, str) else list(self.states or ())
        known = [state.value for state in JobState]
        for state in states or [""]:
            if state not in known:
                hint = did_you_mean(str(state), known) or f" It has {', '.join(known)}."
                raise DeclarationError(f"Flink has no job state `{state}`.{hint}")
        return JobStateTrigger(states=states, **shared)


class FlinkCdcCaughtUpSensor(_PipelineSensor):
    """Waits until the target holds everything that the source had committed when the sensor started.

    Fails at once if the stream is stopped, dead or was never deployed. Also fails if the target cannot hold a row.

    :param tables: Source names, or one name. All tables if left out. Templated.
    :param skip_if_stopped: Skip, instead of failing, if the stream is stopped on purpose.
    :param poke_interval: Seconds between looks.
    """

    template_fields: Sequence[str] = ("pipeline", "tables")

    def __init__(
        self,
        *,
        tables: Sequence[str] | str = (),
        skip_if_stopped: bool = False,
        poke_interval: float | timedelta = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        self.tables = tables
        self.skip_if_stopped = skip_if_stopped
        self._note_narrowing()

    def _trigger(self, **shared: Any) -> PipelineTrigger:
        return CaughtUpTrigger(tables=list(self._chosen_tables()), **shared)

    def _lineage(self) -> Lineage | None:
        stream = self._stream_lineage(self._chosen_tables())
        return Lineage(inputs=tuple(replace(target, ancestors={}) for target in stream.outputs)) if stream else None

    def execute_complete(self, context: Context, event: Event) -> dict[str, Any]:
        if event["outcome"] == "stopped" and self.skip_if_stopped:
            raise AirflowSkipException(event["message"])
        return super().execute_complete(context, event)
