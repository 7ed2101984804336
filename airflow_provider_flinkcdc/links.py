"""The button on a task instance that leads to Flink's UI."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk import BaseOperatorLink
from airflow.sdk.execution_time.xcom import XCom

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator, Context
    from airflow.sdk.types import TaskInstanceKey


class FlinkJobLink(BaseOperatorLink):
    name = "Flink job"

    def point_at(self, context: Context, job_url: str | None) -> None:
        """Stores the link at once, so that it works while the task runs or is deferred, and after it has failed."""
        if job_url:
            context["ti"].xcom_push(self.xcom_key, job_url)

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        return str(XCom.get_value(ti_key=ti_key, key=self.xcom_key) or "")
