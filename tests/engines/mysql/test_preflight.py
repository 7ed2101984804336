"""Preflight on a real server, and its judgements of settings that a shared server cannot be given."""

import re
import uuid

import pytest

from airflow_provider_flinkcdc.engines.mysql.preflight_server import ServerFacts, source_problems, target_problems
from tests.support.flink_jobs import mirror_of, mirrored, problems_of

GOOD = {
    "version": "8.0.33",
    "log_bin": "ON",
    "binlog_format": "ROW",
    "binlog_row_image": "FULL",
    "binlog_expire_logs_seconds": "2592000",
}


def facts(variables=None, **fields):
    defaults = {"conn_id": "db", "database": "shop", "database_as_given": "shop"}
    return ServerFacts(variables=GOOD | (variables or {}), **defaults | fields)


def only(problems):
    (problem,) = problems
    return f"{'warning' if problem.warning else 'refusal'}: {problem}"


def run_fixes(problems, database):
    for problem in problems:
        database.run(re.search(r"Run: (.*;)", problem.fix)[1])


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (facts({"log_bin": "OFF"}), "refusal.*log_bin"),
        (facts({"binlog_format": "MIXED"}), "refusal.*SET PERSIST binlog_format = 'ROW';"),
        (facts({"binlog_row_image": "MINIMAL", "version": "5.7.44-log"}), "SET GLOBAL binlog_row_image = 'FULL';"),
        (facts({"binlog_row_value_options": "PARTIAL_JSON"}), "warning.*binlog_row_value_options = '';"),
        (facts({"version": "9.1.0"}), "refusal.*9.1.0"),
        (facts({"version": "5.5.5-10.11.6-MariaDB"}), "refusal.*MariaDB"),
        (facts({"version": "8.0.11-TiDB-v7.5.0"}), "refusal.*TiDB"),
        (facts({"binlog_expire_logs_seconds": "3600"}), "warning.* 1 h.*= 604800;"),
        (facts({"binlog_expire_logs_seconds": "0", "expire_logs_days": "1"}), "warning.* 24 h"),
        (facts(logged_databases=("other",)), "refusal.*binlog-do-db=shop"),
        (facts(ignored_databases=("shop",)), "refusal.*binlog-ignore-db=shop"),
        (facts(is_replica=True), "refusal.*log_replica_updates"),
        (facts(database_as_given="Shop"), "refusal.*schema to `shop`"),
    ],
)
def test_a_setting_that_breaks_cdc_is_reported_with_its_fix(server, expected):
    assert re.search(expected, only(source_problems(server)))


@pytest.mark.parametrize(
    "server",
    [
        facts({"read_only": "ON", "log_slave_updates": "ON"}, is_replica=True),
        facts({"version": "8.4.2", "super_read_only": "ON"}),
        facts({"binlog_expire_logs_seconds": "0"}),
        facts({"binlog_expire_logs_seconds": "60", "binlog_expire_logs_auto_purge": "OFF"}),
        facts(logged_databases=("shop",), ignored_databases=("shop",)),
    ],
)
def test_harmless_settings_pass(server):
    assert list(source_problems(server)) == []


def test_a_target_must_be_writable_and_have_a_bytewise_collation(source):
    source.run("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY)")
    assert "read-only" in only(target_problems(facts({"read_only": "ON"}), []))
    assert list(target_problems(facts({"read_only": "ON"}, is_admin=True), [])) == []
    assert "utf8mb4_0900_bin" in only(target_problems(facts({"version": "5.7.44"}), [mirrored(source, "t")]))


@pytest.fixture
def login(source):
    user = f"u{uuid.uuid4().hex[:12]}"
    source.run(f"CREATE USER {user} IDENTIFIED BY 'secret'; CREATE ROLE {user}_role")
    yield {"user": user, "password": "secret"}
    source.run(f"DROP USER {user}, {user}_role")


