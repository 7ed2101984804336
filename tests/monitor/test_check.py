"""Checks and repairs against a running stream."""

from contextlib import closing

import pytest

from airflow_provider_flinkcdc import CheckOptions
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Repair, Stop
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items, writing

LOAD = {"keys": 2000, "per_second": 500, "hot_share": 0.4}
DAMAGE = (
    "UPDATE items SET label = 'tell nobody' WHERE id IN (4001, 4002, 4003); DELETE FROM items WHERE id IN (4004, 4005);"
    "INSERT INTO items VALUES (9000, 'stale', 0)"
)


def counts(result):
    (table,) = result.tables
    return result.verdict, table.different, table.missing, table.extra


@pytest.fixture
def running(mirror, source):
    create_items(source, rows=5000)
    mirror.deploy()
    mirror.wait()
    return mirror


@pytest.mark.slow
def test_under_heavy_writes_fifty_checks_raise_no_alarm_and_a_full_one_finds_all_damage(running, source, target):
    with writing(source, **LOAD):
        verdicts = [running.check(seed=seed, full=seed % 5 == 0).verdict for seed in range(50)]
        target.run(DAMAGE)
        found = running.check(full=True)

    assert "fail" not in verdicts
    assert verdicts.count("pass") > 25
    assert counts(found) == ("fail", 3, 2, 1)


def test_an_alarm_outlasts_a_fresh_sample_until_a_repair_clears_it(running, source, target, tmp_path):
    target.run(DAMAGE)
    shown = running.check(full=True, show_values=True)
    assert "tell nobody" in shown.model_dump_json()
    assert b"tell nobody" not in (tmp_path / "ledger.db").read_bytes()
    assert counts(running.check(sample=10, seed=1)) == ("fail", 3, 2, 1)

    jobs = running.live_jobs()
    with pytest.raises(Refused, match=r"6 rows differ.*at most 5.*flinkcdc backfill --table items"):
        running.check(running.declare(check_options=CheckOptions(max_repair_rows=5)), full=True, repair=True)
    assert running.live_jobs() == jobs

    untouched = source.rows("SELECT * FROM items WHERE id > 3000")
    with writing(source):
        repaired = running.check(full=True, repair=True)

    assert (repaired.verdict, repaired.tables[0].repaired) == ("pass", 6)
    assert source.rows("SELECT * FROM items WHERE id > 3000") == untouched
    running.assert_converged()
    history = running.history()
    assert (history.operations[0].kind, history.restore_points, running.live_jobs()) == ("repair", (), jobs)
    assert [check.verdict for check in history.checks[:2]] == ["pass", "fail"]
    assert running.status().last_verdict == "pass"


@fake_in_ci
def test_running_a_killed_repair_again_finishes_it_before_it_compares(running, target):
    target.run(DAMAGE)
    with running.control("a killed caller") as control:
        control.begin(Repair(pipeline=running.declare(), keys={"items": (("4001",),)}))

    assert running.check(full=True, repair=True).verdict == "pass"
    running.assert_converged()
    assert [(each.kind, each.state) for each in running.history().operations[:2]] == [("repair", "succeeded")] * 2


@fake_in_ci
def test_a_lagging_or_stopped_stream_or_an_undeployed_table_is_inconclusive(running, source, target):
    create_items(source, "new")
    create_items(target, "new", rows=5)
    undeployed = running.check(running.declare(["items", "new"]), tables=["new"])
    assert undeployed.verdict == "inconclusive"
    assert "does not follow new as declared" in undeployed.tables[0].summary

    with closing(target.connect()) as holder:
        holder.cursor().execute("BEGIN")
        holder.cursor().execute("SELECT * FROM items WHERE id = 1 FOR UPDATE")
        source.run("UPDATE items SET amount = -1 WHERE id = 1")
        lagging = running.check(max_lag=2)
    assert lagging.verdict == "inconclusive"
    assert "has not caught up" in lagging.tables[0].summary

    running.run(Stop())
    source.run("INSERT INTO items VALUES (7000, 'since the stop', 0)")
    stopped = running.check(full=True, repair=True)
    assert stopped.verdict == "inconclusive"
    assert "stream is stopped" in stopped.tables[0].summary
    assert target.rows("SELECT * FROM items WHERE id = 7000") == []


@fake_in_ci
def test_tables_that_no_stream_fills_are_checked_and_repaired_across_engines(
    mirror, source, make_database, monkeypatch
):
    create_items(source, rows=3)
    target = make_database("postgres")
    target.run(
        "CREATE TABLE items (id BIGINT PRIMARY KEY, label TEXT, amount INT);"
        "INSERT INTO items VALUES (1, 'item 1', 1), (2, 'wrong', 2), (4, 'stale', 4)"
    )
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", target.airflow_json)

    assert counts(mirror.check()) == ("fail", 1, 1, 1)
    assert mirror.check(repair=True).verdict == "pass"

    assert target.rows("SELECT * FROM items ORDER BY id") == source.rows("SELECT * FROM items ORDER BY id")
    assert mirror.live_jobs() == []
