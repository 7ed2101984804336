"""What a reader of a SQL target sees."""

import random
from contextlib import closing

import pytest

from sandbox.flink import Flink
from tests.support.background import in_background
from tests.support.mirror import cut_the_jobs_connections, wired_mirror
from tests.support.waiting import wait_until

ACCOUNTS = 5000
TOTAL = "SELECT (SELECT SUM(amount) FROM debits) + (SELECT SUM(amount) FROM credits)"


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_a_reader_never_sees_half_a_transaction_even_across_a_restart(engine, make_database, flink_cluster, tmp_path):
    source, target = make_database(engine), make_database(engine)
    rows = ", ".join(f"({number}, 0)" for number in range(ACCOUNTS))
    for table in ("debits", "credits"):
        source.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, amount INT NOT NULL); INSERT INTO {table} VALUES {rows}")
        if engine == "postgres":
            source.run(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
    totals, transfers = set(), []

    def transfer(done):
        chance = random.Random(3)
        with closing(source.connect()) as connection, connection.cursor() as cursor:
            while not done.wait(0.01):
                # Few rows, so that replaying an old transaction would undo half of a newer one.
                debit, credit = (chance.randrange(8) * 600 for _ in range(2))
                cursor.execute("BEGIN")
                cursor.execute(f"UPDATE debits SET amount = amount - 1 WHERE id = {debit}")
                cursor.execute(f"UPDATE credits SET amount = amount + 1 WHERE id = {credit}")
                cursor.execute("COMMIT")
                transfers.append(debit)

    def read(done):
        with closing(target.connect()) as connection, connection.cursor() as cursor:
            while not done.wait(0.005):
                cursor.execute(TOTAL)
                totals.add(cursor.fetchone()[0])

    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        with in_background(transfer):
            job_id = mirror.deploy(["debits", "credits"], checkpoint_interval=3600).job_id
            mirror.wait()
            target.run("ALTER TABLE debits ADD COLUMN note VARCHAR(9); CREATE INDEX by_note ON debits (note)")
            target.run("UPDATE debits SET note = 'mine' WHERE id = 600")
            with in_background(read):
                before = len(transfers)
                wait_until(lambda: len(transfers) > before + 100, what="transfers since the last checkpoint")
                cut_the_jobs_connections(target)
                wait_until(lambda: mirror.cluster.failures(job_id), what="the job to restart")
                mirror.wait()
        mirror.wait()

    assert totals == {0}
    for query in ("SELECT id, amount FROM debits ORDER BY id", "SELECT id, amount FROM credits ORDER BY id"):
        assert target.rows(query) == source.rows(query)
    assert target.rows("SELECT id FROM debits WHERE note = 'mine'") == [(600,)]


@pytest.mark.slow
def test_a_transaction_of_a_million_rows_passes_whole_in_a_heap_of_one_gigabyte(source, target, tmp_path):
    source.run("CREATE TABLE items (id INT PRIMARY KEY, label VARCHAR(2000))")
    counts = set()

    def read(done):
        while not done.wait(0.5):
            counts.update(target.rows("SELECT COUNT(*) FROM items"))

    flink = Flink(tmp_path / "flink")
    flink.task_manager.jvm_options = ("-Xmx1g",)
    with flink, wired_mirror(source, target, flink.address, tmp_path) as mirror:
        job_id = mirror.deploy().job_id
        with in_background(read):
            # More than the heap could hold.
            source.run(
                "INSERT INTO items WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
                " SELECT a.i * 1000 + b.i, REPEAT(MD5(a.i * 1000 + b.i), 36) FROM n a JOIN n b ORDER BY 1"
            )
            mirror.wait(900)
        assert not mirror.cluster.failures(job_id)

    assert {(0,)} <= counts <= {(0,), (1_000_000,)}
    digest = "SELECT COUNT(*), SUM(CRC32(CONCAT(id, label))) FROM items"
    assert target.rows(digest) == source.rows(digest)
