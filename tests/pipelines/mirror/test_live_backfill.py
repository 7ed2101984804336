"""`backfill --live` and repairs rewrite rows while the one job goes on."""

import time

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, OperationFailed
from airflow_provider_flinkcdc.model.requests import Backfill
from tests.support.mirror import create_items, cut_the_jobs_connections, writing
from tests.support.waiting import wait_until


def spoil(target):
    target.run(
        "UPDATE items SET label = 'wrong'; DELETE FROM items WHERE id % 7 = 0; INSERT INTO items VALUES (9000, '', 0)"
    )


def test_a_range_a_table_and_a_repair_under_writes_stop_nothing(mirror, source, target):
    create_items(source, rows=3000)
    job_id = mirror.deploy().job_id
    mirror.wait()
    spoil(target)

    mirror.run(Backfill(live=True, where="id BETWEEN 1000 AND 1999"))
    assert target.rows("SELECT MIN(id), MAX(id), COUNT(*) FROM items WHERE label LIKE 'item%'") == [(1000, 1999, 1000)]
    with writing(source, keys=3000):
        mirror.run(Backfill(live=True))
    mirror.assert_converged()

    target.run("DELETE FROM items WHERE id % 50 = 0; INSERT INTO items VALUES (9000, '', 0)")
    with writing(source, keys=100):
        assert mirror.check(full=True, repair=True).verdict == "pass"
    mirror.assert_converged()

    # A statement that the source refuses only at some row must not bring the job down.
    with pytest.raises((OperationFailed, DeclarationError), match="out of range"):
        mirror.run(Backfill(live=True, where="amount * 9223372036854775807 > 0"))
    assert (mirror.live_jobs(), mirror.cluster.failures(job_id)) == ([job_id], [])


@pytest.mark.slow
def test_it_keeps_to_its_rate_lets_changes_through_and_survives_kills(mirror, source, target):
    def done():
        return target.rows("SELECT COUNT(*) FROM items WHERE label LIKE 'item%'")[0][0]

    create_items(source, rows=6000)
    mirror.deploy()
    mirror.wait()
    spoil(target)
    request = Backfill(live=True, max_rows_per_second=300)

    with mirror.control("one that is killed") as control:
        operation = control.begin(request).id
        started = time.monotonic()
        while done() < 600:
            control.advance(operation)
        assert done() <= 300 * (time.monotonic() - started + 1)
    source.run("UPDATE items SET amount = 777 WHERE id = 5999")
    wait_until(lambda: target.rows("SELECT 1 FROM items WHERE amount = 777"), timeout=20, what="the change")
    assert done() < 5000
    cut_the_jobs_connections(target)
    with writing(source, keys=6000):
        mirror.cancel_jobs()
        mirror.run(request)

    mirror.assert_converged()


@pytest.mark.slow
def test_only_the_differences_and_a_row_that_the_target_refuses(mirror, source, target):
    create_items(source)
    job_id = mirror.deploy().job_id
    mirror.wait()
    spoil(target)
    mirror.run(Backfill(live=True, only_differences=True))
    mirror.assert_converged()

    target.run("DELETE FROM items WHERE id = 5; ALTER TABLE items ADD CHECK (id <> 5)")
    with pytest.raises(OperationFailed, match=r"cannot hold a row of `items`, key \(5\)"):
        mirror.run(Backfill(live=True))
    assert mirror.live_jobs() == [job_id]
