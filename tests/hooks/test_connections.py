import json
import os
import subprocess
import sys
from dataclasses import asdict

import pytest
from airflow.sdk import Connection
from airflow.sdk.log import redact

from airflow_provider_flinkcdc.hooks.connection_variables import read_variable
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections, cluster_address, database_address
from airflow_provider_flinkcdc.model.connections import ClusterAddress, DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError

PASSWORD = "p'w;--@/:?#% é"


def connection(conn_type, extra=None, **fields):
    return Connection(conn_id="c", conn_type=conn_type, extra=extra and json.dumps(extra), **fields)


def python(script, **variables):
    done = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, **variables}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "text",
    [
        "mysql://user:secret@Host:3307/Shop",
        "mysql://user:a@b@host/shop",
        "mysql://user@[::1]/shop?flink_host=db&flink_port=1&ssl_ca=",
        "postgresql://u%40x:@host/a%2Fb",
        "sqlite:////var/Ledger.db",
        "sqlite://%2Fvar%2FLedger.db",
        "flinkcdc://https://user:secret@host:443/prefix?verify=false",
        "flinkcdc://https%3A%2F%2FHost%2FPrefix",
        "some-type://",
        connection("mysql", {"flink_port": 1}, host="h", login="u", password=PASSWORD, schema="s").get_uri(),
        connection("flinkcdc", {"gateway_url": "http://g:1"}, host="https://h/p", port=1, password=PASSWORD).get_uri(),
        json.dumps({"conn_type": "postgresql", "host": "H", "port": "1", "password": PASSWORD, "extra": {"a": 1}}),
        json.dumps({"conn_type": "mysql", "port": None, "description": "d", "extra": '{"a": 1}'}),
    ],
)
def test_a_variable_is_read_as_airflow_reads_it(text, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP_DB", f" {text}\n")
    theirs = Connection.from_json(text, "shop_db") if text.startswith("{") else Connection.from_uri(text, "shop_db")

    ours = asdict(read_variable("shop_db"))

    assert ours == {name: getattr(theirs, name) for name in ours}


def test_a_variable_needs_no_import_of_airflow():
    script = (
        "import sys; from airflow_provider_flinkcdc.hooks.connections import AirflowConnections\n"
        "print(AirflowConnections().database('shop'), 'airflow' in sys.modules)"
    )

    assert python(script, AIRFLOW_CONN_SHOP="mysql://u:p@db/shop") == "connection shop (db:3306) False\n"


@pytest.mark.parametrize(
    ("conn", "expected"),
    [
        (
            connection("postgres", host="h", schema="d"),
            {"engine": "postgres", "host": "h", "port": 5432, "database": "d"},
        ),
        (
            connection(
                "generic",
                {"engine": "MySQL", "flink_host": "db", "flink_port": "33", "ssl_ca": ""},
                host="h",
                schema="d",
            ),
            {"engine": "mysql", "host": "h", "port": 3306, "database": "d", "flink_host": "db", "flink_port": 33},
        ),
        (connection("sqlite", host="/var/ledger.db"), {"engine": "sqlite", "host": "/var/ledger.db"}),
        (Connection.from_uri("sqlite:////var/ledger.db", "c"), {"engine": "sqlite", "host": "/var/ledger.db"}),
    ],
)
def test_a_database_connection_becomes_an_address(conn, expected):
    assert database_address(conn) == DatabaseAddress(conn_id="c", **expected)


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ({"host": "jm"}, "http://jm:8081"),
        ({"host": "jm:9"}, "http://jm:9"),
        ({"host": "::1", "port": 9}, "http://[::1]:9"),
        ({"host": "jm", "schema": "https", "port": 443}, "https://jm:443"),
        ({"host": "https://jm/flink/"}, "https://jm/flink"),
        ({"host": "https://jm/flink", "port": 9}, "https://jm:9/flink"),
        ({"host": "https://jm", "schema": "flink"}, "https://jm/flink"),
    ],
)
def test_a_clusters_host_is_a_name_or_a_url(fields, url):
    assert cluster_address(connection("flinkcdc", **fields)) == ClusterAddress(conn_id="c", rest_url=url)


