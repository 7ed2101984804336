"""A declaration moves from one runtime to another by its `flink_conn_id`."""

from contextlib import ExitStack

import pytest

from airflow_provider_flinkcdc.model.requests import Reconcile
from tests.support.examples import same_rows, trading
from tests.support.mirror import create_items, writing
from tests.support.sites import opened_site
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow
JOURNEY = ("kubernetes", "yarn", "flink")


@pytest.fixture
def sites(shared_server, tmp_path):
    with ExitStack() as opened:
        yield {
            name: opened.enter_context(opened_site(name, shared_server, tmp_path / name, name)) for name in JOURNEY[:2]
        }


def move(pipeline, sites, conn_id):
    report = pipeline.deploy(flink_conn_id=conn_id)
    for name, site in sites.items():
        site.assert_holds(*[report.job_id] * (name == conn_id))
    assert pipeline.live_jobs() == [report.job_id] * (conn_id == "flink")
    assert report.savepoint


def test_a_mirror_takes_its_state_along(mirror, sites, source, target):
    create_items(source)
    mirror.deploy()
    mirror.wait()
    # A job that began anew would copy it again.
    target.run("UPDATE items SET label = 'kept' WHERE id = 200")

    with writing(source, keys=150, per_second=10):
        for conn_id in JOURNEY:
            move(mirror, sites, conn_id)

    mirror.wait()
    assert target.rows("SELECT label FROM items WHERE id = 200") == [("kept",)]
    source.run("UPDATE items SET amount = 0 WHERE id = 200")
    mirror.assert_converged()


def test_sums_that_began_behind_a_gateway_go_on_without_one(examples, sites):
    sales, sums = examples["sales"], "SELECT product_id, COUNT(*), SUM(price) FROM orders GROUP BY product_id"
    with trading(examples.shop):
        sales.deploy()
        for conn_id in JOURNEY:
            move(sales, sites, conn_id)

    wait_until(
        lambda: {*examples.shop.rows(sums)} == {*examples.warehouse.rows("SELECT * FROM sales")}, what="the sums"
    )


@pytest.mark.parametrize("name", JOURNEY[:2])
def test_the_example_runs(examples, shared_server, tmp_path, name):
    with opened_site(name, shared_server, tmp_path / name, f"flink_on_{name}"):
        example = examples[f"on_{name}"]
        example.deploy()
        example.wait()

        same_rows(examples.shop, examples.warehouse, "SELECT * FROM orders", f"SELECT * FROM orders_by_{name}")


def test_a_cluster_that_would_not_go_after_a_move_is_removed_later(mirror, shared_server, source, tmp_path):
    create_items(source)
    with opened_site("kubernetes", shared_server, tmp_path / "site", "kubernetes") as site:
        left = mirror.deploy(flink_conn_id="kubernetes").job_id
        grant = site.without_right("flinkcdc", "flinkdeployments", "delete")

        assert any(f"{left}, which has ended, was not removed" in each for each in mirror.deploy().warnings)
        site.assert_holds(left)
        grant()

        assert mirror.run(Reconcile()).changed
        site.assert_holds()
        assert not mirror.run(Reconcile()).changed
        mirror.assert_converged()
