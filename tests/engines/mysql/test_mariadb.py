"""MariaDB as a source, a target and a ledger."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.requests import Backfill
from sandbox.mariadb import MariaDB
from tests.support.mirror import wired_mirror, writing
from tests.support.stack import scratch_database

pytestmark = pytest.mark.slow
COLUMNS = {
    "f FLOAT": "1.1234567",
    "d DOUBLE": "-1.2345678901234567e-300",
    "m DECIMAL(20,5)": "-0.00001",
    "u BIGINT UNSIGNED": str(2**64 - 1),
    "t TIME(3)": "'-838:59:58.5'",
    "s TIMESTAMP(6) NULL": "'2024-02-29 01:02:03.000004'",
    "z DATETIME": "'0000-00-00'",
    "e ENUM('x', 'y')": "'y'",
    "l VARCHAR(9) CHARACTER SET latin1": "'é€'",
    "b BLOB": "X'00ff'",
    "j JSON": """'{"a": [0.30000000000000004, "é"]}'""",
    "secret VARCHAR(9)": "'hush'",
}


@pytest.fixture(scope="module")
def mariadb(run_dir):
    with MariaDB(run_dir / "mariadb") as server:
        yield server.address


@pytest.fixture
def between(mariadb, make_database, flink_cluster, tmp_path, monkeypatch):
    with ExitStack() as stack:

        def database(engine):
            return stack.enter_context(scratch_database(mariadb)) if engine == "mariadb" else make_database(engine)

        def wire(source, target):
            ends, ledger = (database(source), database(target)), database("mariadb")
            mirror = stack.enter_context(wired_mirror(*ends, flink_cluster, tmp_path))
            monkeypatch.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", ledger.airflow_json)
            return mirror

        yield wire


@pytest.mark.parametrize("ends", [("mariadb", "mariadb"), ("mariadb", "mysql"), ("mysql", "mariadb")], ids=" to ".join)
def test_a_whole_life(between, ends, monkeypatch):
    def assert_equal():
        mirror.wait()
        for query in (
            f"SELECT k, {', '.join(names)}, CAST(f AS DOUBLE) FROM t ORDER BY k",
            "SELECT * FROM bare ORDER BY 1",
        ):
            assert target.rows(query) == source.rows(query)

    mirror = between(*ends)
    source, target, columns = mirror.source, mirror.target, dict(COLUMNS)
    if ends[0] == "mariadb":
        columns |= {"id UUID": "'123e4567-e89b-12d3-a456-426655440000'", "c TEXT COLLATE utf8mb4_uca1400_ai_ci": "'ü'"}
    names, values = [column.split()[0] for column in columns if "secret" not in column], ", ".join(columns.values())
    insert = f"SET sql_mode = ''; INSERT INTO t VALUES ('{{}}', {values.replace('{', '{{').replace('}', '}}')})"
    source.run(f"CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, {', '.join(columns)}); {insert.format('a')}")
    source.run("CREATE TABLE bare (v INT, j JSON); INSERT INTO bare VALUES (1, '[1]'), (1, '[1]')")
    monkeypatch.setenv("AIRFLOW_CONN_KEY", '{"conn_type": "generic", "password": "a long key, and a random one too"}')
    tables, key = [MirrorTable("t", hash_columns=["secret"], indexes=[["l"]]), "bare"], {"hash_key_conn_id": "key"}
    mirror.deploy(tables, on_new_column="add", **key)
    assert_equal()

    source.run(f"{insert.format('b')}; DELETE FROM bare LIMIT 1")
    source.run("ALTER TABLE t ADD more VARCHAR(9) DEFAULT 'red', ADD twice BIGINT AS (LENGTH(k) * 2) VIRTUAL")
    source.run("UPDATE t SET more = 'blue' WHERE k = 'a'")
    names += ["more", "twice"]
    assert_equal()
    declared = mirror.declare(tables, on_new_column="add", **key)
    assert mirror.plan(tables, on_new_column="add", **key).action == "nothing"
    assert mirror.check(declared, full=True, timeout=200).verdict == "pass"

    target.run("DELETE FROM t WHERE k = 'b'")
    assert mirror.check(declared, repair=True).verdict == "pass"
    target.run("UPDATE t SET u = 0; INSERT INTO t (k) VALUES ('stale')")
    mirror.run(Backfill())
    assert_equal()
    assert len(mirror.history().revisions) > 1


def test_its_own_types_and_events(between):
    mirror = between("mariadb", "postgres")
    source, query = mirror.source, "SELECT CONCAT(id), a, body FROM t ORDER BY body"
    source.run("CREATE TABLE t (id UUID PRIMARY KEY, a INET6, body TEXT); CREATE SEQUENCE s")
    job_id = mirror.deploy(["*"]).job_id
    xa = "XA START '{0}'; INSERT t (id, body) VALUES (UUID(), '{0}'); XA END '{0}'; XA PREPARE '{0}'; XA {0} '{0}'"
    for statement in (
        "INSERT INTO t VALUES (UUID(), '::ffff:1.2.3.4', 'a'), ('00000000-0000-4000-8000-000000000100', '::1', 'b')",
        "SET GLOBAL log_bin_compress = ON; ALTER TABLE t ADD c INT COMMENT '" + "long " * 99 + "';"
        " UPDATE t SET body = CONCAT(body, REPEAT('x', 999)); SET GLOBAL log_bin_compress = OFF",
        xa.format("COMMIT"),
        xa.format("ROLLBACK"),
        "FLUSH BINARY LOGS; DELETE FROM t WHERE body LIKE 'b%'",
    ):
        source.run(statement)
        mirror.wait()
        assert sorted(mirror.target.rows(query)) == sorted(source.rows(query))
    assert (mirror.check(mirror.declare(["*"]), full=True).verdict, mirror.cluster.failures(job_id)) == ("pass", [])


def test_a_large_table_is_copied_checked_and_swept_under_writes_with_the_listed_privileges(between, monkeypatch):
    mirror = between("mariadb", "mariadb")
    source, target = mirror.source, mirror.target
    source.run(
        "CREATE TABLE items (id BIGINT PRIMARY KEY, label VARCHAR(40), amount INT NOT NULL DEFAULT 0);"
        "INSERT INTO items SELECT seq, CONCAT('item ', seq), 0 FROM seq_1_to_100000;"
        f"CREATE USER reader IDENTIFIED BY 'x'; GRANT SELECT ON {source.name}.* TO reader"
    )
    monkeypatch.setenv("AIRFLOW_CONN_SOURCE", replace(source, user="reader", password="x").airflow_json)
    assert "lacks REPLICATION SLAVE, REPLICATION CLIENT" in mirror.plan().problems[0].message
    source.run("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader")

    with writing(source):
        mirror.deploy()
        mirror.wait()
        target.run("UPDATE items SET amount = 9 WHERE id = 77777; INSERT INTO items VALUES (200000, '', 0)")
        assert mirror.check(full=True).differences == 2
        mirror.run(Backfill(live=True))
    mirror.assert_converged()


@pytest.mark.parametrize("metadata", ["NO_LOG", "FULL"])
def test_its_own_statements_and_character_sets(between, metadata):
    mirror = between("mariadb", "postgres")
    source, query = mirror.source, "SELECT id, RTRIM(a), b FROM t ORDER BY id"
    source.run(
        f"SET GLOBAL binlog_row_metadata = {metadata}; ALTER DATABASE {source.name} CHARSET latin1;"
        "CREATE TABLE t (id INT PRIMARY KEY, g POINT, a CHAR(4), b TEXT UNIQUE); INSERT t (id) VALUES (0)"
    )
    mirror.deploy([MirrorTable("t")])
    mirror.wait()
    # Only a copy would undo this.
    mirror.target.run("UPDATE t SET a = 'mine'")
    source.run("INSERT t (id, b) VALUES (1, 'long'); DELETE FROM t WHERE id = 1")
    mirror.wait()
    assert mirror.target.rows("SELECT a FROM t") == [("mine",)]

    for step, statement in enumerate(
        (
            "SET STATEMENT lock_wait_timeout = 5 FOR TRUNCATE t",
            "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_uca1400_ai_ci",
            "/*M!100100 TRUNCATE t */",
            "CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, g POINT, b TEXT, a CHAR(4))",
            "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, g POINT, b TEXT, a CHAR(4))",
        )
    ):
        source.run(statement)
        mirror.wait()
        source.run(f"INSERT t (id, a, b) VALUES ({step + 1}, 'é', 'ü{step}')")
        mirror.wait()
        assert mirror.target.rows(query) == source.rows(query), statement


def test_a_table_whose_log_cannot_be_read_is_refused_also_under_a_pattern(between):
    mirror = between("mariadb", "postgres")
    mirror.source.run(
        "CREATE TABLE kept (id INT PRIMARY KEY) WITH SYSTEM VERSIONING; SET GLOBAL mysql56_temporal_format = OFF;"
        "CREATE TABLE old (id INT PRIMARY KEY, at DATETIME(6)); SET GLOBAL mysql56_temporal_format = ON"
    )

    problems = " ".join(problem.message for problem in mirror.plan(["*"]).problems)

    assert ("`kept` is system-versioned" in problems, "`old`.`at` has MariaDB 5.3's" in problems) == (True, True)
