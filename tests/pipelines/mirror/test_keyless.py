"""A table with no key is mirrored with every duplicate, and none more."""

import random
from collections import Counter
from contextlib import closing
from itertools import count

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp, OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Resync, Stop
from tests.support.background import in_background
from tests.support.mirror import cut_the_jobs_connections, pairs
from tests.support.waiting import wait_until

QUERY = "SELECT n, word, stamp FROM log"


def create_log(source, rows=2000):
    stamp = "DATETIME(3)" if source.engine == "mysql" else "TIMESTAMP(3)"
    source.run(f"CREATE TABLE log (n INT, word VARCHAR(9), stamp {stamp})")
    words = ("'a'", "'A'", "'a '", "NULL")
    source.run("INSERT INTO log VALUES " + ",".join(f"({i % 500}, {words[i % 4]}, NULL)" for i in range(rows)))


def changing_twins(source):
    """Each statement makes, changes or removes one of several equal rows, or all of them."""
    one = "{} LIMIT 1" if source.engine == "mysql" else "ctid = (SELECT MIN(ctid) FROM log WHERE {})"

    def write(done):
        chance = random.Random(3)
        with closing(source.connect()) as connection, connection.cursor() as cursor:
            while not done.wait(0.002):
                n = chance.randrange(8)
                statements = [
                    *[f"INSERT INTO log (n, word, stamp) VALUES ({n}, 'a', NULL), ({n}, 'A', '2024-02-29 01:02:03.5')"]
                    * 6,
                    *[f"DELETE FROM log WHERE {one.format(f'n = {n}')}"] * 6,
                    *[f"UPDATE log SET word = 'a ' WHERE {one.format(f'n = {n}')}"] * 3,
                    f"DELETE FROM log WHERE n = {n} AND word = 'A'",
                ]
                cursor.execute(chance.choice(statements))

    return in_background(write)


def assert_equal(mirror):
    mirror.wait()
    assert Counter(mirror.target.rows(QUERY)) == Counter(mirror.source.rows(QUERY))


@pairs("postgres to mysql")
def test_duplicates_survive_a_copy_under_writes_kills_and_backfills_and_a_check_counts_them(pair):
    source, target, declared = pair.source, pair.target, pair.declare(["log"])
    create_log(source)

    with changing_twins(source):
        pair.deploy(["log"])
        pair.wait()
        cut_the_jobs_connections(target)
        pair.wait()
        pair.cancel_jobs()
        pair.run(Reconcile())
        assert pair.check(declared).verdict != "fail"
    assert_equal(pair)

    target.run("INSERT INTO log VALUES (1, 'a', NULL), (1, 'a', NULL); DELETE FROM log WHERE n = 100")
    (found,) = pair.check(declared).tables
    assert (found.verdict, found.missing, found.extra) == ("fail", 4, 2)
    with changing_twins(source):
        pair.run(Backfill())
    assert_equal(pair)

    target.run("UPDATE log SET word = 'b' WHERE n = 101")
    assert pair.check(declared, repair=True).verdict == "pass"
    assert_equal(pair)


@pytest.mark.slow
@pairs()
def test_a_copy_that_is_cut_off_a_truncate_and_new_columns(pair):
    source = pair.source
    create_log(source)
    with changing_twins(source):
        pair.deploy(["log"], snapshot_rows_per_second=400)
        pair.cancel_jobs()
        pair.deploy(["log"])
        pair.wait()
        source.run("TRUNCATE log")
        source.run("ALTER TABLE log ADD COLUMN more INT")
    assert_equal(pair)

    source.run("ALTER TABLE log ADD COLUMN seven INT DEFAULT 7; DELETE FROM log WHERE n < 4")
    assert_equal(pair)
    assert pair.target.rows("SELECT DISTINCT seven FROM log") == source.rows("SELECT DISTINCT seven FROM log")


@pytest.mark.slow
@pairs()
def test_any_value_finds_its_row_without_another_copy(pair):
    source, target = pair.source, pair.target
    own = {
        "mysql": ("b BLOB, e ENUM('x', 'y'), y YEAR, z TIME(2)", "X'00ff', 'y', 2001, '-01:02:03.5'"),
        "postgres": ("b bytea, a int[], p point, z interval", r"'\x00ff', '{1,NULL}', '(1,2)', '1 mon'"),
    }[source.engine]
    source.run(f"CREATE TABLE t (f FLOAT4, d FLOAT8, m DECIMAL(8,3), j JSON, c CHAR(4), t TEXT, w INT, {own[0]})")
    row = f"""(1.1, 1e-7, 1.5, '{{"a": [1.5, "é"]}}', 'c', 'ü\n', {{}}, {own[1]})""".replace("{}", "%s")
    source.run(f"INSERT INTO t VALUES {row % 1}, {row % 1}, {row % 2}")
    pair.deploy(["t"])
    assert pair.check(pair.declare(["t"])).verdict == "pass"
    # Only a copy would undo this.
    target.run("UPDATE t SET w = 3 WHERE w = 2")

    source.run("DELETE FROM t WHERE w = 1")
    pair.wait()

    assert target.rows("SELECT w FROM t") == [(3,)]


