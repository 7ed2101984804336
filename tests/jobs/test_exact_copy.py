"""Every type and every awkward name, through the snapshot, the log and the batch job."""

import uuid

import pytest

from airflow_provider_flinkcdc.jobs.mysql.batch import Piece
from airflow_provider_flinkcdc.jobs.mysql.ddl import quote
from tests.support.flink_jobs import contents, differences, mirror_of, mirrored, problems_of
from tests.support.mysql_values import KEY_TYPES, TYPES

ZERO_DATES_ALLOWED = "SET sql_mode = 'STRICT_ALL_TABLES';"
# A key has at most 16 columns and 3,072 bytes.
KEY_GROUPS = [list(KEY_TYPES)[start::6] for start in range(6)]


def create_wide_table(source):
    columns = ", ".join(f"c{number} {type_} NULL" for number, type_ in enumerate(TYPES))
    generated = "stored_ INT AS (id * 2) STORED, virtual_ VARCHAR(20) AS (CONCAT('#', id)) VIRTUAL"
    source.run(f"CREATE TABLE wide (id INT PRIMARY KEY, {columns}, {generated}) CHARSET utf8mb4")


def fill_wide_table(source, first_id):
    """Row n holds each type's nth value, and the last row only NULLs."""
    rows = [
        [first_id + n, *(values[n] if n < len(values) else "NULL" for values in TYPES.values()), "DEFAULT", "DEFAULT"]
        for n in range(max(map(len, TYPES.values())) + 1)
    ]
    source.run(f"{ZERO_DATES_ALLOWED} INSERT INTO wide VALUES {values_list(rows)}")


def create_key_tables(source):
    for number, types in enumerate(KEY_GROUPS):
        columns = [f"keys{number}_{place} {type_}" for place, type_ in enumerate(types)]
        key = ", ".join(column.split()[0] for column in columns)
        rows = [[*(key_value(type_, n) for type_ in types), n] for n in range(12)]
        source.run(
            f"{ZERO_DATES_ALLOWED} CREATE TABLE keys{number} ({', '.join(columns)}, n INT, PRIMARY KEY ({key}))"
            f" CHARSET utf8mb4; INSERT INTO keys{number} VALUES {values_list(rows)}"
        )
    return [f"keys{number}" for number in range(len(KEY_GROUPS))]


def key_value(type_, n):
    """Preflight refuses a negative time in a key."""
    values = [value for value in KEY_TYPES[type_] if not str(value).startswith("'-")]
    return values[n % len(values)]


def values_list(rows):
    return ", ".join(f"({', '.join(map(str, row))})" for row in rows)


def unequal(mirror, source, target):
    assert all(contents(source, table.name, table.columns) for table in mirror.tables)
    return {table.name: found for table in mirror.tables if (found := differences(table, source, target))}


def refusals(mirror, source, target, **logins):
    return [str(problem) for problem in problems_of(mirror, source, target, **logins) if not problem.warning]


