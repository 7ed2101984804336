import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Rollback, Stop
from tests.support.examples import same_rows, trading
from tests.support.stack import own_user
from tests.support.waiting import wait_until


def assert_as_its_check_says(example):
    (check,) = example.declare().checks
    example.wait()
    same_rows(example.source, example.target, check.source_query, check.target_query)
    assert len(example.live_jobs()) == 1


def refusal(example, **settings):
    plan = example.plan(**settings)
    assert plan.action == "refuse"
    assert "resync" in plan.problems[0].fix
    return plan.problems[0].message


@pytest.mark.slow
def test_a_join_is_redeployed_from_a_savepoint_under_writes_and_its_queries_find_damage(examples):
    join = examples["enriched_orders"]
    with trading(examples.shop):
        join.deploy(checkpoint_interval=1)
        wait_until(lambda: len(examples.warehouse.rows("SELECT 1 FROM enriched_orders")) > 5, what="joined rows")
        savepoint = join.deploy(parallelism=2).savepoint
    assert_as_its_check_says(join)
    assert join.restored_from() == savepoint
    assert not join.deploy(parallelism=2).changed

    examples.warehouse.run("UPDATE enriched_orders SET price = 0 WHERE id = 1")
    assert join.verdicts() == {"enriched_orders": (0, 0, 1)}
    assert examples.shop.password.encode() not in examples.ledger.read_bytes()


@pytest.mark.slow
def test_an_aggregate_survives_a_redeploy_refuses_an_edit_of_its_state_and_is_rebuilt_not_patched(examples):
    sales = examples["sales"]
    with trading(examples.shop):
        sales.deploy(checkpoint_interval=1)
        wait_until(lambda: examples.warehouse.rows("SELECT 1 FROM sales"), what="sums")
        sales.deploy(restart=True)
    assert_as_its_check_says(sales)

    assert "join, aggregate or other state behind `sales`" in refusal(sales, variables={"LOWEST_PRICE": "10"})
    examples.edit("sql/sales.sql", "'table-name' = 'orders'", "'table-name' = 'products'")
    assert "other data through `orders`" in refusal(sales)
    examples.edit("sql/sales.sql", "'table-name' = 'products'", "'table-name' = 'orders'")

    for old, new, complaint in [
        ("INTO sales ", "INTO sales /*+ OPTIONS('table-name' = 'other') */ ", "leads somewhere new"),
        ("CREATE VIEW", "SET 'table.local-time-zone' = 'Asia/Tokyo'; CREATE VIEW", "state behind `sales`"),
    ]:
        examples.edit("sql/sales.sql", old, new)
        assert complaint in refusal(sales)
        examples.edit("sql/sales.sql", new, old)

    script = (examples.folder / "sql/sales.sql").read_text().split("\n\n")[1]
    script = script.replace("'jdbc',", "'jdbc', 'driver' = 'com.mysql.cj.jdbc.Driver',")
    (examples.folder / "patch.sql").write_text(f"{script}\nINSERT INTO sales VALUES (1, 0, 0)")
    sales.settings = {"backfill_script": "patch.sql"}
    sales.deploy()
    with pytest.raises(Refused, match=r"patch.sql:3: .*batch write cannot fix.*resync"):
        sales.run(Backfill())

    sales.run(Stop())
    examples.shop.run("DELETE FROM orders WHERE product_id = 2")
    assert "Stale rows removed" in sales.run(Resync(pipeline=sales.declare())).message
    assert_as_its_check_says(sales)
    assert sales.verdicts(full=False) == {"sales": (0, 0, 0)}


PASTED = """\ufeff-- Flink SQL
Flink SQL> SET execution.checkpointing.interval = 1s;

Flink SQL> CREATE TABLE products (
    id INT, name STRING, -- the key; and a name
    PRIMARY KEY (id) NOT ENFORCED
  ) WITH (
    'connector' = 'mysql-cdc',
    'hostname' = '{db.host}', 'port' = '{db.port}',
    'username' = '{db.user}', 'password' = '{db.password}',
    'server-time-zone' = '{zone}',
    'database-name' = '{db.name}', 'table-name' = 'products'
  );

Flink SQL> SELECT * FROM products;

Flink SQL> CREATE TABLE `labels;` (id INT, label STRING, PRIMARY KEY (id) NOT ENFORCED)
  WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'labels');

Flink SQL> INSERT INTO `labels;` SELECT id, name || ';' FROM products;
""".replace("\n", "\r\n")


