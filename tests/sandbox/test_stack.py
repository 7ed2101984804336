"""The servers that the other tests rely on."""

from datetime import datetime

import psycopg
import pymysql
import pytest

from sandbox.flink import extra_gateway
from sandbox.server import local_session
from tests.support.stack import own_user
from tests.support.waiting import wait_until


def run_sql(cluster, *statements):
    """Run statements in one gateway session, and return the error of the first that fails, or None."""
    with local_session() as http:
        sessions = f"{cluster.gateway_url}/v1/sessions"
        session = f"{sessions}/{http.post(sessions, json={}, timeout=60).json()['sessionHandle']}"

        def error_of(statement):
            started = http.post(f"{session}/statements", json={"statement": statement}, timeout=60).json()
            url = f"{session}/operations/{started['operationHandle']}"
            wait_until(lambda: http.get(f"{url}/status", timeout=60).json()["status"] in ("FINISHED", "ERROR"))
            result = http.get(f"{url}/result/0", timeout=60)
            return None if result.ok else result.text

        try:
            return next(filter(None, map(error_of, statements)), None)
        finally:
            http.delete(session, timeout=60)


def cdc_table(database):
    return f"""
        CREATE TABLE changes (id INT, PRIMARY KEY (id) NOT ENFORCED) WITH (
            'connector' = 'mysql-cdc', 'hostname' = '{database.host}', 'port' = '{database.port}',
            'username' = '{database.user}', 'password' = '{database.password}', 'server-time-zone' = '+08:00',
            'database-name' = '{database.name}', 'table-name' = 'items', 'scan.startup.mode' = 'snapshot')"""


@pytest.mark.slow
def test_the_cluster_copies_a_table_with_the_installed_connectors(flink_cluster, source, target):
    source.run("CREATE TABLE items (id INT PRIMARY KEY); INSERT INTO items VALUES (1), (2)")
    target.run("CREATE TABLE items (id INT PRIMARY KEY)")
    sink = f"""
        CREATE TABLE mirror (id INT, PRIMARY KEY (id) NOT ENFORCED) WITH (
            'connector' = 'jdbc', 'url' = 'jdbc:mysql://{target.host}:{target.port}/{target.name}',
            'username' = '{target.user}', 'password' = '{target.password}', 'table-name' = 'items')"""
    to_the_end = ["SET 'table.dml-sync' = 'true'", "SET 'execution.checkpointing.interval' = '1s'"]

    with own_user(source) as login:
        error = run_sql(flink_cluster, *to_the_end, cdc_table(login), sink, "INSERT INTO mirror SELECT * FROM changes")

    assert error is None
    assert target.rows("SELECT id FROM items ORDER BY id") == [(1,), (2,)]


@pytest.mark.slow
def test_an_extra_gateway_can_lack_a_connector(flink_cluster, source, tmp_path):
    with extra_gateway(tmp_path, flink_cluster, without_jars=["flink-sql-connector-mysql-cdc"]) as gateway:
        assert run_sql(gateway.address, "SHOW JOBS") is None
        error = run_sql(gateway.address, cdc_table(source), "EXPLAIN SELECT * FROM changes")

    assert "Could not find any factory for identifier 'mysql-cdc'" in error


def test_mysql_logs_whole_rows_and_is_not_in_utc(source):
    settings = source.rows("SELECT @@log_bin, @@binlog_format, @@binlog_row_image, @@global.time_zone")

    assert settings == [(1, "ROW", "FULL", "+08:00")]


@pytest.mark.parametrize(
    ("engine", "epoch"), [("mysql", "FROM_UNIXTIME(%s)"), ("postgres", "to_timestamp(%s)::timestamp")]
)
def test_a_scratch_database_runs_scripts_in_utc(make_database, engine, epoch):
    database = make_database(engine)

    database.run("CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('100%');\n")

    assert database.rows(f"SELECT body, {epoch} FROM notes", [0]) == [("100%", datetime(1970, 1, 1))]


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_an_error_late_in_a_script_is_raised(make_database, engine):
    with pytest.raises((pymysql.MySQLError, psycopg.Error), match="missing"):
        make_database(engine).run("SELECT 1; SELECT * FROM missing")
