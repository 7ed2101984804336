"""What a connection's security extras are taken to mean, and what the job's connectors are then given."""

import json
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from airflow_provider_flinkcdc.engines.registry import connector_options, open_database, open_target
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.pipelines.custom.credentials import options_of
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript

SASL = {"sasl.username": "ann", "sasl.password": "hunter2"}


def options(connector, **own):
    """Of a script's table that names the connection `c`."""
    given = ", ".join(f"'{name}' = '{value}'" for name, value in {"connector": connector, **own}.items())
    script = UserScript.read(f"CREATE TABLE t (n INT) WITH ({given}, 'airflow.conn-id' = 'c')", "a.sql", {})
    return options_of(script.with_credentials(AirflowConnections()).statements[0])


@pytest.mark.parametrize(
    ("engine", "extra", "mode", "file"),
    [
        ("mysql", {"ssl_ca": "/a"}, "verify-full", "/a"),
        ("mysql", {"ssl_ca": "/a", "ssl_mode": "REQUIRED"}, "verify-full", "/a"),
        ("mysql", {"ssl_ca": "/a", "ssl_verify_cert": True, "ssl_verify_identity": "False"}, "verify-ca", "/a"),
        ("mysql", {"ssl": {"ca": "/a"}}, "verify-ca", "/a"),
        ("mysql", {"ssl": '{"ca": "/a"}', "ssl_mode": "VERIFY_IDENTITY"}, "verify-full", "/a"),
        ("mysql", {"ssl": {"ca": "/a", "check_hostname": True}}, "verify-full", "/a"),
        ("mysql", {"ssl": {"check_hostname": False}}, "required", None),
        ("mysql", {"ssl": "True"}, "required", None),
        ("mysql", {"useSSL": 1}, "required", None),
        ("mysql", {"ssl-mode": "Preferred"}, "preferred", None),
        ("mysql", {"ssl_disabled": True}, "off", None),
        ("mysql", {"ssl_disabled": False, "ssl": {}, "ssl_ca": "", "ssl_cert": None, "iam": False}, "None", None),
        ("mysql", {"charset": "utf8", "cursor": "sscursor", "client": "mysqlclient", "sql_mode": "ANSI"}, "None", None),
        ("postgres", {"sslmode": "disable"}, "off", None),
        ("postgres", {"SSLMODE": " Require "}, "required", None),
        ("postgres", {"sslmode": "require", "sslrootcert": "/a"}, "verify-ca", "/a"),
        ("postgres", {"sslmode": "verify-full", "sslrootcert": "system"}, "verify-full", None),
        ("postgres", {"sslrootcert": "system"}, "verify-full", None),
        ("postgres", {"sqlalchemy_query": {"sslmode": "require"}}, "required", None),
        ("postgres", {"schema": "s", "keepalives_idle": 9, "gssencmode": "disable"}, "None", None),
        ("mssql", {"encryption": "require"}, "verify-full", None),
        ("mssql", {"TrustServerCertificate": "yes"}, "required", None),
        ("mssql", {"Encrypt": "no"}, "off", None),
        ("mssql", {"Encrypt": "no", "TrustServerCertificate": "no"}, "off", None),
        ("mssql", {"Trusted_Connection": "no", "Authentication": "SqlPassword"}, "None", None),
        ("opensearch", {"use_ssl": False, "verify_certs": True, "ssl_show_warn": True}, "off", None),
        ("oracle", {"mode": "sysdba", "protocol": "tcp", "thick_mode": True}, "off", None),
        ("kafka", {"security.protocol": "ssl", "ssl.ca.location": "/a"}, "verify-full", "/a"),
        ("kafka", {"security.protocol": "SSL", "ssl.endpoint.identification.algorithm": "none"}, "verify-ca", None),
        ("kafka", {"group.id": "g", "session.timeout.ms": 1, "auto.offset.reset": "earliest"}, "None", None),
        ("opensearch", {"use_ssl": "true"}, "verify-full", None),
        ("opensearch", {"use_ssl": False, "verify_certs": False}, "off", None),
        ("elasticsearch", {"scheme": "HTTPS", "ca_certs": "/a"}, "verify-full", "/a"),
        ("paimon", {"s3.ssl.enabled": "true", "token": "t"}, "None", None),
    ],
)
def test_extras_are_read_as_their_own_drivers_spell_them(connect, engine, extra, mode, file):
    tls = connect("c", engine, extra).tls

    assert (str(tls.mode), tls.ca) == (mode, file)


