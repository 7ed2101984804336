"""A mirror's lineage where its target cannot be asked for a schema."""

import json

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.pipelines.mirror.lineage import mirror_lineage

COLUMNS = [Column(name=name, type="bigint", full_type="bigint") for name in ("id", "phone", "cost")]
PEOPLE = MirroredTable(
    source=Table(name="people", columns=COLUMNS),
    target="people",
    key=["id"],
    excluded=["cost"],
    renamed=[("phone", "digest")],
    hashed=["phone"],
)


def output(monkeypatch, target):
    monkeypatch.setenv("AIRFLOW_CONN_SOURCE", "mysql://db/shop")
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", json.dumps(target))
    ends = {f"{end}_conn_id": end for end in ("flink", "source", "target")}
    mirror = Mirror(name="shop", tables=[PEOPLE], checkpoint_dir="/", savepoint_dir="/", **ends)
    (found,) = mirror_lineage(mirror, AirflowConnections()).outputs
    return found


def test_a_topic_has_flinks_types(monkeypatch):
    topic = output(monkeypatch, {"conn_type": "kafka", "host": "broker"})

    assert topic.columns == {"id": "BIGINT", "digest": "STRING"}
    assert set(topic.ancestors) == set(topic.columns)


def test_a_target_that_refuses_the_login_costs_only_its_schema(monkeypatch, target):
    table = output(monkeypatch, json.loads(target.airflow_json) | {"password": "outdated"})

    assert (table.location.name, table.columns) == (f"{target.name}.people", {})
    assert set(table.ancestors) == {"id", "digest"}
