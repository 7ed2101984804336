"""Preflight on a real server, and its judgements of settings that a shared server cannot be given."""

import re
import uuid

import pytest

from airflow_provider_flinkcdc.jobs.mysql.preflight_server import ServerFacts, source_problems, target_problems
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
        (facts({"binlog_row_value_options": "PARTIAL_JSON"}), "refusal.*binlog_row_value_options = '';"),
        (facts({"binlog_transaction_compression": "ON"}), "refusal.*compression = 'OFF';"),
        (facts({"version": "8.4.0"}), "refusal.*8.4.0"),
        (facts({"version": "5.5.5-10.11.6-MariaDB"}), "refusal.*MariaDB"),
        (facts({"version": "8.0.11-TiDB-v7.5.0"}), "refusal.*TiDB"),
        (facts({"read_only": "ON"}), "refusal.*heartbeat: false"),
        (facts({"binlog_expire_logs_seconds": "3600"}), "warning.* 1 h.*= 604800;"),
        (facts({"binlog_expire_logs_seconds": "0", "expire_logs_days": "1"}), "warning.* 24 h"),
        (facts(logged_databases=("other",)), "refusal.*binlog-do-db=shop"),
        (facts(ignored_databases=("shop",)), "refusal.*binlog-ignore-db=shop"),
        (facts(is_replica=True), "refusal.*log_replica_updates"),
        (facts(database_as_given="Shop"), "refusal.*schema to `shop`"),
    ],
)
def test_a_setting_that_breaks_cdc_is_reported_with_its_fix(server, expected):
    assert re.search(expected, only(source_problems(server, heartbeat=True)))


@pytest.mark.parametrize(
    "server",
    [
        facts({"read_only": "ON", "log_slave_updates": "ON"}, is_replica=True),
        facts({"binlog_expire_logs_seconds": "0"}),
        facts({"binlog_expire_logs_seconds": "60", "binlog_expire_logs_auto_purge": "OFF"}),
        facts(logged_databases=("shop",), ignored_databases=("shop",)),
    ],
)
def test_harmless_settings_pass(server):
    assert list(source_problems(server, heartbeat=False)) == []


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
        ("mysql_source", "SELECT, INSERT, UPDATE, DELETE, CREATE"),
        *[("mysql_target", "INSERT, UPDATE, DELETE, CREATE")] * 2,
    ]
    assert "heartbeat: false" in problems[2].fix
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


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("`unit price` INT", None, "refusal: `t`.`unit price`.*exclude_columns"),
        ("`a:b` INT", None, "refusal: `t`.`a:b`.*exclude_columns"),
        ("`a``b` INT", None, "refusal: `t`.`a``b`.*Rename it"),
        ("c TEXT CHARSET euckr", None, "refusal: `t`.`c`.*euckr.*exclude_columns"),
        ("c SET('a\\\\b')", None, "refusal: `t`.`c`.*label.*exclude_columns"),
        ("c INT INVISIBLE", None, "refusal: `t`.`c`.*SET VISIBLE"),
        ("c ENUM('😀', 'b') CHARSET utf8mb4", "1", "refusal: `t`.`c`.*emoji"),
        ("c ENUM('a')", "'wrong'", "refusal: `t`.`c`.*empty value"),
        ("c TEXT CHARSET latin1", "X'C381'", "refusal: `t`.`c`.*latin1"),
        ("c TEXT CHARSET gbk", "X'A892'", "refusal: `t`.`c`.*gbk"),
        ("c DATE", "'2023-02-30'", "refusal: `t`.`c`.*30 February"),
        ("c TIME", "'-05:00:00'", "refusal: `t`.`c`.*negative"),
        ("c TIME(3)", "'-00:00:01.5'", "refusal: `t`.`c`.*negative"),
        ("c TIME", "'-05:00:01'", "warning: `t`.`c`.*negative"),
        ("c DATE", "'0000-00-00'", "warning: `t`.`c`.*zero"),
        ("c DATETIME", "'2020-00-00'", "warning: `t`.`c`.*zero"),
        ("c DATETIME", "'1582-10-10'", "warning: `t`.`c`.*1582"),
        ("c YEAR", "0", "warning: `t`.`c`.*0000"),
        ("c TEXT CHARSET utf16", "X'FEFF0061'", "warning: `t`.`c`.*byte order mark"),
        ("c FLOAT", None, "warning: .*FLOAT: `t`.`c`"),
        ("c JSON", None, "warning: JSON.*`t`.`c`"),
        ("c INT, FOREIGN KEY (c) REFERENCES t (id) ON DELETE CASCADE", None, "warning: .*ON DELETE CASCADE"),
    ],
)
def test_what_cannot_be_copied_exactly_is_named(source, target, column, value, expected):
    source.run(f"CREATE TABLE t (id INT PRIMARY KEY, {column})")
    if value:
        source.run(f"SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO t VALUES (1, {value})")
    assert re.match(expected, only(problems_of(mirror_of([mirrored(source, "t")]), source, target)))


