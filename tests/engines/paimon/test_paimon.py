from contextlib import closing

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.requests import Backfill, Resync, Stop
from sandbox.examples import lake_json
from tests.support.every_type import assert_exact_by_copy_log_and_backfill
from tests.support.examples import trading
from tests.support.flink_jobs import gateway_of
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(shared_server):
    return shared_server("flink_for_systems")


@pytest.fixture
def lake(examples, cluster, tmp_path):
    examples.connect(lake=lake_json(tmp_path / "lake", "shop"))
    with closing(gateway_of(cluster)) as gateway, gateway.session() as session:
        session.execute(
            f"CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '{tmp_path}/lake', 'cache-enabled' = 'false')"
        )
        yield lambda sql: session.execute(sql, {"execution.runtime-mode": "batch", "table.dml-sync": "true"})


def test_a_partition_is_overwritten_with_the_stream_stopped_and_the_others_are_left(examples, lake):
    def stock():
        return sorted(lake("SELECT * FROM lake.shop.stock"))

    mirror, shop = examples["to_paimon"], examples.shop
    with trading(shop):
        mirror.deploy()
        mirror.wait()
        mirror.deploy(restart=True)
    assert mirror.verdicts() == {"stock": (0, 0, 0)}

    mirror.run(Stop())
    lake("INSERT INTO lake.shop.stock VALUES ('eu', 7, 7), ('eu', 2, -1), ('us', 8, 8), ('mars', 1, 1)")
    mirror.deploy()
    assert mirror.verdicts() == {"stock": (0, 3, 1)}
    with pytest.raises(DeclarationError, match="overwritten by whole partitions"):
        mirror.run(Backfill(where="quantity > 5"))
    with trading(shop):
        mirror.run(Backfill(where="region = 'eu'"))
    mirror.wait()
    assert stock() == sorted([*shop.rows("SELECT * FROM stock"), ("us", 8, 8), ("mars", 1, 1)])

    mirror.run(Resync(pipeline=mirror.declare()))
    assert stock() == sorted(shop.rows("SELECT * FROM stock"))
    assert lake("SELECT 1 FROM lake.shop.`stock$snapshots` WHERE changelog_record_count > 0")
    assert len(mirror.live_jobs()) == 1


def test_two_streams_each_fill_their_own_columns(examples, lake):
    def facts():
        return sorted(lake("SELECT * FROM lake.`default`.order_facts"))

    pipeline = examples["partial_updates"]
    pipeline.deploy(checkpoint_interval=1)
    wait_until(lambda: facts() == [(1, 24.5, "Porto"), (2, 24.5, None), (3, 61, "Osaka")], what="the snapshots")
    pipeline.deploy(checkpoint_interval=2)
    examples.shop.run("UPDATE orders SET price = 1 WHERE id = 1; INSERT INTO shipments VALUES (3, 2, 'Lima')")

    wait_until(lambda: facts() == [(1, 1, "Porto"), (2, 24.5, "Lima"), (3, 61, "Osaka")], what="the changes")


def test_every_type_crosses_exactly(examples, lake):
    assert_exact_by_copy_log_and_backfill(examples.mirror("mysql_shop", "lake", ["every"]), examples.shop)

    assert lake("SELECT CAST(gap AS STRING) FROM lake.shop.`every` WHERE id = 10") == [("2024-03-10 02:30:00.123450",)]
