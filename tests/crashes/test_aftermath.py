"""What the page says right after an operation, a check or a refusal, with no run of the watch in between."""

import time
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest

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
from airflow_provider_flinkcdc.ui.health import health_of
from tests.crashes.scenarios import running, stopped
from tests.crashes.test_alerts import dies, watched
from tests.crashes.world import BAD_PARALLELISM, declared
from tests.support.records import DAY, Past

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
