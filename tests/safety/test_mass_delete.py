"""A sweep of all of a table, or of more than half of a large one, needs consent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_flinkcdc import CheckOptions
from airflow_provider_flinkcdc.ledger.operation import Count
from airflow_provider_flinkcdc.lifecycle.mass_delete import refusal
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Retire
from tests.safety.rows import add_stale, count
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items
from tests.support.waiting import wait_until

ALL_OF_IT = r"5,000 of the 5,000 rows of `items`.*`--allow-deletes 5000`"


def test_a_source_that_was_emptied_unlogged_or_swapped_for_an_empty_one_costs_no_row_without_consent(
    mirror, source, target, make_database, monkeypatch
):
    create_items(source, rows=5000)
    mirror.deploy()
    mirror.assert_converged()
    jobs = mirror.live_jobs()

    create_items(empty := make_database(), rows=1)
    empty.run("DELETE FROM items")
    with monkeypatch.context() as patch, pytest.raises(OperationFailed, match=ALL_OF_IT):  # noqa: PT012
        patch.setenv("AIRFLOW_CONN_SOURCE", empty.airflow_json)
        mirror.run(Resync(pipeline=mirror.declare()))
    source.run("SET sql_log_bin = 0; DELETE FROM items")
    for request in [
        Backfill(),
        Backfill(only_differences=True),
        Backfill(where="id > 0"),
        Backfill(allow_deletes=4999),
        Resync(pipeline=mirror.declare()),
    ]:
        with pytest.raises(OperationFailed, match=ALL_OF_IT):
            mirror.run(request)
    # Each of these would delete only the few rows that it drew, until none was left.
    with pytest.raises(Refused, match=ALL_OF_IT):
        mirror.check(sample=10, repair=True)

    assert (count(target), mirror.live_jobs()) == (5000, jobs)
    source.run("INSERT INTO items (id) VALUES (9000)")
    mirror.wait()
    assert "Stale rows removed: 5,000." in mirror.run(Backfill(allow_deletes=5000)).message
    mirror.assert_converged()


@fake_in_ci
def test_a_repair_and_a_resync_delete_with_consent(mirror, source, target):
    create_items(source, rows=50)
    mirror.deploy()
    mirror.wait()
    add_stale(target, 60)
    capped = mirror.declare(check_options=CheckOptions(max_repair_rows=10))

    for pipeline in (mirror.declare(), capped):
        with pytest.raises(Refused, match=r"60 of the 110 rows.*--allow-deletes 60"):
            mirror.check(pipeline, full=True, repair=True)
    with pytest.raises(Refused, match="backfill --table items --allow-deletes 60`, which also deletes"):
        mirror.check(capped, full=True, repair=True, allow_deletes=60)
    assert count(target) == 110
    assert mirror.check(full=True, repair=True, allow_deletes=60).verdict == "pass"
    mirror.assert_equal()

    add_stale(target, 60)
    mirror.run(Resync(pipeline=mirror.declare(), allow_deletes=60))
    mirror.assert_converged()

    mirror.run(Retire())
    source.run("UPDATE items SET id = id + 1000")
    with pytest.raises(OperationFailed, match=r"50 of the 50 rows.*`flinkcdc resync --allow-deletes 50`"):
        mirror.deploy()
    assert target.rows("SELECT MAX(id), COUNT(*) FROM items") == [(50, 50)]


@fake_in_ci
def test_no_table_loses_a_row_while_another_needs_consent_and_half_needs_none(mirror, source, target):
    for table in ("items", "orders"):
        create_items(source, table, rows=50)
    mirror.deploy(["items", "orders"])
    mirror.wait()
    add_stale(target, 50)
    add_stale(target, 51, "orders")

    with pytest.raises(OperationFailed, match="delete 51 of the 101 rows of `orders` from"):
        mirror.run(Backfill())
    assert (count(target), count(target, "orders")) == (100, 101)

    mirror.run(Backfill(tables=["items"]))
    mirror.assert_equal("items")


@fake_in_ci
def test_a_sweep_that_nobody_asked_for_holds_back_every_wait_until_it_has_consent(mirror, source, target):
    for table in ("items", "orders"):
        create_items(source, table, rows=20)
    mirror.deploy(["items", "orders"])
    mirror.wait()
    mirror.deploy(["items"])
    source.run("DELETE FROM orders")
    advice = "20 of the 20 rows of `orders`.*`flinkcdc backfill --table orders --allow-deletes 20`"

    with pytest.raises(OperationFailed, match=advice):
        mirror.deploy(["items", "orders"])
    with pytest.raises(NotCaughtUp, match=advice):
        mirror.wait()
    with pytest.raises(OperationFailed, match=advice):
        mirror.run(Reconcile())

    source.run("DELETE FROM items")
    wait_until(lambda: count(target) == 0, what="deletes through the log, which have no limit")
    assert count(target, "orders") == 20
    mirror.run(Backfill(tables=["orders"], allow_deletes=20))
    mirror.assert_converged("items", "orders")


@fake_in_ci
def test_rows_that_go_missing_after_the_count_do_not_become_a_mass_delete(mirror, source, target):
    create_items(source, rows=150)
    mirror.deploy()
    mirror.wait()
    add_stale(target, 1)

    with mirror.control() as control:
        operation = control.begin(Backfill()).id
        wait_until(lambda: "slice" in control.advance(operation).message, what="the count to end")
        target.run("INSERT INTO items SELECT id + 1000, label, amount FROM items")
        wait_until(lambda: control.advance(operation).state != "open", timeout=120)

    assert "has lost more rows of `items` since they were counted" in mirror.history().operations[0].message
    assert (count(target), len(mirror.live_jobs())) == (302, 1)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(0, 300))
def test_the_rule(stale, kept, allowed):
    rows = stale + kept
    is_mass = stale > 0 and (kept == 0 or (rows >= 100 and stale > kept))

    assert bool(refusal({"t": Count(rows=rows, stale=stale)}, allowed)) == (is_mass and allowed < stale)


@pytest.mark.parametrize(
    ("rows", "stale", "refused"),
    [(99, 98, False), (99, 99, True), (100, 50, False), (100, 51, True), (1, 1, True), (0, 0, False)],
)
def test_its_edges(rows, stale, refused):
    assert bool(refusal({"t": Count(rows=rows, stale=stale)}, 0)) == refused
