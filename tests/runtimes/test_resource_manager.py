"""Answers of a ResourceManager that the real one gives only for a moment, or only with other settings."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from airflow_provider_flinkcdc.model.cluster_settings import YarnSettings
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.runtimes.yarn.platform import Yarn
from sandbox.ports import free_port

JOB_ID = "a" * 32
TAGS = f"flinkcdc,flinkcdc-job-{JOB_ID}"
RUNNING = {"id": "application_1_1", "name": "shop", "state": "RUNNING", "elapsedTime": 600_000, "launchTime": 1}


class ResourceManager(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"apps": {"app": [self.server.application]}}).encode())


@pytest.fixture
def find():
    def find(application, *, is_on_standby_url=False, **settings):
        server.application = RUNNING | {"applicationTags": TAGS} | application
        url = f"http://127.0.0.1:{server.server_port}"
        if is_on_standby_url:
            url, settings["standby_url"] = f"http://127.0.0.1:{free_port()}", url
        own = YarnSettings(state_dir="hdfs:///flink", flink_home="/opt/flink", **settings)
        with closing(Yarn(ClusterAddress(conn_id="flink", rest_url=url, user="ann", settings=own), own)) as yarn:
            (cluster,) = yarn.find(job_id=JOB_ID)
        return cluster.phase, cluster.rest_url, cluster.fault

    with HTTPServer(("127.0.0.1", 0), ResourceManager) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield find
        server.shutdown()


def test_an_application_whose_job_manager_has_just_died_is_waited_for(find):
    assert find({}) == ("starting", "", None)


def test_a_job_manager_is_reached_as_it_was_started_whatever_the_connection_says_by_now(find):
    plain, with_tls = {"amRPCAddress": "node:1"}, {"applicationTags": f"{TAGS},flinkcdc-tls"}

    assert find(plain, flink_config={"security.ssl.rest.enabled": "true"}) == ("up", "http://node:1", None)
    assert find(plain | with_tls) == ("up", "https://node:1", None)


def test_the_second_resource_manager_is_asked_if_the_first_is_down(find):
    assert find({"amRPCAddress": "node:1"}, is_on_standby_url=True) == ("up", "http://node:1", None)
