"""Logs that hold too much, too little, or are read too slowly."""

import time
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.requests import Stop
from tests.support.mirror import create_items, wired_mirror
from tests.support.stack import scratch_database

pytestmark = pytest.mark.slow


def create_tables(database, *names):
    for name in names:
        database.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, v TEXT); ALTER TABLE {name} REPLICA IDENTITY FULL")


def test_a_table_that_comes_back_gets_nothing_from_before_its_copy(make_database, flink_cluster, tmp_path):
    source, target = make_database("postgres"), make_database("postgres")
    create_tables(source, "a", "b")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        mirror.deploy(["a", "b"])
        mirror.deploy(["a"])
        mirror.run(Stop())
        source.run("INSERT INTO b VALUES (1, 'gone'), (2, 'old')")
        source.run("TRUNCATE b; INSERT INTO b VALUES (2, 'new')")
        source.run("ALTER TABLE b ADD COLUMN c INT DEFAULT 5")

        mirror.deploy(["a", "b"])
        mirror.wait()

    assert target.rows("SELECT * FROM b") == [(2, "new", 5)]


def test_postgres_keeps_a_reader_that_waits_for_the_target(make_database, flink_cluster, tmp_path):
    source, target = make_database("postgres"), make_database("postgres")
    create_tables(source, "a")
    source.run(f"ALTER DATABASE {source.name} SET wal_sender_timeout = '4s'")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        job_id = mirror.deploy(["a"]).job_id
        with closing(target.connect()) as connection:
            connection.execute("BEGIN; LOCK TABLE a")
            source.run("INSERT INTO a SELECT n, repeat('x', 100000) FROM generate_series(1, 800) n")
            time.sleep(10)
        mirror.wait()

        assert not mirror.cluster.failures(job_id)
    assert target.rows("SELECT count(*) FROM a") == [(800,)]


def test_a_position_past_the_end_of_a_reset_log_proves_nothing(own_mysql, target, flink_cluster, tmp_path):
    with scratch_database(own_mysql.address) as source, wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        source.run("RESET MASTER")
        create_items(source, rows=1000)
        mirror.deploy()
        mirror.run(Stop())
        source.run("RESET MASTER; DELETE FROM items WHERE id = 1")

        with pytest.raises(FlinkCdcError, match="flinkcdc resync"):
            mirror.deploy()
        with pytest.raises(FlinkCdcError):
            mirror.wait(10)
