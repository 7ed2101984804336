"""A target table has one owner, and rows that it did not put there are left to the user's choice."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest

from airflow_provider_flinkcdc import MirrorTable, SqlPipeline
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import AlterPhase
from airflow_provider_flinkcdc.ledger.records import Revision
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.requests import Backfill, Deploy, Resync, Retire, Rollback, Stop
from airflow_provider_flinkcdc.model.routes import table_id
from airflow_provider_flinkcdc.model.schema import Table
from airflow_provider_flinkcdc.pipelines.ownership import Claim
from tests.safety.rows import add_stale, count, edit_ledger
from tests.support.clusters import fake_in_ci
from tests.support.comparing import address
from tests.support.mirror import create_items
from tests.support.waiting import wait_until


def fill(source, target):
    """The target has a row of its own, and another value under one of the source's keys."""
    create_items(source, rows=3)
    create_items(target, rows=1)
    target.run("UPDATE items SET amount = 99")
    add_stale(target, 1)
    return target.rows("SELECT * FROM items ORDER BY 1")


@fake_in_ci
def test_rows_that_are_there_already_refuse_a_first_deploy_until_they_may_be_replaced(mirror, source, target):
    before = fill(source, target)

    for start in (mirror.deploy, lambda: mirror.run(Resync(pipeline=mirror.declare()))):
        with pytest.raises(Refused, match=r"`items` holds rows already.*`existing_rows: replace`, which deletes"):
            start()
    assert (target.rows("SELECT * FROM items ORDER BY 1"), mirror.live_jobs()) == (before, [])

    mirror.deploy(existing_rows="replace")
    mirror.assert_converged()
    mirror.deploy()
    mirror.run(Retire())
    mirror.deploy()
    mirror.assert_converged()


@fake_in_ci
def test_kept_rows_are_never_deleted_nor_counted_until_the_declaration_replaces_them(mirror, source, target):
    fill(source, target)
    keeping = mirror.declare(existing_rows="keep")
    wanted = [(-1, "stale", 0), *source.rows("SELECT * FROM items ORDER BY 1")]
    mirror.deploy(existing_rows="keep")
    mirror.wait()

    for request in (
        Backfill(),
        Backfill(where="amount = 0"),
        Backfill(only_differences=True),
        Resync(pipeline=keeping),
    ):
        target.run("UPDATE items SET amount = 0 WHERE id = 2")
        mirror.run(request)
        assert target.rows("SELECT * FROM items ORDER BY 1") == wanted
    assert [mirror.check(keeping, full=full).verdict for full in (True, False)] == ["pass", "pass"]
    target.run("DELETE FROM items WHERE id = 2")
    assert mirror.check(keeping, sample=3).tables[0].missing == 1
    assert mirror.check(full=True, repair=True).verdict == "pass"
    with pytest.raises(Refused, match="may hold rows that were to be kept"):
        mirror.deploy()
    assert target.rows("SELECT * FROM items ORDER BY 1") == wanted

    mirror.deploy(existing_rows="replace")
    mirror.assert_converged()
    mirror.deploy(existing_rows="keep", parallelism=2)
    add_stale(target, 1)
    mirror.run(Rollback())
    assert count(target) == 4


@fake_in_ci
def test_a_table_is_its_owners_by_any_address_until_that_is_retired(mirror, other, source, target, monkeypatch):
    for table in ("items", "orders"):
        create_items(source, table, rows=5)
    monkeypatch.setenv("AIRFLOW_CONN_ALIAS", replace(target, host="localhost").airflow_json)
    theirs = {"tables": [MirrorTable("orders", target="items")], "target_conn_id": "alias", "existing_rows": "replace"}
    owned = f"`items` belongs to the pipeline {mirror.name}"
    mirror.deploy()
    mirror.wait()
    source.run("DELETE FROM orders WHERE id = 1")

    with pytest.raises(Refused, match=owned):
        other.deploy(**theirs)
    with pytest.raises(Refused, match=owned):
        other.check(other.declare(**theirs), full=True, repair=True)
    mirror.run(Stop())
    with pytest.raises(Refused, match=owned):
        other.run(Resync(pipeline=other.declare(**theirs)))
    mirror.assert_equal()

    mirror.run(Retire())
    other.deploy(**theirs)
    assert count(target) == 4
    with pytest.raises(Refused, match=f"belongs to the pipeline {other.name}"):
        mirror.deploy()
    with pytest.raises(Refused, match="is retired"):
        mirror.run(Backfill())
    other.run(Retire())
    with pytest.raises(Refused, match="holds rows already"):
        mirror.deploy()


