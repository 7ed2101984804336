"""Jobs that this ledger did not start."""

import uuid
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Adopt
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient
from sandbox.examples import build_jar
from tests.support.examples import same_rows, trading
from tests.support.waiting import wait_until

SALES = "SELECT product_id, COUNT(*), SUM(price) FROM orders GROUP BY product_id"


def by_hand(example, name, hint=""):
    """The job of `sales.sql` as a person would type it, with nothing of the provider's settings."""
    shop, warehouse = example.source, example.target
    setup = (
        "CREATE TABLE orders (id INT, product_id INT, price DECIMAL(10, 2), PRIMARY KEY (id) NOT ENFORCED) WITH"
        f" ('connector' = 'mysql-cdc', 'hostname' = '{shop.host}', 'port' = '{shop.port}', 'username' = '{shop.user}',"
        f" 'password' = '{shop.password}', 'database-name' = '{shop.name}', 'table-name' = 'orders',"
        " 'server-time-zone' = 'UTC', 'jdbc.properties.sessionVariables' = 'time_zone%3D%27%2B00%3A00%27')",
        "CREATE TABLE sales (product_id INT, orders BIGINT, revenue DECIMAL(20, 2), PRIMARY KEY (product_id) NOT"
        f" ENFORCED) WITH ('connector' = 'jdbc', 'url' = 'jdbc:mysql://{warehouse.host}:{warehouse.port}/"
        f"{warehouse.name}', 'username' = '{warehouse.user}', 'password' = '{warehouse.password}',"
        " 'table-name' = 'sales')",
    )
    config, job_id = {"pipeline.name": name, "execution.checkpointing.interval": "1s"}, uuid.uuid4().hex
    insert = (
        f"INSERT INTO sales {hint} SELECT product_id, COUNT(*), SUM(price) FROM orders WHERE price >= 0"
        " GROUP BY product_id"
    )
    with (
        closing(SqlClient(example.cluster.address)) as client,
        client.session(Script(config=config, setup=setup, inserts=())) as session,
    ):
        session.start_job(insert, job_id)
    wait_until(lambda: warehouse.rows("SELECT * FROM sales") and example.cluster.job(job_id).steady, what="the job")
    return job_id


def test_a_refusal_does_not_show_a_password_in_the_jobs_hint(examples):
    sales = examples["sales"]
    by_hand(sales, sales.name, f"/*+ OPTIONS('password' = '{sales.target.password}') */")

    with pytest.raises(Refused, match="hints that are not shown") as refusal:
        sales.run(Adopt(pipeline=sales.declare()))

    assert sales.target.password not in str(refusal.value)


def test_a_job_started_by_hand_is_taken_over_with_its_state_and_another_script_is_refused(examples):
    sales = examples["sales"]
    job_id = by_hand(sales, sales.name)
    # Only a job that starts afresh would write this row again.
    examples.shop.run("INSERT INTO orders VALUES (900, 77, 5, '2026-01-01')")
    wait_until(lambda: examples.warehouse.rows("SELECT * FROM sales WHERE product_id = 77"), what="the stream")
    examples.warehouse.run("UPDATE sales SET orders = -1 WHERE product_id = 77")

    with pytest.raises(Refused, match="flinkcdc adopt"):
        sales.deploy()
    with pytest.raises(Refused, match=r"The job runs Calc.*0\).* where the declared one would run Calc.*5\)"):
        sales.run(Adopt(pipeline=sales.declare(variables={"LOWEST_PRICE": "5"})))
    assert sales.live_jobs() == [job_id]

    with trading(examples.shop):
        report = sales.run(Adopt(pipeline=sales.declare()))

    assert sales.live_jobs() == [report.job_id] != [job_id]
    assert sales.restored_from() == report.savepoint
    assert sales.verdicts() == {"sales": (0, 0, 1)}
    same_rows(
        examples.shop, examples.warehouse, f"{SALES} HAVING product_id < 77", "SELECT * FROM sales WHERE orders > 0"
    )
    assert [sales.run(Adopt(pipeline=sales.declare(), job_id=job_id)).changed, sales.deploy().changed] == [False] * 2
    other = examples["sales"]
    with pytest.raises(Refused, match=f"belongs to the pipeline {sales.name}"):
        other.run(Adopt(pipeline=other.declare(), job_id=report.job_id))
    with pytest.raises(Refused, match=f"no live jobs.*--job-id.*{report.job_id}"):
        other.run(Adopt(pipeline=other.declare()))


@pytest.mark.slow
def test_a_mirror_whose_ledger_was_lost_goes_on_where_it_was(examples):
    mirror = examples.mirror("mysql_shop", "mysql_warehouse", ["orders", "products"])
    mirror.settings = {"tables": mirror.declare().tables[:1]}
    mirror.deploy()
    mirror.wait()
    mirror.settings = {}
    mirror.deploy()
    mirror.wait()
    examples.warehouse.run("UPDATE orders SET price = 0 WHERE id = 1")
    for file in examples.ledger.parent.glob("ledger.db*"):
        file.unlink()

    mirror.settings = {"tables": mirror.declare().tables[:1]}
    with pytest.raises(Refused, match="only a job that the same declaration started"):
        mirror.run(Adopt(pipeline=mirror.declare()))
    mirror.settings = {}
    with trading(examples.shop):
        mirror.run(Adopt(pipeline=mirror.declare()))

    assert mirror.verdicts() == {"orders": (0, 0, 1), "products": (0, 0, 0)}
    assert len(mirror.live_jobs()) == 1


@pytest.mark.slow
def test_a_jar_goes_on_counting_after_it_is_adopted(examples, tmp_path):
    def runs():
        return examples.warehouse.rows("SELECT MIN(n), MAX(n) FROM ticks GROUP BY run ORDER BY 1")

    build_jar(examples.folder / "java/Ticks.java", tmp_path)
    ticks = examples["ticks"]
    ticks.deploy()
    for file in examples.ledger.parent.glob("ledger.db*"):
        file.unlink()

    ticks.run(Adopt(pipeline=ticks.declare()))

    first, second = wait_until(lambda: len(runs()) == 2 and runs(), what="two runs")
    assert second[0] == first[1] + 1
