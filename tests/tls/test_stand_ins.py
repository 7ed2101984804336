"""SQL Server and a search index with TLS cannot be had, so their real clients meet stand-ins."""

import os
import ssl
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from airflow_provider_flinkcdc.engines.registry import open_database, open_target
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Unreachable
from sandbox.certificates import CERTIFIED_NAME, sandbox_authority
from sandbox.ports import HOST
from tests.tls.scripts import one_row_into
from tests.tls.tds import sql_server_door

# The machine and Flink trust the sandbox's authority. A stranger is trusted only by a connection that names it.
SQL_SERVERS = [
    ("sandbox", CERTIFIED_NAME, {}, {"encrypted"}),
    ("sandbox", HOST, {}, set()),
    ("stranger", CERTIFIED_NAME, {}, set()),
    ("stranger", HOST, {"trust_server_certificate": True}, {"encrypted"}),
    (None, CERTIFIED_NAME, {}, set()),
    (None, CERTIFIED_NAME, {"trust_server_certificate": True}, set()),
    (None, CERTIFIED_NAME, {"encrypt": False}, {"clear"}),
]


@pytest.fixture
def logins(connect, stranger, ca, tmp_path, monkeypatch):
    """How the logins arrived that `attempt` made."""

    def count(signer, host, extra, attempt):
        authority = {"sandbox": sandbox_authority(), "stranger": stranger}.get(signer)
        with sql_server_door(authority and authority.issue(tmp_path / "server.pem")) as (port, arrived):
            attempt(connect("c", "mssql", extra, host=host, port=port, login="ann", password="hunter2"))
        return set(arrived)

    monkeypatch.setenv("SSL_CERT_FILE", ca)
    return count


def from_python(address):
    with pytest.raises(FlinkCdcError):
        open_database(address).table_names()


@pytest.mark.parametrize(("signer", "host", "extra", "expected"), SQL_SERVERS)
def test_python_logs_in_only_to_a_sql_server_that_it_may_trust(logins, signer, host, extra, expected):
    assert logins(signer, host, extra, from_python) == expected


def test_a_sql_servers_own_authority_counts_and_the_machines_freetds_settings_stay_as_they_are(
    logins, stranger, tmp_path, monkeypatch
):
    (tmp_path / "freetds.conf").write_text("[global]\ncheck certificate hostname = no\n")
    monkeypatch.setenv("FREETDSCONF", str(tmp_path / "freetds.conf"))
    extra = {"ssl_ca": str(stranger.certificate)}

    assert logins("stranger", CERTIFIED_NAME, extra, from_python) == {"encrypted"}
    assert logins("stranger", HOST, extra, from_python) == set()
    assert logins("sandbox", CERTIFIED_NAME, extra, from_python) == set()
    assert os.environ["FREETDSCONF"] == str(tmp_path / "freetds.conf")


@pytest.mark.slow
@pytest.mark.parametrize(("signer", "host", "extra", "expected"), SQL_SERVERS)
def test_a_job_logs_in_only_to_a_sql_server_that_it_may_trust(logins, failure, signer, host, extra, expected):
    told = []

    assert logins(signer, host, extra, lambda address: told.append(failure(one_row_into(address)))) == expected
    if signer and not expected:
        assert ("is not for the name" if host == HOST else "does not trust the authority") in told[0]


class _Indices(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'[{"index": "shop.items"}]')


def test_a_search_index_is_asked_over_verified_tls(connect, ca, stranger, tmp_path):
    def indices(file):
        extra = {"use_ssl": True, "verify_certs": True, "ca_certs": str(file)}
        address = connect("c", "opensearch", extra, host=CERTIFIED_NAME, port=server.server_port)
        with closing(open_target(address)) as target:
            return target.table_names()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sandbox_authority().issue(tmp_path / "server.pem"))
    with HTTPServer((HOST, 0), _Indices) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert indices(ca) == ["items"]
            with pytest.raises(Unreachable, match="certificate verify failed"):
                indices(stranger.certificate)
        finally:
            server.shutdown()
