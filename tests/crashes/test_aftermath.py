"""What the page says right after an operation, a check or a refusal, with no run of the watch in between."""

import sqlite3
import time
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest
from rich.console import Console

from airflow_provider_flinkcdc.cli import views
from airflow_provider_flinkcdc.ledger.fleet import read_fleet
from airflow_provider_flinkcdc.ledger.journal import NEWEST
from airflow_provider_flinkcdc.ledger.refusals import Refusals
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.timeline import Timeline
from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import (
    Asked,
    Backfill,
    Check,
    Deploy,
    Reconcile,
    Resume,
    Retire,
    Savepoint,
    Stop,
)
from airflow_provider_flinkcdc.ui import render
from airflow_provider_flinkcdc.ui.health import health_of
from tests.crashes.scenarios import running, stopped
from tests.crashes.test_alerts import dies, watched
from tests.crashes.world import BAD_PARALLELISM, declared
from tests.support.records import DAY, Past, failed, passed

TABLES = ["items", "orders"]


@contextmanager
def ledger_of(world):
    with world.control(), closing(Store(world.ledger)) as store:
        yield store


def health(world):
    with ledger_of(world) as store:
        return health_of(read_fleet(store).overview("shop"), {})


def labels(world):
    return [finding.label for finding in health(world).findings]


def check(world, pipeline, **options):
    with world.control() as control:
        return control.check(pipeline, Check(full=True, **options)).verdict


def test_a_deploy_leaves_a_reading_that_claims_no_lag_and_a_wait_adds_that(world):
    running(world)
    world.succeed(Deploy(pipeline=declared(), restart=True))

    assert labels(world) == ["Healthy"]
    assert health(world).overview.reading.status.lag_seconds is None
    world.assert_converged()
    assert health(world).overview.reading.status.lag_seconds is not None
    with ledger_of(world) as store:
        assert None not in [lag for _, lag in Timeline(store, "shop").lags(0)]


@pytest.mark.parametrize("tables", [(), ("items",)], ids=["of all tables", "of the wrong one"])
def test_a_repair_clears_the_failed_check(world, tables):
    running(world, tables=TABLES)
    world.shop.damage()
    assert check(world, declared(TABLES)) == "fail"
    assert "check" in watched(world, tables=TABLES)

    assert check(world, declared(TABLES), tables=("orders",)) == "pass"
    assert labels(world) == ["Check failed"]
    assert check(world, declared(TABLES), tables=tables, repair=True) == "pass"
    assert labels(world) == ["Healthy"]


def test_a_backfill_does_not_clear_a_failed_check_but_says_that_it_has_run(world):
    running(world)
    world.shop.damage()
    check(world, declared())
    world.pass_time(1)

    world.succeed(Backfill(tables=["items"], where="id < 1000", max_pause=90))

    found = health(world)
    assert (found.worst.label, found.worst.text[:24]) == ("Check failed", "A backfill has run since")
    assert found.overview.operation.operation.asked == Asked(
        tables=["items"], where="id < 1000", options=["max_pause 90"]
    )


def test_an_operation_clears_only_what_it_has_mended(world):
    running(world, savepoint_interval=20 * 86_400)
    dies(world)
    assert set(watched(world)) == {"dead", "retention"}
    assert isinstance(world.run(Savepoint()), OperationFailed)
    assert labels(world) == ["Job is down", "Log running out"]

    world.succeed(Reconcile())

    assert labels(world) == ["Log running out"]


def test_a_refusal_is_news_until_the_next_operation_and_the_watchs_own_are_not_kept(world):
    running(world, check_options={"max_repair_rows": 1})
    world.shop.damage()
    with pytest.raises(Refused):
        check(world, declared(check_options={"max_repair_rows": 1}), repair=True)
    assert health(world).refusal.refusal.verb == "repair"
    world.run(Backfill(where="idd <= 300"))
    assert health(world).refusal.refusal.asked.where == "idd <= 300"

    while not isinstance(world.run(Reconcile(backs_off=True)), Refused):
        dies(world)
    world.succeed(Stop())

    assert health(world).refusal is None
    with ledger_of(world) as store:
        backfill, repair = (each.refusal for each in Refusals(store, "shop").newest(9))
    assert "idd" in backfill.reason
    assert "max_repair_rows" in repair.reason


