"""Edits of a running pipeline end in equal tables, at the cost that the plan gave."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile, Rollback, Savepoint, Stop
from tests.support.clusters import fake_in_ci
from tests.support.edits import assert_copied, plant_witness, reviewed_deploy, witness_stands
from tests.support.mirror import create_items, writing
from tests.support.waiting import wait_until


def test_tables_are_swapped_reordered_added_and_removed_and_no_other_is_copied_again(mirror, source, target):
    everything = ["items", "b", "c"]
    for table in everything:
        create_items(source, table, rows=1000)
    mirror.deploy(["items", "b"])
    plant_witness(mirror, "items")

    with writing(source, everything):
        plan, _ = reviewed_deploy(mirror, ["items", "c"], parallelism=2)
    assert plan.changes == (
        "Add table c, and copy it.",
        "Stop following table b. Its target stays as it is.",
        "Change parallelism from 4 to 2.",
    )
    assert plan.costs[1].startswith("The job copies c (about")
    assert plan.costs[2:] == ("No other table is copied again.",)
    assert_copied(mirror, "items", "c")
    assert mirror.plan(["c", "items"], parallelism=2).action == "nothing"

    source.run("DELETE FROM b WHERE id % 2 = 0")
    with writing(source, everything):
        plan, report = reviewed_deploy(mirror, everything)
    assert any(cost.startswith("Every key of b is looked up") for cost in plan.costs)
    assert "Stale rows removed" in report.message
    assert_copied(mirror, *everything)

    with writing(source, ["items", "b"]):
        plan, _ = reviewed_deploy(mirror, ["items", "b"])
    assert plan.costs[1:] == ("Nothing is copied again.",)
    kept = target.rows("SELECT * FROM c")
    source.run("DELETE FROM c")
    assert_copied(mirror, "items", "b")
    assert kept == target.rows("SELECT * FROM c") != []
    assert witness_stands(mirror, "items")


@pytest.mark.slow
def test_a_new_target_and_one_that_was_dropped_are_filled_and_a_bad_one_undoes_the_deploy(mirror, source, target):
    create_items(source)
    mirror.deploy()
    target.run("CREATE TABLE picky LIKE items; ALTER TABLE picky ADD CONSTRAINT never CHECK (id < 0)")

    with writing(source), pytest.raises(OperationFailed, match=r"'never' is violated.*Revision 1 runs again") as error:
        mirror.deploy([MirrorTable("items", target="picky")])
    assert "\tat " not in str(error.value)
    mirror.assert_converged()

    moved = [MirrorTable("items", target="moved")]
    with writing(source):
        plan, _ = reviewed_deploy(mirror, moved)
    assert any(cost.startswith("A backfill rewrites items") for cost in plan.costs)
    assert_copied(mirror, "items", into="moved")
    assert target.rows("SELECT * FROM items")

    target.run("DROP TABLE moved")
    plan, _ = reviewed_deploy(mirror, moved)
    assert plan.changes == ("Restore what the target of items has lost.",)
    assert_copied(mirror, "items", into="moved")
    with pytest.raises(DeclarationError, match="revision 2 has never run"):
        mirror.run(Rollback(to=2))


@pytest.mark.slow
def test_a_rollback_brings_back_what_an_edit_left_out_and_a_second_one_changes_nothing(mirror, source, target):
    create_items(source)
    mirror.deploy()
    with pytest.raises(Refused, match="nothing to roll back to"):
        mirror.run(Rollback())

    with writing(source):
        reviewed_deploy(mirror, [MirrorTable("items", exclude_columns=["amount"])])
        source.run("UPDATE items SET amount = -1 WHERE id = 1; INSERT INTO items VALUES (5000, 'without', 5)")
        mirror.wait()
        assert target.rows("SELECT * FROM items WHERE id = 5000") == [(5000, "without", None)]
        report = mirror.run(Rollback())

    assert report.message.startswith("Rolled back to revision 1, as revision 3.")
    mirror.assert_converged()
    assert [mirror.run(again).changed for again in (Rollback(), Rollback(to=1), Rollback(to=3))] == [False] * 3
    assert mirror.plan().action == "nothing"
    assert mirror.live_jobs() == [report.job_id]


@fake_in_ci
def test_reconcile_takes_savepoints_when_due_and_only_those_not_needed_are_disposed_of(mirror, source, tmp_path):
    def on_disk():
        return {str(path) for path in (tmp_path / "savepoints").glob("*/savepoint-*")}

    def paths(*reports):
        return {str(Path(urlsplit(report.savepoint).path)) for report in reports}

    def scheduled():
        return wait_until(lambda: (report := mirror.run(Reconcile())).changed and report, what="a savepoint to be due")

    create_items(source)
    settings = {"savepoint_dir": (tmp_path / "savepoints").as_uri(), "keep_savepoints": 1}
    mirror.deploy(**settings)
    assert not mirror.run(Reconcile()).changed
    settings["savepoint_interval"] = 1

    with writing(source):
        started_from = mirror.deploy(**settings)
        first, second = scheduled(), scheduled()
        assert first.message.startswith("Took a scheduled savepoint.")
        assert on_disk() == paths(started_from, second)
        asked = mirror.run(Savepoint())
        stopped = mirror.run(Stop())
        assert on_disk() == paths(started_from, stopped)
        assert not mirror.run(Reconcile()).changed
        mirror.run(Deploy(pipeline=mirror.declare(**settings)))

    assert on_disk() == paths(stopped)
    disposed = {point.path for point in mirror.history().restore_points if point.disposed}
    assert disposed == {report.savepoint for report in (started_from, first, second, asked)}
    mirror.assert_converged()
