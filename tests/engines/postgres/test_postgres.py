import time

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, OperationFailed
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Retire, Stop
from sandbox.examples import SHOP
from tests.support.every_type import assert_exact_by_copy_log_and_backfill
from tests.support.examples import same_rows, trading
from tests.support.waiting import wait_until

ORDERS = "SELECT id, product_id, price, placed_on FROM orders"


@pytest.fixture
def postgres(examples, make_database):
    database = make_database("postgres")
    examples.connect(postgres_shop=database.airflow_json, postgres_warehouse=database.airflow_json)
    return database


def slots(database, what="slot_name"):
    return database.rows(f"SELECT {what} FROM pg_replication_slots WHERE database = current_database()")


def test_a_slot_is_made_reported_guarded_and_dropped(examples, postgres):
    def assert_converged():
        mirror.wait()
        same_rows(postgres, examples.warehouse, ORDERS)
        assert len(mirror.live_jobs()) == len(slots(postgres)) == 1

    postgres.run(SHOP)
    mirror = examples["from_postgres"]
    mirror.settings = {"checkpoint_interval": 1}
    with trading(postgres):
        mirror.deploy()
        mirror.wait()
        mirror.deploy(parallelism=2)
        mirror.cancel_jobs()
        mirror.run(Reconcile())
    assert_converged()

    mirror.run(Stop())
    postgres.run("INSERT INTO orders SELECT n, 1, 1, '2026-03-01' FROM generate_series(100, 1100) n")
    postgres.run("DELETE FROM orders WHERE id = 1")
    assert mirror.status().held_log_bytes > 100_000
    slots(postgres, "pg_replication_slot_advance(slot_name, pg_current_wal_lsn())")
    with pytest.raises(OperationFailed, match=r"slot flinkcdc_shop_\w+ does not hold.*passed that point.*resync"):
        mirror.deploy()
    assert not mirror.live_jobs()
    mirror.run(Resync(pipeline=mirror.declare()))
    assert_converged()
    wait_until(lambda: postgres.run("CHECKPOINT") or mirror.status().held_log_bytes < 100_000, what="the WAL to go")

    assert "are dropped" in mirror.run(Retire()).message
    assert (slots(postgres), postgres.rows("SELECT 1 FROM pg_publication"), mirror.live_jobs()) == ([], [], [])
    assert mirror.status().phase == "retired"
    same_rows(postgres, examples.warehouse, ORDERS)
    assert mirror.plan().action == "start"


def test_a_deferrable_key_is_refused(examples, postgres):
    postgres.run("CREATE TABLE odd (id int PRIMARY KEY DEFERRABLE)")

    (problem,) = examples.mirror("postgres_shop", "mysql_warehouse", ["odd"]).plan().problems

    assert "is deferrable" in problem.message


@pytest.mark.slow
def test_a_table_that_is_swapped_for_another_is_not_caught_up_until_a_deploy_has_copied_it(examples, postgres):
    postgres.run(SHOP)
    mirror = examples.mirror("postgres_shop", "mysql_warehouse", ["products"])
    mirror.deploy()
    mirror.wait()
    postgres.run("""
        CREATE TABLE next (LIKE products INCLUDING ALL);
        INSERT INTO next VALUES (1, 'new'), (7, 'rug'); DROP TABLE products; ALTER TABLE next RENAME TO products
    """)

    with pytest.raises(NotCaughtUp, match="`products` has been replaced"):
        mirror.wait()
    mirror.deploy()
    postgres.run("INSERT INTO products VALUES (8, 'vase')")
    mirror.wait()

    same_rows(postgres, examples.warehouse, "SELECT id, name FROM products")


@pytest.mark.slow
def test_a_scripts_slot_is_reported_guarded_and_dropped(examples, postgres):
    postgres.run(SHOP)
    pipeline = examples.script(f"""
        CREATE TABLE products (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED) WITH (
            'connector' = 'postgres-cdc', 'airflow.conn-id' = 'postgres_shop', 'table-name' = 'products',
            'slot.name' = '{examples.prefix}', 'decoding.plugin.name' = 'pgoutput',
            'scan.incremental.snapshot.enabled' = 'true');
        CREATE TABLE labels (id INT, label STRING, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'labels');
        INSERT INTO labels SELECT * FROM products
    """)
    pipeline.deploy()
    wait_until(lambda: examples.warehouse.rows("SELECT 1 FROM labels"), what="the snapshot")
    pipeline.run(Stop())
    postgres.run("INSERT INTO products VALUES (8, 'vase')")
    assert pipeline.status().held_log_bytes > 0

    slots(postgres, "pg_drop_replication_slot(slot_name)")
    with pytest.raises(OperationFailed, match=r"it has been dropped.*resync"):
        pipeline.deploy()
    pipeline.run(Resync(pipeline=pipeline.declare()))
    wait_until(lambda: examples.warehouse.rows("SELECT 1 FROM labels WHERE id = 8"), what="the row")

    pipeline.run(Retire())
    assert slots(postgres) == []


