import pytest
import requests

from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Backfill
from sandbox.elasticsearch import Elasticsearch
from sandbox.lifetime import run_directory
from tests.support import beyond_sql
from tests.support.every_type import assert_exact_by_copy_log_and_backfill
from tests.support.examples import trading

pytestmark = pytest.mark.slow
cluster = beyond_sql.cluster


@pytest.fixture(params=["opensearch", "elasticsearch"])
def system(request):
    return request.param


@pytest.fixture
def ask(examples, system, shared_server):
    def ask(method, path, body=None):
        url = f"http://{server.host}:{server.port}/{examples.prefix}.{path}"
        reply = requests.request(method, url, json=body, auth=(server.user, server.password), timeout=30)
        reply.raise_for_status()
        return reply.json()

    server = shared_server(system)
    examples.connect(search=server.airflow_json_for(examples.prefix))
    return ask


def documents(ask, index):
    ask("POST", f"{index}/_refresh")
    return [hit["_source"] for hit in ask("GET", f"{index}/_search?size=1000")["hits"]["hits"]]


def test_indexes_are_redeployed_checked_backfilled_and_given_a_new_field(examples, ask):
    mirror, shop = examples["to_search"], examples.shop
    mirror.settings = {"on_new_column": "add"}
    with trading(shop):
        mirror.deploy()
        mirror.wait()
        shop.run("ALTER TABLE stock ADD shelf INT DEFAULT 4")
        mirror.deploy()
    assert mirror.verdicts() == {"products": (0, 0, 0), "stock": (0, 0, 0)}

    ask("DELETE", "products/_doc/1")
    ask("PUT", "products/_doc/2", {"id": 2, "name": "wrong"})
    ask("PUT", "products/_doc/77", {"id": 77, "name": "stale"})
    ask("PUT", "products/_doc/99", {"id": 99, "name": "out of range"})
    assert mirror.verdicts(tables=("products",), where="id < 90") == {"products": (1, 1, 1)}
    with trading(shop):
        mirror.run(Backfill(tables=("products",), where="id < 90"))
    mirror.wait()

    names = {document["id"]: document["name"] for document in documents(ask, "products")}
    assert names == dict(shop.rows("SELECT id, name FROM products")) | {99: "out of range"}
    stock = [(each["region"], each["product_id"], each["quantity"], each["shelf"]) for each in documents(ask, "stock")]
    assert sorted(stock) == sorted(shop.rows("SELECT * FROM stock"))


def test_keys_that_differ_only_in_where_they_are_divided_stay_two_documents(examples, ask):
    examples.shop.run("CREATE TABLE pairs (a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (a, b))")
    examples.shop.run("INSERT INTO pairs VALUES ('a_b', 'c'), ('a', 'b_c')")
    mirror = examples.mirror("mysql_shop", "search", ["pairs"])
    mirror.deploy()
    mirror.wait()

    assert len(documents(ask, "pairs")) == 2


def test_every_type_crosses_exactly(examples, ask):
    assert_exact_by_copy_log_and_backfill(examples.mirror("mysql_shop", "search", ["every"]), examples.shop)

    found = ask("GET", "every/_count", {"query": {"range": {"instant": {"gt": "2024-11-03T05:29:59Z"}}}})
    assert found["count"] == 2


@pytest.mark.parametrize("system", ["elasticsearch"])
def test_elasticsearch_8_is_refused_by_its_version(examples):
    with run_directory() as directory, Elasticsearch(directory / "elasticsearch", major=8) as server:
        examples.connect(search=server.address.airflow_json_for(examples.prefix))
        mirror = examples["to_search"]

        plan = mirror.plan()

        assert plan.action == "refuse"
        assert ["leads to Elasticsearch 8.17.0" in problem.message for problem in plan.problems] == [True]
        with pytest.raises(Refused, match=r"Elasticsearch 8\.17\.0"):
            mirror.deploy()
        assert mirror.live_jobs() == []