@fake_in_ci
def test_pipelines_that_share_a_table_already_go_on_streaming_and_delete_nothing(mirror, other, source, target):
    create_items(source, rows=5)
    source.run("CREATE TABLE orders LIKE items; INSERT INTO orders (id) VALUES (100)")
    theirs = [MirrorTable("orders", target="items")]
    mirror.deploy()
    edit_ledger("pipelines", "state", mirror.name, lambda state: state.update(is_retired=True))
    other.deploy(theirs, existing_rows="keep")
    edit_ledger("pipelines", "state", mirror.name, lambda state: state.update(is_retired=False))
    shared = f"{other.name} writes the target of `items` too, so neither may delete"

    assert f"{other.name} writes the target table `items` too" in mirror.deploy(parallelism=2).warnings[0]
    other.wait()
    for request in (Backfill(allow_deletes=9), Backfill(only_differences=True), Resync(pipeline=mirror.declare())):
        with pytest.raises(OperationFailed, match=shared):
            mirror.run(request)
    with pytest.raises(Refused, match=shared):
        mirror.check(full=True, repair=True)

    source.run("INSERT INTO items (id) VALUES (6); INSERT INTO orders (id) VALUES (101)")
    mirror.wait()
    other.wait()
    assert target.rows("SELECT id FROM items ORDER BY 1") == [(key,) for key in (1, 2, 3, 4, 5, 6, 100, 101)]


@fake_in_ci
def test_a_loop_is_refused_and_another_table_may_go_the_other_way(mirror, other, source, target):
    create_items(source, rows=2)
    create_items(target, "orders", rows=2)
    back = {"source_conn_id": "target", "target_conn_id": "source", "existing_rows": "keep"}
    mirror.deploy()

    with pytest.raises(Refused, match=f"would come back to its source through {mirror.name}: a loop"):
        other.deploy(**back)

    other.deploy(["orders"], **back)
    other.assert_converged("orders")


def test_a_script_cannot_write_a_mirrors_table(mirror, other, source, tmp_path):
    create_items(source, rows=1)
    mirror.deploy()
    (script := tmp_path / "job.sql").write_text(
        "CREATE TABLE ticks (id BIGINT) WITH ('connector' = 'datagen');"
        "CREATE TABLE sink (id BIGINT PRIMARY KEY NOT ENFORCED)"
        " WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'target', 'table-name' = 'items');"
        "INSERT INTO sink SELECT id FROM ticks;"
    )

    with other.control() as control:
        plan = control.plan(SqlPipeline(name=other.name, flink_conn_id="flink", script=script))

    assert plan.action == "refuse"
    assert f"belongs to the pipeline {mirror.name}" in plan.problems[0].message


def revision(name, source, target):
    table = MirroredTable(source=Table(name="t", columns=()), target="t", key=())
    places = {"source_identity": f"server/{source}", "target_identity": f"server/{target}"}
    ids = dict.fromkeys(("flink_conn_id", "source_conn_id", "target_conn_id", "checkpoint_dir", "savepoint_dir"), "x")
    return Revision(number=1, definition=Mirror(name=name, tables=(table,), **places, **ids), fingerprint="")