@pytest.mark.slow
def test_a_whole_mysql_database_is_mirrored_altered_and_backfilled_in_postgres(examples, postgres):
    examples.shop.run(
        "CREATE TABLE `group` (`order` INT PRIMARY KEY, Note VARCHAR(4)); INSERT INTO `group` VALUES (1, 'a')"
    )
    mirror = examples["to_postgres"]
    mirror.settings = {"on_new_column": "add"}
    with trading(examples.shop):
        mirror.deploy()
        mirror.wait()
        examples.shop.run("ALTER TABLE `group` MODIFY Note VARCHAR(9), ADD `user` INT DEFAULT 3")
        examples.shop.run("CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)")
        assert {drift.kind for drift in mirror.status().drift} == {"added", "widened", "table added"}
        mirror.deploy()
        examples.shop.run("INSERT INTO `group` VALUES (2, 'longer', 4)")
        postgres.run("DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (99, 1, 1, '2026-01-01')")
        mirror.run(Backfill(tables=("orders",), where="placed_on < '2026-01-02'"))
    mirror.wait()

    same_rows(examples.shop, postgres, ORDERS)
    assert sorted(postgres.rows('SELECT "order", "Note", "user" FROM "group"')) == [(1, "a", 3), (2, "longer", 4)]
    assert postgres.rows("SELECT * FROM later") == [(1,)]
    assert set(mirror.verdicts(tables=("*",)).values()) == {(0, 0, 0)}


@pytest.mark.parametrize(
    ("reading", "writing"),
    [("postgres", "mysql"), ("mysql", "postgres"), pytest.param("postgres", "postgres", marks=pytest.mark.slow)],
)
def test_every_type_crosses_exactly(examples, make_database, reading, writing):
    source, target = make_database(reading), make_database(writing)
    examples.connect(one=source.airflow_json, other=target.airflow_json)

    assert_exact_by_copy_log_and_backfill(examples.mirror("one", "other", ["every"]), source)

    assert target.rows("SELECT CONCAT(gap), CONCAT(price), words FROM every WHERE id = 10")[0] in [
        (f"2024-03-10 02:30:00.{fraction}", "12345678901234567890.0123456780", "é '😀' ")
        for fraction in ("12345", "123450")
    ]


@pytest.mark.slow
def test_a_range_of_instants_is_read_in_utc_and_at_the_asked_rate_and_text_keys_lose_no_change(examples, postgres):
    postgres.run("""
        CREATE TABLE events (id uuid PRIMARY KEY, at timestamptz, label text, tags int[]);
        INSERT INTO events SELECT md5(n::text)::uuid, '2025-03-29 00:00+00'::timestamptz + n * interval '5 s', 'right'
        FROM generate_series(0, 3 * 17280 - 1) n
    """)
    mirror = examples.mirror("postgres_shop", "mysql_warehouse", [MirrorTable("events", exclude_columns=["tags"])])
    mirror.deploy()
    postgres.run("DELETE FROM events WHERE id::text LIKE '%00' AND at < '2025-03-30'")
    assert mirror.verdicts() == {"events": (0, 0, 0)}
    examples.warehouse.run("UPDATE events SET label = 'wrong'")

    started = time.monotonic()
    mirror.run(Backfill(where="CAST(at AS DATE) = '2025-03-30' AND at < '2025-03-30 02:00'", max_rows_per_second=150))

    assert time.monotonic() - started > 1440 / 150 * 0.7
    fixed = examples.warehouse.rows("SELECT CONCAT(MIN(at)), COUNT(*) FROM events WHERE label = 'right'")
    assert fixed == [("2025-03-30 00:00:00.000000", 1440)]
