"""One task instance of `FlinkCdcSqlOperator`, on the real servers, whose tries a test makes one by one."""

import json
import uuid
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import TaskDeferred

from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from airflow_provider_flinkcdc.operators import FlinkCdcSqlOperator


class StateStore(dict):
    def set(self, key, value):
        self[key] = json.loads(json.dumps(value))

    def delete(self, key):
        self.pop(key, None)


class Instance:
    """Stands where Airflow's task runner does. Like it, it builds the operator anew after each deferral."""

    def __init__(self):
        self.xcoms = {}
        names = {"dag_id": f"sql_{uuid.uuid4().hex[:8]}", "task_id": "task", "run_id": "run", "map_index": -1}
        self.ti = SimpleNamespace(**names, id=None, try_number=0, max_tries=9, xcom_push=self.xcoms.__setitem__)
        self.context = {"ti": self.ti, "task_state_store": StateStore()}
        self.operator = None
        self._arguments = {}

    def start(self, sql, **arguments):
        """Begins the next try. Gives the task's result, or the trigger that it deferred to."""
        self.ti.id, self.ti.try_number = uuid.uuid4(), self.ti.try_number + 1
        self._arguments = {"task_id": "task", "sql": sql, "flink_conn_id": "flink", "timeout": 120} | arguments
        return self._call("execute")

    def resume(self, trigger):
        return self._call("execute_complete", trigger.wait())

    def finish(self, outcome):
        while not isinstance(outcome, dict):
            outcome = self.resume(outcome)
        return outcome

    def run(self, sql, **arguments):
        return self.finish(self.start(sql, **arguments))

    def clear(self):
        self.ti.max_tries += self.ti.try_number

    def jobs(self):
        return {job.id: job.state for job in FlinkCdcRestHook("flink").jobs() if job.name.startswith(self.ti.dag_id)}

    def _call(self, method, *event):
        self.operator = FlinkCdcSqlOperator(**self._arguments)
        try:
            return getattr(self.operator, method)(self.context, *event)
        except TaskDeferred as deferred:
            classpath, arguments = deferred.trigger.serialize()
            return resolve_name(classpath)(**json.loads(json.dumps(arguments)))


@pytest.fixture
def instance(flink_cluster, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_FLINK", flink_cluster.airflow_json)
    instance = Instance()
    yield instance
    for job_id, state in instance.jobs().items():
        if not state.is_terminal:
            FlinkCdcRestHook("flink").cancel(job_id)
