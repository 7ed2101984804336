from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.checks.differences import stretches
from airflow_provider_flinkcdc.checks.repair import rewrite
from airflow_provider_flinkcdc.checks.sweep import sweep_step
from airflow_provider_flinkcdc.model.errors import Refused, Rejected
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def mysql_server(shared_server):
    return shared_server("mysql_for_odd_logs")


def sweep(sides, where=None):
    """How many rows each step deleted."""
    with sides.opened() as opened:
        steps = [sweep_step(*opened, where, None, rows=30)]
        while steps[-1].after is not None:
            steps.append(sweep_step(*opened, where, steps[-1].after, rows=30))
    return [step.deleted for step in steps]


def test_a_sweep_deletes_only_rows_in_range_that_the_source_lacks(every_pairing):
    sides = every_pairing
    sides.fill(100, "a VARCHAR(9), b INT, v INT, PRIMARY KEY (a, b)", "CONCAT('k-', n % 3), n, n")
    sides.source.run("DELETE FROM t WHERE b % 10 = 0; UPDATE t SET v = 999 WHERE b = 1")
    deleted = sweep(sides, "v <= 50 AND a LIKE 'k%'")
    assert (len(deleted), sum(deleted)) == (4, 5)
    assert {b for (b,) in sides.target.rows("SELECT b FROM t")} == set(range(1, 101)) - {10, 20, 30, 40, 50}


def test_a_sweep_sees_stale_integer_keys_that_keep_the_count_and_the_sum(every_pairing):
    sides = every_pairing
    sides.fill(100)
    sides.source.run("DELETE FROM t WHERE id IN (41, 44, 100)")
    sides.target.run("DELETE FROM t WHERE id IN (42, 43)")
    assert sweep(sides) == [0, 2, 0, 1]
    assert {key for (key,) in sides.target.rows("SELECT id FROM t")} == set(range(1, 100)) - {41, 42, 43, 44}


@pytest.mark.parametrize("key", ["b", "a, b"])
def test_a_walk_finds_the_differences_in_range_from_any_position(every_pairing, key):
    sides = every_pairing
    sides.fill(100, f"a VARCHAR(9) NOT NULL, b INT NOT NULL, v INT, PRIMARY KEY ({key})", "CONCAT('k-', n % 3), n, n")
    sides.target.run(
        "UPDATE t SET v = NULL WHERE b IN (1, 70); UPDATE t SET v = 0 WHERE b = 50; DELETE FROM t WHERE b IN (9, 80);"
        "INSERT INTO t VALUES ('k', -5, 1), ('k', 500, 99)"
    )

    with sides.opened() as opened:
        whole = list(stretches(*opened, "v <= 50", None, None))
        last = next(stretches(*opened, "v <= 50", ("49",) if key == "b" else ("k-1", "100"), None))

    assert {int(key[-1]) for stretch in whole for key in stretch.keys} == {1, 9, 50} | ({-5} if key == "b" else set())
    assert (sum(stretch.rows for stretch in whole), whole[-1].through) == (50, None)
    assert [key[-1] for key in last.keys] == ["50"]


@pytest.mark.parametrize(("collation", "left"), [("utf8mb4_bin", []), ("utf8mb4_0900_ai_ci", [("k5",)])])
def test_a_key_in_another_case_vouches_only_where_the_target_ignores_case(sides, collation, left):
    sides.source.run("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY); INSERT INTO t VALUES ('K5')")
    sides.target.run(f"CREATE TABLE t (id VARCHAR(9) COLLATE {collation} PRIMARY KEY); INSERT INTO t VALUES ('k5')")
    sweep(sides)
    assert sides.target.rows("SELECT id FROM t") == left
    with sides.opened() as opened:
        rewrite(*opened, [("K5",)])
    assert sides.target.rows("SELECT id FROM t") == [("K5",)]


def test_a_row_that_returns_while_the_sweep_waits_for_its_lock_is_kept(make_sides):
    sides = make_sides("mysql", "postgres")
    sides.fill(2)
    sides.source.run("DELETE FROM t")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, closing(sides.target.connect()) as stream:
        stream.execute("BEGIN; UPDATE t SET v = 9 WHERE id = 1")
        sweeping = pool.submit(sweep, sides)
        wait_until(lambda: sides.target.rows(waiting))
        sides.source.run("INSERT INTO t VALUES (1, 9)")
        stream.execute("COMMIT")
    assert sweeping.result() == [1]
    assert sides.target.rows("SELECT * FROM t") == [(1, 9)]


def test_mending_neither_cascades_nor_clears_the_targets_own_columns(sides):
    sides.fill(2)
    sides.source.run("DELETE FROM t WHERE id = 2; UPDATE t SET v = 5")
    sides.target.run(
        "ALTER TABLE t ADD mine INT; UPDATE t SET mine = 7;"
        "CREATE TABLE child (id BIGINT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);"
        "INSERT INTO child SELECT id FROM t"
    )
    with sides.opened() as opened:
        assert rewrite(*opened, [("1",), ("2",), ("3",)]) == 2
    assert sides.target.rows("SELECT * FROM t") == [(1, 5, 7)]
    assert sides.target.rows("SELECT COUNT(*) FROM child") == [(2,)]


