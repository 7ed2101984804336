import pytest

from airflow_provider_flinkcdc.model.requests import Backfill
from sandbox.flink import Flink
from sandbox.hive import HiveMetastore
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

READING = """
CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '${HIVE_CONF}');
CREATE TABLE labels (id INT, label STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'labels');
INSERT INTO labels SELECT id, page
FROM hive.`default`.visits
/*+ OPTIONS('streaming-source.enable' = 'true', 'streaming-source.monitor-interval' = '1s') */;
"""


@pytest.fixture
def cluster(tmp_path):
    with HiveMetastore(tmp_path / "hive"), Flink(tmp_path / "flink", few_rows=True, systems=["hive"]) as flink:
        yield flink.address


def test_a_hive_table_is_filled_has_a_partition_overwritten_and_feeds_another_pipeline(examples, tmp_path):
    table = tmp_path / "hive/warehouse/visits"

    def stored():
        files = (file for file in table.glob("*/*") if file.name[0] not in "._")
        return sorted(
            (file.parent.name[-1], line.split("\x01")[0]) for file in files for line in file.read_text().split()
        )

    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.csv").write_text("1,/,2026-01-01\n2,/lamp,2026-01-02\n")
    variables = {"FOLDER": str(tmp_path), "HIVE_CONF": str(tmp_path / "hive")}
    pipeline = examples["to_hive"]
    pipeline.deploy(variables=variables, checkpoint_interval=1)
    wait_until(lambda: stored() == [("1", "1"), ("2", "2")], what="the first rows")
    for day in table.glob("seen_on=*"):
        (day / "damage").write_text("66\x01/wrong\n")

    pipeline.run(Backfill(variables={"DAY": "2026-01-01"}))

    assert stored() == [("1", "1"), ("2", "2"), ("2", "66")]
    assert len(pipeline.live_jobs()) == 1
    examples.script(READING, variables=variables).deploy()
    wait_until(lambda: len(examples.warehouse.rows("SELECT * FROM labels")) == 3, what="the table's rows")
