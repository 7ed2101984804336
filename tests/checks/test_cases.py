"""Small inputs of the kinds that trip comparison tools. Each runs through the sampled and the hashed path."""

import pytest

from airflow_provider_flinkcdc.checks.side import table_side
from airflow_provider_flinkcdc.engines.sql.dialect import Kind
from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from tests.support.comparing import ScriptedStream, counts

M, P = "mysql", "postgres"


def load(make_sides, source, target):
    """Each side is an engine, a type, and the SQL of its rows' values."""
    sides = make_sides(source[0], target[0])
    for database, (engine, type_, *values) in ((sides.source, source), (sides.target, target)):
        rows = ", ".join(f"({number}, {value})" for number, value in enumerate(values))
        relaxed = "SET sql_mode = '';" if engine == M else ""
        database.run(f"{relaxed} CREATE TABLE t (id INT PRIMARY KEY, v {type_}); INSERT INTO t VALUES {rows}")
    return sides


EQUAL = {
    "double": ((M, "DOUBLE", "0.36640625", "1e23", "1e-7"), (P, "float8", "0.36640625", "1e23", "1e-7")),
    "float": ((M, "FLOAT", "1.2345678", "-1.2345678e-30", "10"), (P, "real", "1.2345678", "-1.2345678e-30", "10")),
    "float in a double": ((M, "FLOAT", "1.1", "1.1"), (P, "float8", "1.1", "1.100000023841858")),
    "decimal scale": ((M, "DECIMAL(4,2)", ".71", "10"), (M, "DECIMAL(6,3)", "0.710", "10")),
    "decimal engines": ((M, "DECIMAL(4,2)", ".71", "10", "0"), (P, "numeric", "0.710", "10", "0.0")),
    "json": ((M, "JSON", """'{"a": 1, "b": 2}'"""), (P, "json", """'{"b":2,"a":1}'""")),
    "json as text": ((M, "JSON", """'{"a": 1.10}'"""), (M, "TEXT", """'{"a":1.10}'""")),
    "char": ((M, "CHAR(8)", "'AB1'"), (P, "char(8)", "'AB1     '")),
    "char padded in a varchar": ((P, "char(8)", "'AB1'"), (M, "VARCHAR(8)", "'AB1     '")),
    "charsets": ((M, "VARCHAR(8) CHARSET latin1", "'é€'"), (M, "VARCHAR(8) CHARSET utf16", "'é€'")),
    "boolean": ((M, "TINYINT(1)", "1", "0"), (P, "boolean", "true", "false")),
    "zerofill": ((M, "INT(6) ZEROFILL", "42"), (P, "int", "42")),
    "zones": ((M, "TIMESTAMP(3)", "'2024-01-01 00:00:00.5'"), (P, "timestamptz", "'2024-01-01 08:00:00.5+08'")),
    "interval": ((M, "TIME(1)", "'-26:00:00.5'"), (P, "interval", "'-1 day -2 hours -0.5 seconds'")),
    "zero dates kept": ((M, "DATETIME", "'0000-00-00'"), (M, "DATETIME(3)", "'0000-00-00'")),
    "bits as bytes": ((M, "BIT(8)", "5", "NULL"), (P, "bytea", "'\\x05'", "NULL")),
    "a number as text": ((M, "VARCHAR(9)", "'0.10'", "'501'"), (P, "float8", "0.1", "501")),
    "not a number": ((P, "float8", "'NaN'", "'Infinity'"), (P, "numeric", "'NaN'", "'Infinity'")),
}

