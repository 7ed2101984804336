"""What a task remembers from one try to the next. XCom will not do, as a retry wipes it."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Protocol

from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType

from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.operators.task import task_name

if TYPE_CHECKING:
    from airflow.sdk import Context


class TaskState(Protocol):
    def get(self, key: str, default: Any) -> Any: ...

    def set(self, key: str, value: Any) -> None: ...

    def delete(self, key: str) -> None: ...


def task_state(context: Context) -> TaskState:
    return context["task_state_store"] if "task_state_store" in context else _Variables(context)


class _Variables:
    """For Airflow 3.2, which has no task state store.

    Not through `Variable`, which takes a failed read for a missing value and only logs a failed write. Either would
    run a job twice.
    """

    def __init__(self, context: Context) -> None:
        from airflow.sdk.execution_time import comms, task_runner

        self._messages, self._send = comms, task_runner.SUPERVISOR_COMMS.send
        self._owner = f"DAG {context['ti'].dag_id}, run {context['ti'].run_id}, task {task_name(context)}"

    def get(self, key: str, default: Any) -> Any:
        try:
            answer: Any = self._send(self._messages.GetVariable(key=self._name(key)))
            if isinstance(answer, self._messages.ErrorResponse):
                raise AirflowRuntimeError(answer)
        except AirflowRuntimeError as error:
            if error.error.error == ErrorType.VARIABLE_NOT_FOUND:
                return default
            raise
        return json.loads(answer.value)

    def set(self, key: str, value: Any) -> None:
        about = f"The progress of {self._owner}. It is removed when that task succeeds."
        self._send(self._messages.PutVariable(key=self._name(key), value=json.dumps(value), description=about))

    def delete(self, key: str) -> None:
        if self.get(key, None) is not None:
            self._send(self._messages.DeleteVariable(key=self._name(key)))

    def _name(self, key: str) -> str:
        return f"{key}_{digest(self._owner)}"
