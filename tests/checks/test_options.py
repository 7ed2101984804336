import pytest

from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError
from tests.support.comparing import counts

DAYS = "id INT PRIMARY KEY, v DECIMAL(9,2), at_ TIMESTAMP(3), name VARCHAR(20)"
DAY_VALUES = "n, n, CAST(CONCAT('2024-01-0', 1 + n % 5) AS DATE), CONCAT('secret', n)"


def test_where_narrows_and_a_row_that_crossed_it_is_different_not_missing(across_engines, full):
    sides = across_engines
    sides.fill(100)
    sides.target.run("UPDATE t SET v = 99 WHERE id = 1; UPDATE t SET v = 1 WHERE id = 98; DELETE FROM t WHERE id = 90")
    table = sides.check({"where": "v <= 50"}, where="CONCAT(id, '') NOT LIKE '5%'", full=full)
    assert counts(table) == (0, 0, 2)
    assert "v <= 50" in table.notes[0]


def test_what_is_excluded_or_tolerated_is_listed(across_engines, full):
    sides = across_engines
    sides.fill(10, DAYS, DAY_VALUES)
    sides.target.run(
        "UPDATE t SET name = '', v = v + 0.01, at_ = at_ + INTERVAL '1' SECOND; ALTER TABLE t ADD mine INT"
    )
    options = {"exclude_columns": ["name"], "tolerance": {"v": 0.01, "at_": 1}}
    table = sides.check(options, full=full)
    assert table.verdict == "pass"
    assert set(table.notes) == {
        "Not compared, being excluded: `name`.",
        "Not compared, being in the target only: `mine`.",
        "`v` may differ by up to 0.01; that let 10 rows pass.",
        "`at_` may differ by up to 1; that let 10 rows pass.",
    }
    sides.target.run("UPDATE t SET v = v + 0.01 WHERE id = 1; UPDATE t SET at_ = NULL WHERE id = 2")
    assert sides.check(options, full=full).by_column == {"v": 1, "at_": 1}


def test_values_are_masked_unless_asked_for(sides):
    sides.fill(3, DAYS, DAY_VALUES)
    sides.target.run("UPDATE t SET name = 'secret', v = 77.5, at_ = '2031-01-01'")
    text = sides.check({"totals": {"by": "name", "sum": ["v"]}}).model_dump_json()
    assert not any(value in text for value in ("secret", "77.5", "2031"))
    shown = {example.key: example.values["name"] for example in sides.check(show_values=True).examples}
    assert shown["1",] == ("secret1", "secret")


