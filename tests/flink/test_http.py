"""What the clients send to a cluster behind a proxy, and make of its answers."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected

TRACE = "java.lang.Outer: x\n\tat a.b(C.java:1)\nCaused by: java.sql.Inner: 'it''s; --' denied\n\tat d.e(F.java:2)"


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        allowed = self.headers["Authorization"] in ("Bearer t0ken", "Basic YW5uOnB3")
        found = self.path == "/flink/jobs/1/exceptions"
        self.send_response(401 if not allowed else 200 if found else 404)
        self.end_headers()
        self.wfile.write(
            json.dumps({"exceptionHistory": {"entries": [{"timestamp": 0, "stacktrace": TRACE}]}}).encode()
        )


@pytest.fixture(scope="module")
def url():
    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/flink"
        server.shutdown()


@pytest.mark.parametrize("login", [{"token": "t0ken"}, {"user": "ann", "password": "pw"}])
def test_a_failure_is_its_root_cause_without_frames_or_secrets(url, login):
    with closing(RestClient(ClusterAddress(conn_id="flink", rest_url=url, **login))) as client:
        client.keep_secret("it's; --")

        assert [failure.cause for failure in client.failures("1")] == ["java.sql.Inner: '***' denied"]


def test_a_refused_login_names_the_connection(url):
    client = RestClient(ClusterAddress(conn_id="flink", rest_url=url, token="wr0ng"))

    with closing(client), pytest.raises(Rejected, match=r"connection flink .* refused the login") as error:
        client.failures("1")

    assert "wr0ng" not in str(error.value)
