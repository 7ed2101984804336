"""Pieces of a backfill at once, and the throttles. A clock is only ever asked whether enough time has passed."""

import time

import pytest

from airflow_provider_flinkcdc.model.job_plan import Piece
from tests.support.flink_jobs import TERMINAL, differences, mirror_of, mirrored
from tests.support.waiting import wait_until


def fill(source, rows, key="i"):
    source.run(f"""
        CREATE TABLE t (id BIGINT PRIMARY KEY, v TEXT);
        SET cte_max_recursion_depth = {rows};
        INSERT INTO t WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < {rows})
            SELECT {key}, REPEAT(MD5(i), 8) FROM r;
        ANALYZE TABLE t;
    """)


def ranges(count, rows):
    return [Piece(table="t", condition=f"id > {n * rows} AND id <= {(n + 1) * rows}") for n in range(count)]


def readers(source):
    return source.rows("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()")


def copied(target):
    return target.rows("SELECT COUNT(*) FROM t")[0][0]


@pytest.mark.slow
def test_a_throttled_backfill_copies_every_row_and_no_faster_than_asked(source, target, jobs):
    fill(source, 12_000)
    mirror = mirror_of([mirrored(source, "t")])
    state, job = jobs.batch(mirror, source, target, ranges(3, 4000), rows_per_second=3000)
    assert state == "FINISHED", jobs.failure(job)
    assert differences(mirror.tables[0], source, target) == {}
    assert jobs.details(job)["duration"] > 3500


def test_pieces_are_read_at_once_in_one_slot_and_a_slow_job_can_be_ended(source, target, jobs):
    fill(source, 40_000)
    mirror = mirror_of([mirrored(source, "t")])
    job = jobs.start_batch(mirror, source, target, ranges(4, 10_000), readers=4, rows_per_second=160)
    wait_until(lambda: copied(target) and len(readers(source)) == 4, what="rows, and every reader")
    assert len({vertex["slotSharingGroupId"] for vertex in jobs.details(job)["vertices"]}) == 1

    jobs.cancel(job)
    # The rest of the rows would take four minutes.
    assert jobs.end(job) == "CANCELED"
    wait_until(lambda: not readers(source), what="its sessions to end")


def test_a_throttled_copy_holds_for_a_skewed_key_and_goes_on_without_the_throttle(source, target, jobs, tmp_path):
    fill(source, 20_000, key="IF(i < 20000, i, 5000000)")
    free = mirror_of([mirrored(source, "t")], tmp_path, parallelism=2)
    throttled = free.model_copy(update={"snapshot_rows_per_second": 400})
    began = time.monotonic()
    job = jobs.stream(throttled, source, target)
    wait_until(lambda: copied(target) >= 800 or jobs.state(job) in TERMINAL, what="a few chunks")
    savepoint = jobs.stop(job, throttled)
    assert 800 <= copied(target) < min(20_000, 400 * (time.monotonic() - began))

    # Only a second copy would undo this.
    ((row,),) = target.rows("SELECT MIN(id) FROM t")
    target.run(f"UPDATE t SET v = 'kept' WHERE id = {row}")
    job = jobs.stream(free, source, target, restore_from=savepoint)
    jobs.catch_up(job, free, source)
    found = differences(free.tables[0], source, target)
    assert (found["target"], len(found["source"])) == ({(str(row), "kept")}, 1)
