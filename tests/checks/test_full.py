import threading
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.engines.mysql.database import MySqlDatabase
from tests.support.comparing import Sides, counts

KEYS = {
    "integer": ("id BIGINT PRIMARY KEY", "n - 700"),
    "sparse": ("id BIGINT PRIMARY KEY", "(n - 700) * (n - 700) * (n - 700) * 9000000000"),
    "text": ("id VARCHAR(20) PRIMARY KEY", "CONCAT(CASE WHEN n % 2 = 0 THEN 'a-' ELSE 'B' END, n)"),
    "composite": ("a INT, b VARCHAR(9), PRIMARY KEY (b, a)", "n % 7, CONCAT('é', n - n % 7)"),
}


@pytest.fixture
def small_chunks(monkeypatch):
    for name in ("RANGE_ROWS", "CHUNK_ROWS"):
        monkeypatch.setattr(f"airflow_provider_flinkcdc.checks.scan.{name}", 500)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("shape", KEYS)
def test_counts_are_exact_across_chunks(across_engines, shape):
    sides, progress = across_engines, []
    sides.fill(1600, f"n INT, v INT, {KEYS[shape][0]}", f"n, 0, {KEYS[shape][1]}")
    sides.source.run("DELETE FROM t WHERE n % 100 = 1")
    sides.target.run("DELETE FROM t WHERE n % 50 = 0; UPDATE t SET v = 1 WHERE n % 20 = 19")
    table = sides.check(full=True, on_progress=lambda *report: progress.append(report))
    assert counts(table) == (32, 16, 80)
    assert (table.compared, table.source_rows, table.target_rows) == (1600, 1584, 1568)
    done = [done for label, done, _ in progress if label == "t"]
    assert done == sorted(done)
    assert len(set(done)) > 3
    assert done[-1] == 1584


@pytest.mark.parametrize("damaged", ["n IN (1, 20, 21, 777, 1600)", "n % 30 = 0"], ids=["few blocks", "most blocks"])
@pytest.mark.parametrize("key", ["n - 700", "n * 7 + (n > 900) * 1500"])
@pytest.mark.usefixtures("small_chunks")
def test_counts_are_exact_where_mysql_hashes_blocks_of_rows(sides, monkeypatch, key, damaged):
    monkeypatch.setattr("airflow_provider_flinkcdc.checks.blocks.BLOCK_KEYS", 20)
    sides.fill(1600, "n INT, v INT, id BIGINT PRIMARY KEY", f"n, 0, {key}")
    sides.source.run("DELETE FROM t WHERE n BETWEEN 1301 AND 1350")
    sides.target.run(f"UPDATE t SET v = 1 WHERE {damaged}; DELETE FROM t WHERE n = 400")
    table = sides.check(full=True)
    assert counts(table) == (1, 50, 5 if "IN" in damaged else 51)
    assert (table.compared, table.source_rows, table.target_rows) == (1600, 1550, 1599)


def test_equal_mysql_tables_are_not_hashed_row_by_row(sides, monkeypatch):
    sides.fill(5000, "id INT PRIMARY KEY, v TEXT, w VARCHAR(9) CHARSET latin1", "n, REPEAT('é', n % 700), 'é'")
    sides.target.run("ALTER TABLE t MODIFY w VARCHAR(9) CHARSET utf8mb4")
    sent, stream = [], MySqlDatabase.stream
    monkeypatch.setattr(MySqlDatabase, "stream", lambda self, sql: sent.append(sql) or stream(self, sql))
    table = sides.check(full=True)
    assert (table.verdict, table.compared) == ("pass", 5000)
    assert not [sql for sql in sent if "CONV(" in sql]


