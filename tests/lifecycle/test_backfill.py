"""Backfill beside a running stream."""

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, OperationFailed, PipelineBusy, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Stop
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items, writing
from tests.support.waiting import wait_until


@pytest.fixture
def running(mirror, source):
    create_items(source, rows=1000)
    mirror.deploy()
    mirror.wait()
    return mirror


def damage(target):
    target.run(
        "UPDATE items SET label = 'wrong' WHERE id IN (450, 950); DELETE FROM items WHERE id IN (451, 951);"
        "INSERT INTO items VALUES (-1, 'stale', 0), (5000, 'stale', 0)"
    )


def test_a_range_and_then_the_whole_table_are_mended_under_writes(running, source, target):
    damage(target)
    # The target's copy is in the range and the source's has left it, so it is fixed, not deleted.
    target.run("UPDATE items SET label = 'in range' WHERE id = 960")
    # For these the predicate is NULL, which is outside the range.
    source.run("SET sql_log_bin = 0; UPDATE items SET label = NULL WHERE id = 970")
    target.run("INSERT INTO items VALUES (5001, NULL, 0)")
    where = "id < 500 OR label LIKE 'in r%' OR label = '? :id {d ''1''} `%s;\\\\-- é'"

    with writing(source):
        report = running.run(Backfill(tables=["items"], where=where))
        assert target.rows(
            "SELECT id, label FROM items WHERE id IN (-1, 450, 451, 950, 951, 960, 970, 5000, 5001)"
        ) == [
            (450, "item 450"),
            (451, "item 451"),
            (950, "wrong"),
            (960, "item 960"),
            (970, "item 970"),
            (5000, "stale"),
            (5001, None),
        ]
        assert running.cluster.checkpoints(report.job_id).restored_from == report.savepoint
        running.run(Backfill())

    running.assert_converged()


def test_only_the_differences_are_rewritten_under_writes_whatever_the_key(mirror, source, target):
    create_items(source, rows=1000)
    source.run(
        "CREATE TABLE tags (name VARCHAR(20), n INT, amount INT, PRIMARY KEY (name, n));"
        "INSERT INTO tags SELECT label, id % 3, amount FROM items"
    )
    mirror.deploy(["items", "tags"])
    mirror.wait()
    damage(target)
    target.run(
        "UPDATE tags SET amount = NULL WHERE name = 'item 5'; DELETE FROM tags WHERE name = 'item 6';"
        "UPDATE tags SET name = 'ITEM 7' WHERE name = 'item 7'; INSERT INTO tags VALUES ('stale', 0, 0)"
    )

    with writing(source):
        report = mirror.run(Backfill(only_differences=True))

    assert (report.progress.rows_copied, report.progress.slices) == (0, 1)
    mirror.assert_converged("items", "tags")


@pytest.mark.slow
def test_the_stream_resumes_when_the_batch_fails(running, source, target):
    target.run(
        "DELETE FROM items WHERE id = 900; CREATE TRIGGER refuse BEFORE INSERT ON items FOR EACH ROW"
        " IF NEW.id = 900 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'row 900 is not welcome'; END IF"
    )

    with writing(source), pytest.raises(OperationFailed, match=r"batch job failed.*not welcome.*stream has resumed"):
        running.run(Backfill())

    source.run("DELETE FROM items WHERE id = 900")
    running.assert_converged()


@fake_in_ci
def test_a_bad_request_is_refused_before_the_stream_stops(running, source):
    jobs = running.live_jobs()
    for request, message in [
        (Backfill(tables=["itmes"]), "Did you mean `items`"),
        (Backfill(where="1); DROP TABLE items; --"), "one SQL expression"),
        (Backfill(where="1) UNION (SELECT 1"), "one SQL expression"),
        (Backfill(where="id = 1 /* */ OR TRUE"), "one SQL expression"),
        (Backfill(where="id = 1, id = 2"), "should contain 1 column"),
        (Backfill(where="id = 1 ORDER BY id LIMIT 1"), "cannot be read as mysql's SQL"),
        (Backfill(where="id = 1 UNION SELECT 1"), "cannot be read as mysql's SQL"),
        (Backfill(where=" "), "is empty"),
        (Backfill(where="colour = 1"), "Unknown column 'colour'"),
    ]:
        with pytest.raises(DeclarationError, match=message):
            running.run(request)
    ((retention,),) = source.rows("SELECT @@binlog_expire_logs_seconds")
    with pytest.raises(Refused, match=f"outlast the retention.*`--max-pause {retention // 2}` or less"):
        running.run(Backfill(max_pause=retention // 2 + 1))
    with pytest.raises(Refused, match=r"is not .* on a direct replica"):
        running.run(Backfill(replica_conn_id="source"))
    source.run("SET sql_log_bin = 0; ALTER TABLE items DROP PRIMARY KEY, ADD UNIQUE (id), MODIFY id BIGINT NULL")
    with pytest.raises(Refused, match="`id` is part of the key of `items`, and now takes NULL"):
        running.run(Backfill())

    assert running.live_jobs() == jobs
    assert len(running.history().operations) == 1


@pytest.mark.slow
def test_a_stream_stopped_on_purpose_stays_stopped(running, target):
    running.run(Stop())
    damage(target)

    assert "stays stopped" in running.run(Backfill()).message

    running.assert_equal()
    assert running.live_jobs() == []


@pytest.mark.slow
def test_reconcile_finishes_a_backfill_whose_caller_died_with_the_stream_stopped(running, source, target):
    damage(target)
    with writing(source):
        with running.control("the first caller") as control:
            operation = control.begin(Backfill()).id
            wait_until(lambda: "batch job" in control.advance(operation).message, what="the batch job")
            with running.control("another") as other, pytest.raises(PipelineBusy, match="the first caller"):
                other.begin(Stop())
        running.run(Reconcile())

    running.assert_converged()
    latest = running.history().operations[0]
    assert (latest.kind, latest.state) == ("backfill", "succeeded")


@pytest.mark.slow
def test_running_out_of_time_cancels_the_batch_and_resumes_the_stream(running, source):
    # The range is counted at that rate too, before it is copied.
    request = Backfill(where="id <= 30", max_rows_per_second=2)
    with writing(source), running.control() as control:
        operation = control.begin(request).id
        wait_until(lambda: "Copying with" in control.advance(operation).message, what="the batch job")
        with pytest.raises(OperationFailed, match=r"ran out of its 2 seconds.*stream has resumed"):
            control.run(request, timeout=2)

    running.assert_converged()


@fake_in_ci
def test_a_pipeline_that_was_never_deployed_has_nothing_to_backfill(mirror):
    with pytest.raises(Refused, match="never been deployed"):
        mirror.run(Backfill())
