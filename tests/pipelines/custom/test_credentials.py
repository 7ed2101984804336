"""`'airflow.conn-id'`, and the options that take its place."""

import json
import re

import pytest

from airflow_provider_flinkcdc import FlinkCdcError
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript
from sandbox.certificates import sandbox_authority

LOGIN = {"username": "ann", "password": "it''s; -- ${X}"}


@pytest.fixture(autouse=True)
def connections(monkeypatch):
    shared = {"host": "db", "login": "ann", "password": "it's; -- ${X}", "schema": "shop"}
    for name, own in {
        "MY": {"conn_type": "mysql", "extra": {"flink_host": "inside", "flink_port": 13306}},
        "PG": {"conn_type": "postgres"},
        "TLS": {"conn_type": "postgres", "extra": {"ssl_ca": str(sandbox_authority().certificate)}},
    }.items():
        monkeypatch.setenv(f"AIRFLOW_CONN_{name}", json.dumps(shared | own))


def expanded(script):
    return UserScript.read(script, "a.sql", {}).with_credentials(AirflowConnections())


def table(options):
    return f"CREATE TABLE t (at TIMESTAMP(3) WITH LOCAL TIME ZONE)\nWITH ({options})"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (table("'connector'='jdbc', 'airflow.conn-id'='pg'"), {"url": "jdbc:postgresql://db:5432/shop"}),
        (
            table("'airflow.conn-id'='my', 'connector'='mysql-cdc'"),
            {"hostname": "inside", "port": "13306", "database-name": "shop"},
        ),
        (
            table("'connector'='postgres-cdc', 'airflow.conn-id'='tls'"),
            {"hostname": "db", "port": "5432", "database-name": "shop", "debezium.database.sslmode": "verify-full"},
        ),
        (
            "create catalog c with ('type'='jdbc', 'airflow.conn-id'='my')",
            {"base-url": "jdbc:mysql://inside:13306", "default-database": "shop"},
        ),
        (
            table("'connector'='mysql-cdc', 'port'='1', 'password'='old', 'airflow.conn-id'='my', 'username'='bob'"),
            {"hostname": "inside", "port": "1"},
        ),
    ],
)
def test_a_connection_becomes_the_connectors_own_options(script, expected):
    ready = expanded(script)
    options = re.findall(r"'([\w.-]+)'='((?:[^']|'')*)'", ready.statements[0].text)

    assert dict(options).items() >= (expected | LOGIN).items()
    assert len(options) == len(dict(options))
    assert "airflow" not in ready.statements[0].text
    assert [key for key, value in options if "${X}" in value] == ["password"]
    assert "${X}" not in repr(ready)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (table("'connector'='hbase', 'airflow.conn-id'='my'"), "a.sql:2: .* 'jdbc' or .* here it is 'hbase'"),
        (table("'airflow.conn-id'='my'") + " LIKE u", "here it is not given"),
        (table("'connector'='mysql-cdc', 'airflow.conn-id'='pg'"), "a.sql:2: .* mysql connection, and pg is postgres"),
        (table("'connector'='jdbc', 'airflow.conn_id'='my'"), "a.sql:2: The option is spelled 'airflow.conn-id'"),
        (table("'connector'='jdbc', 'airflow.conn-id'='my'\n'a'='b'"), "a.sql:3: .* with commas"),
        (table("'connector'='jdbc', 'airflow.conn-id'='my',"), "must end with"),
        ("INSERT INTO t /*+ OPTIONS('airflow.conn-id'='my') */ VALUES (1)", "belongs in the WITH clause"),
        ("CREATE CATALOG c WITH ('type'='jdbc', 'airflow.conn-id'='tls')", "cannot honour `ssl_ca`"),
        ("USE CATALOG hive;\n" + table("'connector'='jdbc', 'airflow.conn-id'='my'"), "a.sql:2: .* would store"),
    ],
)
def test_a_connection_that_cannot_be_used_there_is_refused(script, complaint):
    with pytest.raises(FlinkCdcError, match=complaint):
        expanded(script)
