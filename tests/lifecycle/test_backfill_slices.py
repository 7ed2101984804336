"""Long backfills: slices, the bookmark, the rate limit and a replica."""

import re
import time
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import StopPhase
from airflow_provider_flinkcdc.ledger.state import Bookmark, PipelineState
from airflow_provider_flinkcdc.lifecycle import backfill
from airflow_provider_flinkcdc.lifecycle.step import Step
from airflow_provider_flinkcdc.model.errors import OperationFailed
from airflow_provider_flinkcdc.model.requests import Backfill
from sandbox.mysql import MySQL
from tests.support.blocked_batch import batch_blocked
from tests.support.clusters import fake_in_ci
from tests.support.mirror import TIMEOUT, create_items, writing
from tests.support.waiting import wait_until

SUBMITTING = "Submitting the batch job."


def run(mirror, request, on_progress):
    """`on_progress` is called between two steps, so the operation stands still meanwhile."""
    with mirror.control() as control:
        return control.run(request, timeout=TIMEOUT, on_progress=on_progress)


@pytest.mark.slow
def test_the_stream_catches_up_between_slices_and_a_rerun_goes_on_from_the_last_that_finished(mirror, source, target):
    create_items(source, rows=300)
    # More than a first slice. The bounds of the ranges fall on text that sorts otherwise in the target and in Java.
    source.run("""
        CREATE TABLE codes (n INT, label TEXT, word VARCHAR(9) COLLATE latin1_german2_ci, part BIGINT,
            PRIMARY KEY (word, part));
        SET cte_max_recursion_depth = 180000;
        INSERT INTO codes WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 180000)
            SELECT i, 'right', ELT(1 + i DIV 40000, 'ä''?', 'Af\\\\', 'b `', 'Öl', 'z'), POW(i, 3) FROM r;
        ANALYZE TABLE codes;
    """)
    mirror.deploy(["codes", "items"])
    mirror.wait()
    target.run(
        "UPDATE codes SET label = 'wrong'; INSERT INTO codes VALUES (0, 'stale', 'ÖL', 8);"
        "CREATE TRIGGER refuse BEFORE INSERT ON codes FOR EACH ROW"
        " IF NEW.n = 180000 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not welcome'; END IF"
    )
    request, messages, arrived = Backfill(tables=["codes"], max_pause=30), [], []

    def write_during_each_pause(message):
        messages.append(message)
        if message == SUBMITTING:
            arrived.append(target.rows("SELECT COUNT(*) FROM items WHERE id >= 1000")[0][0])
            source.run("INSERT INTO items (id) VALUES (%s)", [1000 + len(arrived)])

    with writing(source):
        with pytest.raises(OperationFailed, match=r"not welcome.*stream has resumed.*Run it again"):
            run(mirror, request, write_during_each_pause)
        assert len(arrived) >= 2
        assert arrived == list(range(len(arrived)))
        estimate = r"([\d,]+) of about 1\d\d,\d{3} rows are done"
        done = max(int(found[1].replace(",", "")) for m in messages if (found := re.search(estimate, m)))
        assert target.rows("SELECT COUNT(*) FROM codes WHERE n <= %s AND label = 'right'", [done]) == [(done,)]

        target.run(f"DROP TRIGGER refuse; UPDATE codes SET label = 'not copied again' WHERE n IN (1, {done})")
        report = mirror.run(request)

    assert report.warnings[0] == f"Went on from an unfinished backfill, which had copied {done:,} rows."
    assert "Rows copied: 180,000. Stale rows removed: 1." in report.message
    assert target.rows("SELECT n FROM codes WHERE label <> 'right' ORDER BY n") == [(1,), (done,)]
    target.run("UPDATE codes SET label = 'right' WHERE label = 'not copied again'")
    mirror.assert_converged("codes", "items")


@pytest.mark.parametrize(
    ("change", "from_start", "goes_on"),
    [
        ({}, False, True),
        ({}, True, False),
        ({"moved_at": -backfill.BOOKMARK_SECONDS}, False, False),
        ({"where": "id > 1"}, False, False),
        ({"tables": ("t", "u")}, False, False),
        ({"revision": 1}, False, False),
        ({"load": 1}, False, False),
    ],
)
def test_only_a_recent_bookmark_of_the_same_rows_is_gone_on_from(change, from_start, goes_on):
    tables = {"tables": ("t",), "to_copy": ("t",), "to_sweep": ("t",)}
    earlier = Bookmark(**tables, revision=2, load=0, copied_through=("7",), rows_copied=7, moved_at=0).but(**change)
    operation = Operation(kind="backfill", caller="a test", request="", goal="", phase=StopPhase())
    step = Step(PipelineState(revision=2, bookmark=earlier), operation)

    bookmark = backfill.begin(step, "asked", ("t",), None, 1, from_start=from_start).state.bookmark

    assert bookmark.copied_through == (("7",) if goes_on else None)


