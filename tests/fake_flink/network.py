"""Two ways to reach the fake: inside this process, which is quick, and over loopback, for other processes."""

import io
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import requests

from airflow_provider_flinkcdc.model.connections import ClusterAddress
from tests.fake_flink.gateway import GatewayApi
from tests.fake_flink.rest import RestApi

IN_PROCESS = ClusterAddress(conn_id="flink", rest_url="http://flink.invalid", gateway_url="http://flink.invalid")


class Endpoint:
    """Both APIs at one address. Only the gateway's paths begin with a version."""

    def __init__(self, cluster):
        self._rest, self._gateway = RestApi(cluster), GatewayApi(cluster)

    def __call__(self, method, path, body):
        return (self._gateway if path.startswith("/v1/") else self._rest).handle(method, path, body)


@contextmanager
def in_process(handle):
    """Every `requests` session that is made meanwhile sends to `handle`, and opens no socket."""

    class Session(requests.Session):
        def request(self, method, url, **options):
            reply = requests.Response()
            body = {"filename": options["files"]["jarfile"][0]} if "files" in options else options["json"]
            reply.status_code, answer = handle(method, urlsplit(url).path, json.loads(json.dumps(body)))
            reply.raw, reply.encoding = io.BytesIO(json.dumps(answer).encode()), "utf-8"
            return reply

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests, "Session", Session)
        yield IN_PROCESS


@contextmanager
def on_loopback(handle):
    """Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get_content_maintype() == "multipart":
                body = {"filename": re.search(rb'filename="(.*?)"', content)[1].decode()}
            else:
                body = json.loads(content or "null")
            status, answer = handle(self.command, urlsplit(self.path).path, body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
