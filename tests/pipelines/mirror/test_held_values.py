"""A value that the target cannot hold is never changed: its row is held back and named, and all else flows."""

import pytest

from tests.support.flink_jobs import every_table_of, mirror_of
from tests.support.plain_values import unequal_cells

# A type, a value that the other engine lacks, and one that it has.
UNHOLDABLE = {
    "mysql": [
        ("TEXT", "CONCAT('a', CHAR(0), 'b')", "'ab'"),
        ("ENUM('a\\0b', 'ab')", "1", "2"),
        ("JSON", "JSON_ARRAY(CONVERT(CHAR(0) USING utf8mb4))", "'[]'"),
        ("DATE", "'2023-02-30'", "'2023-02-28'"),
        ("DATETIME", "'2023-04-31 10:00:00'", "'2023-04-30'"),
    ],
    "postgres": [
        *(("date", f"'{day}'", "'2024-01-01'") for day in ("infinity", "0044-03-15 BC", "12345-01-01")),
        *(("timestamp", f"'{moment}'", "'2024-01-01'") for moment in ("-infinity", "0044-03-15 10:00 BC")),
        *(("timestamptz", f"'{moment}'", "'2024-01-01'") for moment in ("infinity", "0044-03-15 10:00 BC")),
        *(("numeric", f"'{number}'", "1.5") for number in ("NaN", "1e-31", "1e35")),
        *((type_, "'Infinity'", "1.5") for type_ in ("real", "float8")),
        *(("jsonb", f"'[{number}]'", "'[1.5]'") for number in ("1e400", f"0.{'123456789' * 4}")),
    ],
}


@pytest.fixture(scope="module")
def mysql_server(shared_server):
    return shared_server("mysql_for_odd_logs")


@pytest.mark.parametrize(("reading", "writing"), [("mysql", "postgres"), ("postgres", "mysql")])
def test_a_row_is_held_and_named_until_its_source_is_mended(make_database, jobs, tmp_path, reading, writing):
    def in_each_table(sql):
        statements = "; ".join(
            sql.format(t=f"t{n}", type=type_, bad=bad, good=good) for n, (type_, bad, good) in enumerate(cases)
        )
        source.run(f"SET sql_mode = 'ALLOW_INVALID_DATES'; {statements}" if reading == "mysql" else statements)

    def held(report):
        return {(row.table, *row.key, row.column) for row in report.held}

    source, target, cases = make_database(reading), make_database(writing), UNHOLDABLE[reading]
    in_each_table("CREATE TABLE {t} (id INT PRIMARY KEY, c {type}); INSERT INTO {t} VALUES (1, {bad}), (2, {good})")
    if reading == "postgres":
        in_each_table("ALTER TABLE {t} REPLICA IDENTITY FULL")
    mirror = mirror_of(every_table_of(source), tmp_path)
    job = jobs.stream(mirror, source, target)
    jobs.pass_the_present(job, mirror, source)
    in_each_table("INSERT INTO {t} VALUES (3, {bad}), (4, {good}), (5, {bad})")

    report = jobs.pass_the_present(job, mirror, source)

    assert held(report) == {(name, key, "c") for name in mirror.table_names for key in "135"}
    for name in mirror.table_names:
        assert target.rows(f"SELECT id FROM {name} ORDER BY id") == [(2,), (4,)], name

    job = jobs.stream(mirror, source, target, restore_from=jobs.stop(job, mirror))
    assert held(jobs.pass_the_present(job, mirror, source)) == held(report)

    in_each_table("UPDATE {t} SET c = {good} WHERE id IN (1, 3); DELETE FROM {t} WHERE id = 5")
    jobs.report_once(job, lambda report: not report.held, "the rows to be written")
    assert [cell for table in mirror.tables for cell in unequal_cells(table, source, target)] == []


def test_a_zero_date_in_a_key_or_in_the_users_own_not_null_column_holds_its_row(source, make_database, jobs, tmp_path):
    target = make_database("postgres")
    source.run("""
        SET sql_mode = '';
        CREATE TABLE keyed (k DATE PRIMARY KEY); INSERT INTO keyed VALUES (0), ('2024-01-01');
        CREATE TABLE own (id INT PRIMARY KEY, d DATE NOT NULL); INSERT INTO own VALUES (1, 0)
    """)
    target.run("CREATE TABLE own (id int PRIMARY KEY, d date NOT NULL)")
    mirror = mirror_of(every_table_of(source), tmp_path)
    job = jobs.stream(mirror, source, target)

    held = jobs.pass_the_present(job, mirror, source).held

    assert sorted((row.table, *row.key, row.column) for row in held) == [
        ("keyed", "0000-00-00", "k"),
        ("own", "1", "d"),
    ]
    target.run("ALTER TABLE own ALTER d DROP NOT NULL")
    source.run("DELETE FROM keyed WHERE k < '2000-01-01'")
    jobs.report_once(job, lambda report: not report.held, "the rows to be written")
    assert (target.rows("SELECT * FROM own"), target.rows("SELECT k::text FROM keyed")) == (
        [(1, None)],
        [("2024-01-01",)],
    )
