"""The hooks, used alone."""

import json
import subprocess
import sys

import pytest

from airflow_provider_flinkcdc import FlinkCdcError
from airflow_provider_flinkcdc.hooks import FlinkCdcDatabaseHook, FlinkCdcRestHook, FlinkCdcSqlGatewayHook


@pytest.fixture
def connect(monkeypatch):
    def define(server, **changes):
        monkeypatch.setenv("AIRFLOW_CONN_IT", json.dumps(json.loads(server.airflow_json) | changes))
        return "it"

    return define


def test_the_rest_hook_reads_the_cluster(connect, flink_cluster):
    hook = FlinkCdcRestHook(connect(flink_cluster))

    assert hook.overview().version.startswith("1.20")
    assert hook.job("0" * 32) is None
    assert hook.test_connection()[0]


def test_the_connection_test_fails_for_a_gateway_that_does_not_work_and_needs_none(connect, flink_cluster):
    extra = {"gateway_url": flink_cluster.rest_url}
    works, message = FlinkCdcRestHook(connect(flink_cluster, extra=extra)).test_connection()

    assert not works
    assert "SQL Gateway fails" in message
    assert FlinkCdcRestHook(connect(flink_cluster, extra={})).test_connection()[0]


def test_the_gateway_hook_runs_statements_in_one_session(connect, flink_cluster):
    hook = FlinkCdcSqlGatewayHook(connect(flink_cluster))

    assert hook.run("CREATE TEMPORARY VIEW v AS SELECT 1", "SHOW VIEWS") == [("v",)]
    with pytest.raises(FlinkCdcError, match="nowhere"):
        hook.run("DESCRIBE nowhere")


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_the_database_hook_reads_either_engine(connect, make_database, engine):
    database = make_database(engine)
    database.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    hook = FlinkCdcDatabaseHook(connect(database))

    assert hook.rows("SELECT id FROM t WHERE id > %s", [1]) == [(2,)]
    assert hook.describe("t").primary_key == ("id",)
    assert hook.test_connection() == (True, "The database answers. Tables that its user can see: 1.")


def test_a_wrong_password_names_the_connection_and_not_the_password(connect, source):
    works, message = FlinkCdcDatabaseHook(connect(source, password="not-this-one")).test_connection()

    assert not works
    assert "connection it" in message
    assert "not-this-one" not in message


def test_reading_connections_does_not_import_airflow():
    script = "import sys, airflow_provider_flinkcdc.hooks.connections; sys.exit('airflow' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script], timeout=180).returncode == 0