def test_all_missing_privileges_are_named_and_their_fixes_work(source, target, login):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    source.run(f"GRANT SELECT (id) ON t TO {login['user']}; GRANT SELECT ON {target.name}.* TO {login['user']}")
    mirror = mirror_of([mirrored(source, "t")])

    problems = problems_of(mirror, source, target, login, login)

    assert [re.search(r"(mysql_\w+) lacks (.*) on ", problem.message).groups() for problem in problems] == [
        ("mysql_source", "REPLICATION SLAVE, REPLICATION CLIENT"),
        ("mysql_source", "SELECT"),
        *[("mysql_target", "INSERT, UPDATE, DELETE, CREATE")] * 2,
    ]
    assert "`flinkcdc_position`" in problems[2].message
    run_fixes(problems, source)
    assert problems_of(mirror, source, target, login, login) == []
    assert (source.rows("SHOW TABLES"), target.rows("SHOW TABLES")) == ([("t",)], [])


def test_roles_and_wildcard_grants_count_and_no_tables_are_needed(source, target, login):
    user, role = login["user"], f"{login['user']}_role"
    source.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}; GRANT ALL ON `test\\_%`.* TO {user}")
    assert problems_of(mirror_of([]), source, target, login, login) == []

    source.run(f"REVOKE ALL, GRANT OPTION FROM {user}; GRANT {role} TO {user}; SET DEFAULT ROLE ALL TO {user}")
    source.run(f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {role}")
    assert problems_of(mirror_of([]), source, target, login, login) == []


def test_a_postgres_target_must_let_the_job_record_its_position(source, make_database):
    target = make_database("postgres")
    source.run("CREATE TABLE t (id INT PRIMARY KEY)")
    user, mirror = target.name, mirror_of([mirrored(source, "t")])
    target.run(f"CREATE ROLE {user} LOGIN PASSWORD 'x'; CREATE TABLE t (id int PRIMARY KEY); GRANT ALL ON t TO {user}")

    def problems():
        return problems_of(mirror, source, target, target_login={"user": user, "password": "x"})

    try:
        assert "may not create tables" in only(problems())
        target.run(f"CREATE TABLE flinkcdc_position (pipeline text); GRANT SELECT ON flinkcdc_position TO {user}")
        assert 'may not read and write "flinkcdc_position"' in only(problems())
        run_fixes(problems(), target)
        assert problems() == []
    finally:
        target.run(f"DROP OWNED BY {user}; DROP ROLE {user}")


def test_a_cascade_is_warned_of_where_the_job_may_not_delete(source, target):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES t (id) ON DELETE CASCADE)")
    assert problems_of(mirror_of([mirrored(source, "t")]), source, target) == []
    problems = problems_of(mirror_of([mirrored(source, "t")], existing_rows="keep"), source, target)
    assert re.match("warning: .*ON DELETE CASCADE", only(problems))


def test_a_label_that_mysql_cannot_describe_is_refused_only_in_the_key(source, target):
    source.run(
        "CREATE TABLE t (k ENUM('😀'), q ENUM('?') CHARSET latin1, v SET('😀'), PRIMARY KEY (k, q)) CHARSET utf8mb4"
    )
    assert re.match(
        "refusal: `t`.`k` is in the key", only(problems_of(mirror_of([mirrored(source, "t")]), source, target))
    )


def test_zero_dates_are_warned_of_where_they_are_found_and_would_become_null(source, target, make_database):
    source.run("""
        SET sql_mode = '';
        CREATE TABLE t (k DATE PRIMARY KEY, held TIMESTAMP NOT NULL, defaulted DATETIME DEFAULT 0, plain DATE);
        INSERT INTO t VALUES ('2020-00-00', 0, '2000-01-01', '2000-10-10')
    """)
    mirror, postgres = mirror_of([mirrored(source, "t")]), make_database("postgres")
    postgres.run("CREATE TABLE t (k date PRIMARY KEY, held timestamptz NOT NULL, defaulted timestamp, plain date)")

    values, key = problems_of(mirror, source, postgres)

    assert re.match("warning: .* those of `t`.`held`, `t`.`defaulted` become NULL", only([values]))
    assert re.match("warning: .* its key, `t`.`k`, is held back", only([key]))
    assert problems_of(mirror, source, target) == []


def test_a_table_is_not_mirrored_onto_itself_nor_onto_the_table_of_positions(source):
    def problems(name):
        return problems_of(mirror_of([mirrored(source, "t", target=name)]), source, source)

    source.run("CREATE TABLE t (id INT PRIMARY KEY)")
    assert "onto `t`" in only(problems("t"))
    assert "cannot be mirrored to `flinkcdc_position`" in only(problems("flinkcdc_position"))
    assert problems("copy") == []


