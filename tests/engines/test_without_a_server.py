"""SQL Server and Oracle, for which the tests have no server.

Flink plans their jobs with the real connectors, and sqlglot parses the SQL that they are sent. The reading of their
logs is tested in `java/`.
"""

import itertools
import socket
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from threading import Thread

import oracledb
import pymssql
import pytest
from sqlglot import exp

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.checks.check import run_check
from airflow_provider_flinkcdc.engines.registry import open_database, open_target, source_for
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import JobReport, Piece
from airflow_provider_flinkcdc.model.requests import Check
from airflow_provider_flinkcdc.operators.interval import within_interval
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import backfill_plan, stream_plan
from airflow_provider_flinkcdc.pipelines.mirror.preflight import preflight
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from sandbox.ports import HOST
from tests.support.comparing import address, numbers
from tests.support.flink_jobs import Jobs, create_tables, mirror_of
from tests.support.scripted_server import COLUMNS, ORACLE_RIGHTS, Server, lsn
from tests.support.waiting import wait_until

CREATED = {
    "mssql": "bigint varchar(20) tinyint(1) smallint decimal(12,2) decimal(19,4) float double date varchar(27)"
    " datetime(3) varchar(27) datetime(6) char(8) longtext char(36) varbinary(30) varchar(9)",
    "oracle": "bigint varchar(20) decimal(12,2) decimal(38,0) decimal(65,30) float double datetime varchar(29)"
    " datetime(6) char(8) longtext varbinary(30) varchar(9)",
}


