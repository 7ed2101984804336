"""The page's queries, on each engine that can hold a ledger."""

import time
from contextlib import closing

import pytest
from sqlalchemy import Engine, event, text

from airflow_provider_flinkcdc.ledger.fleet import read_fleet
from airflow_provider_flinkcdc.ledger.journal import NEWEST, Journal
from airflow_provider_flinkcdc.ledger.pruning import prune
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.timeline import Timeline
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.ui.health import health_of
from tests.support.records import DAY, HOUR, Past, failed, mirror, passed


@pytest.fixture(params=["sqlite", "mysql", "postgres"])
def store(request, tmp_path, make_database):
    place = {"engine": "sqlite", "host": str(tmp_path / "ledger.db")}
    if request.param != "sqlite":
        database = make_database(request.param)
        place = {field: getattr(database, field) for field in ("engine", "host", "port", "user", "password")}
        place["database"] = database.name
    with closing(Store(DatabaseAddress(conn_id="flinkcdc_ledger", **place))) as store:
        yield store


def queries_for(store):
    sent = []

    def count(*_):
        sent.append(1)

    event.listen(Engine, "before_cursor_execute", count)
    try:
        read_fleet(store)
    finally:
        event.remove(Engine, "before_cursor_execute", count)
    return len(sent)


def test_each_pipeline_gets_its_own_newest_rows_from_a_fixed_number_of_queries(store):
    wide = mirror("a", ["orders", *(f"tåble_{n}" for n in range(100))], flink_conn_id="east")
    a = Past(store, "a").deploy(wide).watch("dead", last_failure="Out of memory.", ago=2 * DAY).check(ago=2 * DAY)
    for_one = queries_for(store)
    Past(store, "b").deploy().deploy(mirror("b", flink_conn_id="west")).watch(lag_seconds=2, alerts={"lag": "Slow."})
    a.deploy(mirror("a", flink_conn_id="north"), failure="No slots.").watch(lag_seconds=1).check(failed())
    Past(store, "c")

    fleet = read_fleet(store).pipelines
    one, two, new = fleet["a"], fleet["b"], fleet["c"]

    assert queries_for(store) == for_one
    assert (one.flink_conn_id, one.source_conn_id, two.flink_conn_id) == ("east", "mysql_a", "west")
    assert (one.reading.status.lag_seconds, two.reading.status.lag_seconds) == (1, 2)
    assert (one.check.differences, one.suspect_tables, two.check) == (3, ("orders",), None)
    assert (one.operation.operation.failure, two.operation.operation.failure) == ("No slots.", None)
    assert (one.alerts, [alert.message for alert in two.alerts]) == ((), ["Slow."])
    assert (new.reading, new.operation, new.flink_conn_id) == (None, None, None)
    assert [(name, each.reading) for name, each in read_fleet(store, only="b").pipelines.items()] == [
        ("b", two.reading)
    ]

    timeline, since = Timeline(store, "a"), time.time() - HOUR
    assert [lag for _, lag in timeline.lags(since)] == [1]
    assert [check.verdict for check in timeline.verdicts(since)] == ["fail"]
    assert [check.result.verdict for check in timeline.checks(5)] == ["fail", "pass"]
    assert timeline.last_failing_reading().status.last_failure == "Out of memory."
    assert Timeline(store, "b").last_failing_reading() is None

    with store.transaction() as connection:
        connection.execute(text("""UPDATE flinkcdc_readings SET body = '{"newer": 1}' WHERE pipeline = 'b'"""))
    labels = {name: health_of(each, {}).worst.label for name, each in read_fleet(store).pipelines.items()}
    assert labels == {"a": "Check failed", "b": "Unreadable", "c": "Not deployed"}


def test_pruning_forgets_what_is_old_but_for_the_newest_and_a_failure_that_stands(store):
    old, other = Past(store, "old").deploy(ago=100 * DAY), Past(store, "other").deploy(ago=100 * DAY)
    old.check(passed("customers"), ago=99 * DAY, partial="rows").check(failed(), ago=95 * DAY)
    old.refusal("deploy", "No.", ago=95 * DAY).operation("savepoint", ago=89 * DAY)
    for past in (old, other):
        for _ in range(NEWEST):
            past.operation("savepoint", ago=HOUR)
    for _ in range(NEWEST):
        old.check(passed("customers"), partial="rows")

    prune(store, "old")

    journal = Journal(store, "old")
    assert [each.operation.kind for each in journal.operations(99)] == ["savepoint"] * (NEWEST + 1)
    assert [each.verdict for each in journal.checks(99)] == ["pass"] * NEWEST + ["fail"]
    assert read_fleet(store).overview("old").refusal
    assert len(Journal(store, "other").operations(99)) == NEWEST + 1