def test_a_rewrite_copies_mysqls_oddities_bit_for_bit(sides):
    sides.run(
        "CREATE TABLE t (id INT AUTO_INCREMENT, k VARBINARY(4), f FLOAT, d DATETIME, z TIMESTAMP NULL, y YEAR,"
        " c TIME(6), g GEOMETRY, b BIT(9), twice INT AS (b * 2) STORED, PRIMARY KEY (id, k))"
    )
    sides.source.run(
        "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'; INSERT INTO t VALUES (0, 0xff00, 1.2345678, '2020-00-00', 0, 0,"
        " '-838:59:58.5', ST_GeomFromText('LINESTRING(1 2, 3 4)', 4326), 257, DEFAULT)"
    )
    with sides.opened() as opened:
        rewrite(*opened, sides.outcome().confirmed["t"])
    everything = "SELECT *, f * 1e0 FROM t"
    assert sides.target.rows(everything) == sides.source.rows(everything) != []


def test_a_value_that_the_target_cannot_hold_is_refused_by_column(make_sides):
    sides = make_sides("mysql", "postgres")
    sides.fill(1, "id INT PRIMARY KEY, d DATE", "n, NULL")
    sides.source.run("SET sql_mode = 'ALLOW_INVALID_DATES'; UPDATE t SET d = '2023-02-30'")
    with sides.opened() as opened, pytest.raises(Refused, match=r"`d` \(date\).*cannot hold"):
        rewrite(*opened, [("1",)])


ODD_TABLE = (
    "CREATE TABLE t (id INT, `k%s` ENUM('a', 'b'), `a``b ?:c` ENUM('a'), d DATE, j JSON, raw ENUM('a', X'ff') CHARSET"
    " binary, hidden VARCHAR(9) INVISIBLE, PRIMARY KEY (id, `k%s`))"
)


def test_a_rewrite_copies_odd_names_wrong_labels_impossible_dates_and_each_digit_of_json(sides):
    sides.run(ODD_TABLE)
    numbers = "JSON_OBJECT('a.\"b', JSON_ARRAY(1, 12.50, 1e-40, 0.1234567890123456789), '', id / 7e0 + 100)"
    sides.source.run(
        "SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO t (id, `k%s`, `a``b ?:c`, d, raw, hidden) VALUES "
        + ", ".join(f"({n}, {n % 3}, 'wrong', '2023-02-30', 2, 'seen')" for n in range(60))
        + f"; UPDATE t SET j = {numbers}"
    )
    sides.target.run("SET sql_mode = ''; INSERT INTO t (id, `k%s`) VALUES (0, 0), (1, 1)")
    with sides.opened() as opened:
        rewrite(*opened, sides.outcome(full=True).confirmed["t"])
    everything = "SELECT *, hidden FROM t ORDER BY id"
    assert sides.target.rows(everything) == sides.source.rows(everything)
    assert sides.check(full=True).verdict == "pass"


def test_a_wrong_label_does_not_let_another_value_be_cut(sides):
    sides.run(ODD_TABLE)
    sides.source.run("SET sql_mode = ''; INSERT INTO t (id, `k%s`, hidden) VALUES (1, 'wrong', 'too long')")
    sides.target.run("ALTER TABLE t MODIFY hidden VARCHAR(3)")
    with sides.opened() as opened, pytest.raises(Rejected, match="would be changed"):
        rewrite(*opened, [("1", "")])
    assert sides.target.rows("SELECT * FROM t") == []


def test_in_postgres_null_stands_for_a_zero_date_in_checks_walks_and_rewrites(make_sides, full):
    sides = make_sides("mysql", "postgres")
    sides.source.run(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, t DATETIME(3), s TIMESTAMP NULL);"
        "INSERT INTO t VALUES (1, 0, 0, 0), (2, '2020-00-01', '2020-01-00 10:00:00', 0), (3, '0000-01-01', 0, 0),"
        " (4, '2020-01-01', '2020-01-01 10:00:00.5', '2020-01-01'), (5, '2020-01-01', 0, 0)"
    )
    sides.target.run(
        "CREATE TABLE t (id int PRIMARY KEY, d date, t timestamp(3), s timestamptz);"
        "INSERT INTO t (id, d) VALUES (1, NULL), (2, NULL), (3, '1970-01-01'), (5, NULL);"
        "INSERT INTO t VALUES (4, '2020-01-01', '2020-01-01 10:00:00.5', '2020-01-01')"
    )
    wrong = [("3",), ("5",)]
    assert sorted(sides.outcome(full=full).confirmed["t"]) == wrong
    with sides.opened() as opened:
        assert sorted(key for stretch in stretches(*opened, None, None, None) for key in stretch.keys) == wrong
        rewrite(*opened, wrong)
    assert sides.target.rows("SELECT d::text FROM t WHERE id IN (3, 5) ORDER BY id") == [(None,), ("2020-01-01",)]
    assert sides.check({"totals": {"by": "d"}}, full=full).verdict == "pass"