def test_a_clusters_password_is_a_password_or_a_token():
    extra = {"gateway_url": "http://g:1/", "ui_url": "https://ui", "verify": "/ca.pem", "client_cert": "/me.pem"}
    basic = cluster_address(connection("flinkcdc", extra, host="h", login="u", password="secret"))
    bearer = cluster_address(
        connection("flinkcdc", {"auth_type": "bearer", "verify": False}, host="h", password="secret")
    )

    assert (basic.user, basic.password, basic.token, basic.verify) == ("u", "secret", "", "/ca.pem")
    assert (basic.gateway_url, basic.ui_url, basic.client_cert) == ("http://g:1", "https://ui", "/me.pem")
    assert (bearer.password, bearer.token, bearer.verify) == ("", "secret", False)
    assert "secret" not in repr(basic) + repr(bearer)


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("database", '{"conn_type": "mysql", "password": "hunter2"', "must be a JSON object"),
        ("database", '{"conn_type": "mysql", "pasword": "hunter2"}', "must be a JSON object"),
        ("database", "mysql://u:hunter2/x@h/d", "percent-encoded"),
        ("database", "mysql://u:12/hunter2@h/d", "percent-encoded"),
        ("database", "hunter2", "must be JSON, or a URI"),
        ("database", "mysql://u:hunter2@h", "names no database"),
        ("database", "mysql://u:hunter2@/d", "its host"),
        ("database", "mysq://u:hunter2@h/d", "Did you mean `mysql`?"),
        ("database", "generic://u:hunter2@h/d", "needs the extra `engine`"),
        ("database", "mysql://h/d?flink_port=hunter2", "`flink_port` must be a number"),
        ("database", "sqlite:///ledger.db", "absolute path"),
        ("cluster", "mysql://u:hunter2@h/d", "needs the type `flinkcdc`"),
        ("cluster", '{"conn_type": "flinkcdc", "host": "https://u:hunter2@h"}', "with no login"),
        ("cluster", "flinkcdc://h?gateway_url=g:8083", "`gateway_url` must be like"),
        ("cluster", "flinkcdc://:hunter2@h", "a password and no login"),
        ("cluster", "flinkcdc://:hunter2%0Ax@h?auth_type=bearer", "one line of ASCII"),
        ("cluster", "flinkcdc://h?auth_type=digest", "`basic` or `bearer`"),
        ("password", "generic://hunter2@h", "its password field must hold the secret"),
    ],
)
def test_a_malformed_connection_is_named_and_not_quoted(kind, text, message, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", text)

    with pytest.raises(DeclarationError, match=r"^Connection shop is malformed") as caught:
        getattr(AirflowConnections(), kind)("shop")

    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_missing_ledger_says_why_it_is_needed_and_how_to_define_it(monkeypatch):
    monkeypatch.delenv("AIRFLOW_CONN_FLINKCDC_LEDGER", raising=False)

    with pytest.raises(DeclarationError, match=r"not defined.*second job.*AIRFLOW_CONN_FLINKCDC_LEDGER="):
        AirflowConnections().database("flinkcdc_ledger")


def test_a_password_is_masked_once_it_has_been_looked_up(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", "mysql://u:only-in-this-test@h/d")
    AirflowConnections().database("shop")

    assert redact("it is only-in-this-test") == "it is ***"


def test_a_connection_of_any_type_may_hold_only_a_secret(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_KEY", json.dumps({"conn_type": "http", "password": "a key of this test"}))

    assert AirflowConnections().password("key") == "a key of this test"
    assert redact("it is a key of this test") == "it is ***"
    with pytest.raises(DeclarationError, match=r'not defined.*AIRFLOW_CONN_NO_KEY=.*"password"'):
        AirflowConnections().password("no_key")


def test_a_terminal_finds_connections_in_the_metadata_database_and_a_secrets_backend(tmp_path):
    (tmp_path / "secrets.json").write_text(json.dumps({"vaulted": "mysql://u:p@from-backend/d"}))
    script = (
        "from airflow.models.connection import Connection; from airflow.models.team import Team\n"
        "from airflow import settings; from airflow.utils.session import create_session\n"
        "Connection.metadata.create_all(settings.engine, [Team.__table__, Connection.__table__])\n"
        "with create_session() as session: session.add(Connection('stored', uri='mysql://u:p@from-database/d'))\n"
        "from airflow_provider_flinkcdc.hooks.connections import AirflowConnections\n"
        "print([AirflowConnections().database(conn_id).host for conn_id in ('stored', 'vaulted')])"
    )

    output = python(
        script,
        AIRFLOW_HOME=str(tmp_path),
        AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{tmp_path}/airflow.db",
        AIRFLOW__SECRETS__BACKEND="airflow.secrets.local_filesystem.LocalFilesystemBackend",
        AIRFLOW__SECRETS__BACKEND_KWARGS=json.dumps({"connections_file_path": str(tmp_path / "secrets.json")}),
    )

    assert "['from-database', 'from-backend']" in output
