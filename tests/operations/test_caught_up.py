"""`wait` returns only once the target holds what was committed before it."""

from contextlib import closing, contextmanager

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Refused
from airflow_provider_flinkcdc.model.requests import Stop
from tests.support.mirror import create_items, writing
from tests.support.waiting import wait_until

TOTALS = "SELECT COUNT(*), SUM(amount) FROM {}"
SOME_ZEBRAS = "FROM zebras WHERE id % 100 = 1"


@contextmanager
def slow_first_copy(source, target, *, seconds_per_50_rows, rows=20_000):
    """Makes the table `zebras`, whose target is slow until the block ends."""
    create_items(source, "zebras", rows=rows)
    target.run(
        "CREATE TABLE zebras (id BIGINT PRIMARY KEY, label VARCHAR(40), amount INT NOT NULL);"
        "CREATE TRIGGER slow BEFORE INSERT ON zebras FOR EACH ROW IF NEW.id % 50 = 0"
        f" AND NOT IS_FREE_LOCK(DATABASE()) THEN DO SLEEP({seconds_per_50_rows}); END IF"
    )
    with closing(target.connect()) as holder:
        holder.cursor().execute("DO GET_LOCK(DATABASE(), 0)")
        yield


@pytest.mark.slow
def test_during_the_first_snapshot_behind_a_huge_transaction_and_while_a_table_loads(mirror, source, target):
    create_items(source, rows=200_000)
    create_items(source, "later", rows=200_000)

    mirror.deploy(parallelism=2)
    caught_up = mirror.wait()
    assert target.rows(TOTALS.format("items")) == source.rows(TOTALS.format("items"))
    assert caught_up.proved

    source.run("BEGIN;" + "UPDATE items SET amount = amount + 1;" * 5 + "COMMIT")
    mirror.wait()
    assert target.rows(TOTALS.format("items")) == source.rows(TOTALS.format("items"))

    with writing(source, ["items", "later"]):
        mirror.deploy(["items", "later"], parallelism=2)
    mirror.wait(tables=["later"])
    for table in ("later", "items"):
        assert target.rows(TOTALS.format(table)) == source.rows(TOTALS.format(table))
    with pytest.raises(DeclarationError, match="Did you mean `later`"):
        mirror.wait(tables=["latter"])
    assert source.rows("SELECT * FROM flinkcdc_heartbeat_2") == []


def test_status_says_snapshot_and_the_list_of_tables_must_wait_for_its_end(mirror, source, target):
    create_items(source, "other")
    with slow_first_copy(source, target, rows=60_000, seconds_per_50_rows=0.05):
        job = mirror.deploy(["zebras"]).job_id
        status = mirror.status()
        assert (status.phase, status.lag_seconds) == ("snapshot", None)
        with pytest.raises(NotCaughtUp, match="snapshot"):
            mirror.wait(timeout=2)
        with pytest.raises(Refused, match="past its snapshot"):
            mirror.deploy(["zebras", "other"])
        assert mirror.live_jobs() == [job]

    mirror.assert_converged("zebras")


def test_rows_deleted_before_a_failed_snapshot_begins_anew_do_not_stay(mirror, source, target):
    with slow_first_copy(source, target, seconds_per_50_rows=0.1):
        target.run(
            "CREATE TRIGGER stumble BEFORE INSERT ON zebras FOR EACH ROW IF NEW.id = 16000"
            " THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Stumbled'; END IF"
        )
        # The log is replayed from the first chunk that a checkpoint holds as finished, so there must be none.
        job = mirror.deploy(["zebras"], checkpoint_interval=86_400).job_id
    wait_until(
        lambda: any("Stumbled" in failure.cause for failure in mirror.cluster.failures(job)),
        timeout=120,
        what="the snapshot to fail",
    )
    assert target.rows(f"SELECT id {SOME_ZEBRAS}")
    source.run(f"DELETE {SOME_ZEBRAS}")
    failures = mirror.cluster.failures(job)
    # The run that was under way may have read them before they were deleted.
    wait_until(lambda: mirror.cluster.failures(job)[0] != failures[0], timeout=120, what="another failure")
    target.run("DROP TRIGGER stumble")

    mirror.assert_converged("zebras")

    assert mirror.live_jobs() == [job]
    assert "Stale rows removed" in mirror.history().operations[0].message


@pytest.mark.slow
def test_rows_deleted_while_the_stream_is_stopped_in_its_first_chunk_do_not_stay(mirror, source, target):
    with slow_first_copy(source, target, seconds_per_50_rows=0.15):
        mirror.deploy(["zebras"])
        mirror.run(Stop())
    assert target.rows(f"SELECT id {SOME_ZEBRAS}")
    source.run(f"DELETE {SOME_ZEBRAS}")

    mirror.deploy(["zebras"])

    mirror.assert_converged("zebras")
    assert mirror.history().operations[0].kind == "reconcile"


def test_without_a_heartbeat_the_source_is_not_written_and_the_answer_says_what_it_rests_on(mirror, source):
    create_items(source, rows=20_000)
    mirror.deploy(heartbeat=False)

    with writing(source):
        source.run("UPDATE items SET label = 'before the wait' WHERE id > 1000")
        caught_up = mirror.wait()
        query = "SELECT * FROM items WHERE id > 1000"
        assert mirror.target.rows(query) == source.rows(query)

    assert not caught_up.proved
    assert "elapsed time, not on proof" in caught_up.basis
    assert source.rows("SHOW TABLES") == [("items",)]
