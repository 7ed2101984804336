"""The operator behind the control DAG, whose form chooses the operation."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow_provider_flinkcdc.model.actions import CONTROL_ACTIONS, ControlAction
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, did_you_mean
from airflow_provider_flinkcdc.model.requests import Request
from airflow_provider_flinkcdc.operators.base import Summary
from airflow_provider_flinkcdc.operators.lifecycle import OperationOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_flinkcdc.model.datasets import Lineage

_OPTIONS = ("to", "allow_deletes", "sinks_are_empty", "job_id")


class FlinkCdcControlOperator(OperationOperator):
    """Runs the operation that `action` names. For `resync`, the default `timeout` is 24 hours.

    :param action: `stop`, `resume`, `savepoint`, `reconcile`, `rollback`, `resync`, `retire` or `adopt`.
    :param confirm: The pipeline's name, without which `rollback`, `resync` and `retire` are refused.
    :param to: For `rollback`: a revision that has run.
    :param allow_deletes: For `resync`: permits a mass delete of up to so many rows.
    :param sinks_are_empty: For `resync`: go ahead though a script has sinks that only append.
    :param job_id: For `adopt`: by default the live job that has the pipeline's name.
    """

    template_fields: Sequence[str] = ("pipeline", "action", "confirm", *_OPTIONS)

    def __init__(
        self,
        *,
        action: str,
        confirm: str | None = None,
        to: int | str | None = None,
        allow_deletes: int | str | None = None,
        sinks_are_empty: bool | str = False,
        job_id: str | None = None,
        timeout: float | timedelta | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(timeout=timeout, **kwargs)
        self.action = action
        self.confirm = confirm
        self.to = to
        self.allow_deletes = allow_deletes
        self.sinks_are_empty = sinks_are_empty
        self.job_id = job_id
        self._has_timeout = timeout is not None

    @property
    def _chosen(self) -> ControlAction | None:
        return CONTROL_ACTIONS.get(str(self.action))

    def _verb(self) -> str:
        return self.action if self._chosen else "control"

    def execute(self, context: Context) -> Summary | None:
        if self._chosen and not self._has_timeout:
            self.timeout = self._chosen.hours * 3600
        return super().execute(context)

    def _request(self, context: Context) -> Request:
        action, name = self._chosen, self._declaration.name
        if action is None:
            hint = did_you_mean(str(self.action), CONTROL_ACTIONS) or f" It takes {', '.join(CONTROL_ACTIONS)}."
            raise DeclarationError(f"There is no action `{self.action}`. Nothing was changed.{hint}")
        given = {key: value for key, value in self._given(*_OPTIONS).items() if str(value) != "False"}
        for option in given.keys() - action.options:
            raise DeclarationError(f"`{option}` does not go with `{self.action}`. Nothing was changed.")
        if action.deletes and self.confirm != name:
            raise Refused(f"`{self.action}` needs the pipeline's name, {name}, in `confirm`. {action.deletes}")
        declared = {"pipeline": self._declaration} if "pipeline" in action.request.model_fields else {}
        return action.request.model_validate(declared | given)

    def _lineage(self) -> Lineage | None:
        return self._stream_lineage() if self._chosen and self._chosen.starts_the_stream else None
