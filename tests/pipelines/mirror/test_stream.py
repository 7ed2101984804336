"""The streaming job's state and connections."""

import random
import uuid
from contextlib import closing

import pytest

from airflow_provider_flinkcdc.engines.registry import open_target
from airflow_provider_flinkcdc.model.tls import Tls, TlsMode
from airflow_provider_flinkcdc.pipelines.mirror.job_plan import stream_plan
from tests.support.background import in_background
from tests.support.flink_jobs import address_of, differences, every_table_of, mirror_of, mirrored
from tests.support.waiting import wait_until


def equal(mirror, source, target):
    return not any(differences(table, source, target) for table in mirror.tables)


@pytest.mark.slow
def test_state_restores_after_tables_columns_and_parallelism_change(source, target, jobs, tmp_path):
    for name in "abc":
        source.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT, w INT); INSERT INTO {name} VALUES (1, 1, 1)")
    first = mirror_of([mirrored(source, "b")], tmp_path)
    job = jobs.stream(first, source, target)
    wait_until(lambda: equal(first, source, target), what="the copy")
    source.run("ALTER TABLE b ADD active BOOLEAN; INSERT INTO b VALUES (2, 2, 2, NULL)")
    wait_until(lambda: equal(first, source, target), what="the log")
    savepoint = jobs.stop(job, first)

    # Only a second copy of `b` would undo this.
    target.run("UPDATE b SET v = -1 WHERE id = 1; ALTER TABLE b ADD active BOOLEAN")
    source.run("DELETE FROM b WHERE id = 2; INSERT INTO b VALUES (3, 3, 3, TRUE)")
    tables = [mirrored(source, "c"), mirrored(source, "b", excluded=("w",)), mirrored(source, "a")]
    second = mirror_of(tables, tmp_path, name=first.name, parallelism=2)
    job = jobs.stream(second, source, target, restore_from=savepoint)
    jobs.catch_up(job, second, source)
    assert target.rows("SELECT * FROM b ORDER BY id") == [(1, -1, 1, None), (3, 3, None, 1)]
    assert target.rows("SELECT * FROM a UNION ALL SELECT * FROM c") == [(1, 1, 1)] * 2
    savepoint = jobs.stop(job, second)

    target.run("UPDATE c SET v = -1")
    source.run("INSERT INTO c VALUES (2, 2, 2); DELETE FROM a")
    third = mirror_of([mirrored(source, "c")], tmp_path, name=first.name)
    job = jobs.stream(third, source, target, restore_from=savepoint)
    jobs.catch_up(job, third, source)
    assert target.rows("SELECT * FROM c ORDER BY id") == [(1, -1, 1), (2, 2, 2)]
    assert target.rows("SELECT * FROM a") == [(1, 1, 1)]


def changing_words(source):
    """Updates, deletes and recases random rows until the block ends."""

    def write(done):
        chance = random.Random(1)
        with closing(source.connect()) as connection, connection.cursor() as cursor:
            while not done.wait(0.005):
                change = chance.choice(
                    ["UPDATE words SET n = n + 1", "DELETE FROM words", "UPDATE words SET k = UPPER(k)"]
                )
                cursor.execute(f"{change} WHERE k >= %s ORDER BY k LIMIT 2", [f"{chance.getrandbits(20):05x}"])

    return in_background(write)


def test_no_change_is_lost_while_chunks_of_case_insensitive_keys_are_copied(source, target, jobs, tmp_path):
    source.run("""
        CREATE TABLE words (k VARCHAR(32) COLLATE utf8mb4_0900_ai_ci PRIMARY KEY, n INT);
        SET cte_max_recursion_depth = 200000;
        INSERT INTO words WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 90000)
            SELECT IF(i % 2, MD5(i), UPPER(MD5(i))), 0 FROM r ORDER BY 1;
    """)
    mirror = mirror_of([mirrored(source, "words")], tmp_path, parallelism=2)
    job = jobs.stream(mirror, source, target)
    with changing_words(source):
        jobs.catch_up(job, mirror, source)
    jobs.catch_up(job, mirror, source)
    assert source.rows("SELECT MAX(n) > 0, COUNT(*) < 90000 FROM words") == [(1, 1)]
    assert differences(mirror.tables[0], source, target) == {}


@pytest.fixture
def own_login(source):
    """Tells this test's connections from all others."""
    user = f"u{uuid.uuid4().hex[:12]}"
    source.run(f"CREATE USER {user} IDENTIFIED BY 'secret'; GRANT ALL ON `test\\_%`.* TO {user}")
    source.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}")
    yield {"user": user, "password": "secret"}
    source.run(f"DROP USER {user}")


def test_many_tables_share_a_few_connections_and_those_are_reopened(source, target, jobs, own_login, tmp_path):
    def sessions():
        return source.rows(
            "SELECT id, command FROM information_schema.processlist WHERE user = %s", [own_login["user"]]
        )

    def everything(database):
        return sorted(database.rows(" UNION ALL ".join(f"SELECT {n}, id FROM t{n}" for n in range(156))))

    source.run("".join(f"CREATE TABLE t{n} (id INT PRIMARY KEY); INSERT INTO t{n} VALUES ({n});" for n in range(156)))
    mirror, counts = mirror_of(every_table_of(source), tmp_path), []
    job = jobs.stream(mirror, source, target, login=own_login)
    jobs.report_once(job, lambda report: counts.append(len(sessions())) or not report.copies, "the copies")
    source.run("".join(f"UPDATE t{n} SET id = id + 1;" for n in range(156)))
    jobs.catch_up(job, mirror, source)
    assert everything(target) == everything(source)
    assert max(*counts, len(sessions())) < 10

    (dump,) = (session for session, command in sessions() if command.startswith("Binlog Dump"))
    source.run(f"KILL {dump}; DELETE FROM t0")
    wait_until(lambda: everything(target) == everything(source), what="the change made after the kill")


def test_the_plan_ignores_the_order_of_tables_and_goes_by_flinks_address(source):
    source.run("CREATE TABLE a (id INT PRIMARY KEY, x INT); CREATE TABLE b (y INT PRIMARY KEY)")
    tables = [mirrored(source, "a"), mirrored(source, "b")]
    tls = Tls(TlsMode.VERIFY_FULL, "ca.pem")
    address = address_of(source, flink_host="db.invalid", flink_port=3307, tls=tls, password="hunter2")
    plan, reordered = (
        stream_plan(mirror_of(order, name="shop"), address, open_target(address), 5400)
        for order in (tables, tables[::-1])
    )
    assert plan == reordered
    assert [plan.source.log[key] for key in ("host", "port", "server_id")] == ["db.invalid", "3307", "5400"]
    for endpoint in (plan.source, plan.target):
        assert endpoint.url.startswith(f"jdbc:mysql://db.invalid:3307/{source.name}?sslMode=VERIFY_IDENTITY")
    assert plan.model_dump_json().count("hunter2") == plan.model_dump_json().count('"password":"hunter2"')
    assert "hunter2" not in repr(plan)
