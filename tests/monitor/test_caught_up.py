"""`wait` returns only once the target holds what was committed before it."""

import json
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.requests import Backfill, Retire, Stop
from tests.support.clusters import fake_in_ci
from tests.support.mirror import create_items, wired_mirror, writing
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
def test_during_the_first_copy_behind_a_huge_transaction_and_while_a_table_loads(mirror, source, target):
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


def test_a_copy_shows_its_progress_and_meanwhile_a_table_is_added_and_waited_for(mirror, source, target):
    def progress():
        status = mirror.status()
        return any(copy.table == "zebras" and copy.rows and copy.seconds_left for copy in status.copies) and status

    create_items(source, "other")
    with slow_first_copy(source, target, rows=200_000, seconds_per_50_rows=0.05):
        source.run("ANALYZE TABLE zebras")
        mirror.deploy(["zebras"])
        status = wait_until(progress, what="some rows to be copied")
        (copy,) = status.copies
        assert (status.phase, copy.rows_expected) == ("snapshot", pytest.approx(200_000, rel=0.2))
        assert copy.percent == pytest.approx(100 * copy.rows / copy.rows_expected, abs=1)
        mirror.assert_wait_says(r"zebras: [\d,]+ of about [\d,]+ rows, \d+%, about .* left")

        mirror.deploy(["zebras", "other"])
        mirror.wait(tables=["other"])
        mirror.assert_equal("other")

    mirror.wait()
    assert target.rows(TOTALS.format("zebras")) == source.rows(TOTALS.format("zebras"))
    assert mirror.streaming().copies == ()


def test_rows_deleted_before_a_failed_copy_begins_anew_do_not_stay_and_need_no_sweep(mirror, source, target):
    with slow_first_copy(source, target, seconds_per_50_rows=0.3):
        job = mirror.deploy(["zebras"], checkpoint_interval=86_400).job_id
        wait_until(lambda: target.rows(f"SELECT id {SOME_ZEBRAS}"), what="a chunk to be copied")
        wait_until(lambda: mirror.status().copies, what="the job to report its copy")
        sessions = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'"
        target.run(f"KILL {wait_until(lambda: target.rows(sessions), what='a write')[0][0]}")
        source.run(f"DELETE {SOME_ZEBRAS}")
        wait_until(lambda: mirror.cluster.failures(job), what="the copy to fail")

    mirror.assert_converged("zebras")

    assert mirror.live_jobs() == [job]
    assert [operation.kind for operation in mirror.history().operations] == ["deploy"]


@pytest.mark.slow
def test_rows_deleted_while_the_stream_is_stopped_in_its_copy_do_not_stay(mirror, source, target):
    with slow_first_copy(source, target, rows=100_000, seconds_per_50_rows=0.1):
        mirror.deploy(["zebras"])
        wait_until(lambda: target.rows(f"SELECT id {SOME_ZEBRAS}"), what="a chunk to be copied")
        mirror.run(Stop())
    assert target.rows(TOTALS.format("zebras")) != source.rows(TOTALS.format("zebras"))
    source.run(f"DELETE {SOME_ZEBRAS}")

    assert "Stale rows" not in mirror.deploy(["zebras"]).message

    mirror.assert_converged("zebras")


@fake_in_ci
def test_status_tells_how_far_a_blocked_stream_is_behind(mirror, source, target):
    create_items(source)
    mirror.deploy()
    mirror.wait()
    with closing(target.connect()) as holder:
        holder.cursor().execute("BEGIN; SELECT * FROM items WHERE id = 1 FOR UPDATE")
        source.run("UPDATE items SET amount = -1 WHERE id = 1")
        status = mirror.status()

    assert status.phase == "behind"
    assert status.lag_seconds >= 3
    mirror.assert_converged()


@contextmanager
def reader_of(source):
    """An account that can write no row."""
    reader = replace(source, user=source.name, password="only-reads")
    if source.engine == "mysql":
        source.run(f"CREATE USER {reader.user} IDENTIFIED BY 'only-reads'")
        source.run(f"GRANT SELECT ON {source.name}.* TO {reader.user}")
        source.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {reader.user}")
    else:
        # Only a table's owner may publish it.
        source.run(
            f"CREATE ROLE {reader.user} LOGIN REPLICATION PASSWORD 'only-reads';"
            f"GRANT CREATE ON DATABASE {source.name} TO {reader.user}; ALTER TABLE items REPLICA IDENTITY FULL;"
            f"ALTER TABLE items OWNER TO {reader.user}; REVOKE ALL ON items FROM {reader.user};"
            f"GRANT SELECT ON items TO {reader.user}; REVOKE CREATE ON SCHEMA public FROM PUBLIC"
        )
    try:
        yield reader
    finally:
        source.run(f"DROP OWNED BY {reader.user};" * (source.engine == "postgres") + f"DROP USER {reader.user}")


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_a_read_only_account_and_a_cluster_without_a_gateway_serve_a_mirrors_whole_life(
    engine, make_database, flink_cluster, tmp_path, monkeypatch
):
    def assert_proved():
        source.run("UPDATE items SET amount = amount + 1")
        assert mirror.wait().proved
        assert target.rows(query) == source.rows(query)

    source, target, query = make_database(engine), make_database(engine), "SELECT * FROM items ORDER BY id"
    source.run("CREATE TABLE items (id INT PRIMARY KEY, amount INT); INSERT INTO items VALUES (1, 0), (2, 0), (3, 0)")
    with reader_of(source) as reader, wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        with pytest.raises(Exception, match="denied"):
            reader.run("DELETE FROM items")
        with monkeypatch.context() as patch:
            patch.setenv("AIRFLOW_CONN_SOURCE", reader.airflow_json)
            patch.setenv("AIRFLOW_CONN_FLINK", json.dumps(json.loads(flink_cluster.airflow_json) | {"extra": {}}))
            assert not any("flinkcdc_position" in statement for statement in mirror.plan().ddl)
            mirror.deploy()
            assert_proved()
            assert mirror.streaming().lag_seconds is not None
            target.run("DELETE FROM items WHERE id = 2")
            mirror.run(Backfill())
            assert_proved()
            assert target.rows("SELECT DISTINCT pipeline FROM flinkcdc_position") == [(mirror.name,)]
            mirror.run(Retire())

        assert target.rows("SELECT * FROM flinkcdc_position") == []
        schema = "DATABASE()" if engine == "mysql" else "'public'"
        assert source.rows(f"SELECT table_name FROM information_schema.tables WHERE table_schema = {schema}") == [
            ("items",)
        ]
