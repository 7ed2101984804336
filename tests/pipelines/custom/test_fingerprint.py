"""What of a connection makes a custom job another one."""

import json

import pytest

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.custom import Custom, JarJob
from airflow_provider_flinkcdc.pipelines.custom.planner import fingerprint_of

PROGRAM = Custom(
    name="ticks",
    flink_conn_id="flink",
    checkpoint_dir="/checkpoints",
    savepoint_dir="/savepoints",
    job=JarJob(path="ticks.jar", sha256="0" * 64),
    conn_ids=("shop",),
)


@pytest.fixture
def fingerprint(monkeypatch):
    def of(conn_type, extra, password="sesame"):
        connection = {"conn_type": conn_type, "host": "db", "schema": "shop", "login": "app", "password": password}
        monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps(connection | {"extra": extra}))
        return fingerprint_of(PROGRAM, AirflowConnections())

    return of


@pytest.mark.parametrize(
    ("conn_type", "extra", "one", "other"),
    [
        ("postgres", "schema", "sales", "stock"),
        ("postgres", "sslmode", "require", "disable"),
        ("mysql", "flink_host", "inside", "outside"),
        ("mysql", "flink_port", 1, 2),
        ("oracle", "container", "one", "other"),
        ("kafka", "bootstrap.servers", "a:9092", "a:9092,b:9092"),
        ("kafka", "sasl.mechanism", "SCRAM-SHA-256", "SCRAM-SHA-512"),
        ("paimon", "s3.endpoint", "http://a", "http://b"),
    ],
)
def test_an_extra_that_is_added_or_changed_changes_the_fingerprint(fingerprint, conn_type, extra, one, other):
    assert len({fingerprint(conn_type, extras) for extras in ({}, {extra: one}, {extra: other})}) == 3


def test_no_secret_is_part_of_it_and_no_order_of_extras(fingerprint):
    assert fingerprint("postgres", {}, "one") == fingerprint("postgres", {}, "other")
    one = {"s3.secret-key": "one", "uri": "jdbc:mysql://db/lake?password=one", "a": "1", "b": "2"}
    other = {"s3.secret-key": "other", "uri": "jdbc:mysql://db/lake?password=other", "b": "2", "a": "1"}
    assert fingerprint("paimon", one) == fingerprint("paimon", other)


def test_without_extras_it_is_the_one_that_the_first_release_stored(fingerprint):
    assert fingerprint("postgres", {}) == "f42b1e8ea975951e58010085"
