"""Jobs on real Flink, whose JVMs trust the sandbox's authority and no other."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from airflow_provider_flinkcdc.engines.kafka.client import KafkaClient
from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, OperationFailed, Rejected
from airflow_provider_flinkcdc.model.requests import Backfill
from sandbox.certificates import sandbox_authority
from sandbox.ports import HOST
from sandbox.postgres import Postgres
from tests.support.clusters import logs_of
from tests.support.examples import wired_examples
from tests.support.mirror import wired_mirror
from tests.support.stack import scratch_database
from tests.support.waiting import wait_until
from tests.tls.scripts import one_row_into, stream_of

ITEMS = "CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 10), (2, 20)"
EDITS = "INSERT INTO items VALUES (3, 30); UPDATE items SET v = 11 WHERE id = 1; DELETE FROM items WHERE id = 2"
UNTRUSTED = "does not trust the authority .* Import the CA into the trust store"
MISNAMED = "certificate is not for the name .* `flink_host`"
NO_TLS = "demands TLS, which its server does not offer"
slow = pytest.mark.slow


def rows(database):
    if database.engine != "kafka":
        return dict(database.rows("SELECT id, v FROM items"))
    messages = KafkaClient(AirflowConnections().database("target")).read(f"{database.name}.items", {})
    latest = {json.loads(message.key())["id"]: message.value() for message in messages}
    return {key: json.loads(value)["v"] for key, value in latest.items() if value}


def airflows_extras(engine, ca):
    return {
        "mysql": {"ssl": {"ca": ca}, "ssl_mode": "VERIFY_IDENTITY"},
        "postgres": {"sslmode": "verify-full", "sslrootcert": ca},
        "kafka": {"security.protocol": "SASL_SSL", "sasl.mechanisms": "SCRAM-SHA-512", "ssl.ca.location": ca},
    }[engine]


@pytest.fixture
def mysql_with(own_mysql):
    """A server that shows this certificate, or offers no TLS."""

    def reload(file):
        with scratch_database(own_mysql.address) as database:
            database.run(f"SET GLOBAL ssl_cert = '{file}', GLOBAL ssl_key = '{file}'")
            database.run(f"ALTER INSTANCE RELOAD TLS {'' if file else 'NO ROLLBACK ON ERROR'}")
        return own_mysql.address

    return reload


def assert_told(told, expected):
    assert re.search(expected, told), told


@pytest.fixture
def streaming(secured, connect, flink_cluster, tmp_path):
    """Deploys a mirror between two logins, and sees that both the copy and the log arrive."""

    def stream(reading, writing, extras, server=None, **fields):
        (source, reader), (target, writer) = secured(reading, server), secured(writing, server)
        source.run(ITEMS + ("; ALTER TABLE items REPLICA IDENTITY FULL" if reading == "postgres" else ""))
        mirror = running.enter_context(wired_mirror(source, target, flink_cluster, tmp_path))
        connect("source", reader, extras(reading), **fields)
        connect("target", writer, extras(writing), **fields)
        mirror.deploy()
        mirror.wait()
        assert rows(target) == {1: 10, 2: 20}
        source.run(EDITS)
        mirror.wait()
        assert rows(target) == {1: 11, 3: 30}
        logs = logs_of(flink_cluster)
        assert mirror.name in logs
        assert [login.engine for login in (reader, writer) if login.password in logs] == []
        return mirror

    with ExitStack() as running:
        yield stream


@pytest.mark.parametrize(("reading", "writing"), [("mysql", "postgres"), ("postgres", "kafka")])
def test_a_mirror_runs_between_servers_that_demand_tls(streaming, ca, reading, writing):
    streaming(reading, writing, lambda engine: airflows_extras(engine, ca))


@slow
@pytest.mark.parametrize(("reading", "writing"), [("mysql", "postgres"), ("postgres", "mysql")])
def test_a_backfill_does_too(streaming, ca, reading, writing):
    mirror = streaming(reading, writing, lambda _: {"ssl_ca": ca})
    mirror.target.run("DELETE FROM items WHERE id = 1")

    mirror.run(Backfill())

    assert rows(mirror.target) == {1: 11, 3: 30}


@pytest.mark.parametrize("engine", ["kafka", pytest.param("postgres", marks=slow)])
def test_a_job_goes_by_the_connections_own_authority_and_not_the_jvms(secured, connect, stranger, failure, engine):
    _, login = secured(engine)

    assert_told(
        failure(one_row_into(connect("c", login, airflows_extras(engine, str(stranger.certificate))))), UNTRUSTED
    )


@pytest.mark.parametrize("engine", ["mysql", "postgres", "kafka"])
def test_a_job_refuses_a_wrong_name(secured, connect, ca, failure, engine):
    _, login = secured(engine)

    assert_told(
        failure(one_row_into(connect("c", login, airflows_extras(engine, ca) | {"flink_host": HOST}))), MISNAMED
    )


def test_a_mysql_whose_authority_the_cluster_lacks_is_refused_with_the_fix(
    secured, connect, mysql_with, stranger, failure, tmp_path
):
    owner, login = secured("mysql", mysql_with(stranger.issue(tmp_path / "server.pem")))
    owner.run(ITEMS)
    address = connect("c", login, {"ssl_ca": str(stranger.certificate)})

    assert_told(failure(stream_of(owner, address, tmp_path)), UNTRUSTED)


@pytest.mark.parametrize("engine", ["mysql", pytest.param("postgres", marks=slow)])
def test_required_refuses_a_server_without_tls_even_on_loopback(request, connect, failure, run_dir, engine):
    if engine == "mysql":
        server = request.getfixturevalue("mysql_with")("")
    else:
        request.addfinalizer((postgres := Postgres(run_dir / "without-tls", tls=False)).stop)
        postgres.start()
        server = postgres.address
    with scratch_database(server) as database:
        database.run(ITEMS)
        address = connect("c", database, {"sslmode": "require"}, host=HOST)

        with pytest.raises(Rejected, match=r"support (it|SSL)"):
            open_database(address).table_names()
        assert_told(failure(one_row_into(address)), NO_TLS)
        with open_database(connect("c", database, {"sslmode": "prefer"}, host=HOST)) as reading:
            assert reading.rows("SELECT id FROM items ORDER BY id") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("engine", "fault"),
    [
        ("postgres", "authority"),
        pytest.param("postgres", "name", marks=slow),
        pytest.param("mysql", "name", marks=slow),
    ],
)
def test_a_streams_reader_refuses_them_too(secured, connect, ca, stranger, failure, tmp_path, engine, fault):
    owner, login = secured(engine)
    owner.run(ITEMS)
    wrong = {"ssl_ca": ca, "flink_host": HOST} if fault == "name" else {"ssl_ca": str(stranger.certificate)}

    # Any of its connections that went on to log in, a pooled one too, would fail with another message.
    told = failure(stream_of(owner, connect("c", login, wrong, password="not the password"), tmp_path))

    assert_told(told, MISNAMED if fault == "name" else UNTRUSTED)


@slow
@pytest.mark.parametrize("engine", ["mysql", "postgres"])
@pytest.mark.parametrize("mode", ["prefer", "require", "verify-ca"])
def test_a_weaker_mode_streams_whatever_the_name(streaming, ca, engine, mode):
    extra = {"sslmode": mode} | ({"sslrootcert": ca} if mode == "verify-ca" else {})

    streaming(engine, engine, lambda _: extra, host=HOST)


@slow
def test_mysqls_log_reader_takes_no_ip_address_and_the_failure_says_so(streaming, ca, mysql_with, tmp_path):
    server = mysql_with(sandbox_authority().issue(tmp_path / "server.pem", HOST))

    with pytest.raises(OperationFailed, match=r"takes no IP address\. Put a DNS name"):
        streaming("mysql", "mysql", lambda _: {"ssl_ca": ca}, server, host=HOST)


@slow
@pytest.mark.parametrize("engine", ["postgres", "kafka"])
def test_the_right_authority_may_come_last_in_a_bundle(secured, connect, ca, stranger, failure, tmp_path, engine):
    owner, login = secured(engine)
    (tmp_path / "bundle.pem").write_text(stranger.certificate.read_text() + Path(ca).read_text())
    address = connect("target", login, {"ssl_ca": str(tmp_path / "bundle.pem")})
    if engine == "kafka":
        KafkaClient(address).create(f"{owner.name}.items", 1, {})
    else:
        owner.run(ITEMS)

    assert failure(one_row_into(address)) == ""
    assert rows(owner)[9] == 90


@slow
def test_a_scripts_postgres_reader_verifies_its_server(
    secured, connect, ca, stranger, source, target, flink_cluster, tmp_path
):
    owner, login = secured("postgres")
    owner.run(f"{ITEMS}; ALTER TABLE items REPLICA IDENTITY FULL")
    target.run("CREATE TABLE items (id INT PRIMARY KEY, v INT)")
    columns = "(id INT PRIMARY KEY NOT ENFORCED, v INT) WITH ('table-name' = 'items'"
    with wired_examples(source, target, flink_cluster, tmp_path) as examples:
        pipeline = examples.script(
            f"CREATE TABLE a {columns}, 'connector' = 'postgres-cdc', 'airflow.conn-id' = 'secure',"
            f" 'slot.name' = '{owner.name}', 'decoding.plugin.name' = 'pgoutput',"
            " 'scan.incremental.snapshot.enabled' = 'true');"
            f"CREATE TABLE b {columns}, 'connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse');"
            "INSERT INTO b SELECT * FROM a",
            checkpoint_interval=1,
        )

        connect("secure", login, {"ssl_ca": str(stranger.certificate)}, password="not the password")
        with pytest.raises(FlinkCdcError, match=r"does not trust the authority|certificate verify failed"):
            pipeline.deploy()
        connect("secure", login, {"ssl_ca": ca})
        pipeline.deploy()
        owner.run(EDITS)

        wait_until(lambda: rows(target) == {1: 11, 3: 30}, what="the changes")
