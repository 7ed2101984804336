"""Whatever the target loses or refuses, a wait never passes over it."""

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Stop
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from tests.support.mirror import create_items, cut_the_jobs_connections
from tests.support.waiting import wait_until

BACK_UP = "CREATE TABLE items_then AS SELECT * FROM items; CREATE TABLE then_at AS SELECT * FROM flinkcdc_position"
RESTORE = (
    "DELETE FROM items; INSERT INTO items SELECT * FROM items_then;"
    "DELETE FROM flinkcdc_position; INSERT INTO flinkcdc_position SELECT * FROM then_at"
)


def test_a_target_that_has_lost_commits_gets_them_again_even_from_an_idle_job(mirror, source, target):
    create_items(source)
    job_id = mirror.deploy().job_id
    mirror.wait()
    target.run(BACK_UP)
    source.run("DELETE FROM items WHERE id < 50; UPDATE items SET amount = -1 WHERE id > 150")
    mirror.wait()

    target.run(RESTORE)
    cut_the_jobs_connections(target)
    wait_until(lambda: mirror.cluster.failures(job_id), what="the job to notice")
    mirror.assert_converged()

    mirror.run(Stop())
    target.run(RESTORE)
    mirror.deploy()
    mirror.assert_converged()


def test_what_the_users_own_index_or_trigger_refuses_is_held_and_replaces_no_other_row(mirror, source, target):
    def held():
        return {(*row.key, row.error) for row in mirror_jar.report(mirror.cluster, job_id).held}

    create_items(source, rows=5)
    job_id = mirror.deploy().job_id
    mirror.wait()
    target.run(
        "ALTER TABLE items ADD UNIQUE (label); CREATE TABLE audit (label VARCHAR(2));"
        "CREATE TRIGGER audited AFTER DELETE ON items FOR EACH ROW INSERT INTO audit VALUES (OLD.label)"
    )
    source.run(
        "BEGIN; INSERT INTO items VALUES (6, 'item 1', 0), (7, 'item 2', 0), (8, 'item 1', 0);"
        "UPDATE items SET label = 'moved on' WHERE id = 2; DELETE FROM items WHERE id = 3; COMMIT"
    )

    taken = "Another row has the same value in a unique index of the target."
    assert wait_until(held) == {("6", taken), ("8", taken), ("3", "Data truncated for column 'label'")}
    assert target.rows("SELECT id FROM items ORDER BY id") == [(1,), (2,), (3,), (4,), (5,), (7,)]
    with pytest.raises(NotCaughtUp):
        mirror.wait(1)

    # As a cascade would, this leaves nothing in the log.
    source.run("SET sql_log_bin = 0; DELETE FROM items WHERE id = 8")
    source.run("UPDATE items SET label = 'its own' WHERE id = 6")
    target.run("DROP TRIGGER audited")
    mirror.assert_converged()
