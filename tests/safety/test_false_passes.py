"""Cases in which a green verdict or a finished operation could stand over a wrong target."""

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.ledger.fleet import read_fleet
from airflow_provider_flinkcdc.ledger.journal import Journal
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Backfill, Rollback
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items


# The fake follows no rename, like the job of a SQL Server or Oracle source.
@pytest.mark.parametrize("cluster", ["fake"], indirect=True)
@pytest.mark.parametrize("change", ["RENAME COLUMN label TO title", "CHANGE label title TEXT AFTER amount"])
def test_a_check_never_passes_over_a_column_that_a_rename_has_lost(mirror, source, target, change):
    create_items(source, rows=5)
    mirror.deploy(on_new_column="ignore")
    mirror.wait()
    source.run(f"ALTER TABLE items {change}")
    assert mirror.check(full=True).verdict == "fail"

    mirror.deploy(on_new_column="ignore")
    mirror.deploy(parallelism=2, on_new_column="ignore")
    source.run("ALTER TABLE items ADD COLUMN unrelated INT")

    (found,) = mirror.check(full=True).tables
    assert (found.verdict, found.summary.partition(".")[0]) == ("fail", "The target has no column `title`")
    assert mirror.check(mirror.declare([MirrorTable("items", exclude_columns=["title"])])).verdict == "pass"
    mirror.deploy(on_new_column="add")
    assert mirror.check(full=True).verdict == "pass"
    assert target.rows("SELECT id, title FROM items") == source.rows("SELECT id, title FROM items")


@fake_in_ci
def test_nor_over_one_that_took_a_columns_place_in_two_steps(mirror, source):
    create_items(source, rows=3)
    mirror.deploy(on_new_column="ignore")
    source.run("ALTER TABLE items ADD title VARCHAR(40); UPDATE items SET title = label")
    mirror.deploy(on_new_column="ignore")
    assert mirror.check(full=True).verdict == "pass"

    source.run("ALTER TABLE items DROP label")
    mirror.deploy(on_new_column="ignore")

    assert mirror.check(full=True).verdict == "fail"


@fake_in_ci
def test_a_backfill_mends_a_row_that_is_in_its_range_only_by_the_targets_wrong_value(mirror, source, target):
    source.run("CREATE TABLE items (id CHAR(1) PRIMARY KEY, v INT); INSERT INTO items VALUES ('a', 10), ('b', 20)")
    mirror.deploy()
    mirror.wait()

    for only_differences in (False, True):
        target.run("UPDATE items SET v = 3 WHERE id = 'a'")
        mirror.run(Backfill(where="v = 3", only_differences=only_differences))
        mirror.assert_equal()


@fake_in_ci
def test_a_check_of_a_part_never_stands_for_the_pipeline(mirror, source, target):
    for table in ("items", "orders"):
        create_items(source, table, rows=5)
    pipeline, store = mirror.declare(["items", "orders"]), Store(AirflowConnections().database("flinkcdc_ledger"))
    mirror.deploy(["items", "orders"])

    def standing():
        on_the_page = read_fleet(store).overview(mirror.name).check
        assert (on_the_page and on_the_page.verdict) == mirror.status().last_verdict
        by_table = Journal(store, mirror.name).standing_verdicts(["items", "orders"])
        return mirror.status().last_verdict, {name: found.verdict for name, found in by_table.items()}

    assert mirror.check(pipeline, where="id > 99999999").verdict == "pass"
    assert standing() == (None, {})
    target.run("UPDATE items SET amount = 77 WHERE id = 1")
    mirror.check(pipeline)
    assert mirror.check(pipeline, where="id > 99999999").verdict == "pass"
    assert mirror.check(pipeline, tables=["orders"]).verdict == "pass"
    assert mirror.check(mirror.declare(["orders"])).verdict == "pass"
    assert standing() == ("fail", {"items": "fail", "orders": "pass"})
    assert [each.partial for each in mirror.history().checks] == [True, True, True, False, True]

    mirror.check(pipeline, tables=["items", "orders"], repair=True)
    assert standing() == ("pass", {"items": "pass", "orders": "pass"})
    store.close()


@fake_in_ci
def test_a_rollback_keeps_following_the_tables_that_its_patterns_take_in(mirror, source, target):
    tables = [MirrorTable(match=r"orders_\d", target="orders"), "*"]
    for table in ("orders_1", "orders_2", "items"):
        create_items(source, table, rows=2)
    mirror.deploy(tables)
    mirror.wait()
    source.run("DROP TABLE orders_1")
    for table in ("orders_3", "notes"):
        create_items(source, table, rows=2)
    mirror.deploy([*tables, MirrorTable("notes", exclude_columns=["label"])], parallelism=2)
    mirror.wait()

    mirror.run(Rollback())

    source.run("INSERT INTO orders_3 (id) VALUES (7); INSERT INTO notes (id) VALUES (7)")
    mirror.wait()
    assert target.rows("SELECT source_table FROM orders WHERE id = 7") == [("orders_3",)]
    assert target.rows("SELECT * FROM notes WHERE id = 7") == [(7, 0)]
    create_items(source, "orders_4", rows=1)
    with pytest.raises(NotCaughtUp, match="`orders_4` is new, and belongs to the pipeline"):
        mirror.wait()