def test_a_refusal_is_no_news_after_its_verb_found_nothing_to_do_nor_again_after_the_watchs_savepoint(world):
    running(world, savepoint_interval=3600)
    world.run(Deploy(pipeline=declared(["itmes"])))
    assert not world.succeed(Reconcile()).changed
    assert health(world).refusal.refusal.verb == "deploy"
    assert not world.succeed(Deploy(pipeline=declared(savepoint_interval=3600))).changed
    assert health(world).refusal is None

    world.run(Backfill(where="idd <= 300"))
    world.succeed(Savepoint())
    world.pass_time(3700)
    assert world.succeed(Reconcile(backs_off=True)).changed
    assert health(world).refusal is None


def test_the_history_in_a_terminal_has_the_refusals(world):
    world.run(Backfill())

    console = Console(width=200)
    with console.capture() as shown:
        console.print(*views.history(world.history()))

    assert "shop has never been deployed" in shown.get()
    assert "nothing has been recorded" not in shown.get()


def test_a_check_is_on_record_with_its_caller_and_its_range(world):
    running(world)
    check(world, declared(), where="id < 9")

    with ledger_of(world) as store:
        checks = Timeline(store, "shop").checks(9)
    view = dict.fromkeys(("reports", "revisions", "attempts", "restore_points", "cleared_alerts"), ())
    shown = render.page("history.html", view | {"checks": checks, "health": health(world), "now": 2e9}).body.decode()
    assert "Started by caller " in shown
    assert "<code>id &lt; 9</code>" in shown


def test_a_failure_is_not_mended_while_a_table_that_failed_before_it_has_not_passed(world):
    with closing(Store(world.ledger)) as store:
        past = Past(store, "shop").check(failed("items", 0), passed("orders"))
        past.check(failed("orders", 0), partial="tables").check(passed("orders"), partial="tables")
        assert not read_fleet(store).overview("shop").check.mended
        past.check(passed("items"), partial="tables")
        assert read_fleet(store).overview("shop").check.mended


def test_a_reading_that_cannot_be_taken_fails_no_operation_wait_or_check(world):
    running(world)
    with closing(sqlite3.connect(world.ledger.host)) as ledger, ledger:
        assert ledger.execute("UPDATE flinkcdc_readings SET body = '{}'").rowcount

    assert world.succeed(Savepoint()).savepoint
    world.assert_converged()
    assert check(world, declared()) == "pass"


def test_a_stream_that_takes_a_few_seconds_is_not_behind_after_a_check_that_passed(world, monkeypatch):
    running(world)
    run = world.shop.tasks.run
    monkeypatch.setattr(world.shop.tasks, "run", lambda job: job.ticks_run % 5 == 0 and run(job))

    assert check(world, declared(), where="id < 9") == "pass"

    assert labels(world) == ["Healthy"]
    assert health(world).overview.reading.status.lag_seconds is None


def test_a_wait_replaces_a_reading_that_has_grown_old(world):
    running(world)
    world.assert_converged()
    world.pass_time(3600)
    assert labels(world) == ["Stale reading"]

    world.assert_converged()

    assert labels(world) == ["Healthy"]


def test_resume_starts_what_was_deployed_and_not_a_retired_pipeline(world):
    stopped(world)

    assert world.succeed(Resume()).message.startswith("Resumed revision 1.")
    world.assert_converged()
    assert not world.succeed(Resume()).changed
    world.succeed(Retire())
    assert isinstance(world.run(Resume()), Refused)
    assert labels(world) == ["Retired"]


def test_a_revision_that_was_undone_is_a_lasting_failure_and_a_lost_job_is_not(world):
    running(world)
    world.run(Deploy(pipeline=declared(parallelism=BAD_PARALLELISM)))
    dies(world)
    world.run(Savepoint())

    assert [(each.state, each.is_lasting) for each in world.history().operations[:2]] == [
        ("failed", False),
        ("failed", True),
    ]


def test_the_watch_prunes_the_history(world):
    with closing(Store(world.ledger)) as store:
        past, now = Past(store, "shop"), time.time()
        for _ in range(NEWEST + 1):
            past.refusal("deploy", uuid4().hex, ago=now - world.cluster.now + 91 * DAY)

    watched(world)

    with ledger_of(world) as store:
        assert len(Refusals(store, "shop").newest(99)) == NEWEST