@pytest.mark.parametrize(
    ("key", "value"), [("FLOAT", "1"), ("BIT(9)", "1"), ("YEAR", "0"), ("DATE", "'1582-10-10'"), ("TIME", "'25:00:00'")]
)
def test_an_inexact_key_is_refused(source, target, key, value):
    source.run(f"CREATE TABLE t (k {key} PRIMARY KEY); INSERT INTO t VALUES ({value})")
    problem = problems_of(mirror_of([mirrored(source, "t")]), source, target)[0]
    assert re.match("refusal: `t`.`k`.*part of the key", only([problem]))


def test_keys_from_two_to_the_63_are_refused_once_the_table_needs_splitting(source, target):
    source.run(f"CREATE TABLE t (k BIGINT UNSIGNED PRIMARY KEY); INSERT INTO t VALUES ({2**63})")
    mirror = mirror_of([mirrored(source, "t")])
    assert problems_of(mirror, source, target) == []
    source.run("""
        SET cte_max_recursion_depth = 50000;
        INSERT INTO t WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 50000) SELECT i FROM r
    """)
    assert re.match(r"refusal: `t`.`k`.*2\^63", only(problems_of(mirror, source, target)))


def test_names_and_namesakes_that_one_reader_cannot_serve_are_refused(source, target):
    source.run("CREATE TABLE `a.b` (id INT PRIMARY KEY, at POINT); CREATE TABLE `c?` (id INT PRIMARY KEY, at TEXT)")
    dotted, asking, clash = problems_of(mirror_of([mirrored(source, "a.b"), mirrored(source, "c?")]), source, target)
    assert "cannot read a table with '.'" in only([dotted])
    assert "`target:`" in only([asking])
    assert re.match(r"refusal: `a.b`.`at`.*`c\?`.`at`.*exclude_columns", only([clash]))


def test_a_table_is_not_mirrored_onto_itself(source):
    source.run("CREATE TABLE t (id INT PRIMARY KEY)")
    assert "onto `t`" in only(problems_of(mirror_of([mirrored(source, "t")], heartbeat=False), source, source))
    copy = mirrored(source, "t", target="copy")
    assert "heartbeat: false" in only(problems_of(mirror_of([copy]), source, source))
    assert problems_of(mirror_of([copy], heartbeat=False), source, source) == []


def test_a_marker_table_of_another_shape_is_refused(source, target):
    source.run("CREATE TABLE flinkcdc_heartbeat (token CHAR(32) PRIMARY KEY)")
    problems = problems_of(mirror_of([]), source, target)
    assert "marker table" in only(problems)
    run_fixes(problems, source)
    assert problems_of(mirror_of([]), source, target) == []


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
    source.run("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, v INT)")
    target.run(f"CREATE TABLE t {definition}")
    mirror = mirror_of([mirrored(source, "t")])
    problems = problems_of(mirror, source, target)
    assert re.match(expected, only(problems))
    if not problems[0].warning:
        run_fixes(problems, target)
        assert problems_of(mirror, source, target) == []
