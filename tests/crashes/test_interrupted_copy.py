"""A copy that is cut short, while the source deletes a row which it has already written."""

import pytest

from airflow_provider_flinkcdc.model.requests import Backfill, Check, Deploy, Reconcile, Savepoint, Stop
from tests.crashes.boundaries import Killed
from tests.crashes.faults import LEASE_EXPIRY, Caller
from tests.crashes.scenarios import running
from tests.crashes.world import declared

DEPLOY = Deploy(pipeline=declared(checkpoint_interval=3600))
DELETED, EDITED = 1, 10
"""The keys that the fake copies first."""


@pytest.fixture(params=["mysql", pytest.param("postgres", marks=pytest.mark.slow)])
def world(request, new_world_of, monkeypatch):
    world = new_world_of(request.param)
    monkeypatch.setattr(world.shop.tasks, "chunk_rows", 1)
    return world


def copies(world):
    return [copy.table for copy in world.stream.report.copies]


def label(world, key, table="items"):
    return next((label for (label,) in world.shop.target.rows(f"SELECT label FROM {table} WHERE id = {key}")), None)


def kinds(world):
    return [each.kind for each in world.history().operations]


def restart(world, table="items"):
    assert (copies(world), label(world, DELETED, table)) == ([table], "cold")
    world.fail_jobs()
    world.shop.delete(table, DELETED)


@pytest.fixture
def restarted(world):
    world.succeed(DEPLOY)
    restart(world)
    return world


def test_a_restart_loses_no_delete_and_needs_no_sweep(restarted):
    with restarted.control() as control:
        assert control.status().unfinished_tables == ()

    restarted.assert_converged()

    assert kinds(restarted) == ["deploy"]
    assert not restarted.succeed(Reconcile()).changed


def test_nor_does_a_restart_in_the_copy_of_an_added_table(world):
    running(world)
    world.succeed(Deploy(pipeline=declared(["items", "orders"])))
    restart(world, "orders")

    world.assert_converged()

    assert kinds(world) == ["deploy", "deploy"]


def test_a_check_waits_for_the_rest_of_the_copy(restarted):
    with restarted.control() as control:
        assert control.check(DEPLOY.pipeline, Check(full=True)).verdict == "pass"
    assert label(restarted, DELETED) is None


@pytest.mark.parametrize(
    "requests",
    [
        [Savepoint()],
        [Stop(), DEPLOY],
        [Deploy(pipeline=declared(parallelism=2))],
        [Deploy(pipeline=declared(["items", "orders"]))],
        [Backfill(where="id = 5")],
    ],
    ids=["savepoint", "stop", "redeploy", "new table", "backfill of other rows"],
)
def test_after_any_operation_the_copy_goes_on_from_where_it_was(restarted, requests):
    restarted.shop.target.run(f"UPDATE items SET label = 'edited' WHERE id = {EDITED}")

    for request in requests:
        restarted.succeed(request)

    with pytest.raises(AssertionError, match=rf"lacks {{\({EDITED}, 'cold'\)}} and has {{\({EDITED}, 'edited'\)}}"):
        restarted.assert_converged()


def test_a_column_that_is_added_meanwhile_reaches_the_rows_that_were_copied_without_it(restarted):
    restarted.shop.add_colour()
    restarted.succeed(Deploy(pipeline=declared(on_new_column="add")))

    restarted.assert_converged()
    assert "colour" in restarted.copied["items"]


def test_a_crash_loop_loses_nothing(restarted):
    for _ in range(3):
        restarted.pass_time(2)
        restarted.fail_jobs()

    restarted.assert_converged()
    assert kinds(restarted) == ["deploy"]


def test_a_lost_job_goes_on_from_its_checkpoint(restarted):
    newest = restarted.stream.taken[-1]
    restarted.cluster.restart()

    restarted.succeed(Reconcile())

    assert restarted.stream.origin == newest
    restarted.assert_converged()


@pytest.mark.parametrize("tables", [["items"], ["items", "orders"]], ids=["first", "added"])
def test_the_table_of_a_job_that_was_lost_before_any_checkpoint_is_swept(world, tables):
    """The next job follows that table from a later position of the log."""

    def die(when, _, effect):
        if (when, effect.what) == ("after", "submit"):
            raise Killed

    if tables[1:]:
        running(world)
    deploy = Deploy(pipeline=declared(tables, checkpoint_interval=3600))
    assert world.run(deploy, Caller(die)) is None
    world.pass_time(LEASE_EXPIRY)
    assert (world.stream.taken, label(world, DELETED, tables[-1])) == ([], "cold")
    world.cluster.restart()
    world.shop.delete(tables[-1], DELETED)

    world.succeed(deploy)

    world.assert_converged()


def test_the_users_own_rows_in_a_new_target_table_stay(restarted):
    target = restarted.shop.target
    target.run("CREATE TABLE theirs LIKE items", "INSERT INTO theirs VALUES (-5, 'their own')")
    restarted.succeed(Deploy(pipeline=declared([{"name": "items", "target": "theirs"}], existing_rows="keep")))

    with restarted.control() as control:
        control.wait(timeout=60)

    assert label(restarted, -5, "theirs") == "their own"