def open_deploy(ledger_address, wanted, ready=lambda: None):
    store = Store(ledger_address)
    try:
        ledger = Ledger(store, wanted.definition.name)
        ledger.enrol()
        record = ledger.read()
        operation = Operation(kind="deploy", caller="a test", request="", goal="", phase=AlterPhase(), revision=1)
        ready()
        return ledger.open_operation(record, record.state, operation, wanted, Claim(wanted.routes, ()).is_free)
    finally:
        store.close()


@pytest.mark.parametrize("engine", ["sqlite", "mysql", "postgres"])
def test_of_deploys_that_want_one_table_at_once_only_one_opens(engine, make_database, tmp_path):
    in_a_file = DatabaseAddress(conn_id="ledger", engine="sqlite", host=str(tmp_path / "ledger.db"))
    ledger = in_a_file if engine == "sqlite" else address(make_database(engine))
    rivals, together = [revision(f"p{n}", f"source{n}", "warehouse") for n in range(6)], Barrier(6)

    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(lambda wanted: open_deploy(ledger, wanted, together.wait), rivals))

    assert len([*filter(None, opened)]) == 1


def test_a_loop_through_several_pipelines_is_refused(tmp_path):
    ledger = DatabaseAddress(conn_id="ledger", engine="sqlite", host=str(tmp_path / "ledger.db"))

    opened = [open_deploy(ledger, revision(way, *way)) for way in ("ab", "bc", "ca", "cd")]

    assert [bool(each) for each in opened] == [True, True, False, True]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("cluster/shop", "orders"), ("cluster/", "shop.orders")),
        (("uuid/Shop", "Orders"), ("uuid/shop", "orders")),
        (("file:///lake/db", "t"), ("/lake/db", "t")),
    ],
)
def test_a_table_has_one_id_however_it_is_spelled(one, other):
    assert table_id(*one) == table_id(*other) != table_id(one[0], "another")


@fake_in_ci
def test_consent_to_one_thing_is_no_consent_to_a_later_sweep(mirror, source, target):
    fill(source, target)
    with mirror.control() as control:
        operation = control.begin(Deploy(pipeline=mirror.declare(existing_rows="replace"))).id
        control.abort(operation, "It was a mistake")
        wait_until(lambda: control.advance(operation).state == "failed")
    with pytest.raises(Refused, match="holds rows already"):
        mirror.deploy()

    mirror.deploy(existing_rows="keep")
    mirror.deploy(existing_rows="keep", parallelism=2)
    mirror.deploy([MirrorTable("items", target="elsewhere")])
    with pytest.raises(Refused, match="holds rows already"):
        mirror.run(Rollback())
    assert count(target) == 4


@fake_in_ci
def test_rows_that_the_first_release_left_in_place_are_not_swept_until_the_declaration_says_so(mirror, source, target):
    fill(source, target)
    mirror.deploy(existing_rows="keep")
    edit_ledger("revisions", "body", mirror.name, lambda revision: revision["definition"].pop("existing_rows"))

    for attempt in (
        lambda: mirror.run(Resync(pipeline=mirror.declare())),
        lambda: mirror.run(Backfill()),
        lambda: mirror.check(full=True, repair=True),
    ):
        with pytest.raises((Refused, OperationFailed), match="`existing_rows: replace`"):
            attempt()
    assert count(target) == 4

    mirror.deploy(existing_rows="replace")
    mirror.assert_converged()


@fake_in_ci
def test_rows_of_other_shards_are_existing_rows_too(mirror, other, source, target):
    for shard in ("items_1", "items_2"):
        create_items(source, shard, rows=3)
    other.deploy([MirrorTable(match="items_1", target="items")])
    other.run(Retire())
    second = [MirrorTable(match="items_2", target="items")]

    for choice in ("refuse", "replace"):
        with pytest.raises(Refused, match="of shards that this pipeline lacks"):
            mirror.deploy(second, existing_rows=choice)
    mirror.deploy(second, existing_rows="keep")
    mirror.wait()
    assert count(target) == 6
