"""Single misfortunes, and what the caller is told of each."""

import pytest

from airflow_provider_flinkcdc.model.errors import OperationFailed
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile, Savepoint
from tests.crashes.boundaries import Disconnected
from tests.crashes.faults import Caller
from tests.crashes.scenarios import running
from tests.crashes.world import declared

REDEPLOY = Deploy(pipeline=declared(parallelism=2))


def test_with_every_reply_to_a_submission_lost_there_is_one_job(world):
    def lose_reply(when, _, effect):
        if (when, effect.what) == ("after", "submit"):
            raise Disconnected

    report = world.run(Deploy(pipeline=declared()), Caller(lose_reply))

    assert (report.state, list(world.cluster.jobs)) == ("succeeded", [report.job_id])
    world.assert_converged()


def test_a_job_that_is_restarting_is_alive_so_reconcile_starts_no_other(world):
    running(world)
    old = world.stream
    world.cluster.fail(old, "java.io.IOException: The source is away.")

    assert not world.succeed(Reconcile()).changed

    assert list(world.cluster.jobs) == [old.id]
    world.assert_converged()


def test_a_job_that_keeps_restarting_is_seen_to_end_before_its_successor_starts_from_its_checkpoint(world):
    running(world)
    old = world.stream
    old.trouble = "java.sql.SQLException: Access denied."
    world.pass_time(30)

    world.succeed(REDEPLOY)

    assert (old.state, world.stream.origin) == ("CANCELED", old.taken[-1])
    world.assert_converged()


@pytest.mark.parametrize("asked", [REDEPLOY, Savepoint()], ids=["deploy", "savepoint"])
def test_when_the_savepoint_fails_the_job_runs_on_and_no_other_starts(world, asked):
    running(world)
    old = world.stream

    def trip_the_job(when, _, effect):
        if when == "after" and effect.what.startswith("POST /jobs/"):
            world.cluster.fail(old, "java.io.IOException: A passing fault.")

    outcome = world.run(asked, Caller(trip_the_job))

    assert isinstance(outcome, OperationFailed)
    assert "The savepoint failed" in str(outcome)
    assert list(world.cluster.jobs) == [old.id]
    world.assert_converged()


def test_a_revision_that_cannot_restore_the_state_gives_way_to_the_previous_one_and_names_resync(world, monkeypatch):
    monkeypatch.setattr(world.cluster, "operators_of", lambda job: frozenset({f"source of {job.parallelism}"}))
    running(world)

    outcome = world.run(REDEPLOY)

    assert isinstance(outcome, OperationFailed)
    assert "Cannot map checkpoint/savepoint state for operator" in str(outcome)
    assert "\tat " not in str(outcome)
    assert (world.history().revision, world.stream.definition.parallelism) == (1, 1)
    world.assert_converged()
    assert "resync" in str(outcome)


def test_after_the_jobmanager_comes_back_empty_reconcile_restores_the_newest_checkpoint(world):
    running(world)
    world.succeed(Savepoint())
    world.pass_time(30)
    newest = world.stream.taken[-1]
    world.cluster.restart()

    world.succeed(Reconcile())

    assert (world.stream.origin, newest.is_savepoint) == (newest, False)
    world.assert_converged()
