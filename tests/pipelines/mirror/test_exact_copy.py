"""Awkward names, keys, logins and conditions, through the copier, the log and a backfill."""

import re
import uuid
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.engines.mysql.ddl import quote
from airflow_provider_flinkcdc.model.job_plan import Piece
from tests.support.comparing import numbers
from tests.support.flink_jobs import contents, differences, every_table_of, mirror_of, mirrored, refusals
from tests.support.plain_values import unequal_cells

ZERO_DATES_ALLOWED = "SET sql_mode = 'STRICT_ALL_TABLES';"
ODD = "a.b`c'd\"e\\f[g]:h?i %s {} ß"


def unequal(mirror, source, target):
    assert all(contents(source, table.name, table.columns) for table in mirror.tables)
    return {table.name: found for table in mirror.tables if (found := differences(table, source, target))}


@pytest.fixture
def awkward_login(source, target):
    login = {"user": f"u{uuid.uuid4().hex[:12]}", "password": "it's; --a \\pass/*&=%${é}"}
    source.run("CREATE USER %s IDENTIFIED BY %s", list(login.values()))
    try:
        source.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {login['user']}")
        for database in (source, target):
            source.run(f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON {database.name}.* TO {login['user']}")
        yield login
    finally:
        source.run(f"DROP USER {login['user']}")


def test_awkward_names_keys_and_passwords_survive_changes_and_a_restore(source, target, jobs, awkward_login, tmp_path):
    odd = "größe (a+b), 表; x|y:z"
    source.run(f"""
        ALTER DATABASE {source.name} CHARSET utf8mb4;
        CREATE TABLE `group` (`order` INT PRIMARY KEY, `größe` TEXT, `1$` INT, table_name INT, op_ts DATE,
            row_kind BLOB, token DOUBLE, pipeline TIME, written_at TEXT, shape POINT, flags BIT(9));
        INSERT INTO `group` VALUES (1, 'ß', 1, 2, '2020-01-01', 'b', 0.5, '01:00', 'w', POINT(1, 2), 258);
        CREATE TABLE `GROUP` (`order` INT PRIMARY KEY);
        INSERT INTO `GROUP` VALUES (99);
        CREATE TABLE {quote(odd)} (`order` DATETIME PRIMARY KEY, shape TEXT, flags INT, `unit price` INT, `a:b` INT);
        INSERT INTO {quote(odd)} VALUES ('2020-01-01', 'round', 1, 2, 3);
        CREATE TABLE hidden (id INT PRIMARY KEY INVISIBLE, a INT, b INT INVISIBLE, twice INT AS (a * 2) STORED,
            label VARCHAR(20) AS (CONCAT('#', a)) VIRTUAL);
        INSERT INTO hidden (id, a, b) VALUES (1, 2, 3);
        CREATE TABLE cased (k VARCHAR(9) CHARSET latin1 PRIMARY KEY, c CHAR(3));
        INSERT INTO cased VALUES ('k5', 'a'), ('pad', 'b'), ('e', 'c');
        CREATE TABLE alike LIKE cased; INSERT INTO alike SELECT * FROM cased;
        CREATE TABLE prefixed (k TEXT, b BLOB, PRIMARY KEY (k(20), b(20)));
        INSERT INTO prefixed VALUES (REPEAT('k', 2000), 'b'), ('short', 'b');
        CREATE TABLE keyless (a INT NOT NULL UNIQUE, code VARCHAR(9) NOT NULL UNIQUE, n INT UNIQUE);
        INSERT INTO keyless VALUES (1, 'one', NULL), (2, 'two', NULL);
        CREATE TABLE rekeyed (id INT PRIMARY KEY, code INT NOT NULL UNIQUE, state ENUM('a,b', 'it''s', 'é'));
        INSERT INTO rekeyed VALUES (1, 0, 1), (2, 20, 2), (3, 30, 3);
    """)
    target.run(f"""
        CREATE TABLE alike LIKE {source.name}.alike;
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE rekeyed (code INT AUTO_INCREMENT PRIMARY KEY, state VARCHAR(9) CHARSET utf8mb4,
            parent INT DEFAULT 1, FOREIGN KEY (parent) REFERENCES parent (id));
    """)
    tables = [
        mirrored(source, "group"),
        mirrored(source, odd, target="odd `one` 'out'"),
        mirrored(source, "hidden"),
        mirrored(source, "cased"),
        mirrored(source, "alike"),
        mirrored(source, "prefixed"),
        mirrored(source, "keyless", key=("code",)),
        mirrored(source, "rekeyed", key=("code",), excluded=("id",)),
    ]
    mirror = mirror_of(tables, tmp_path)
    assert refusals(mirror, source, target, source_login=awkward_login, target_login=awkward_login) == []
    job = jobs.stream(mirror, source, target, login=awkward_login)
    jobs.catch_up(job, mirror, source)
    assert unequal(mirror, source, target) == {}

    savepoint = jobs.stop(job, mirror)
    source.run(f"""
        UPDATE `group` SET `order` = 2, shape = POINT(3, 4); INSERT INTO `GROUP` VALUES (98);
        UPDATE {quote(odd)} SET `order` = '2021-01-01', shape = 'square';
        UPDATE cased SET k = CASE k WHEN 'k5' THEN 'K5' WHEN 'pad' THEN 'pad ' ELSE 'é' END;
        UPDATE alike SET k = CASE k WHEN 'k5' THEN 'K5' WHEN 'pad' THEN 'pad ' ELSE 'é' END;
        UPDATE hidden SET id = 2, a = 5, b = 6;
        UPDATE prefixed SET k = CONCAT(k, '!');
        UPDATE keyless SET code = 'ONE' WHERE a = 1; UPDATE keyless SET a = 3 WHERE a = 2;
        UPDATE rekeyed SET code = 21 WHERE id = 2; UPDATE rekeyed SET id = id + 10;
    """)
    job = jobs.stream(mirror, source, target, login=awkward_login, restore_from=savepoint)
    jobs.catch_up(job, mirror, source)
    assert unequal(mirror, source, target) == {}


@pytest.fixture
def oddly_named(make_database):
    """Makes a database whose name has every awkward character."""

    def make(engine):
        plain = make_database(engine)
        made.append((plain, name := quoted(plain, f"{plain.name} {ODD}")))
        plain.run(f"CREATE DATABASE {name}")
        return replace(plain, name=f"{plain.name} {ODD}")

    made = []
    yield make
    for plain, name in made:
        plain.run(f"DROP DATABASE {name}{' WITH (FORCE)' * (plain.engine == 'postgres')}")


def quoted(database, name):
    return quote(name) if database.engine == "mysql" else '"' + name.replace('"', '""') + '"'


@pytest.mark.parametrize(("reading", "writing"), [("mysql", "postgres"), ("postgres", "mysql")])
def test_any_character_may_be_in_the_name_of_a_database_a_table_or_a_column(
    oddly_named, jobs, tmp_path, reading, writing
):
    source, target = oddly_named(reading), oddly_named(writing)
    odd = quoted(source, ODD)
    source.run(f"CREATE TABLE {odd} (id INT, {odd} VARCHAR(9), v INT, PRIMARY KEY ({odd}, id))")
    if reading == "postgres":
        source.run(f"ALTER TABLE {odd} REPLICA IDENTITY FULL")
    source.run(f"INSERT INTO {odd} SELECT n, '{{}}?', 0 FROM {numbers(source, 2500)}")
    mirror = mirror_of(every_table_of(source), tmp_path)
    assert refusals(mirror, source, target) == []

    job = jobs.stream(mirror, source, target)
    jobs.catch_up(job, mirror, source)
    source.run(f"UPDATE {odd} SET {odd} = 'new' WHERE id = 1; DELETE FROM {odd} WHERE id = 2")
    jobs.catch_up(job, mirror, source)

    assert unequal_cells(mirror.tables[0], source, target) == []


def test_a_backfill_copies_the_chosen_rows(source, target, jobs):
    source.run(f"""{ZERO_DATES_ALLOWED}
        CREATE TABLE t (id INT PRIMARY KEY, `order` TEXT, at TIMESTAMP, f FLOAT, d DATETIME, y YEAR, span TIME);
        INSERT INTO t VALUES
            (1, 'it''s 5%?: {{x}}', '2024-06-01 12:00', 1234567, '2024-03-10 02:30', 0, '-00:30:00'),
            (2, 'it''s 5%?: {{x}}', '2024-06-01 12:00', 3.4028234e38, '0000-00-00', 2000, '-01:00:00'),
            (3, 'it''s 5%?: {{x}}', '2024-06-01 12:00', 1e-45, '1582-10-10', NULL, NULL),
            (4, 'it''s 5%?: {{x}}', '2024-06-01 13:00', 0, NULL, NULL, NULL),
            (5, 'other', '2024-06-01 12:00', 0, NULL, NULL, NULL);
        CREATE TABLE untouched (id INT PRIMARY KEY); INSERT INTO untouched VALUES (1);
    """)
    mirror = mirror_of([mirrored(source, "t"), mirrored(source, "untouched")])
    where = "t.`order` LIKE \"it's %?: {x}\"\n AND UNIX_TIMESTAMP(at) = 1717243200 AND at = '2024-06-01 12:00:00'"

    state, job = jobs.batch(mirror, source, target, [Piece(table="t", condition=where)])

    assert state == "FINISHED", jobs.failure(job)
    assert jobs.details(job)["name"] == f"{mirror.name}-backfill"
    found = differences(mirror.tables[0], source, target)
    assert list(found) == ["source"]
    assert {row[0] for row in found["source"]} == {"4", "5"}
    assert target.rows("SELECT * FROM untouched") == []


def test_a_value_too_long_for_the_target_fails_a_backfill_and_is_not_cut(source, target, jobs):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'too long')")
    target.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3))")
    state, job = jobs.batch(mirror_of([mirrored(source, "t")]), source, target)
    assert (state, target.rows("SELECT * FROM t")) == ("FAILED", [])
    assert re.search(r"`t`.*\(1\).*Data too long for column 'v'", jobs.failure(job))