def test_a_uri_may_hold_them(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_C", f"mysql://db/shop?ssl={quote(json.dumps({'ca': '/a'}))}&ssl_mode=verify_ca")
    tls = AirflowConnections().database("c").tls

    assert (str(tls.mode), tls.ca) == ("verify-ca", "/a")


@pytest.mark.parametrize(
    ("engine", "extra", "complaint"),
    [
        ("postgres", {"sslmode": "hunter2"}, "`sslmode` must be one of"),
        ("mysql", {"ssl": "{'ca': 'hunter2'}"}, "`ssl` must be one of"),
        ("mysql", {"ssl": ["hunter2"]}, "`ssl` must be one of"),
        ("postgres", {"sslmode": "disable", "ssl_ca": "/a"}, "`ssl_ca` and `sslmode` contradict"),
        ("mysql", {"ssl": True, "ssl_disabled": True}, "`ssl` and `ssl_disabled` contradict"),
        ("mysql", {"ssl_ca": "/a", "ssl": {"ca": "/b"}}, "`ssl_ca` and `ssl.ca` name different files"),
        ("mysql", {"ssl_ca": "-----BEGIN PRIVATE KEY-----hunter2"}, "`ssl_ca` must be the path"),
        ("mysql", {"ssl": {"ca": "/a", "cert": "/c"}}, "`ssl.cert` cannot .* client certificate"),
        ("postgres", {"sslpassword": "hunter2"}, "`sslpassword` cannot .* client certificate"),
        ("kafka", {"ssl.key.pem": "hunter2"}, "`ssl.key.pem` cannot .* client certificate"),
        ("postgres", {"sslmod": "require"}, "`sslmod` .* meant as `ssl_mode`"),
        ("postgres", {"sll_ca": "/a"}, "`sll_ca` .* meant as `ssl_ca`"),
        ("mssql", {"encrpyt": True}, "`encrpyt` .* meant as `encrypt`"),
        ("mssql", {"encrypt": "strict"}, "`encrypt` must be one of"),
        ("mssql", {"encryption": "request"}, "`preferred`, from `encryption`, cannot be honoured"),
        ("mssql", {"ssl_ca": "/a", "trust_server_certificate": True}, "contradict"),
        ("oracle", {"ssl_ca": "/a"}, "from `ssl_ca`, cannot be honoured"),
        ("oracle", {"protocol": "TCPS"}, "from `protocol`, cannot be honoured"),
        ("oracle", {"dsn": "(ADDRESS=(PROTOCOL=tcps)(HOST=hunter2))"}, "`dsn` asks for TLS"),
        ("paimon", {"ssl_ca": "/a"}, "from `ssl_ca`, cannot be honoured"),
        ("opensearch", {"use_ssl": True, "verify_certs": False}, "`verify_certs`, cannot be honoured"),
        ("opensearch", {"scheme": "http", "ssl_ca": "/a"}, "contradict"),
        ("kafka", {"security.protocol": "SSL", "enable.ssl.certificate.verification": False}, "cannot be honoured"),
        ("kafka", {"security.protocol": "PLAINTEXT", "ssl.ca.location": "/a"}, "contradict"),
        ("kafka", {"security.protocol": "TLS"}, "`security.protocol` must be one of"),
        ("kafka", {"security.protocol": "SASL_SSL"}, "needs a login"),
        ("kafka", {"security.protocol": "SSL", **SASL}, "would leave unused"),
        ("kafka", {"sasl.mechanisms": "GSSAPI", **SASL}, "only as PLAIN or"),
        ("kafka", {"sasl.mechanisms": "PLAIN", "sasl.mechanism": "SCRAM-SHA-256", **SASL}, "contradict"),
        ("kafka", {"bootstrap.servers": "SSL://db:9093"}, "`bootstrap.servers` asks for TLS"),
        *(
            (engine, {name: "hunter2"}, f"`{name}` asks for security")
            for engine, names in {
                "mysql": "iam ssl_cipher tls_versions requireSSL verifyServerCertificate sasl.username",
                "postgres": "sslcrl channel_binding gssencmode krbsrvname require_auth ssl_min_protocol_version",
                "mssql": "Authentication Trusted_Connection hostNameInCertificate integratedSecurity",
                "oracle": "wallet_location wallet_password ssl_server_dn_match",
                "kafka": "sasl.jaas.config sasl.kerberos.keytab oauth_cb ssl.truststore.location ssl.ca.pem",
                "elasticsearch": "api_key bearer_auth ssl_assert_fingerprint cafile",
            }.items()
            for name in names.split()
        ),
        ("postgres", {"skip_tls_verify": False}, "`skip_tls_verify` asks for security"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_and_not_quoted(connect, engine, extra, complaint):
    with pytest.raises(DeclarationError, match=f"^Connection c is malformed: .*{complaint}") as refusal:
        connect("c", engine, extra)

    assert "hunter2" not in str(refusal.value)


def test_https_in_the_schema_field_is_not_taken_for_a_prefix_and_sent_in_the_clear(connect):
    with pytest.raises(DeclarationError, match="put https in the extra `scheme`"):
        connect("c", "elasticsearch", {}, schema="https")


def test_a_cluster_refuses_the_extras_of_a_database(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_C", "flinkcdc://jobmanager?use_ssl=true")

    with pytest.raises(DeclarationError, match="`use_ssl` asks for security"):
        AirflowConnections().cluster("c")


@pytest.mark.parametrize("engine", ["mysql", "postgres", "mssql", "kafka", "opensearch"])
@pytest.mark.parametrize(("text", "complaint"), [(None, "No such file"), ("", "PEM form"), ("hunter2", "PEM form")])
def test_a_bad_ca_file_is_named_before_anything_is_sent(connect, tmp_path, engine, text, complaint):
    if text is not None:
        (tmp_path / "ca.pem").write_text(text)
    address = connect("c", engine, {"ssl_ca": str(tmp_path / "ca.pem")}, host="localhost")

    with pytest.raises(DeclarationError, match=f"The CA file of connection c, .*ca.pem, .*{complaint}"):
        (open_target if engine in ("kafka", "opensearch") else open_database)(address).table_names()


@pytest.mark.parametrize(
    ("engine", "extra", "connector", "option", "value"),
    [
        ("mysql", {}, "mysql-cdc", "debezium.database.ssl.mode", "disabled"),
        ("mysql", {"ssl": True}, "mysql-cdc", "debezium.database.ssl.mode", "required"),
        ("mysql", {"ssl_mode": "VERIFY_CA"}, "mysql-cdc", "jdbc.properties.sslMode", "VERIFY_CA"),
        ("postgres", {}, "jdbc", "url", "jdbc:postgresql://localhost:5432/shop"),
        ("postgres", {"sslmode": "require"}, "jdbc", "url", "/shop?sslmode=require"),
        ("postgres", {"sslmode": "disable"}, "postgres-cdc", "debezium.database.sslmode", "disable"),
        ("mssql", {}, "jdbc", "url", ";encrypt=true;trustServerCertificate=false"),
        ("mssql", {}, "sqlserver-cdc", "debezium.database.trustServerCertificate", "false"),
        ("mssql", {"trust_server_certificate": True}, "jdbc", "url", ";encrypt=true;trustServerCertificate=true"),
        ("kafka", {}, "kafka", "properties.security.protocol", "PLAINTEXT"),
        ("kafka", SASL, "kafka", "properties.security.protocol", "SASL_PLAINTEXT"),
        ("kafka", {"sasl.mechanisms": "scram-sha-256", **SASL}, "kafka", "properties.sasl.mechanism", "SCRAM-SHA-256"),
        ("opensearch", {"use_ssl": True}, "opensearch-2", "hosts", "https://localhost:9200"),
    ],
)
def test_a_scripts_table_gets_them(connect, engine, extra, connector, option, value):
    connect("c", engine, extra, host="localhost")

    assert options(connector)[option].endswith(value)


def test_a_job_is_handed_certificates_and_never_a_key_that_shares_their_file(connect, stranger):
    extra = {"ssl_ca": str(stranger.folder / "private.pem")}
    postgres = connector_options(("connector", "jdbc"), connect("c", "postgres", extra))
    kafka = connector_options(("connector", "kafka"), connect("c", "kafka", extra))

    assert parse_qs(urlsplit(postgres["url"]).query)["sslfactoryarg"] == [stranger.certificate.read_text()]
    assert kafka["properties.ssl.truststore.certificates"].split() == stranger.certificate.read_text().split()


def test_a_bundle_is_not_cut_down_to_its_first_authority(connect, ca, stranger, tmp_path):
    (tmp_path / "bundle.pem").write_text(stranger.certificate.read_text() + Path(ca).read_text())
    connect("c", "postgres", {"ssl_ca": str(tmp_path / "bundle.pem")})
    assert options("jdbc")["url"].endswith("?sslmode=verify-full&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory")

    connect("c", "kafka", {"ssl_ca": str(tmp_path / "bundle.pem")})
    assert options("kafka")["properties.ssl.truststore.certificates"].count("BEGIN") == 2


@pytest.mark.parametrize(
    ("engine", "connector", "name", "value"),
    [
        ("mysql", "jdbc", "url", "jdbc:mysql://other/shop"),
        ("postgres", "jdbc", "url", "jdbc:postgresql://other/shop?sslmode=require"),
        ("mysql", "jdbc", "url", "jdbc:mysql://other/shop?sslMode=VERIFY_IDENTITY&sslMode=DISABLED"),
        ("kafka", "kafka", "properties.ssl.endpoint.identification.algorithm", ""),
        ("mysql", "mysql-cdc", "debezium.database.ssl.mode", "disabled"),
        ("postgres", "postgres-cdc", "scan.incremental.snapshot.enabled", "TRUE"),
        ("kafka", "kafka", "properties.security.protocol", "PLAINTEXT"),
        ("opensearch", "opensearch-2", "hosts", "http://other:9200"),
    ],
)
def test_a_tables_own_option_may_not_undo_the_connections_tls(connect, ca, engine, connector, name, value):
    connect("c", engine, {})
    assert options(connector, **{name: value})[name] == value

    connect("c", engine, {"ssl_ca": ca})
    with pytest.raises(DeclarationError, match=f"a.sql:1: .*'{name}'.* cannot honour `ssl_ca` of connection c"):
        options(connector, **{name: value})


def test_a_table_may_have_a_url_or_a_trust_store_of_its_own_that_keeps_tls(connect, ca):
    connect("c", "mysql", {"ssl_ca": ca})
    assert "//other/" in options("jdbc", url="jdbc:mysql://other/shop?sslMode=VERIFY_IDENTITY")["url"]

    connect("c", "kafka", {"ssl_ca": ca})
    given = options("kafka", **{"properties.ssl.truststore.location": "/a.jks"})
    assert [name for name in given if "truststore" in name] == ["properties.ssl.truststore.location"]
