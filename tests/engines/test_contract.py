"""What every engine in the registry must do, in each role that it claims."""

import json
import uuid
from contextlib import closing
from dataclasses import replace

import oracledb
import pymssql
import pytest

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.engines.ledger_database import LedgerDatabase
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import (
    all_engines,
    connector_options,
    engine_named,
    ledger_database,
    open_database,
    open_target,
    source_for,
    table_at,
)
from airflow_provider_flinkcdc.engines.source import Source
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.engines.target import Target
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.tls import Tls, TlsMode
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from sandbox.examples import lake_json
from tests.support.flink_jobs import mirror_of, mirrored
from tests.support.scripted_server import Server
from tests.support.waiting import wait_until

ENGINES = {engine.name: engine for engine in all_engines()}
SECRET = "hunter2"
SERVERS = {
    "mysql": "scratch",
    "postgres": "scratch",
    "mssql": "scripted",
    "oracle": "scripted",
    "kafka": "shared",
    "opensearch": "shared",
    "paimon": "folder",
    "elasticsearch": "shared",
    "sqlite": None,
}
SLOW = ("opensearch", "elasticsearch", "paimon")


def with_role(role):
    names = [name for name, engine in ENGINES.items() if getattr(engine, role) and SERVERS[name]]
    return pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in names])


every_engine = pytest.mark.parametrize("name", ENGINES)


@pytest.fixture
def connect(monkeypatch):
    def connect(text):
        monkeypatch.setenv("AIRFLOW_CONN_C", text)
        return AirflowConnections().database("c")

    return connect


@pytest.fixture
def described(connect, name):
    """A connection that leads nowhere."""

    def described(host="server" if ENGINES[name].default_port else "/data/shop", **extra):
        fields = {"conn_type": "generic", "host": host, "login": "app", "password": SECRET, "schema": "shop"}
        return connect(json.dumps(fields | {"extra": {"engine": name, **extra}}))

    return described


@pytest.fixture
def live(name, request, connect, make_database, monkeypatch, tmp_path):
    """A source has the one empty table T."""
    if SERVERS[name] == "scripted":
        server = Server(name)
        for driver in (pymssql, oracledb):
            monkeypatch.setattr(driver, "connect", lambda **_: server)
        return server.address
    if SERVERS[name] == "scratch":
        address = connect(make_database(name).airflow_json)
        with open_database(address) as database:
            database.execute(f"CREATE TABLE {database.quote('T')} (id BIGINT PRIMARY KEY, label VARCHAR(9))")
        return address
    prefix = f"contract{uuid.uuid4().hex[:8]}"
    if SERVERS[name] == "folder":
        return connect(lake_json(tmp_path, prefix))
    return connect(request.getfixturevalue("shared_server")(name).airflow_json_for(prefix))


@every_engine
def test_it_is_registered_under_its_name_and_has_the_parts_that_it_names(name, described):
    engine, address = engine_named(name), described()
    parts = {
        "database": (open_database, Database),
        "source": (source_for, Source),
        "target": (open_target, Target),
        "ledger": (ledger_database, LedgerDatabase),
    }

    assert (engine.name, address.engine, address.port) == (name, name, engine.default_port)
    assert name in SERVERS
    assert any(getattr(engine, role) for role in parts)
    for role, (opener, kind) in parts.items():
        if getattr(engine, role):
            assert isinstance(opener(address), kind)
        else:
            with pytest.raises(DeclarationError, match=f"connection c .* is {name}, and"):
                opener(address)


@every_engine
def test_a_connection_without_a_host_is_refused_and_no_name_of_it_shows_the_password(name, described):
    address = described()

    assert SECRET not in f"{address} {address!r} {table_at(address, 'orders').uri}"
    assert table_at(address, "orders").name.endswith("orders")
    with pytest.raises(DeclarationError, match="Connection c is malformed: its host"):
        described(host="")


@every_engine
@pytest.mark.parametrize("mode", [TlsMode.VERIFY_CA, TlsMode.VERIFY_FULL])
def test_tls_is_honoured_by_each_of_its_connectors_or_refused(name, described, mode):
    engine = ENGINES[name]
    if mode not in engine.tls_modes:
        with pytest.raises(DeclarationError, match="cannot be honoured"):
            described(ssl_mode=mode.name)
        return
    secured = described(ssl_mode=mode.name)
    plain = replace(secured, tls=Tls(TlsMode.OFF))

    assert secured.tls.mode == mode
    for connector in (each for each in engine.connectors if each.named_by == "connector"):
        assert connector.options(secured) != connector.options(plain)


@every_engine
def test_each_connector_leads_to_where_flink_sees_the_server_and_names_its_jars(name, described):
    engine = ENGINES[name]
    address = described(flink_host="as-flink-sees-it")

    assert bool(engine.connectors) == bool(engine.source or engine.target)
    for connector in engine.connectors:
        options = connector_options((connector.named_by, connector.name), address)
        assert ("as-flink-sees-it" if engine.default_port else address.host) in " ".join(options.values())
        assert all(jar.coordinates.count(":") == 2 for jar in connector.jars)
        assert connector.jars


@with_role("source")
def test_a_source_describes_a_table_for_the_job_and_knows_when_its_log_has_been_passed(name, live):
    pipeline = MirrorPipeline(name="shop", flink_conn_id="f", source_conn_id="c", target_conn_id="t", tables=["T"])
    with open_database(live) as database:
        source, table = source_for(live), resolve_table(pipeline, 0, database)
        mirror = mirror_of([table], heartbeat=False)
        key, endpoint = table.source.column(table.key[0]), source.endpoint(mirror, live, 1)
        moment = source.moment(mirror, database)
        earlier = JobReport(version=1, position=source.position(mirror, database))

        assert source.portable(key) == Portable("integer", 64)
        assert source.is_widened(key, key)
        assert database.quote(key.name) in source.select(key)
        assert "{}" in source.key_column(key).at_bound
        assert (endpoint.engine, endpoint.password) == (name, live.password)
        assert (source.slot(mirror, database, 1) is not None) == source.has_slots
        # Without a heartbeat, SQL Server has to be seen scanning its log first.
        assert moment.is_passed(earlier) == source.proves(mirror)


@with_role("target")
def test_a_target_creates_a_table_twice_over_and_then_finds_it_empty_and_fitting(name, live, source, request):
    source.run("CREATE TABLE items (id BIGINT PRIMARY KEY, label VARCHAR(9), price DECIMAL(9, 2))")
    table = mirrored(source, "items")
    narrower = table.but(excluded=("price",))
    with closing(open_target(live)) as target:
        if target.has_catalog:
            cluster = request.getfixturevalue("shared_server")("flink_for_systems")
            target.runtime = lambda: open_runtime(ClusterAddress(conn_id="flink", rest_url=cluster.rest_url))
        assert "items" not in target.table_names()
        for _ in range(2):
            target.run_ddl(target.creation(narrower))
        wait_until(lambda: "items" in target.table_names(), what="the table")
        if alteration := target.alteration(table, ["id", "label"]):
            assert alteration.added == ("price",)
            for _ in range(2):
                target.run_ddl(alteration.sql)

        assert not target.holds_rows(table)
        assert target.alteration(table, ["id", "label", "price"]) is None
        assert target.problems(mirror_of([table]), [table], []) == []
        assert (target.endpoint() is not None) == target.rewrites_rows == (target.position_table_ddl() is not None)