AT = "'2024-01-0{} {}'".format
DIFFERENT = {
    "checksums that cancel": (
        (M, "DATETIME", *[AT(1, "11:22")] * 4),
        (M, "DATETIME", *[AT(1, "11:32")] * 4),
        "constant 10 min offset",
    ),
    "offset": (
        (M, "DATETIME", AT(1, "08:00"), AT(2, "08:00")),
        (P, "timestamp", AT(1, "16:00"), AT(2, "16:00")),
        "a constant 8 h offset (the target is ahead)",
    ),
    "microseconds": (
        (M, "TIMESTAMP(6)", AT(1, "00:00:01.921550")),
        (M, "TIMESTAMP(6)", AT(1, "00:00:01.000000")),
        "lost precision",
    ),
    "rounded decimal": ((M, "DECIMAL(9,4)", "1.2351"), (P, "numeric(9,2)", "1.24"), "lost precision"),
    "float's seventh digit": ((M, "FLOAT", "1.2345678"), (M, "FLOAT", "1.23457"), "lost precision"),
    "double's last digit": ((M, "DOUBLE", "0.30000000000000004"), (P, "float8", "0.3"), "lost precision"),
    "long double's last digit": (
        (M, "DOUBLE", "-1.2345678901234567e-100"),
        (M, "DOUBLE", "-1.234567890123457e-100"),
        "lost precision",
    ),
    "decimal's last digit": ((M, "DECIMAL(65,30)", f"{'9' * 35}.{'0' * 29}1"), (P, "numeric", "9" * 35), "precision"),
    "tinyint(1)": ((M, "TINYINT(1)", "5"), (M, "TINYINT(1)", "1"), None),
    "tinyint(1) as boolean": ((M, "TINYINT(1)", "5"), (P, "boolean", "true"), None),
    "wide decimal": ((M, "DECIMAL(65,30)", "1.5"), (M, "DECIMAL(65,30)", "NULL"), "NULL in place of a value"),
    "trailing space": ((M, "VARCHAR(8)", "'a '", "'a\n'"), (M, "VARCHAR(8)", "'a'", "'a'"), "trailing whitespace"),
    "space lost to a char": ((M, "VARCHAR(8)", "'a '"), (P, "char(8)", "'a '"), "trailing whitespace"),
    "case": ((M, "VARCHAR(8)", "'a'"), (M, "VARCHAR(8)", "'A'"), None),
    "empty string": ((M, "VARCHAR(8)", "''"), (P, "text", "NULL"), "NULL in place of a value"),
    "the letter N": ((M, "VARCHAR(8)", "'N'"), (M, "VARCHAR(8)", "NULL"), "NULL in place of a value"),
    "default": ((M, "INT", "NULL", "NULL"), (P, "int", "0", "0"), "a default in place of NULL"),
    "truncation": ((M, "TEXT", "REPEAT('ab', 900)"), (P, "text", "REPEAT('ab', 800)"), "truncation"),
    "end of a long text": ((M, "TEXT", "CONCAT(REPEAT('a', 5000), 'b')"), (P, "text", "REPEAT('a', 5001)"), None),
    "mojibake": (
        (M, "TEXT", "'café €'", "'中文'"),
        (P, "text", "'café €'".encode().decode("cp1252"), "'??'"),
        "garbled encoding, in 2",
    ),
    "the same bytes": ((M, "TEXT", "'é'"), (M, "TEXT CHARSET latin1", "'Ã©'"), "garbled encoding"),
    "zero date": ((M, "DATE", "'0000-00-00'", "'2020-00-00'"), (M, "DATE", "NULL", "'1970-01-01'"), "a zero date"),
    "calendar": ((M, "DATE", "'1582-10-10'"), (M, "DATE", "'1582-10-20'"), "October 1582"),
    "era": ((P, "date", "'2020-01-01'"), (P, "date", "'2020-01-01 BC'"), None),
    "json true": ((M, "JSON", "'[true]'", "'null'"), (P, "jsonb", "'[1]'", "NULL"), "NULL in place"),
    "bits reversed": ((M, "BIT(16)", "0x0102"), (M, "BIT(16)", "0x0201"), None),
    "bits as digits": ((M, "BIT(8)", "5"), (P, "bytea", "'5'"), None),
    "leading zeros": ((M, "VARCHAR(9)", "'00501'"), (P, "int", "501"), None),
    "digits of a text": (
        (M, "VARCHAR(30)", "'12345678901234567891'"),
        (P, "float8", "12345678901234567891"),
        "precision",
    ),
    "srid": ((M, "POINT", "ST_SRID(POINT(1, 2), 4326)"), (M, "POINT", "POINT(1, 2)"), None),
}


@pytest.mark.parametrize("case", EQUAL)
def test_equal_values_in_another_spelling_pass(make_sides, case):
    sides = load(make_sides, *EQUAL[case])
    for full in (False, True):
        table = sides.check(full=full)
        assert (table.verdict, table.compared) == ("pass", len(EQUAL[case][0]) - 2)


@pytest.mark.parametrize("case", DIFFERENT)
def test_different_values_fail_with_their_cause(make_sides, case):
    source, target, cause = DIFFERENT[case]
    sides = load(make_sides, source, target)
    for full in (False, True):
        table = sides.check(full=full)
        assert (table.verdict, table.by_column) == ("fail", {"v": len(source) - 2})
        assert cause in " ".join(table.causes) if cause else not table.causes


def test_text_that_moves_between_columns_is_a_difference(every_pairing):
    sides = every_pairing
    sides.run("CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9), c INT, d INT)")
    sides.source.run("INSERT INTO t VALUES (1, 'x,1', 'y', 0, 0), (2, NULL, 'y', 0, 0), (3, '', '', NULL, 1)")
    sides.target.run("INSERT INTO t VALUES (1, 'x', '1,y', 0, 0), (2, 'y', NULL, 0, 0), (3, '', '', 1, NULL)")
    assert sides.check(full=True).different == 3


def test_text_keys_are_equal_however_the_engines_sort_them(across_engines, full, monkeypatch):
    monkeypatch.setattr("airflow_provider_flinkcdc.checks.scan.CHUNK_ROWS", 70)
    for database in (across_engines.source, across_engines.target):
        keys = [f"{'-aB_ '[n % 5]}{'-' * (n % 3)}{n}" for n in range(400)] + ["admin7", "0-a", "0a"]
        database.run("CREATE TABLE t (id VARCHAR(40) PRIMARY KEY)")
        database.run("INSERT INTO t VALUES " + ", ".join(f"('{key}')" for key in keys))
    table = across_engines.check(full=full)
    assert (table.verdict, table.compared) == ("pass", 403)


