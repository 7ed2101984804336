import pytest

from sandbox.examples import cluster_json
from sandbox.flink import Flink
from sandbox.java import java_home
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    with Flink(tmp_path / "flink", few_rows=True, without_jars=["flink-sql-connector-mysql-cdc"]) as flink:
        yield flink.address


def test_a_cdc_file_goes_on_from_its_savepoint_and_other_tables_are_refused(examples, cluster):
    def printed(name):
        return (cluster.log_dir / "taskmanager.log").read_text().count(f", {name}], op=INSERT")

    examples.patch.setenv("JAVA_HOME", str(java_home()))
    examples.connect(flink=cluster_json(cluster, ["cdc-yaml"]))
    examples.edit("cdc/products.yaml", r"\.*.products", f"{examples.shop.name}.products")
    pipeline = examples["cdc_pipeline"]
    pipeline.deploy(checkpoint_interval=1)
    examples.shop.run("INSERT INTO products VALUES (4, 'rug')")
    wait_until(lambda: printed("rug"), what="a change")

    savepoint = pipeline.deploy().savepoint
    examples.shop.run("INSERT INTO products VALUES (5, 'vase')")
    wait_until(lambda: printed("vase"), what="a later change")

    assert (printed("kettle"), printed("rug"), pipeline.restored_from()) == (1, 1, savepoint)
    examples.edit("cdc/products.yaml", ".products", ".orders")
    assert "other data" in pipeline.plan().problems[0].message
    assert examples.shop.password.encode() not in examples.ledger.read_bytes()
