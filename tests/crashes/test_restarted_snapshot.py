"""A job that restarts after its deploy has returned, and before anybody has seen its snapshot end."""

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Backfill, Check, Deploy, Reconcile, Savepoint, Stop
from tests.crashes.scenarios import running
from tests.crashes.world import declared

DEPLOY = Deploy(pipeline=declared())
STALE_ROW = "INSERT INTO items (id, label) VALUES (-1, 'stale')"


def restart_and_leave_a_stale_row(world):
    world.fail_jobs()
    world.shop.target.run(STALE_ROW)
    world.pass_time(15)


def has_stale_row(world):
    return bool(world.shop.target.rows("SELECT id FROM items WHERE id = -1"))


@pytest.fixture
def restarted(world):
    world.succeed(DEPLOY)
    restart_and_leave_a_stale_row(world)
    return world


def test_a_wait_sweeps_once_and_until_then_the_status_names_the_table(restarted):
    with restarted.control() as control:
        assert [control.status().unfinished_tables for _ in range(2)] == [("items",)] * 2

    for _ in range(2):
        restarted.assert_converged()

    assert [each.kind for each in restarted.history().operations] == ["reconcile", "deploy"]
    with restarted.control() as control:
        assert control.status().unfinished_tables == ()


def test_a_check_does_not_take_the_row_for_damage(restarted):
    with restarted.control() as control:
        assert control.check(declared(), Check(full=True)).verdict == "pass"
    assert not has_stale_row(restarted)


@pytest.mark.parametrize(
    "requests",
    [
        [Savepoint()],
        [Stop(), DEPLOY],
        [Deploy(pipeline=declared(parallelism=2))],
        [Deploy(pipeline=declared(["items", "orders"]))],
        [Backfill(where="id = 1")],
    ],
    ids=["savepoint", "stop", "redeploy", "new table", "backfill of other rows"],
)
def test_no_operation_loses_the_trace_of_it(restarted, requests):
    for request in requests:
        restarted.succeed(request)

    restarted.assert_converged()


def test_reconcile_sweeps_without_a_waiter(restarted):
    restarted.succeed(Reconcile())

    assert not has_stale_row(restarted)


def test_a_new_column_does_not_lose_the_trace_of_it(restarted):
    restarted.shop.add_colour()
    restarted.succeed(DEPLOY)

    restarted.assert_converged()


def test_a_redeploy_after_the_snapshot_sweeps_nothing_though_nobody_had_waited(world):
    world.succeed(DEPLOY)
    world.succeed(Deploy(pipeline=declared(parallelism=2)))

    world.assert_converged()
    assert [each.kind for each in world.history().operations] == ["deploy", "deploy"]


def test_the_users_own_rows_in_a_new_target_table_stay(restarted):
    target = restarted.shop.target
    target.run("CREATE TABLE theirs LIKE items", "INSERT INTO theirs VALUES (-5, 'their own')")
    restarted.succeed(Deploy(pipeline=declared([{"name": "items", "target": "theirs"}], existing_rows="keep")))

    with restarted.control() as control:
        control.wait(timeout=60)

    assert target.rows("SELECT label FROM theirs WHERE id = -5") == (("their own",),)


def test_a_waiter_does_not_bring_back_a_job_that_dies_under_its_sweep(restarted):
    with restarted.control() as control, control.catch_up() as catch_up:
        while not restarted.ledger_row()[0]:
            assert not catch_up.poll()
            restarted.pass_time(1)
        restarted.fail_jobs(for_good=True)
        with pytest.raises(NotCaughtUp, match="flinkcdc reconcile"):
            catch_up.wait(60)
    assert not restarted.cluster.live_jobs()

    restarted.succeed(Reconcile())
    restarted.assert_converged()


@pytest.mark.parametrize("polls", range(2, 10))
def test_a_wait_that_gives_up_at_any_point_is_finished_by_the_next(restarted, polls):
    with restarted.control() as control, control.catch_up() as catch_up:
        for _ in range(polls):
            if catch_up.poll():
                assert not has_stale_row(restarted)
            restarted.pass_time(1)

    with restarted.control() as control:
        control.wait(timeout=60)

    restarted.assert_converged()


def test_a_job_that_has_only_just_got_out_of_a_crash_loop_is_swept(restarted):
    for _ in range(3):
        restarted.fail_jobs()
        restarted.pass_time(15)

    restarted.assert_converged()


def test_a_restart_after_the_snapshot_sweeps_nothing(world):
    running(world)
    restart_and_leave_a_stale_row(world)

    assert not world.succeed(Reconcile()).changed
    world.assert_converged(damaged=True)
    assert has_stale_row(world)
