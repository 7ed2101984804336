"""Callers that compete for one pipeline, on each kind of ledger. The cluster is the fake one, over loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from airflow_provider_flinkcdc import load_pipelines
from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.connections import LEDGER_CONN_ID
from airflow_provider_flinkcdc.model.errors import PipelineBusy
from airflow_provider_flinkcdc.model.requests import Deploy
from tests.fake_flink.cluster import Cluster
from tests.fake_flink.network import Endpoint, on_loopback
from tests.support.waiting import wait_until

CALLERS = 4


class Flink:
    """Its clock moves on by a second whenever somebody looks at its jobs."""

    def __init__(self):
        self.cluster = Cluster(1000)
        self.answers = threading.Event()
        """While this is clear, a submission takes effect and gets no reply."""
        self.answers.set()
        self._endpoint, self._one_request = Endpoint(self.cluster), threading.Lock()

    def __call__(self, method, path, body):
        with self._one_request:
            if path == "/jobs/overview":
                self.cluster.tick(self.cluster.now + 1)
            reply = self._endpoint(method, path, body)
        if path.endswith("/run"):
            self.answers.wait(120)
        return reply


@pytest.fixture(params=["sqlite", "mysql", "postgres"])
def flink(request, flinkcdc, source, target, make_database, monkeypatch):
    source.run("CREATE TABLE orders (id INT PRIMARY KEY)")
    if request.param != "sqlite":
        flinkcdc.connect(flinkcdc_ledger=make_database(request.param).airflow_json)
    with on_loopback(flink := Flink()) as port:
        cluster = json.dumps({"conn_type": "flinkcdc", "host": "127.0.0.1", "port": port})
        flinkcdc.connect(cluster=cluster, shop_db=source.airflow_json, warehouse=target.airflow_json)
        for name, value in flinkcdc.env.items():
            if name.startswith("AIRFLOW_CONN_"):
                monkeypatch.setenv(name, value)
        yield flink
        flink.answers.set()


def operations(name):
    with Control(name, AirflowConnections(), "a test") as control:
        return control.history().operations


def test_callers_that_race_to_deploy_make_one_operation_and_one_job(flinkcdc, flink):
    (pipeline,) = load_pipelines(flinkcdc.folder / "shop.yaml")
    together = threading.Barrier(CALLERS)

    def deploy(number):
        with Control(pipeline.name, AirflowConnections(), f"caller {number}") as control:
            together.wait(60)
            try:
                return control.run(Deploy(pipeline=pipeline), timeout=120)
            except PipelineBusy as busy:
                return busy

    with ThreadPoolExecutor(CALLERS) as pool:
        outcomes = list(pool.map(deploy, range(CALLERS)))

    (operation,) = operations(pipeline.name)
    assert (operation.state, list(flink.cluster.jobs)) == ("succeeded", [operation.job_id])
    assert outcomes.pop(int(operation.caller.removeprefix("caller "))).changed
    for loser in outcomes:
        assert operation.caller in str(loser) if isinstance(loser, PipelineBusy) else not loser.changed


def test_a_second_command_exits_5_naming_the_holder_and_a_killed_one_is_finished_by_its_rerun(flinkcdc, flink):
    flink.answers.clear()
    with flinkcdc.start("deploy", "shop.yaml") as holder:
        try:
            wait_until(lambda: flink.cluster.jobs, what="the submission")
            refusal = flinkcdc.json("deploy", "shop.yaml", code=5)["error"]
        finally:
            holder.kill()
    flink.answers.set()
    (begun,) = operations(flinkcdc.name)
    assert begun.state == "open"
    assert f"held by the deploy that {begun.caller} began" in refusal
    assert str(holder.pid) in begun.caller

    with closing(Store(AirflowConnections().database(LEDGER_CONN_ID))) as store, store.transaction() as ledger:
        # Spares the test the ten seconds that a lease lasts.
        ledger.execute(text("UPDATE flinkcdc_pipelines SET lease_until = lease_until - 30"))
        ledger.execute(text("UPDATE flinkcdc_operations SET touched_at = touched_at - 30"))
    rerun = flinkcdc.json("deploy", "shop.yaml")

    assert [(operation.id, operation.state) for operation in operations(flinkcdc.name)] == [(begun.id, "succeeded")]
    assert list(flink.cluster.jobs) == [job.id for job in flink.cluster.live_jobs()] == [rerun["job_id"]]