PIPELINE = {"name": "shop", "flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}
only_sql_server = pytest.mark.parametrize("server", ["mssql"], indirect=True)
only_oracle = pytest.mark.parametrize("server", ["oracle"], indirect=True)


@pytest.fixture(params=["mssql", "oracle"])
def server(request, monkeypatch):
    server = Server(request.param)
    for driver in (pymssql, oracledb):
        monkeypatch.setattr(driver, "connect", lambda **_: server)
    return server


def resolved(server, **fields):
    table = resolve_table(MirrorPipeline(**PIPELINE, tables=["T"]), 0, open_database(server.address))
    return mirror_of([table], **fields)


def report(position, *heartbeats):
    return JobReport(version=1, position=position, heartbeats=heartbeats)


def source_problems(server, **fields):
    return source_for(server.address).problems(resolved(server, **fields), open_database(server.address))


def writes(server):
    return [
        sql for sql in server.sent if not sql.startswith(("SELECT", "SET ", "ALTER SESSION", "EXEC sys.sp_cdc_help"))
    ]


def test_preflight_gives_the_statements_that_a_dba_must_run(server, target):
    def problems():
        with closing(open_target(address(target))) as writing:
            mirror = resolved(server, target_identity=writing.identity())
            return [p.fix for p in preflight(mirror, open_database(server.address), writing) if not p.warning]

    assert problems() == []
    server.is_prepared = False
    expected = {
        "mssql": [
            "USE [shop]; EXEC sys.sp_cdc_enable_db;",
            "sqlagent.enabled true",
            "EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'T', @role_name = NULL;",
            "CREATE TABLE [dbo].[flinkcdc_heartbeat]",
        ],
        "oracle": [
            f'GRANT {", ".join(ORACLE_RIGHTS)} TO "APP";',
            "ALTER DATABASE ARCHIVELOG;",
            "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;",
            'ALTER TABLE "APP"."T" ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS;',
        ],
    }
    for statement, fix in zip(expected[server.engine], problems(), strict=True):
        assert statement in fix


@only_sql_server
def test_preflight_names_the_rights_on_the_change_tables_and_the_scans(server):
    server.answers["is_cdc_enabled"] = [("shop", 15, True, False, False)]

    assert [problem.fix.partition("; ")[2] for problem in source_problems(server, heartbeat=False)] == [
        "GRANT SELECT ON SCHEMA::cdc TO [app];",
        "GRANT VIEW DATABASE STATE TO [app];",
    ]


@only_oracle
def test_preflight_refuses_what_logminer_would_miss(server, monkeypatch):
    monkeypatch.setitem(COLUMNS, "oracle", f"ID NUMBER 22 18 0, {'é' * 16} NUMBER 22 18 0")
    server.answers["v$database"] = [("ARCHIVELOG", "YES", "NO", 2)]

    rac, long_name = (problem.message for problem in source_problems(server))

    assert "RAC" in rac
    assert "`T` would not be mined" in long_name


@only_oracle
def test_a_pluggable_database_is_copied_from_itself_and_mined_in_its_container(server):
    pluggable = replace(server.address, port=1521, options={"container": "root", "schema": "SALES"})

    endpoint = source_for(pluggable).endpoint(resolved(server), pluggable, 0)

    assert endpoint.url == f"jdbc:oracle:thin:@//{HOST}:1521/shop"
    assert endpoint.log == {"url": f"jdbc:oracle:thin:@//{HOST}:1521/root", "schema": "SALES"}


@only_sql_server
def test_percent_signs_reach_sql_server_as_they_are_meant(server):
    database = open_database(server.address)

    database.rows("SELECT 1 WHERE 'a' LIKE '%sale%d'")
    database.execute("SELECT [100%%d], %s, %s", ["it's %s", 5])

    assert server.sent[-2:] == ["SELECT 1 WHERE 'a' LIKE '%sale%d'", "SELECT [100%d], N'it''s %s', 5"]


@only_sql_server
def test_a_job_starts_where_sql_server_captures_every_table(server):
    def position():
        return source_for(server.address).position(resolved(server), open_database(server.address))

    assert position() == "00000000000000000009"
    server.capture_start = lsn(26)
    assert position() == "0000000000000000001a"
    server.capture_start = None
    with pytest.raises(Refused, match="not yet capturing `T`"):
        position()


@only_oracle
def test_a_job_mines_oracle_from_before_the_oldest_open_transaction(server):
    def position():
        return source_for(server.address).position(resolved(server), open_database(server.address))

    assert position() == "99:100"
    server.answers["v$transaction"] = [("40",)]
    assert position() == "39:100"


@only_sql_server
def test_sql_server_has_caught_up_when_its_heartbeat_has_come_through(server):
    moment = source_for(server.address).moment(resolved(server), open_database(server.address))
    token = server.queries[-1].find(exp.National).name

    assert source_for(server.address).proves(resolved(server))
    assert not moment.is_passed(report(lsn(99).hex(), "another"))
    assert moment.is_passed(report(lsn(99).hex(), "another", token))
    moment.close()
    assert [(sql.split()[0], token in sql) for sql in writes(server)] == [("INSERT", True), ("DELETE", True)]


@only_sql_server
def test_without_heartbeats_a_wait_follows_sql_servers_next_scan_and_claims_no_proof(server):
    mirror, source, database = (
        resolved(server, heartbeat=False),
        source_for(server.address),
        open_database(server.address),
    )
    moment = source.moment(mirror, database)

    assert not moment.is_passed(report(lsn(9).hex()))
    server.answers = {"dm_cdc_log_scan_sessions": [(1,)], "SELECT sys.fn_cdc_get_max_lsn()": [(lsn(12),)]}
    assert [moment.is_passed(report(lsn(number).hex())) for number in (11, 12)] == [False, True]
    moment.close()
    assert (source.proves(mirror), source.ddl(mirror, database, 0), writes(server)) == (False, (), [])


@only_oracle
@pytest.mark.parametrize("heartbeat", [True, False])
def test_oracle_has_caught_up_when_the_job_has_passed_its_scn(server, heartbeat):
    moment = source_for(server.address).moment(resolved(server, heartbeat=heartbeat), open_database(server.address))

    assert source_for(server.address).proves(resolved(server, heartbeat=heartbeat))
    assert [moment.is_passed(report(position)) for position in ("99:99", "40:100")] == [False, True]
    assert ["LOCAL_TRANSACTION_ID" in sql for sql in writes(server)] == [True] * heartbeat


def test_a_column_of_any_type_can_be_the_key_that_a_copy_is_cut_by(server):
    source, table = source_for(server.address), resolved(server).tables[0]
    relation = open_database(server.address).relation("T")

    for column in table.columns:
        key = source.key_column(column)
        bound, value = (template.replace("{}", "'1'") for template in (key.at_bound, key.at_value))
        server.execute(
            f"SELECT {key.bound}, {source.select(column)} FROM {relation}"
            f" WHERE {key.quoted} > {bound} AND {key.quoted} = {value}"
        )
        named = {found.name for found in server.queries[-1].find_all(exp.Column)}
        assert {name for name in named if not name.startswith("BINARY_DOUBLE_")} == {column.name}
        assert bound != "'1'"


def test_an_interval_is_spelled_as_every_time_column_takes_it(server, target, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SOURCE", f"{server.engine}://app:pw@{HOST}/shop")
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", target.airflow_json)
    start, end = (datetime(2026, 1, day, 3, 4, 5, 678901, UTC) for day in (2, 3))
    context = {"data_interval_start": start, "data_interval_end": end}

    where = within_interval(MirrorPipeline(**PIPELINE, tables=["T"]), None, "SEEN", context)

    assert where == "SEEN >= '2026-01-02 03:04:05' AND SEEN < '2026-01-03 03:04:05'"
    opening = {"mssql": "SET DATEFORMAT ymd", "oracle": "NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS'"}[server.engine]
    session = source_for(server.address).endpoint(resolved(server), server.address, 0).session
    assert opening in server.sent[0]
    assert opening in session[0]


@pytest.fixture
def closed_door():
    """The port of a server that hangs up on everyone."""

    def hang_up():
        with suppress(OSError):
            while True:
                listener.accept()[0].close()

    with socket.create_server((HOST, 0)) as listener:
        Thread(target=hang_up, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def test_the_job_gets_as_far_as_the_real_driver_and_tells_no_password(
    server, target, flink_cluster, closed_door, tmp_path
):
    mirror, source = resolved(server, state_dir=tmp_path), source_for(server.address)
    door = replace(server.address, port=closed_door)

    with closing(Jobs(flink_cluster)) as jobs, closing(open_target(address(target))) as writing:
        assert mirror_jar.lacking(jobs.rest, [jar.need for jar in source.jars]) == []
        assert mirror_jar.try_out(
            jobs.rest, backfill_plan(mirror, door, writing, [Piece(table="T", condition="ID > 5")], readers=1)
        )
        create_tables(mirror, writing)
        start = source.position(mirror, open_database(server.address))
        job = jobs.submit(stream_plan(mirror, door, writing, 1000).but(start=start))
        failure = wait_until(lambda: jobs.failure(job), timeout=120, what="the job's failure")

    assert {"mssql": "com.microsoft.sqlserver.jdbc.", "oracle": "oracle.jdbc.driver."}[server.engine] in failure
    assert door.password not in failure


@pytest.mark.parametrize(("key", "full"), itertools.product([["ID"], ["CODE", "MADE"]], [False, True]))
def test_a_check_sends_sql_that_parses_with_short_lists_and_no_tuples(server, target, key, full):
    class Connections:
        def database(self, conn_id):
            return server.address if conn_id == "source" else address(target)

    server.key = key
    mirror = resolved(server)
    with closing(open_target(address(target))) as writing:
        writing.run_ddl(writing.creation(mirror.tables[0]))
    assert " ".join(row[1] for row in target.rows("DESCRIBE T")) == CREATED[server.engine]
    target.run(f"INSERT INTO T (ID, CODE, MADE) SELECT n, CONCAT('é''', n), '2026-01-01' FROM {numbers(target, 1001)}")
    pipeline = MirrorPipeline(**PIPELINE, tables=[{"name": "T", "check": {"totals": {"by": "SEEN", "sum": ["PRICE"]}}}])

    outcome = run_check(
        pipeline, Check(full=full), Connections(), stream=None, suspects={}, on_progress=lambda *_: None
    )

    assert outcome.result.tables[0].extra == 1001
    queries = {id(query): query for query in server.queries}.values()
    lists = [found for query in queries for found in query.find_all(exp.In)]
    assert all(len(found.expressions) <= 1000 and not isinstance(found.this, exp.Tuple) for found in lists)
    assert not any(group.expressions[0].is_number for query in queries for group in query.find_all(exp.Group))
