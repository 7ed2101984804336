"""SQL Server, Oracle and Elasticsearch, for which the tests have no server.

Flink plans their jobs with the real connectors, and sqlglot parses all the SQL that a check sends.
"""

import itertools
import re
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import oracledb
import pymssql
import pytest
import sqlglot
from sqlglot import exp

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.compare.check import run_check
from airflow_provider_flinkcdc.databases.engines import open_database
from airflow_provider_flinkcdc.databases.resolve import resolve_table
from airflow_provider_flinkcdc.jobs.connectors import missing_connectors
from airflow_provider_flinkcdc.jobs.feed import Piece
from airflow_provider_flinkcdc.jobs.markers import Markers
from airflow_provider_flinkcdc.jobs.mirror_scripts import batch_script, stream_script
from airflow_provider_flinkcdc.jobs.preflight import preflight
from airflow_provider_flinkcdc.jobs.systems import open_target, source_for
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.requests import Check
from tests.support.comparing import address, numbers
from tests.support.every_type import create_every
from tests.support.flink_jobs import gateway_of, mirror_of, mirrored

# The catalogs' rows, as their makers document them: a name, a type, a size, a precision and a scale.
COLUMNS = {
    "mssql": """ID bigint 8 19 0, CODE nvarchar 40 0 0, FLAG bit 1 1 0, TINY tinyint 1 3 0, PRICE decimal 9 12 2,
        CASH money 8 19 4, SINGLE real 4 24 0, TWICE float 8 53 0, BORN date 3 10 0, CLOCK time 5 16 7,
        SEEN datetime 8 23 3, FINE datetime2 8 27 7, MADE datetime2 8 26 6, PADDED char 8 0 0, STORY varchar -1 0 0,
        TOKEN uniqueidentifier 16 0 0, DATA varbinary 30 0 0""",
    "oracle": """ID NUMBER 22 18 0, CODE VARCHAR2 20 - -, PRICE NUMBER 22 12 2, WHOLE NUMBER 22 - 0, FREE NUMBER 22 - -,
        SINGLE BINARY_FLOAT 4 - -, TWICE BINARY_DOUBLE 8 - -, SEEN DATE 7 - -, FINE TIMESTAMP(9) 11 - 9,
        MADE TIMESTAMP(6) 11 - 6, PADDED CHAR 8 - -, STORY NVARCHAR2 2000 - -, DATA RAW 30 - -""",
}
CREATED = {
    "mssql": "bigint varchar(20) tinyint(1) smallint decimal(12,2) decimal(19,4) float double date varchar(27)"
    " datetime(3) varchar(27) datetime(6) char(8) longtext char(36) varbinary(30)",
    "oracle": "bigint varchar(20) decimal(12,2) decimal(38,0) decimal(65,30) float double datetime varchar(29)"
    " datetime(6) char(8) longtext varbinary(30)",
}


@lru_cache(32)
def parsed(sql, dialect):
    """A check sends the same long queries again for as long as rows differ."""
    return sqlglot.parse_one(sql, dialect=dialect)


class Server:
    """Stands where the driver connects. It has one empty table, T, and parses whatever it is sent."""

    def __init__(self, engine):
        self.engine, self.key, self.is_prepared = engine, ["ID"], True
        self.address = DatabaseAddress(
            conn_id="source", engine=engine, host="127.0.0.1", port=1, user="app", password="pw", database="shop"
        )
        self.dialect = {"mssql": "tsql", "oracle": "oracle"}[engine]
        self.queries, self._rows = [], iter(())
        self.rowcount = 0

    def execute(self, sql, params=None):
        if not sql.startswith(("ALTER SESSION", "EXEC sys.")):
            statement = parsed(re.sub(r"%s|:\d", "'text'", sql) if params else sql, self.dialect)
            assert not isinstance(statement, exp.Command), sql
            self.queries.append(statement)
        self._rows = iter(self._answer(sql, params or [""]))

    def _answer(self, sql, params):
        columns = [
            [None if word == "-" else int(word) if word.lstrip("-").isdigit() else word for word in column.split()]
            for column in COLUMNS[self.engine].split(",")
        ]
        listed, ready = ", ".join(f"[{column[0]}]" for column in columns), self.is_prepared
        ours = params[-1] in ("T", "[dbo].[T]")
        answers = {
            "FROM sys.columns": [(*column, column[0] not in self.key, None, 0, 0) for column in columns] * ours,
            "FROM all_tab_cols": [(*column, "NY"[column[0] not in self.key], "NO", None) for column in columns] * ours,
            "FROM sys.indexes": [(1, True, name) for name in self.key],
            "FROM all_constraints": [("PK", "P", name) for name in self.key],
            "SELECT name FROM sys.tables": [("T",)],
            "SELECT table_name FROM all_tables": [("T",)],
            "is_cdc_enabled": [("shop", 16, ready, ready)],
            "dm_server_services": [(4 if ready else 1,)],
            "sp_cdc_help": [("dbo", "T", *[None] * 10, datetime(2026, 1, 1), None, listed)],
            "'CON_ID'": [("APP", "0")],
            "session_privs": [(right,) for right in ORACLE_RIGHTS] * ready,
            "all_log_groups": [("T",)] * ready,
            "v$database": [("ARCHIVELOG", "YES", "NO") if ready else ("NOARCHIVELOG", "NO", "NO")],
            "family_guid": [("family", "shop")],
            "'DBID'": [("shop", "1", "shop")],
            "@@SERVERNAME": [("server", "shop", 1)],
            "sys.partitions": [(0,)],
            "SELECT MIN(": [(None, None)],
        }
        return next((rows for sign, rows in answers.items() if sign in sql), [])

    def fetchall(self):
        return list(self._rows)

    def fetchone(self):
        return next(self._rows, None)

    def cursor(self):
        return closing(self)

    def close(self):
        pass


