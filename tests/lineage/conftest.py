"""A mirror on the real servers, with shards, and with columns that are excluded, renamed, hashed and masked."""

import json
import uuid
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from airflow_provider_flinkcdc import load_pipelines
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from tests.operators.conftest import run_dag  # noqa: F401
from tests.support.stack import ScratchDatabase, own_user, scratch_database

TABLES = [
    {"name": "orders", "exclude_columns": ["cost"]},
    {
        "name": "people",
        "target": "dim people",
        "rename_columns": {"id": "person", "email": "email_hash"},
        "hash_columns": ["email"],
        "mask_columns": {"phone": "guava5"},
    },
    {"match": r"log_\d", "target": "logs"},
]


@dataclass
class Shop:
    name: str
    file: Path
    source: ScratchDatabase
    target: ScratchDatabase
    connections: dict[str, str]
    """Their password holds `kiwi7` and `mango9`."""

    @property
    def pipeline(self):
        return load_pipelines(self.file)[0]

    @property
    def namespace(self):
        return f"mysql://{self.target.host}:{self.target.port}"

    def uri(self, table):
        return f"{self.namespace}/{self.target.name}/{table}"


@pytest.fixture(scope="module")
def shop(mysql_server, flink_cluster, tmp_path_factory):
    """Not deployed yet."""
    name, folder, password = f"lineage_{uuid.uuid4().hex[:8]}", tmp_path_factory.mktemp("shop"), "kiwi7'; --mango9"
    with ExitStack() as stack:
        source, target, ledger = (stack.enter_context(scratch_database(mysql_server)) for _ in range(3))
        login = stack.enter_context(own_user(source, password))
        source.run("""
            CREATE TABLE orders (id INT PRIMARY KEY, total DECIMAL(10, 2), cost INT);
            CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE, email VARCHAR(40), phone BIGINT);
            CREATE TABLE log_1 (id INT PRIMARY KEY); CREATE TABLE log_2 LIKE log_1;
            INSERT INTO orders VALUES (1, 10, 1), (2, 20, 2); INSERT INTO people VALUES (1, 'papaya3', 'a@b', 5);
            INSERT INTO log_1 VALUES (1); INSERT INTO log_2 VALUES (1), (2)
        """)
        target.run("CREATE TABLE orders (ID BIGINT PRIMARY KEY, total DECIMAL(12, 2), remark TEXT)")
        databases = {"source": source, "target": target, "flinkcdc_ledger": ledger}
        connections = {conn_id: login.airflow_json_for(database.name) for conn_id, database in databases.items()}
        connections["flink"] = json.dumps(json.loads(flink_cluster.airflow_json) | {"login": "a", "password": password})
        connections["pepper"] = json.dumps({"conn_type": "generic", "password": password})
        ends = {f"{end}_conn_id": end for end in ("flink", "source", "target")} | {"hash_key_conn_id": "pepper"}
        (folder / "shop.yaml").write_text(yaml.safe_dump({"name": name, "tables": TABLES, **ends}))
        yield Shop(name, folder / "shop.yaml", source, target, connections)
        with closing(RestClient(ClusterAddress(conn_id="flink", rest_url=flink_cluster.rest_url))) as cluster:
            for job in cluster.jobs():
                if job.name.startswith(name) and job.is_alive:
                    cluster.cancel(job.id)