def test_a_declared_key_serves_and_a_repeat_in_the_target_is_reported(across_engines, full):
    sides = across_engines
    sides.source.run("CREATE TABLE t (code INT NOT NULL UNIQUE, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
    sides.target.run("CREATE TABLE copy (code INT, v INT); INSERT INTO copy VALUES (1, 1), (2, 2), (2, 2)")
    pipeline = sides.pipeline(tables=[{"name": "t", "target": "copy", "key": ["code"]}])
    outcome = sides.outcome(pipeline, full=full)
    assert outcome.confirmed == {"t": [("2",)]}
    assert "more than one row" in outcome.result.tables[0].causes[0]


def test_a_missing_target_table_or_column_fails_and_says_so(across_engines):
    across_engines.fill(1)
    across_engines.target.run("ALTER TABLE t DROP v")
    column = across_engines.check()
    across_engines.target.run("DROP TABLE t")
    table = across_engines.check()
    assert column.verdict == table.verdict == "fail"
    assert "no column `v`" in column.summary
    assert "no table `t`" in table.summary


def test_a_wrong_option_is_refused_with_the_nearest_name(sides):
    sides.fill(1, DAYS, DAY_VALUES)
    for options, request, message in [
        ({}, {"tables": ["tt"]}, "Did you mean `t`"),
        ({"exclude_columns": ["nmae"]}, {}, "Did you mean `name`"),
        ({"tolerance": {"vv": 1}}, {}, "Did you mean `v`"),
        ({"changed_at": "at"}, {}, "Did you mean `at_`"),
        ({"totals": {"by": "at"}}, {}, "Did you mean `at_`"),
        ({"totals": {"sum": ["name"]}}, {}, "not a number"),
        ({"tolerance": {"name": 1}}, {}, "neither a number nor a time"),
        ({"exclude_columns": ["id"]}, {}, "part of the key"),
        ({"where": "nope = 1"}, {}, "must run on both sides"),
        ({}, {"where": "1) OR (1"}, "one SQL expression"),
    ]:
        with pytest.raises(DeclarationError, match=message):
            sides.check(options, **request)


@pytest.mark.parametrize("by", ["at_", "name", None])
def test_totals_lead_to_the_rows_that_a_sample_misses(across_engines, by):
    sides = across_engines
    sides.fill(1000, DAYS, DAY_VALUES)
    options = {"totals": {"by": by, "sum": ["v"]}}
    clean = sides.check(options, sample=1)
    assert (clean.verdict, clean.source_rows, clean.target_rows) == ("pass", 1000, 1000)
    assert "agree" in clean.notes[-1]
    sides.target.run("UPDATE t SET v = 0 WHERE id = 11; DELETE FROM t WHERE id = 12")
    assert counts(sides.check(options, sample=1)) == (1, 0, 1)


def queries(sides, source, target, **request):
    check = {"name": "q", "source_query": source, "target_query": target, "key": ["k"]}
    return sides.outcome(sides.pipeline(checks=[check]), tables=["q"], **request)


def test_an_aggregate_is_checked_against_its_table(every_pairing, full):
    sides = every_pairing
    sides.source.run("CREATE TABLE t (k VARCHAR(9), v INT); INSERT INTO t VALUES ('a%', 40), ('a%', 60), ('b', 1)")
    sides.target.run("CREATE TABLE s (k VARCHAR(9), total INT); INSERT INTO s VALUES ('a%', 100), ('b', 2), ('c', 0)")
    source = "-- by k\nSELECT k, SUM(v) AS total FROM t WHERE k LIKE '%' GROUP BY k;"
    outcome = queries(sides, source, "SELECT total, k FROM s -- all", full=full)
    assert counts(outcome.result.tables[0]) == (0, 1, 1)
    assert (outcome.confirmed, sorted(outcome.suspects["q"].keys)) == ({}, [("b",), ("c",)])


def test_repeated_and_null_keys_fail_even_if_both_results_have_them(across_engines, full):
    sql = "SELECT 1 AS k UNION ALL SELECT 1 UNION ALL SELECT NULL UNION ALL SELECT 2"
    (table,) = queries(across_engines, sql, sql, full=full).result.tables
    assert (table.verdict, table.different) == ("fail", 2)
    assert sorted(table.causes) == [
        "Not a usable key: in 1 row the key is NULL.",
        "Not a usable key: in 1 row the source has more than one row for the key.",
    ]


def test_a_query_cannot_write(across_engines):
    sides = across_engines
    sides.fill(3)
    body = {
        "mysql": "DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END",
        "postgres": "LANGUAGE sql AS 'DELETE FROM t; SELECT 1'",
    }
    sides.source.run(f"CREATE FUNCTION wipe() RETURNS INT {body[sides.source.engine]}")
    for sql in ("DELETE FROM t", "SELECT 1 AS k) q; DELETE FROM t; SELECT * FROM (SELECT 1", "SELECT wipe() AS k"):
        with pytest.raises(FlinkCdcError):
            queries(sides, sql, "SELECT 1 AS k")
    assert sides.source.rows("SELECT COUNT(*) FROM t") == [(3,)]


def test_expectations_run_on_the_targets_sample(sides, full):
    sides.fill(10)
    expectation = {"type": "expect_column_values_to_be_between", "column": "v", "max_value": 5}
    table = sides.check({"expectations": [expectation]}, full=full)
    assert (table.verdict, counts(table)) == ("fail", (0, 0, 0))
    assert [outcome.success for outcome in table.expectations] == [False]