def test_every_type_is_copied_exactly_as_a_value_and_as_a_key(source, target, make_database, jobs, tmp_path):
    create_wide_table(source)
    fill_wide_table(source, 0)
    key_tables = create_key_tables(source)
    mirror = mirror_of([mirrored(source, name) for name in ("wide", *key_tables)], tmp_path)
    assert refusals(mirror, source, target) == []

    job = jobs.stream(mirror, source, target)
    jobs.catch_up(job, mirror, source, target)
    assert unequal(mirror, source, target) == {}, "after the snapshot"
    assert refusals(mirror, source, target) == [], "the tables that we create must fit"

    fill_wide_table(source, 100)
    source.run(f"{ZERO_DATES_ALLOWED} UPDATE wide SET c0 = 7 WHERE id < 100; DELETE FROM wide WHERE id = 11")
    source.run(f"{ZERO_DATES_ALLOWED} UPDATE wide SET id = id + 200 WHERE id < 3")
    for name in key_tables:
        source.run(f"{ZERO_DATES_ALLOWED} DELETE FROM {name} WHERE n < 10; UPDATE {name} SET n = n + 1")
        source.run(f"{ZERO_DATES_ALLOWED} UPDATE {name} SET {name}_0 = 42 WHERE n = 11")
    jobs.catch_up(job, mirror, source, target)
    assert unequal(mirror, source, target) == {}, "after changes in the log"

    backfilled = make_database("mysql")
    state, batch = jobs.batch(mirror, source, backfilled)
    assert state == "FINISHED", jobs.failure(batch)
    assert unequal(mirror, source, backfilled) == {}, "after the batch job"
    assert jobs.failure(job) == ""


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
        CREATE TABLE cased (k VARCHAR(9) CHARSET latin1 PRIMARY KEY, c CHAR(3));
        INSERT INTO cased VALUES ('k5', 'a'), ('pad', 'b'), ('e', 'c');
        CREATE TABLE prefixed (k TEXT, b BLOB, PRIMARY KEY (k(20), b(20)));
        INSERT INTO prefixed VALUES (REPEAT('k', 2000), 'b'), ('short', 'b');
        CREATE TABLE keyless (a INT NOT NULL UNIQUE, code VARCHAR(9) NOT NULL UNIQUE, n INT UNIQUE);
        INSERT INTO keyless VALUES (1, 'one', NULL), (2, 'two', NULL);
        CREATE TABLE rekeyed (id INT PRIMARY KEY, code INT NOT NULL UNIQUE, state ENUM('a,b', 'it''s', 'é'));
        INSERT INTO rekeyed VALUES (1, 0, 1), (2, 20, 2), (3, 30, 3);
    """)
    target.run("""
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE rekeyed (code INT AUTO_INCREMENT PRIMARY KEY, state VARCHAR(9) CHARSET utf8mb4,
            parent INT DEFAULT 1, FOREIGN KEY (parent) REFERENCES parent (id));
    """)
    tables = [
        mirrored(source, "group"),
        mirrored(source, odd, target="odd `one` 'out'", excluded=("shape", "flags", "unit price", "a:b")),
        mirrored(source, "cased"),
        mirrored(source, "prefixed"),
        mirrored(source, "keyless", key=("code",)),
        mirrored(source, "rekeyed", key=("code",), excluded=("id",)),
    ]
    mirror = mirror_of(tables, tmp_path)
    assert refusals(mirror, source, target, source_login=awkward_login, target_login=awkward_login) == []
    job = jobs.stream(mirror, source, target, login=awkward_login)
    jobs.catch_up(job, mirror, source, target)
    assert unequal(mirror, source, target) == {}

    savepoint = jobs.stop(job, mirror)
    source.run(f"""
        UPDATE `group` SET `order` = 2, shape = POINT(3, 4); INSERT INTO `GROUP` VALUES (98);
        UPDATE {quote(odd)} SET `order` = '2021-01-01', shape = 'square';
        UPDATE cased SET k = CASE k WHEN 'k5' THEN 'K5' WHEN 'pad' THEN 'pad ' ELSE 'é' END;
        UPDATE prefixed SET k = CONCAT(k, '!');
        UPDATE keyless SET code = 'ONE' WHERE a = 1; UPDATE keyless SET a = 3 WHERE a = 2;
        UPDATE rekeyed SET code = 21 WHERE id = 2; UPDATE rekeyed SET id = id + 10;
    """)
    job = jobs.stream(mirror, source, target, login=awkward_login, restore_from=savepoint)
    jobs.catch_up(job, mirror, source, target)
    assert unequal(mirror, source, target) == {}


def test_the_batch_job_copies_the_chosen_rows_and_the_values_that_the_stream_cannot(source, target, jobs):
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

    state, job = jobs.batch(mirror, source, target, [Piece("t", where)])

    assert state == "FINISHED", jobs.failure(job)
    assert jobs.details(job)["name"] == f"{mirror.name}-backfill"
    found = differences(mirror.tables[0], source, target)
    assert list(found) == ["source"]
    assert {row[0] for row in found["source"]} == {"4", "5"}
    assert target.rows("SELECT * FROM untouched") == []


def test_a_value_too_long_for_the_target_fails_the_batch_job_and_is_not_cut(source, target, jobs):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'too long')")
    target.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3))")
    state, job = jobs.batch(mirror_of([mirrored(source, "t")]), source, target)
    assert (state, target.rows("SELECT * FROM t")) == ("FAILED", [])
    assert "Data too long" in jobs.failure(job)
