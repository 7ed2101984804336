"""What the watch makes of hours of misfortune, on a virtual clock."""

import pytest

from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoints, Job, JobState, Observed
from airflow_provider_flinkcdc.model.requests import Check, Deploy, Reconcile, Stop
from airflow_provider_flinkcdc.monitor.alerts import about_job
from tests.crashes.scenarios import running
from tests.crashes.world import declared

DAY = 86_400


def watched(world, **settings):
    with world.control() as control:
        return {alert.kind: alert.message for alert in control.watch(declared(**settings)).alerts}


def dies(world):
    world.cluster.fail(world.stream, "java.lang.OutOfMemoryError", for_good=True)
    world.pass_time(5)


def test_each_recipient_hears_once_of_a_start_and_an_end_and_one_that_was_down_hears_late(world):
    def tell(**recipients):
        with world.control() as control:
            return control.tell(recipients)

    def down(_):
        raise ConnectionError

    steady, late, newcomer = [], [], []
    running(world)
    dies(world)
    for _ in range(2):
        assert "OutOfMemoryError" in watched(world)["dead"]
        assert list(tell(late=down, steady=steady.append)) == ["late"]
    world.succeed(Reconcile())
    for _ in range(2):
        assert watched(world) == {}
        assert tell(late=late.append, steady=steady.append) == {}
    tell(newcomer=newcomer.append)

    assert [(alert.kind, alert.state) for alert in steady] == [("dead", "firing"), ("dead", "cleared")]
    assert (late, newcomer) == (steady, [])


def test_the_watch_waits_ever_longer_for_a_job_that_keeps_dying_and_a_person_need_not(world):
    def minutes_until_revived():
        dies(world)
        for minutes in range(0, 90, 5):
            if not isinstance(world.run(Reconcile(backs_off=True)), Refused):
                return minutes
            assert not world.cluster.live_jobs()
            world.pass_time(300)
        return None

    running(world)
    assert [minutes_until_revived() for _ in range(6)] == [0, 0, 10, 20, 40, 60]
    dies(world)
    assert "brought back 6 times" in watched(world)["dead"]
    assert world.succeed(Reconcile()).changed
    world.pass_time(3 * 3600)
    assert [minutes_until_revived() for _ in range(2)] == [0, 0]
    world.assert_converged()


def test_a_job_that_keeps_restarting_alerts_until_it_has_been_replaced(world):
    running(world)
    world.stream.trouble = "java.sql.SQLException: Access denied."
    world.fail_jobs()
    world.pass_time(30)

    assert "Access denied" in watched(world)["restarting"]
    assert world.succeed(Deploy(pipeline=declared(parallelism=2))).pause_seconds > 0
    assert watched(world) == {}


@pytest.mark.parametrize(("days", "words"), [(14, ""), (16, "In 336.0 h, only a resync"), (31, "Once that is purged")])
def test_a_stopped_stream_alerts_once_half_of_the_logs_retention_has_passed(world, days, words):
    running(world)
    world.succeed(Stop())
    world.pass_time(days * DAY)

    assert {kind: words in message for kind, message in watched(world).items()} == (
        {"retention": True} if words else {}
    )


def test_a_log_that_is_kept_for_less_than_two_savepoints_alerts_while_all_is_well(world):
    running(world, savepoint_interval=20 * DAY)

    assert "Raise `binlog_expire_logs_seconds`" in watched(world)["retention"]


def test_a_failed_check_alerts_until_that_very_table_passes(world):
    def check(table, **options):
        with world.control() as control:
            return control.check(declared(tables), Check(tables=(table,), full=True, **options)).verdict

    tables = ["items", "orders"]
    running(world, tables=tables)
    world.shop.damage()

    assert (check("items"), check("orders")) == ("fail", "pass")
    assert watched(world, tables=tables)["check"].startswith("items: ")
    assert check("items", where="id = 5") == "pass"
    assert watched(world, tables=tables)["check"].startswith("items: 1 missing, 1 extra, 1 different")
    with world.control() as control:
        assert control.status().suspect_tables == ("items",)
    assert check("items", repair=True) == "pass"
    assert watched(world, tables=tables) == {}


@pytest.mark.parametrize(
    ("checkpoints", "cause"),
    [(Checkpoints(pending_since=100), "One is stuck"), (Checkpoints(failure="The disk is full"), "The disk is full")],
)
def test_a_running_job_without_checkpoints_alerts_once_one_is_overdue(checkpoints, cause):
    def alerts_at(now):
        job = Job("id", "name", JobState.RUNNING, steady=True, seen_at=now, started_at=100)
        return dict(about_job(None, declared(checkpoint_interval=10), Observed(job, checkpoints), max_lag=60))

    assert alerts_at(110) == {}
    assert cause in alerts_at(200)["checkpoints"]