NARROWER = [
    *[("BIGINT", "INT"), ("INT UNSIGNED", "INT"), ("TINYINT", "BIGINT UNSIGNED"), ("INT", "DECIMAL(9)")],
    *[
        ("DECIMAL(9,3)", "DECIMAL(20,2)"),
        ("DECIMAL(9,2)", "DECIMAL(9,3)"),
        ("DOUBLE", "FLOAT"),
        ("DOUBLE", "DOUBLE(9,2)"),
    ],
    *[
        ("VARCHAR(9)", "VARCHAR(8)"),
        ("VARCHAR(9)", "CHAR(9)"),
        ("VARCHAR(99)", "TINYTEXT"),
        ("TEXT", "TEXT CHARSET utf8mb3"),
    ],
    *[("TEXT CHARSET latin1", "TEXT"), ("BINARY(4)", "BINARY(5)"), ("BLOB", "TEXT"), ("BIT(9)", "BIT(8)")],
    *[("DATETIME(6)", "DATETIME(3)"), ("DATETIME", "TIMESTAMP"), ("DATETIME", "DATE"), ("ENUM('a','b')", "ENUM('a')")],
    *[("SET('a','b')", "SET('b','a')"), ("GEOMETRY", "POINT"), ("POINT", "POINT SRID 4326"), ("INT", "INT NOT NULL")],
    ("INT", "INT AS (id + 1) STORED"),
]
WIDER = [
    *[("INT UNSIGNED", "BIGINT"), ("INT", "DECIMAL(12,2)"), ("DECIMAL(9,2)", "DECIMAL(11,3)"), ("INT NOT NULL", "INT")],
    *[("CHAR(9) CHARSET latin1", "VARCHAR(9)"), ("VARCHAR(99)", "TEXT"), ("BINARY(4)", "BLOB"), ("POINT", "GEOMETRY")],
    *[("TIMESTAMP", "DATETIME(6)"), ("ENUM('a','b')", "ENUM('c','b','a')"), ("ENUM('a','b')", "VARCHAR(9)")],
]


def test_each_target_column_that_could_change_a_value_is_refused_and_its_fix_works(source, target):
    for database, side in ((source, 0), (target, 1)):
        columns = ", ".join(f"c{number} {pair[side]}" for number, pair in enumerate(NARROWER + WIDER))
        database.run(f"CREATE TABLE t (id INT PRIMARY KEY, {columns}) CHARSET utf8mb4")
    mirror = mirror_of([mirrored(source, "t")])

    problems = problems_of(mirror, source, target)

    refused = [int(re.search(r"`c(\d+)`", problem.message)[1]) for problem in problems if not problem.warning]
    assert refused == list(range(len(NARROWER)))
    run_fixes(problems, target)
    assert problems_of(mirror, source, target) == []


KEY = "k VARCHAR(9) COLLATE utf8mb4_0900_bin NOT NULL"


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (f"({KEY} PRIMARY KEY)", "refusal.*no column `v`"),
        (f"({KEY} PRIMARY KEY, V INT, own INT NOT NULL, fine INT NOT NULL DEFAULT 1)", "refusal.*`own` is NOT NULL"),
        (f"({KEY}, v INT)", "refusal.*no primary key"),
        (f"({KEY}, v INT, own INT DEFAULT 1, PRIMARY KEY (k, own))", r"refusal.*primary key \(k, own\)"),
        ("(k VARCHAR(9) COLLATE utf8mb4_0900_ai_ci PRIMARY KEY, v INT)", "refusal.*letter case"),
        ("(k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY, v INT)", "warning.*`a `"),
        (f"({KEY} PRIMARY KEY, v INT UNIQUE)", r"warning.*unique key over \(v\)"),
        (f"({KEY} PRIMARY KEY, v INT); CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 1", "warning.*`x`"),
    ],
)
def test_an_existing_target_must_have_the_columns_and_the_key(source, target, definition, expected):
    source.run("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_0900_as_cs PRIMARY KEY, v INT)")
    target.run(f"CREATE TABLE t {definition}")
    mirror = mirror_of([mirrored(source, "t")])
    problems = problems_of(mirror, source, target)
    assert re.match(expected, only(problems))
    if not problems[0].warning:
        run_fixes(problems, target)
        assert problems_of(mirror, source, target) == []