@pytest.mark.parametrize("session", ["kept", "dropped by a pooler"])
@pytest.mark.parametrize(
    ("column", "value", "other"),
    [
        ("BIGINT(1) NOT NULL", "1234567890123456780", "1234567890123456781"),
        ("VARCHAR(200) CHARSET utf8mb4", "REPEAT('😀', 200)", "CONCAT(REPEAT('😀', 199), '😁')"),
        ("VARCHAR(200) CHARSET latin1", "REPEAT('€', 200)", "CONCAT(REPEAT('€', 199), '™')"),
    ],
    ids=["wider than declared", "four bytes a character", "wider in UTF-8"],
)
def test_the_last_byte_of_a_block_counts(sides, monkeypatch, column, value, other, session):
    if session != "kept":
        monkeypatch.setattr(MySqlDatabase.dialect, "block_session", ())
    sides.fill(1999, f"id INT(1) PRIMARY KEY, v {column}", f"n, {value}")
    sides.target.run(f"UPDATE t SET v = {other} WHERE id = 1999")
    assert sides.outcome(full=True).confirmed == {"t": [("1999",)]}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("key", ["INT", "VARCHAR(9)"])
def test_every_row_may_differ(sides, key, monkeypatch):
    for name, rows in (("CLOSELY_WATCHED", 100), ("MAX_WATCHED", 400), ("MAX_BACKLOG", 1500)):
        monkeypatch.setattr(f"airflow_provider_flinkcdc.checks.settle.{name}", rows)
    sides.fill(3000, f"id {key} PRIMARY KEY, v INT")
    sides.target.run("UPDATE t SET v = -v")
    outcome = sides.outcome(full=True)
    assert outcome.result.tables[0].by_column == {"v": 3000}
    assert len(outcome.confirmed["t"]) == len(outcome.suspects["t"].keys) == 1000
    assert outcome.suspects["t"].incomplete


@pytest.mark.usefixtures("small_chunks")
def test_an_enum_key_is_walked_in_the_order_of_its_index(sides):
    sides.fill(1500, "e ENUM('z', 'm', 'a'), n INT, PRIMARY KEY (e, n)", "1 + n % 3, n")
    assert sides.check(full=True).compared == 1500


def test_a_missing_key_range_is_named_and_scattered_losses_are_not(across_engines):
    across_engines.fill(500)
    across_engines.target.run("DELETE FROM t WHERE id % 50 = 7")
    assert across_engines.check(full=True).causes == ()
    across_engines.target.run("DELETE FROM t WHERE id BETWEEN 101 AND 180")
    assert across_engines.check(full=True).causes == (
        "A missing key range: the target has no rows after key 100 and before key 181.",
    )


def test_a_row_with_more_columns_than_a_function_takes_arguments(make_sides):
    sides = make_sides("postgres", "postgres")
    sides.run(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c{n} text' for n in range(120))})")
    sides.run("INSERT INTO t (id) VALUES (1), (2)")
    sides.target.run("UPDATE t SET c119 = '' WHERE id = 2")
    assert sides.check(full=True).by_column == {"c119": 1}


def test_a_rate_limit_holds_a_scan_back_until_the_timeout(sides):
    sides.fill(2000)
    table = sides.check(full=True, max_rows_per_second=100, timeout=0.5)
    assert (table.verdict, table.compared <= 100) == ("inconclusive", True)
    assert "ran out of its 0.5 s" in table.summary


def test_a_statement_that_is_blocked_ends_at_the_timeout(across_engines):
    sides, locked = across_engines, threading.Event()
    sides.fill(10)
    with closing(sides.target.connect()) as holder:

        def lock(*_):
            if not locked.is_set():
                locked.set()
                holder.cursor().execute("LOCK TABLES t WRITE" if sides.target.engine == "mysql" else "BEGIN; LOCK t")

        assert sides.check(full=True, timeout=1, on_progress=lock).verdict == "inconclusive"


def test_a_replica_neither_invents_a_difference_nor_hides_one(sides, make_database):
    replica = make_database("mysql")
    sides.fill(50)
    replica.run(f"CREATE TABLE t LIKE {sides.source.name}.t; INSERT INTO t SELECT * FROM {sides.source.name}.t")
    sides = Sides(sides.source, sides.target, replica=replica)
    pipeline = sides.pipeline(check_options={"replica_conn_id": "replica"})

    sides.run("UPDATE t SET v = 0 WHERE id = 1")
    (table,) = sides.outcome(pipeline, full=True, sample=5).result.tables
    assert table.verdict == "pass"
    assert "sample of 5 rows" in table.summary
    assert "could not be shown to be current" in " ".join(table.notes)

    sides.source.run("UPDATE t SET v = 0 WHERE id = 2")
    assert sides.outcome(pipeline, full=True).confirmed == {"t": [("2",)]}
