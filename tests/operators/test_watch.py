"""The watch DAG on a running job, with a webhook to tell."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import MagicMock

import pytest
import requests
from airflow.sdk import BaseNotifier
from airflow.sdk.observability.stats import Stats

from airflow_provider_flinkcdc import pipeline_dags
from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from airflow_provider_flinkcdc.model.requests import Check, Deploy
from sandbox.ports import free_port
from tests.support.clusters import fake_in_ci
from tests.support.waiting import wait_until


class Webhook(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, url):
        super().__init__()
        self.url, self.text = url, "{{ alert.kind }} {{ alert.state }}"

    def notify(self, context):
        requests.post(self.url, data=self.text, timeout=60).raise_for_status()


@pytest.fixture
def inbox():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            server.texts += [text] if server.status == 200 else []
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.texts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/secret-token"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def watch(store, inbox, run_dag):
    """Runs the DAG, and gives its state and what the webhook has heard since the last time."""

    def run(**settings):
        dags = pipeline_dags(store.pipeline.but(**settings), on_alert=Webhook(inbox.url), default_args={"retries": 0})
        outcome = run_dag(dags["watch"])
        assert "secret-token" not in str(outcome.errors)
        heard, inbox.texts = inbox.texts, []
        return outcome.state, heard

    return run


@fake_in_ci
def test_a_dead_job_is_revived_though_the_webhook_is_down_and_the_next_run_tells_of_both(store, watch, inbox):
    FlinkCdcRestHook("flink").cancel(store.live_jobs()[0])
    wait_until(lambda: not store.live_jobs(), what="the job to end")
    store.source.run("UPDATE orders SET note = 'cell-while-dead' WHERE id = 1")
    inbox.status = 503

    assert watch() == ("failed", [])

    assert (len(store.live_jobs()), store.unequal_ids()) == (1, set())
    inbox.status = 200
    assert watch() == ("success", ["dead firing", "dead cleared"])
    assert watch() == ("success", [])


def test_a_blocked_target_alerts_once_and_clears_once(store, watch):
    with closing(store.target.connect()) as holder, holder.cursor() as cursor:
        cursor.execute("LOCK TABLES orders WRITE")
        store.source.run("UPDATE orders SET note = 'cell-blocked' WHERE id = 2")
        heard = [*watch(max_lag=1)[1], *watch(max_lag=1)[1]]

    assert heard == ["lag firing"]
    with store.control() as control:
        control.wait(timeout=120)
    assert watch()[1] == ["lag cleared"]


@fake_in_ci
def test_drift_alerts_hold_while_a_server_is_away_and_the_figures_reach_airflows_metrics(store, watch, monkeypatch):
    store.target.run("DELETE FROM items WHERE id < 4")
    with store.control() as control:
        control.check(store.pipeline, Check(full=True))
    store.source.run("ALTER TABLE orders ADD extra INT")
    assert watch() == ("success", ["check firing", "drift firing"])

    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW_CONN_SOURCE", json.dumps(json.loads(store.source.airflow_json) | {"port": free_port()}))
        assert watch()[1] == ["unreachable firing"]
    store.source.run("ALTER TABLE orders DROP extra")
    with store.control() as control:
        control.run(Deploy(pipeline=store.pipeline, restart=True), timeout=240)
    backend = MagicMock()
    monkeypatch.setattr(Stats, "gauge", backend.gauge, raising=False)

    assert watch() == ("success", ["drift cleared", "unreachable cleared"])

    sent = {call.args[0]: call.args[1] for call in backend.gauge.call_args_list}
    gauges = {name.split(".")[1]: value for name, value in sent.items() if name.endswith(store.pipeline.name)}
    assert (gauges["differences"], gauges["alerts"]) == (3, 1)
    assert 0 <= gauges["lag_seconds"] < 60
    assert gauges["pause_seconds"] > 0