def test_uuid_like_keys_may_have_one_that_is_not(across_engines, full):
    across_engines.fill(50, "id VARCHAR(36) PRIMARY KEY", "CONCAT('123e4567-e89b-12d3-a456-', 426614174000 + n)")
    across_engines.run("INSERT INTO t VALUES ('admin7')")
    table = across_engines.check(full=full)
    assert (table.verdict, table.compared) == ("pass", 51)


def test_a_key_that_the_target_cannot_hold_is_missing(make_sides, full):
    sides = make_sides(M, P)
    sides.source.run("CREATE TABLE t (id CHAR(36), n BIGINT, d DATE, PRIMARY KEY (id, n, d))")
    sides.target.run("CREATE TABLE t (id uuid, n int, d date, PRIMARY KEY (id, n, d))")
    uuid = "'123e4567-e89b-12d3-a456-426614174000'"
    sides.run(f"INSERT INTO t VALUES ({uuid}, 1, '2024-01-01')")
    odd = f"('admin7', 1, '2024-01-01'), ({uuid}, 1e12, '2024-01-01'), ({uuid}, 1, '0000-00-00')"
    sides.source.run(f"SET sql_mode = ''; INSERT INTO t VALUES {odd}")
    assert counts(sides.check(full=full)) == (3, 0, 0)


def test_a_key_that_changed_case_is_missing_and_extra(sides, full):
    sides.run("CREATE TABLE t (id VARCHAR(9) CHARSET latin1 PRIMARY KEY)")
    sides.source.run("INSERT INTO t VALUES ('K5'), ('é')")
    sides.target.run("ALTER TABLE t MODIFY id VARCHAR(9) CHARSET utf8mb4; INSERT INTO t VALUES ('k5'), ('é'), ('中')")
    assert counts(sides.check(full=full)) == (1, 2, 0)


@pytest.mark.parametrize("key", [("a",), ("a", "b")])
def test_lookups_are_batched_and_use_no_tuple_in(across_engines, key):
    across_engines.fill(1001, f"a INT, b INT, PRIMARY KEY ({', '.join(key)})", "n, n")
    keys = [(str(n),) * len(key) for n in range(1, 1002)]
    with across_engines.opened() as (source, _, table):
        side = table_side(source, table.source, key, [Kind.INTEGER] * len(key))
        conditions = list(side.matching(keys))
        assert side.present(keys) == set(keys)
    assert len(conditions) > 1
    assert all(sql.count(",") < 1000 and ") IN" not in sql for sql in conditions)


def test_a_deleted_row_that_is_still_there_is_extra(every_pairing, full):
    every_pairing.fill(10)
    every_pairing.source.run("DELETE FROM t WHERE id = 4")
    table = every_pairing.check(full=full)
    assert [(example.key, example.kind) for example in table.examples] == [(("4",), "extra")]
    assert table.causes[0].startswith("Lost deletes")


def test_two_empty_tables_pass_and_say_so(across_engines, full):
    across_engines.run("CREATE TABLE t (id INT PRIMARY KEY)")
    table = across_engines.check(full=full)
    assert (table.verdict, table.summary) == ("pass", "Both sides are empty.")


def test_an_empty_source_fails_against_a_hundred_rows(sides, full):
    sides.fill(100)
    sides.source.run("DELETE FROM t")
    table = sides.check(full=full)
    assert (table.verdict, counts(table)) == ("fail", (0, 100, 0))


@pytest.mark.parametrize("written", [True, False])
def test_a_stopped_stream_is_inconclusive_whether_or_not_rows_are_absent(sides, full, written):
    def stopped(_):
        raise NotCaughtUp("The stream is stopped.")

    sides.fill(10)
    if written:
        sides.source.run("INSERT INTO t VALUES (11, 11)")
    table = sides.check(full=full, stream=ScriptedStream(stopped))
    assert (table.verdict, table.summary, counts(table)) == ("inconclusive", "The stream is stopped.", (0, 0, 0))


def test_awkward_names_and_keys_stay_text(every_pairing, full):
    sides = every_pairing
    key = "it's \\' 100% %s\"; --"
    for database, value in ((sides.source, 1), (sides.target, 2)):
        sql = 'CREATE TABLE "group" ("order" VARCHAR(40) PRIMARY KEY, "5%s a" INT)'
        table = '"group"' if database.engine == P else "`group`"
        database.run(sql if database.engine == P else sql.replace('"', "`"))
        database.run(f"INSERT INTO {table} VALUES (%s, %s)", [key, value])
    outcome = sides.outcome(sides.pipeline(tables=["group"]), full=full)
    assert outcome.confirmed == {"group": [(key,)]}
    assert outcome.result.tables[0].by_column == {"5%s a": 1}
