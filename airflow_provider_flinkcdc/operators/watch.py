"""Keeps an eye on a pipeline, and tells people and Airflow's metrics what it sees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier
from airflow.sdk.exceptions import AirflowFailException
from airflow.sdk.observability.stats import Stats

from airflow_provider_flinkcdc.model.describe import printable
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.requests import Reconcile, Request
from airflow_provider_flinkcdc.model.results import Alert, History, Status
from airflow_provider_flinkcdc.operators.base import Summary
from airflow_provider_flinkcdc.operators.failures import reason_first
from airflow_provider_flinkcdc.operators.lifecycle import FlinkCdcReconcileOperator
from airflow_provider_flinkcdc.triggers.polling import Event

if TYPE_CHECKING:
    from airflow.sdk import Context

Notifier = Callable[["Context"], object]
OnAlert = Notifier | Sequence[Notifier] | None


class FlinkCdcWatchOperator(FlinkCdcReconcileOperator):
    """Looks for problems, reconciles, and looks again if that changed anything. Backs off from a job that keeps dying.

    An alert does not fail the task. A reconcile that fails does, and so does a notifier.

    :param on_alert: Notifiers, or functions of the context. Each is called once when a problem starts and once when
        it clears, with `alert` in the context.
    """

    def __init__(self, *, on_alert: OnAlert = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.on_alert = list(on_alert) if isinstance(on_alert, Sequence) else [on_alert] if on_alert else []
        if not all(map(callable, self.on_alert)):
            raise TypeError(f"`on_alert` of task {self.task_id} takes notifiers, such as SmtpNotifier(...).")

    def _verb(self) -> None:
        return None

    def _request(self, context: Context) -> Request:
        return Reconcile(backs_off=True)

    def execute(self, context: Context) -> Summary | None:
        with self.vetting(context), self._control(context) as control:
            # A long backfill would otherwise leave the pipeline unwatched while this task waits for its turn.
            is_busy = control.is_being_driven()
        self._look(context)
        if not is_busy:
            return super().execute(context)
        self._insist_on_telling(context)
        return None

    def execute_complete(self, context: Context, event: Event) -> Summary | None:
        try:
            summary = super().execute_complete(context, event)
        except (FlinkCdcError, AirflowFailException):
            self._look(context)
            raise
        if summary and summary["changed"]:
            self._look(context)
        self._insist_on_telling(context)
        return summary

    def _look(self, context: Context) -> None:
        with self.vetting(context), self._control(context) as control:
            status = control.watch(self._declaration)
            _measure(status, control.history())
        lag = "" if status.lag_seconds is None else f", {status.lag_seconds} s behind"
        self.log.info("%s: %s%s.", status.pipeline, status.phase, lag)
        for alert in status.alerts:
            self.log.warning("%s: %s", alert.kind, printable(alert.message))
        self._tell(context)

    def _tell(self, context: Context) -> list[str]:
        """The notifiers that failed. Only the error's type is shown, as its text may hold a webhook's secret URL."""
        recipients = {
            f"{place} {getattr(notifier, '__name__', type(notifier).__name__)}": partial(_notify, notifier, context)
            for place, notifier in enumerate(self.on_alert, start=1)
        }
        with self._control(context) as control:
            failures = [f"notifier {name} ({type(error).__name__})" for name, error in control.tell(recipients).items()]
        for failure in failures:
            self.log.error("An alert did not reach %s.", failure)
        return failures

    def _insist_on_telling(self, context: Context) -> None:
        with reason_first(self.log):
            if failures := self._tell(context):
                raise FlinkCdcError(f"An alert did not reach {', '.join(failures)}. The next run sends it again.")


def _notify(notifier: Notifier, context: Context, alert: Alert) -> None:
    # A notifier renders its templates in place, and adds them to the context.
    fresh = deepcopy(notifier) if isinstance(notifier, BaseNotifier) else notifier
    fresh({**context, "alert": alert})  # type: ignore[typeddict-unknown-key]


def _measure(status: Status, history: History) -> None:
    gauges = {
        "lag_seconds": status.lag_seconds,
        "pause_seconds": next((past.pause_seconds for past in history.operations if past.pause_seconds), None),
        "differences": next((check.differences for check in history.checks if check.verdict != "inconclusive"), None),
        "alerts": len(status.alerts),
    }
    for name, value in gauges.items():
        if value is not None:
            # StatsD has no tags, so the name has the pipeline too.
            Stats.gauge(f"flinkcdc.{name}.{status.pipeline}", value, tags={"pipeline": status.pipeline})
