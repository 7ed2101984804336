"""`wait` returns only once the target holds what was committed before it."""

from contextlib import closing

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Refused
from tests.support.mirror import create_items, writing

TOTALS = "SELECT COUNT(*), SUM(amount) FROM {}"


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
    create_items(source, "zebras", rows=60_000)
    create_items(source, "other")
    target.run(
        "CREATE TABLE zebras (id BIGINT PRIMARY KEY, label VARCHAR(40), amount INT NOT NULL);"
        "CREATE TRIGGER slow BEFORE INSERT ON zebras FOR EACH ROW IF NEW.id % 50 = 0"
        " AND NOT IS_FREE_LOCK(DATABASE()) THEN DO SLEEP(0.05); END IF"
    )
    with closing(target.connect()) as holder:
        holder.cursor().execute("DO GET_LOCK(DATABASE(), 0)")
        job = mirror.deploy(["zebras"]).job_id
        status = mirror.status()
        assert (status.phase, status.lag_seconds) == ("snapshot", None)
        with pytest.raises(NotCaughtUp, match="snapshot"):
            mirror.wait(timeout=2)
        with pytest.raises(Refused, match="past its snapshot"):
            mirror.deploy(["zebras", "other"])
        assert mirror.live_jobs() == [job]

    mirror.assert_converged("zebras")


def test_without_a_heartbeat_the_source_is_not_written_and_the_answer_says_what_it_rests_on(mirror, source):
    create_items(source, rows=100_000)
    mirror.deploy(heartbeat=False)

    with writing(source):
        source.run("UPDATE items SET label = 'before the wait' WHERE id > 1000")
        caught_up = mirror.wait()
        query = "SELECT * FROM items WHERE id > 1000"
        assert mirror.target.rows(query) == source.rows(query)

    assert not caught_up.proved
    assert "elapsed time, not on proof" in caught_up.basis
    assert source.rows("SHOW TABLES") == [("items",)]