ORACLE_RIGHTS = (
    "CREATE TABLE",
    "FLASHBACK ANY TABLE",
    "LOGMINING",
    "SELECT ANY TRANSACTION",
    "EXECUTE_CATALOG_ROLE",
    "SELECT_CATALOG_ROLE",
)
PIPELINE = {"name": "shop", "flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}


@pytest.fixture(params=["mssql", "oracle"])
def server(request, monkeypatch):
    server = Server(request.param)
    for driver in (pymssql, oracledb):
        monkeypatch.setattr(driver, "connect", lambda **_: server)
    return server


def resolved(server):
    table = resolve_table(MirrorPipeline(**PIPELINE, tables=["T"]), 0, open_database(server.address))
    return mirror_of([table])


def test_preflight_gives_the_statements_that_a_dba_must_run(server, target):
    def problems():
        with closing(open_target(address(target))) as writing:
            return [p.fix for p in preflight(resolved(server), open_database(server.address), writing) if not p.warning]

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


def test_the_real_connectors_plan_the_stream_and_the_backfill(server, target, flink_cluster):
    mirror, source = resolved(server), source_for(server.address)
    stream = stream_script(mirror, server.address, address(target), 1000)
    batch = batch_script(mirror, server.address, address(target), [Piece("T", "ID > 5")])

    with closing(gateway_of(flink_cluster)) as gateway:
        assert missing_connectors(gateway, source.jars) == []
        with gateway.session(stream) as session:
            assert session.explain().partition("Optimized Execution Plan")[2].count("TableSourceScan") == 1
        with gateway.session(batch) as session:
            assert "TableSourceScan" in session.explain()
            definition = session.execute("SHOW CREATE TABLE `0 for T`")[0][0]
    relation = definition.partition("'table-name' = '")[2].partition(" chosen'")[0].replace("''", "'")
    server.execute(f"SELECT * FROM {relation} chosen")
    assert len(server.queries[-1].find(exp.Subquery).selects) == len(mirror.tables[0].columns)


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
    markers = Markers(mirror, open_database(server.address))
    for step in (markers.write, markers.touch, markers.remove):
        step("token")

    assert outcome.result.tables[0].extra == 1001
    queries = {id(query): query for query in server.queries}.values()
    lists = [found for query in queries for found in query.find_all(exp.In)]
    assert all(len(found.expressions) <= 1000 and not isinstance(found.this, exp.Tuple) for found in lists)
    assert not any(group.expressions[0].is_number for query in queries for group in query.find_all(exp.Group))


def test_the_real_connector_plans_a_mirror_to_elasticsearch(source, flink_cluster):
    create_every(source)
    mirror = mirror_of([mirrored(source, "every")])
    search = replace(address(source), engine="elasticsearch")

    with closing(gateway_of(flink_cluster)) as gateway:
        assert missing_connectors(gateway, open_target(search).jars) == []
        for script in (
            stream_script(mirror, address(source), search, 1000),
            batch_script(mirror, address(source), search, [Piece("every", None)]),
        ):
            assert "'connector' = 'elasticsearch-7'" in " ".join(script.setup)
            with gateway.session(script) as session:
                assert "Sink(table=" in session.explain()
