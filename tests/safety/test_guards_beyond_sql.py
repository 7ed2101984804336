"""Consent, misplaced rows and original values, where the target is no SQL database or the job is the user's own."""

import pytest
from confluent_kafka.admin import AdminClient

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Resync, Stop
from sandbox.examples import lake_json
from tests.engines.kafka.test_kafka import Topics

pytestmark = pytest.mark.slow


def test_kafka(examples, shared_server):
    server, shop = shared_server("kafka"), examples.shop
    examples.connect(kafka=server.airflow_json_for(examples.prefix))
    mirror, topics = examples.mirror("mysql_shop", "kafka", ["products"]), Topics(server, examples.prefix)

    def names():
        return {key: row["name"] for key, row in topics.latest("products").items() if row}

    mirror.deploy()
    mirror.wait()
    right = names()
    topics.write("products", 2, {"id": 2, "name": "wrong"})
    topics.write("products", 77, {"id": 77, "name": "wrong"})
    mirror.run(Backfill(where="name = 'wrong'"))
    assert names() == right == dict(shop.rows("SELECT id, name FROM products"))

    shop.run("SET sql_log_bin = 0; CREATE TABLE kept SELECT * FROM products; DELETE FROM products")
    with pytest.raises(OperationFailed, match="3 of the 3 rows of `products`"):
        mirror.run(Backfill())
    assert names() == right
    shop.run("SET sql_log_bin = 0; INSERT INTO products SELECT * FROM kept")

    mirror.settings = {"tables": (MirrorTable("products", mask_columns={"name": "***"}),)}
    with pytest.raises(Refused, match="holds original values in `name`"):
        mirror.deploy()
    mirror.run(Stop())
    admin, topic = AdminClient({"bootstrap.servers": f"{server.host}:{server.port}"}), f"{examples.prefix}.products"
    admin.delete_topics([topic])[topic].result()
    mirror.deploy()
    mirror.wait()
    assert names() == dict.fromkeys(right, "***")
    assert not mirror.deploy().changed


def test_the_sweep_of_a_scripts_table(examples):
    sales, warehouse = examples["sales"], examples.warehouse
    sales.deploy()
    warehouse.run("INSERT INTO sales VALUES " + ", ".join(f"({key}, 1, 1)" for key in range(100, 300)))

    with pytest.raises(OperationFailed, match=r"200 of the 20\d rows of `sales`.*`--allow-deletes 200`"):
        sales.run(Resync(pipeline=sales.declare()))
    assert warehouse.rows("SELECT COUNT(*) FROM sales WHERE product_id >= 100") == [(200,)]

    sales.run(Resync(pipeline=sales.declare(), allow_deletes=200))
    assert sales.verdicts() == {"sales": (0, 0, 0)}


class TestPaimon:
    @pytest.fixture
    def cluster(self, shared_server):
        return shared_server("flink_for_systems")

    def test_an_overwrite_is_a_delete_too(self, examples, tmp_path):
        examples.connect(lake=lake_json(tmp_path / "lake", "shop"))
        mirror = examples["to_paimon"]
        with pytest.raises(DeclarationError, match="`existing_rows` cannot be `keep`"):
            mirror.deploy(existing_rows="keep")
        mirror.deploy()
        mirror.wait()
        ((rows,),) = examples.shop.rows("SELECT COUNT(*) FROM stock")
        examples.shop.run("SET sql_log_bin = 0; DELETE FROM stock")

        with pytest.raises(OperationFailed, match=f"{rows} of the {rows} rows of `stock`"):
            mirror.run(Backfill())
        assert mirror.verdicts() == {"stock": (0, rows, 0)}

        mirror.run(Backfill(allow_deletes=rows))
        assert mirror.verdicts() == {"stock": (0, 0, 0)}