@pytest.mark.slow
def test_a_refused_row_holds_the_table_until_the_target_takes_it_and_no_loss_goes_unasked(mirror, source, target):
    create_log(source)
    mirror.deploy(["log"])
    mirror.wait()
    target.run("ALTER TABLE log ADD CONSTRAINT small CHECK (n < 1000)")
    source.run("INSERT INTO log VALUES (5000, 'big', NULL), (1, 'small', NULL)")
    with pytest.raises(NotCaughtUp, match=r"`log`.*small"):
        mirror.wait()
    target.run("ALTER TABLE log DROP CHECK small")
    wait_until(lambda: not mirror.status().held_rows, what="the job to try again")
    assert_equal(mirror)

    source.run("SET sql_log_bin = 0; DELETE FROM log")
    for request in (Backfill(), Resync(pipeline=mirror.declare(["log"]))):
        with pytest.raises(OperationFailed, match="--allow-deletes 2002"):
            mirror.run(request)
    assert target.rows("SELECT COUNT(*) FROM log") == [(2002,)]
    mirror.run(Backfill(allow_deletes=2002))
    assert_equal(mirror)

    mirror.run(Stop())
    with pytest.raises(Refused, match="only the running stream can copy it"):
        mirror.run(Backfill())


@pytest.mark.slow
def test_a_unique_key_serves_and_a_key_that_comes_later_changes_nothing(mirror, source, target):
    create_log(source, rows=3)
    source.run("CREATE TABLE coded (code INT NOT NULL UNIQUE, v INT); INSERT INTO coded VALUES (1, 1)")
    mirror.deploy(["*"])
    source.run("ALTER TABLE log ADD PRIMARY KEY (n); ALTER TABLE coded ADD PRIMARY KEY (v); UPDATE log SET word = 'b'")

    assert_equal(mirror)
    assert mirror.check(mirror.declare(["*"]), full=True).verdict == "pass"
    assert mirror.plan(["*"]).action != "refuse"
    assert "PRIMARY KEY (`code`)" in target.rows("SHOW CREATE TABLE coded")[0][1]


@pytest.mark.slow
@pairs()
def test_rows_that_the_log_and_a_query_spell_differently_survive_copies_under_writes(pair):
    def write(done):
        with closing(source.connect()) as connection, connection.cursor() as cursor:
            for step in count():
                if done.wait(0.001):
                    return
                cursor.execute(f"""INSERT INTO t VALUES ({step % 200}, 1.0, '{{"a": 1}}')""")

    source, query = pair.source, "SELECT COUNT(*) FROM t"
    source.run(f"CREATE TABLE t (d FLOAT8, m {'DECIMAL(4,2)' if source.engine == 'mysql' else 'NUMERIC'}, j JSON)")
    source.run("INSERT INTO t VALUES " + ",".join(f"""({n}, 1.00, '{{"a":1}}')""" for n in range(200)))
    pair.deploy(["t"])
    for _ in range(3):
        with in_background(write):
            pair.run(Backfill())
        pair.wait()
        assert pair.target.rows(query) == source.rows(query)


@pytest.mark.slow
def test_a_copy_that_its_changes_outrun_says_so_and_ends_later(mirror, source, target):
    source.run("CREATE TABLE t (n INT, pad LONGTEXT); INSERT INTO t VALUES " + ",".join(["(0, '')"] * 30))
    source.run("INSERT INTO t SELECT 1, CONCAT(UUID(), REPEAT('x', 1500000)) FROM t")
    mirror.deploy(["t"], snapshot_rows_per_second=8)
    wait_until(lambda: rows_being_written(target), what="the copy to begin")
    source.run("DELETE FROM t WHERE n = 1")

    with pytest.raises(NotCaughtUp, match="more of its rows change during one copy"):
        mirror.wait()
    wait_until(lambda: not mirror.status().held_rows, what="the job to try again")
    mirror.wait()
    assert target.rows("SELECT COUNT(*) FROM t") == [(30,)]


def rows_being_written(target):
    with closing(target.connect()) as connection, connection.cursor() as cursor:
        cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        return cursor.execute("SELECT 1 FROM t LIMIT 1")