@pytest.fixture
def login(examples):
    with own_user(examples.shop) as database:
        yield database


def test_a_pasted_script_runs_as_it_is_keeps_its_password_out_of_the_ledger_and_is_edited(examples, login):
    def labels():
        return dict(examples.warehouse.rows("SELECT id, label FROM labels"))

    ((zone,),) = examples.shop.rows("SELECT @@global.time_zone")
    pasted = examples.script(PASTED.format(db=login, zone=zone))
    assert "holds a password" in pasted.deploy().warnings[0]
    wait_until(lambda: labels() == {1: "kettle;", 2: "lamp;", 3: "stool;"}, what="the snapshot")
    assert examples.shop.password.encode() not in examples.ledger.read_bytes()

    examples.edit(
        "own.sql", "'table-name' = 'products'", "'table-name' = 'products', 'scan.startup.mode' = 'latest-offset'"
    )
    examples.edit("own.sql", "name || ';'", "name || '!'")
    warnings = " ".join(pasted.deploy().warnings)
    assert "The startup mode of `products` has changed, and a restore would ignore it" in warnings
    assert "keep the values that the old job gave them" in warnings
    examples.shop.run("INSERT INTO products VALUES (4, 'rug')")
    wait_until(lambda: labels().get(4) == "rug!", what="the new logic")

    examples.edit("own.sql", "SET execution", "SET 'pipeline.max-parallelism' = '7'; SET execution")
    with pytest.raises(OperationFailed, match=r"cannot restore the stream's state.*resync.*Revision 2 runs again"):
        pasted.deploy()
    pasted.run(Rollback())
    pasted.cancel_jobs()
    examples.shop.run("INSERT INTO products VALUES (5, 'vase')")
    pasted.run(Reconcile())
    wait_until(lambda: labels().get(5) == "vase;", what="the first logic")
    assert (labels()[4], len(pasted.live_jobs())) == ("rug!", 1)


def test_generated_rows_need_no_database_and_an_error_gives_the_scripts_line(examples, cluster):
    def printed():
        return (cluster.log_dir / "taskmanager.log").read_text(errors="replace").count(f"{examples.prefix}> +I[")

    examples.edit("sql/datagen.sql", "'reading'", f"'{examples.prefix}'")
    datagen = examples["datagen"]
    datagen.deploy()
    examples.patch.setenv("FLINKCDC_VAR_RATE", "20")
    assert datagen.plan().changes == ("Use the new variables.",)
    datagen.deploy()
    before = printed()
    wait_until(lambda: printed() > before, what="printed rows")
    assert datagen.wait().job_id in datagen.live_jobs()

    examples.edit("sql/datagen.sql", "discarded SELECT *", "discarded\nSELECT sensor, kelvin")
    with pytest.raises(DeclarationError, match=r"datagen.sql:8: .*'kelvin' not found"):
        datagen.deploy()
    with pytest.raises(Refused, match="has no `backfill_script`"):
        datagen.run(Backfill())


def test_two_sources_that_change_places_are_refused_and_one_that_is_appended_is_read_whole(examples):
    def copy(table):
        return (
            f"CREATE TABLE {table} (id INT, page STRING, PRIMARY KEY (id) NOT ENFORCED)"
            f" WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = '{table}');"
            f"CREATE TABLE to_{table} WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse',"
            f" 'table-name' = '{table}') LIKE {table} (EXCLUDING OPTIONS);"
            f"INSERT INTO to_{table} SELECT * FROM {table};"
        )

    for table in ("visits_1", "visits_2"):
        examples.warehouse.run(f"CREATE TABLE {table} LIKE {examples.shop.name}.{table}")
    pipeline = examples.script(copy("visits_1"))
    pipeline.deploy()

    (examples.folder / "own.sql").write_text(copy("visits_2") + copy("visits_1"))
    assert "would read `visits_2` in place of `visits_1`" in refusal(pipeline)
    (examples.folder / "own.sql").write_text(copy("visits_1") + copy("visits_2"))
    pipeline.deploy()
    wait_until(lambda: examples.warehouse.rows("SELECT * FROM visits_2") == [(1, "/stool")], what="the new table")
