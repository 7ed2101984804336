"""What the job cannot put right by itself is named, is never counted as caught up, and holds nothing else up."""

from contextlib import closing

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Reconcile
from tests.support.mirror import create_items
from tests.support.waiting import wait_until


def held(mirror):
    return [row for row in mirror.status().held_rows if not row.key]


def test_a_dropped_table_and_one_with_too_many_refused_rows_are_held_until_they_can_be_copied(mirror, source, target):
    tables = ("dropped", "refused", "items")
    for table in tables:
        create_items(source, table, rows=1200 if table == "refused" else 20)
    job_id = mirror.deploy(tables).job_id
    mirror.wait()

    target.run("ALTER TABLE refused ADD CONSTRAINT positive CHECK (amount >= 0)")
    source.run("DROP TABLE dropped; UPDATE refused SET amount = -1; UPDATE items SET amount = 5")
    mirror.wait(tables=["items"])
    mirror.assert_equal("items")
    both = wait_until(lambda: len(rows := held(mirror)) == 2 and rows, what="both tables to be held")
    errors = {row.table: row.error for row in both}
    assert "doesn't exist" in errors["dropped"]
    assert "over 1000 of its rows" in errors["refused"]
    assert target.rows("SELECT COUNT(*) FROM dropped") == [(20,)]
    with closing(target.connect()) as holder:
        # A stream that is behind too must not hide them.
        holder.cursor().execute("LOCK TABLES items WRITE")
        source.run("UPDATE items SET amount = 6")
        mirror.assert_wait_says("the source's position. Whole tables are held: `refused`", tables=["refused"])

    create_items(source, "dropped", rows=3)
    target.run("ALTER TABLE refused DROP CONSTRAINT positive")
    wait_until(lambda: not mirror.status().held_rows, what="the job to try again")
    mirror.assert_converged(*tables)
    assert (mirror.live_jobs(), mirror.cluster.failures(job_id)) == ([job_id], [])


@pytest.mark.slow
def test_rows_that_are_to_be_kept_outlive_a_truncate(mirror, source, target):
    create_items(source, rows=3)
    create_items(target, rows=5)
    mirror.deploy(existing_rows="keep")
    mirror.wait()

    source.run("TRUNCATE items; INSERT INTO items VALUES (1, 'again', 1)")
    mirror.wait()

    assert target.rows("SELECT label FROM items ORDER BY id") == [("again",), *((f"item {n}",) for n in range(2, 6))]
    assert not mirror.run(Reconcile()).changed


def test_a_job_that_may_not_sweep_leaves_that_to_reconcile_which_needs_no_consent(mirror, source, target):
    create_items(source)
    create_items(target, rows=201)
    mirror.deploy(existing_rows="replace")

    source.run("TRUNCATE items; INSERT INTO items VALUES (1, 'again', 1)")
    with pytest.raises(NotCaughtUp, match=r"items may hold rows that the source has lost.*reconcile"):
        mirror.wait()
    assert mirror.status().unfinished_tables == ("items",)

    assert "Stale rows removed: 199." in mirror.run(Reconcile()).message
    mirror.assert_converged()
    assert not mirror.run(Reconcile()).changed
