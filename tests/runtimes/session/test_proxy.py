"""A cluster as an ingress or YARN's proxy shows it: under a path, over TLS, and behind a login."""

import json
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from tests.support.clusters import fake_in_ci
from tests.support.examples import same_rows

LOGINS = ("Bearer t0ken", "Basic YW5uOnB3")


def self_signed(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "proxy")])
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = certificate.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return str(file)


@pytest.fixture
def connect(examples, cluster, tmp_path):
    routes = {"/proxy/application_1": cluster.rest_url, "/sql": cluster.gateway_url}

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            status, content = 401, b""
            if self.headers["Authorization"] in LOGINS:
                (url,) = (url + self.path[len(path) :] for path, url in routes.items() if self.path.startswith(path))
                headers = {"Content-Type": self.headers["Content-Type"]}
                reply = requests.request(self.command, url, data=body, headers=headers, timeout=60)
                status, content = reply.status_code, reply.content
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_DELETE = forward

        def log_message(self, *_):
            pass

    def connect(login, password, **extra):
        url = f"https://127.0.0.1:{server.server_port}"
        extra = {"gateway_url": f"{url}/sql", "verify": pem, "client_cert": pem} | extra
        fields = {"host": f"{url}/proxy/application_1", "login": login, "password": password, "extra": extra}
        examples.connect(proxied=json.dumps({"conn_type": "flinkcdc", **fields}))

    pem = self_signed(tmp_path / "proxy.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    context.load_cert_chain(pem)
    context.verify_mode = ssl.CERT_REQUIRED
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        yield connect
        server.shutdown()


@fake_in_ci
def test_a_mirror_is_deployed_and_redeployed_through_a_prefix_tls_and_either_login(examples, connect):
    mirror = examples.mirror("mysql_shop", "mysql_warehouse", ["orders"])
    mirror.settings = {"flink_conn_id": "proxied"}
    connect("ann", "wrong")
    with pytest.raises(Rejected, match="refused the login"):
        mirror.deploy()
    connect("ann", "pw", verify=True)
    with pytest.raises(Unreachable, match="certificate verify failed"):
        mirror.deploy()

    connect("ann", "pw")
    assert "/proxy/application_1/#/job/" in mirror.deploy().job_url
    connect(None, "t0ken", auth_type="bearer")
    savepoint = mirror.deploy(restart=True).savepoint
    examples.shop.run("DELETE FROM orders WHERE id = 1")
    mirror.wait()

    same_rows(examples.shop, examples.warehouse, "SELECT * FROM orders")
    assert mirror.restored_from() == savepoint
