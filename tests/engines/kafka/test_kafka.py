import json
from contextlib import closing
from decimal import Decimal

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from airflow_provider_flinkcdc.model.requests import Backfill
from tests.support.every_type import assert_exact_by_copy_log_and_backfill
from tests.support.examples import same_rows, trading


class Topics:
    def __init__(self, server, prefix):
        self._config, self._prefix = {"bootstrap.servers": f"{server.host}:{server.port}"}, prefix

    def latest(self, table):
        """Each key's last value."""
        topic, values = f"{self._prefix}.{table}", {}
        with closing(Consumer(self._config | {"group.id": "test", "enable.partition.eof": True})) as consumer:
            unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
            while unread:
                message = consumer.poll(30)
                if message.error():
                    unread.discard(message.partition())
                else:
                    values[json.loads(message.key())["id"]] = json.loads(message.value() or "null", parse_float=Decimal)
        return values

    def write(self, table, key, value):
        # Java's own way to choose the partition.
        producer = Producer(self._config | {"partitioner": "murmur2"})
        producer.produce(f"{self._prefix}.{table}", value and json.dumps(value), f'{{"id":{key}}}')
        assert producer.flush(30) == 0


@pytest.fixture
def topics(examples, shared_server):
    examples.connect(kafka=shared_server("kafka").airflow_json_for(examples.prefix))
    return Topics(shared_server("kafka"), examples.prefix)


def test_both_formats_are_redeployed_checked_and_backfilled_and_feed_a_join(examples, topics):
    mirror, join, shop = examples["to_kafka"], examples["from_kafka"], examples.shop
    with trading(shop):
        mirror.deploy()
        join.deploy(variables={"PREFIX": examples.prefix})
        mirror.deploy(parallelism=2)
    assert mirror.verdicts() == {"products": (0, 0, 0), "orders": (0, 0, 0)}

    topics.write("products", 1, None)
    topics.write("products", 2, {"id": 2, "name": "wrong"})
    topics.write("products", 77, {"id": 77, "name": "stale"})
    topics.write("orders", 77, {"op": "c", "after": {"id": 77, "product_id": 3, "price": 1, "placed_on": "2026-01-01"}})
    assert mirror.verdicts(full=False) == {"products": (1, 1, 1), "orders": (0, 1, 0)}
    # MySQL ignores the letter case here, so the topic's copy must.
    assert mirror.verdicts(tables=("products",), where="name = 'STALE'") == {"products": (0, 1, 0)}
    with trading(shop):
        mirror.run(Backfill())
    mirror.wait()

    names = {key: row["name"] for key, row in topics.latest("products").items() if row}
    prices = {key: event["after"]["price"] for key, event in topics.latest("orders").items() if event["op"] != "d"}
    assert (names, prices) == (
        dict(shop.rows("SELECT id, name FROM products")),
        dict(shop.rows("SELECT id, price FROM orders")),
    )
    join.wait()
    (check,) = join.declare().checks
    same_rows(shop, examples.warehouse, check.source_query, check.target_query)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_every_type_crosses_exactly(examples, topics, make_database, engine):
    examples.connect(one=(source := make_database(engine)).airflow_json)

    assert_exact_by_copy_log_and_backfill(examples.mirror("one", "kafka", ["every"]), source)

    row = topics.latest("every")[10]
    assert (row["price"], row["instant"]) == (Decimal("12345678901234567890.012345678"), "2024-11-03 05:30:00.000001Z")
