"""A PostgreSQL slot only moves on, so a job must go on from the newest state of any job, or not at all."""

import pytest

from airflow_provider_flinkcdc.model.errors import OperationFailed
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile, Resync, Savepoint
from tests.crashes.boundaries import Killed
from tests.crashes.faults import Caller
from tests.crashes.scenarios import SKIPS_CHANGES, running, stopped
from tests.crashes.world import BAD_PARALLELISM, declared
from tests.fake_flink.cluster import Refusal


@pytest.fixture
def world(new_world_of):
    return new_world_of("postgres")


def lose_caller_and_jobmanager(world, request, phase):
    """Once the new job is submitted, and the operation has reached `phase`. Returns that job."""

    def die(when, *_):
        if when == "after" and len(world.cluster.jobs) > 1 and world.phase() == phase:
            raise Killed

    assert world.run(request, Caller(die)) is None
    world.pass_time(15)
    *_, lost = world.cluster.jobs.values()
    world.cluster.restart()
    return lost


def test_a_job_that_was_lost_before_anybody_saw_it_run_is_followed_from_its_checkpoint(world):
    running(world)
    lost = lose_caller_and_jobmanager(world, Deploy(pipeline=declared(parallelism=2)), "start")

    world.succeed(Reconcile())

    assert (world.stream.origin, world.stream.definition.parallelism) == (lost.taken[-1], 2)
    world.assert_converged()


def test_the_deletes_that_a_bad_job_took_from_the_slot_are_made_up_for(world):
    running(world)

    assert "items may still hold wrong rows" in str(world.run(SKIPS_CHANGES))
    world.succeed(Reconcile())

    world.assert_converged()


@pytest.mark.parametrize("phase", ["start", "verify", "undo"])
def test_what_a_bad_job_took_from_the_slot_before_it_was_lost_is_backfilled(world, monkeypatch, phase):
    running(world)
    lost = lose_caller_and_jobmanager(world, SKIPS_CHANGES, phase)
    run = world.shop.tasks.run

    def fail_before_any_checkpoint(job):
        if job.definition.parallelism == BAD_PARALLELISM:
            raise Refusal("java.lang.ClassCastException: This revision is bad.")
        return run(job)

    monkeypatch.setattr(world.shop.tasks, "run", fail_before_any_checkpoint)

    assert "Revision 1 runs again" in str(world.run(SKIPS_CHANGES))
    world.succeed(Reconcile())

    assert lost.taken
    world.assert_converged()


def test_a_bad_deploy_of_another_table_goes_back_to_a_job_that_the_cluster_had_forgotten(world):
    running(world)
    newest = world.stream.taken[-1]
    world.cluster.restart()

    outcome = world.run(Deploy(pipeline=declared(["items", "orders"], parallelism=BAD_PARALLELISM)))

    assert "Revision 1 runs again" in str(outcome)
    assert world.stream.origin == newest
    world.assert_converged()


def test_a_job_that_was_lost_just_after_a_savepoint_goes_on_from_it(world):
    running(world)
    world.succeed(Savepoint())
    savepoint = world.stream.taken[-1]
    world.cluster.restart()

    world.succeed(Reconcile())

    assert savepoint.is_savepoint
    assert world.stream.origin == savepoint
    world.assert_converged()


def slot_dropped(world):
    stopped(world)
    world.shop.drop_slot()


def slot_read_by_another(world):
    stopped(world)
    world.shop.drain_slot()


def only_an_old_savepoint_left(world):
    running(world)
    world.succeed(Savepoint())
    world.pass_time(30)
    world.cluster.restart()
    world.cluster.files = {path: file for path, file in world.cluster.files.items() if file.is_savepoint}


@pytest.mark.parametrize("mishap", [slot_dropped, slot_read_by_another, only_an_old_savepoint_left])
def test_state_that_the_slot_has_passed_is_never_restored_and_resync_is_the_way_out(world, mishap):
    mishap(world)

    outcome = world.run(Deploy(pipeline=declared()))

    assert isinstance(outcome, OperationFailed)
    assert "flinkcdc resync" in str(outcome)
    assert not world.cluster.live_jobs()
    world.succeed(Resync(pipeline=declared()))
    world.assert_converged()
