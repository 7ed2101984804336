"""What every source's engine must do. It runs on MySQL and PostgreSQL, and on any server that a variable names.

FLINKCDC_TEST_MSSQL and FLINKCDC_TEST_ORACLE each hold a connection, as AIRFLOW_CONN_* would, that may create tables.
"""

import os
import uuid

import pytest

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.checks.check import run_check
from airflow_provider_flinkcdc.checks.repair import rewrite
from airflow_provider_flinkcdc.checks.sweep import sweep_step
from airflow_provider_flinkcdc.engines.registry import open_database, open_target
from airflow_provider_flinkcdc.engines.sql.resolve import resolve_table
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.requests import Check
from tests.support.comparing import counts

GIVEN = [engine for engine in ("mssql", "oracle") if os.environ.get(f"FLINKCDC_TEST_{engine.upper()}")]
MOMENT = {"mysql": "DATETIME(6)", "postgres": "TIMESTAMP(6)", "mssql": "DATETIME2(6)", "oracle": "TIMESTAMP(6)"}
ROWS = 1100


@pytest.fixture(params=["mysql", "postgres", *GIVEN])
def database(request, make_database, target, monkeypatch):
    given = os.environ.get(f"FLINKCDC_TEST_{request.param.upper()}")
    monkeypatch.setenv("AIRFLOW_CONN_SOURCE", given or make_database(request.param).airflow_json)
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", target.airflow_json)
    with open_database(AirflowConnections().database("source")) as opened:
        yield opened


@pytest.fixture(params=["id", "code, id"])
def table(request, database):
    name, engine = f"ANY_{uuid.uuid4().hex[:8]}".upper(), database.address.engine
    database.execute(
        f"CREATE TABLE {database.relation(name)} (id INTEGER NOT NULL, code VARCHAR(20) NOT NULL,"
        f" price DECIMAL(12, 3), made {MOMENT[engine]}, PRIMARY KEY ({request.param}))"
    )
    typed = "" if engine == "mssql" else "TIMESTAMP "
    for n in range(ROWS):
        made = f"{typed}'2026-01-01 10:00:00.{n:06}'" if n % 7 else "NULL"
        database.execute(f"INSERT INTO {database.relation(name)} VALUES ({n}, 'k''-{n % 9}', {n / 8}, {made})")
    yield name
    database.execute(f"DROP TABLE {database.relation(name)}")


def test_a_table_is_described_copied_sampled_hashed_and_swept(database, table, target):
    connections = {"flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}
    pipeline = MirrorPipeline(name="shop", tables=[table], **connections)

    def check(**options):
        outcome = run_check(
            pipeline, Check(**options), AirflowConnections(), stream=None, suspects={}, on_progress=lambda *_: None
        )
        return outcome.result.tables[0]

    described = resolve_table(pipeline, 0, database)
    assert table in database.table_names()
    assert [(c.name.lower(), c.nullable) for c in described.columns[1:3]] == [("code", False), ("price", True)]
    writing = open_target(AirflowConnections().database("target"))
    with writing.database as copy:
        writing.run_ddl(writing.creation(described))
        keys = [(f"k'-{n % 9}", str(n))[-len(described.key) :] for n in range(ROWS)]
        assert rewrite(database, copy, described, keys) == ROWS
        assert target.rows(f"SELECT CONCAT(price), CONCAT(made) FROM {table} WHERE id = 10") == [
            ("1.250", "2026-01-01 10:00:00.000010")
        ]
        assert [check(**how).verdict for how in ({"sample": 1001}, {"full": True})] == ["pass", "pass"]

        target.run(f"DELETE FROM {table} WHERE id = 1; UPDATE {table} SET price = price + 0.001 WHERE id = 2")
        target.run(f"INSERT INTO {table} (id, code) VALUES (-1, 'stale')")
        assert counts(check(full=True)) == (1, 1, 1)
        assert sweep_step(database, copy, described, None, None).deleted == 1