@fake_in_ci
def test_a_slice_that_would_overrun_gives_way_to_the_stream_and_is_cut_smaller(mirror, source, target, cluster):
    create_items(source, "orders", rows=1000)
    mirror.deploy(["orders"])
    mirror.wait()
    target.run("UPDATE orders SET label = 'wrong'")
    messages = []

    with batch_blocked(target.connect(), cluster, mirror.name):
        report = run(mirror, Backfill(max_pause=20), messages.append)

    assert "Giving way to the stream, to go on with a smaller slice." in messages
    assert int(re.search(r"Slices: (\d+)", report.message)[1]) >= 2
    assert any(re.search(r"\b[1-9]\d+ of about 1,000 rows are done; about \d+ \w+ left", each) for each in messages)
    mirror.assert_converged("orders")


@pytest.fixture
def replica(source, tmp_path, monkeypatch):
    """A server of its own, which follows `source` from now on."""
    settings = {"server-id": str(int(source.name[-7:], 16) + 2), "replicate-do-db": source.name}
    with MySQL(tmp_path / "replica", settings=settings | {"innodb-buffer-pool-size": "32M"}) as server:
        replica = replace(source, **vars(server.address))
        replace(replica, name="mysql").run(f"CREATE DATABASE {source.name}")
        ((file, position, *_),) = source.rows("SHOW MASTER STATUS")
        replica.run(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = %s, SOURCE_PORT = %s, SOURCE_USER = %s, SOURCE_PASSWORD = %s,"
            " SOURCE_LOG_FILE = %s, SOURCE_LOG_POS = %s, GET_SOURCE_PUBLIC_KEY = 1",
            [source.host, source.port, source.user, source.password, file, position],
        )
        replica.run("START REPLICA")
        monkeypatch.setenv("AIRFLOW_CONN_REPLICA", replica.airflow_json)
        yield replica


@fake_in_ci
def test_a_replica_is_read_only_once_it_has_passed_the_savepoint_and_at_the_asked_rate(replica, mirror, source, target):
    create_items(source, rows=200)
    mirror.deploy()
    mirror.wait()
    wait_until(lambda: replica.rows("SHOW TABLES LIKE 'items'") and replica.rows("SELECT 1 FROM items"))
    replica.run("STOP REPLICA SQL_THREAD; UPDATE items SET label = 'only in the replica' WHERE id = 1")
    source.run("UPDATE items SET label = 'before the backfill' WHERE id = 2")
    target.run("DELETE FROM items WHERE id = 3; INSERT INTO items (id, amount) VALUES (999, 0)")
    stream = mirror.live_jobs()

    with mirror.control() as control:
        operation = control.begin(Backfill(replica_conn_id="replica", max_rows_per_second=100)).id

        def advance_to(text):
            wait_until(lambda: text in control.advance(operation).message, timeout=TIMEOUT, what=text)

        def next_messages():
            return {control.advance(operation).message for _ in range(5)}

        assert next_messages() == {"Waiting for the replica to catch up."}
        assert mirror.live_jobs() == stream
        replica.run("START REPLICA SQL_THREAD")
        advance_to("Choosing the next slice")

        # The savepoint will lie past this change, so nothing would bring it again if the batch job undid it.
        replica.run("STOP REPLICA SQL_THREAD")
        source.run("UPDATE items SET label = 'before the savepoint' WHERE id = 4")
        wait_until(lambda: target.rows("SELECT 1 FROM items WHERE label = 'before the savepoint'"))
        advance_to("pass the savepoint")
        assert next_messages() == {"Waiting for the replica to pass the savepoint."}
        assert mirror.live_jobs() == []

        began = time.monotonic()
        replica.run("START REPLICA SQL_THREAD")
        advance_to("Starting revision")
        assert time.monotonic() - began >= 2
        advance_to("Waiting for the replica to catch up")
        began = time.monotonic()
        advance_to("Backfilled items")
        assert time.monotonic() - began >= 2

    assert target.rows("SELECT label FROM items WHERE id = 1") == [("only in the replica",)]
    source.run("UPDATE items SET label = 'the same again' WHERE id = 1")
    mirror.assert_converged()
