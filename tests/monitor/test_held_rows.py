"""A row that the target cannot hold is named, and never counts as caught up. All else flows."""

import pytest

from airflow_provider_flinkcdc.checks import held_rows
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, OperationFailed
from airflow_provider_flinkcdc.model.requests import Backfill
from airflow_provider_flinkcdc.model.results import HeldRow
from airflow_provider_flinkcdc.model.verdicts import TableVerdict
from tests.support.mirror import create_items, wired_mirror
from tests.support.records import result

NAMED = r"`items`, key \(4000\), column `label`"
HELD = HeldRow(table="items", key=("ff",), column="label", error="It has a NUL.")


def test_a_held_row_fails_a_wait_and_a_check_and_alerts_until_it_is_mended(
    source, make_database, flink_cluster, tmp_path
):
    def alerts():
        with mirror.control() as control:
            return {alert.kind: alert.message for alert in control.watch(pipeline).alerts}

    def assert_equal(table, where="TRUE"):
        query = f"SELECT * FROM {table} WHERE {where} ORDER BY id"
        assert target.rows(query) == source.rows(query)

    target, tables = make_database("postgres"), ["items", "others"]
    create_items(source, rows=5000)
    create_items(source, "others")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        pipeline = mirror.declare(tables)
        mirror.deploy(tables)
        mirror.wait()
        source.run("UPDATE items SET label = 'a\\0b' WHERE id = 4000; UPDATE items SET amount = -1 WHERE id = 1")
        source.run("DELETE FROM others WHERE id = 2")

        assert mirror.wait(tables=["others"]).proved
        assert_equal("others")
        assert_equal("items", "id <> 4000")
        with pytest.raises(NotCaughtUp, match=NAMED):
            mirror.wait()
        status = mirror.status()
        assert [(row.table, row.key, row.column) for row in status.held_rows] == [("items", ("4000",), "label")]
        assert "key (4000), column `label`" in alerts()["held"]
        items, others = mirror.check(pipeline, sample=5, seed=1).tables
        assert (items.verdict, others.verdict) == ("fail", "pass")
        assert [(each.key, each.kind, each.columns) for each in items.examples] == [
            (("4000",), "different", ("label",))
        ]

        source.run("UPDATE items SET label = 'fixed' WHERE id = 4000")
        mirror.wait()
        assert_equal("items")
        assert mirror.check(pipeline, sample=5, seed=1).verdict == "pass"
        assert alerts() == {}


@pytest.mark.slow
def test_operations_do_not_wait_for_a_held_row(source, make_database, flink_cluster, tmp_path):
    target = make_database("postgres")
    create_items(source, rows=5000)
    create_items(source, "others")
    source.run("UPDATE items SET label = 'a\\0b' WHERE id = 4000")
    target.run("CREATE TABLE others (id BIGINT PRIMARY KEY, label TEXT, amount INT); INSERT INTO others VALUES (0)")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        assert "Stale rows removed: 1." in mirror.deploy(["items", "others"], existing_rows="replace").message
        target.run("UPDATE others SET label = 'wrong'")
        mirror.run(Backfill(tables=["others"]))
        with pytest.raises(OperationFailed, match=r"items.*4000.*label.*stream has resumed"):
            mirror.run(Backfill(tables=["items"]))

        with pytest.raises(NotCaughtUp, match=NAMED):
            mirror.wait()
        query = "SELECT * FROM others ORDER BY id"
        assert target.rows(query) == source.rows(query)


@pytest.mark.parametrize(
    ("bound", "partial", "verdict"),
    [(0.01, None, "fail"), (0.01, "rows", "inconclusive"), (None, "rows", "pass")],
    ids=["a sample", "a sample of a range", "all of a range"],
)
def test_a_sample_that_could_not_look_the_row_up_does_not_pass(bound, partial, verdict):
    passed = TableVerdict(table="items", verdict="pass", summary="", bound=bound)

    judged = held_rows.in_verdict(result("shop", passed, passed.but(table="others"), partial=partial), [HELD])

    assert (judged.verdict, [table.verdict for table in judged.tables]) == (verdict, [verdict, "pass"])
