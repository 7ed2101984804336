"""The operator that compares a target with its source."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, get_args

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.lineage.assets import alias_of, announce
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.describe import describe_check
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, PipelineBusy, did_you_mean
from airflow_provider_flinkcdc.model.requests import Check
from airflow_provider_flinkcdc.model.verdicts import CheckResult
from airflow_provider_flinkcdc.operators.base import PipelineOperator, Summary
from airflow_provider_flinkcdc.triggers.polling import Event

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_flinkcdc.model.datasets import Lineage

OnInconclusive = Literal["fail", "retry", "skip", "pass"]

_OPTIONS = (
    "full",
    "sample",
    "tolerance",
    "confidence",
    "seed",
    "max_rows_per_second",
    "repair",
    "allow_deletes",
    "report_dir",
)
_COUNTS = {"table", "verdict", "compared", "missing", "extra", "different", "unsettled", "repaired", "bound"}
_PROGRESS_SECONDS = 15


class FlinkCdcCheckOperator(PipelineOperator):
    """Compares the target with the source, in the worker. Differences fail the task without retries.

    A pass of whole tables, behind a stream that has caught up, is an event of each one's Asset.

    Options left out fall back on the declaration's `check_options`.

    :param tables: Source names or names of query checks, or one name. All of them if left out.
    :param where: One SQL expression that narrows every chosen table.
    :param full: Compare every row instead of a sample.
    :param sample: Rows to sample from each table.
    :param tolerance: Without `sample`: the share of differing rows that a pass must rule out.
    :param confidence: How sure a sampled pass must be.
    :param seed: Repeats an earlier sample.
    :param max_rows_per_second: Limits how fast a full comparison reads.
    :param repair: Rewrite the rows that differ, delete the extra ones, then check again.
    :param allow_deletes: Lets a repair make a mass delete of up to so many rows.
    :param report_dir: Where to write Great Expectations' Data Docs.
    :param only_if_deployed: Skip if the pipeline was never deployed.
    :param show_values: Show differing values in the log and the report. They never go to XCom.
    :param max_lag: Seconds to wait for the stream before the check is inconclusive.
    :param on_inconclusive: `retry` fails the try, so that the task's `retries` apply; `fail` fails without retries;
        `skip` skips; `pass` succeeds with a warning.
    """

    template_fields: Sequence[str] = ("pipeline", "tables", "where", *_OPTIONS, "only_if_deployed")
    template_fields_renderers = {"where": "sql"}  # noqa: RUF012

    def __init__(
        self,
        *,
        tables: Sequence[str] | str = (),
        where: str | None = None,
        full: bool | str = False,
        sample: int | str | None = None,
        tolerance: float | str | None = None,
        confidence: float | str | None = None,
        seed: int | str | None = None,
        max_rows_per_second: int | str | None = None,
        repair: bool | str = False,
        allow_deletes: int | str | None = None,
        report_dir: str | None = None,
        only_if_deployed: bool | str = False,
        show_values: bool = False,
        max_lag: float = 120,
        on_inconclusive: OnInconclusive = "retry",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        choices = get_args(OnInconclusive)
        if on_inconclusive not in choices:
            hint = did_you_mean(str(on_inconclusive), choices)
            raise ValueError(f"`on_inconclusive` must be one of {', '.join(choices)}.{hint}")
        self.tables = tables
        self.where = where
        self.full = full
        self.sample = sample
        self.tolerance = tolerance
        self.confidence = confidence
        self.seed = seed
        self.max_rows_per_second = max_rows_per_second
        self.repair = repair
        self.allow_deletes = allow_deletes
        self.report_dir = report_dir
        self.only_if_deployed = only_if_deployed
        self.show_values = show_values
        self.max_lag = max_lag
        self.on_inconclusive = on_inconclusive
        self._progress_logged_at = 0.0
        self._result: CheckResult | None = None
        self._note_narrowing()
        if isinstance(self.pipeline, Pipeline):
            # For Airflow's graph. A file's name for its pipeline is not known until the task runs.
            self.outlets = [*self.outlets, alias_of(self.pipeline.name)]

    def _verb(self) -> str:
        return "repair" if self.repair in (True, "True", "true") else "check"

    def _request(self, deadline: float) -> Check:
        return Check(
            tables=self._chosen_tables(),
            where=self._narrowing("where"),
            show_values=self.show_values,
            max_lag=self.max_lag,
            timeout=max(deadline - time.time(), 1),
            **self._given(*_OPTIONS),
        )

    def _start(self, context: Context, control: Control, deadline: float) -> Event:
        request = self._request(deadline)
        history = control.history()
        self._link_newest_job(context, history)
        for operation in history.operations:
            # Its stream may be stopped for the moment, which would only make the check inconclusive.
            if operation.state == "open":
                raise PipelineBusy(f"A {operation.kind} by {operation.caller} holds the pipeline.", operation.id)
        if self.only_if_deployed in (True, "True", "true") and history.revision is None:
            raise AirflowSkipException(f"{history.pipeline} has not been deployed yet, so there is nothing to check.")
        deployed, started = control.deployed(), datetime.now(UTC)
        self._result = result = control.check(self._declaration, request, self._log_progress)
        self.log.info("The check of %s:\n%s", result.pipeline, describe_check(result))
        if result.verdict == "pass":
            if deployed is None:
                self.log.info("No Asset gets an event: without a stream, nothing has caught up.")
            elif request.where is not None:
                self.log.info("No Asset gets an event: `where` left a part of each table out.")
            elif deployed != control.deployed():
                self.log.info("No Asset gets an event: the pipeline was changed during the check.")
            else:
                self._announce(context, deployed, result, started, proved=control.proves_catching_up(deployed))
        return {"outcome": result.verdict, "summary": _summary(result), "message": _headline(result)}

    def _announce(
        self, context: Context, deployed: Definition, result: CheckResult, started: datetime, *, proved: bool
    ) -> None:
        from airflow_provider_flinkcdc.lineage.checks import checked_tables

        tables = checked_tables(self._declaration, deployed, result, AirflowConnections())
        whole = [table for table in tables if table.is_whole]
        if not whole:
            self.log.info("No Asset gets an event: nothing that was compared is known to be all of a target table.")
        ran_every_query = {query.name for query in self._declaration.checks} <= {t.table for t in result.tables}
        whole_pipeline = ran_every_query and whole == tables
        announce(self, context, result, whole, as_of=started, proved=proved, whole_pipeline=whole_pipeline)

    def _lineage(self) -> Lineage | None:
        from airflow_provider_flinkcdc.lineage.checks import check_lineage

        if self._result is None or (deployed := self._deployed()) is None:
            return None
        return check_lineage(self._declaration, deployed, self._result, AirflowConnections())

    def _log_progress(self, label: str, done: int, total: int | None) -> None:
        if time.monotonic() - self._progress_logged_at >= _PROGRESS_SECONDS:
            self._progress_logged_at = time.monotonic()
            self.log.info("%s: %s%s", label, done, f" of {total}" if total else "")

    def _conclude(self, context: Context, event: Event) -> Summary | None:
        outcome = event["outcome"]
        if outcome == "busy":
            self._record_refusal(context, PipelineBusy(f"It got no turn: {event['message']}"))
        if outcome not in ("pass", "fail", "inconclusive", "busy"):
            return super()._conclude(context, event)
        summary: Summary | None = event.get("summary")
        message = event["message"] if summary else f"The check is inconclusive, as it got no turn: {event['message']}"
        action = outcome if outcome in ("pass", "fail") else self.on_inconclusive
        if action == "pass":
            if outcome != "pass":
                self.log.warning("%s", message)
            return summary
        if summary and self.do_xcom_push:
            # Airflow pushes only what is returned, and an alert wants the counts of a failure most of all.
            context["ti"].xcom_push("return_value", summary)
        raise {"fail": AirflowFailException, "retry": NotCaughtUp, "skip": AirflowSkipException}[action](message)


def _summary(result: CheckResult) -> Summary:
    """Counts only: keys, causes and examples all come from cells."""
    head = result.model_dump(mode="json", include={"version", "pipeline", "verdict", "mode", "seed", "report"})
    return head | {"tables": [table.model_dump(mode="json", include=_COUNTS) for table in result.tables]}


def _headline(result: CheckResult) -> str:
    reasons = (f"\n{table.table}: {table.summary}" for table in result.tables if table.verdict == result.verdict)
    return f"The verdict on {result.pipeline} is `{result.verdict}`.{''.join(reasons)}"
