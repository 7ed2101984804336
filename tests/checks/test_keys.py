"""Keys that are hard to look up again, and keys that nothing holds unique."""

import pytest

from airflow_provider_flinkcdc.checks.repair import rewrite
from airflow_provider_flinkcdc.model.errors import Refused
from tests.support.comparing import Sides, counts

M, P = "mysql", "postgres"
UUID = "123E4567-E89B-12D3-A456-42661417400A"


def load(sides, source, target):
    """Each side is a key's type, and the SQL of its rows."""
    for database, (type_, rows) in ((sides.source, source), (sides.target, target)):
        database.run(f"CREATE TABLE t (k {type_} PRIMARY KEY, v INT); INSERT INTO t VALUES {rows}")
    return sides


def both_ways(sides, **request):
    (found,) = {counts(sides.check(full=full, **request)) for full in (False, True)}
    return found


def fix(sides):
    with sides.opened() as opened:
        rewrite(*opened, sides.outcome().confirmed["t"])
    assert sides.check().verdict == "pass"


def query(sides, sql, **request):
    check = {"name": "q", "source_query": sql, "target_query": sql, "key": ["k"]}
    return sides.outcome(sides.pipeline(checks=[check]), tables=["q"], **request).result.tables[0]


def test_a_computed_key_is_found_again(sides, full):
    sides.fill(2, "id INT, doc JSON, v INT", "n, JSON_OBJECT('c', CONCAT('c', n)), n")
    sides.target.run("UPDATE t SET v = 0")
    for sql in ("SELECT doc->'$.c' AS k, SUM(v) AS v FROM t GROUP BY k", "SELECT id / 3 AS k, v FROM t"):
        assert counts(query(sides, sql, full=full)) == (0, 0, 2)


def test_a_row_that_its_key_does_not_find_is_inconclusive(sides, full):
    sides.run("CREATE TABLE u (k VARCHAR(9) CHARSET cp932, v INT); INSERT INTO u VALUES (_cp932 x'ED40', 1)")
    sides.target.run("UPDATE u SET v = 2")
    table = query(sides, "SELECT k, v FROM u", full=full)
    assert table.verdict == "inconclusive"
    assert "1 row could not be compared" in table.summary


def test_a_suspect_that_is_really_gone_is_cleared(sides):
    load(sides, ("VARCHAR(9)", "('a', 1)"), ("VARCHAR(9)", "('a', 1), ('b', 2)"))
    suspects = sides.outcome().suspects
    sides.target.run("DELETE FROM t WHERE k = 'b'")
    outcome = sides.outcome(suspects=suspects)
    assert (suspects["t"].keys, outcome.result.verdict, outcome.suspects) == ((("b",),), "pass", {})


def test_a_character_with_two_codes_is_found_and_mended(sides):
    rows = "(_cp932 x'ED40', {0}), (_cp932 x'8790', {0})".format
    load(sides, ("VARCHAR(9) CHARSET cp932", rows(1)), ("VARCHAR(9) CHARSET cp932", rows(2)))
    assert both_ways(sides) == (0, 0, 2)
    fix(sides)


@pytest.mark.parametrize("engine", [M, P])
def test_a_char_key_is_found_under_its_padding(make_sides, engine):
    target = ("VARCHAR(8)", "('AB1     ', 1), ('AB2 ', 0), ('ZZ9     ', 3)")
    sides = load(make_sides(M, engine), ("CHAR(8)", "('AB1', 1), ('AB2', 2)"), target)
    assert both_ways(sides) == (0, 1, 1)
    fix(sides)
    assert sides.target.rows("SELECT * FROM t ORDER BY v") == [("AB1     ", 1), ("AB2 ", 2)]


@pytest.mark.parametrize("collation", ["utf8mb4_bin", "utf8mb4_0900_ai_ci"])
def test_a_uuid_key_matches_in_either_case(make_sides, collation):
    source = (f"VARCHAR(36) COLLATE {collation}", f"('{UUID}', 1)")
    sides = load(make_sides(M, P), source, ("uuid", f"('{UUID}', 2)"))
    assert both_ways(sides) == (0, 0, 1)
    fix(sides)


def test_a_fraction_against_a_text_key_is_refused(sides):
    load(sides, ("DECIMAL(5,2)", "(1.5, 1)"), ("VARCHAR(9)", "('1.50', 1)"))
    with pytest.raises(Refused, match="decimal in the source and text in the target"):
        sides.check()


@pytest.mark.parametrize(("type_", "held"), [("state", "it''s"), ("macaddr", "08:00:2b:01:02:03")])
def test_a_key_outside_the_targets_type_is_missing(make_sides, type_, held):
    sides = make_sides(M, P)
    sides.target.run("CREATE TYPE state AS ENUM ('old', 'it''s')")
    load(sides, ("VARCHAR(20)", f"('{held}', 1), ('x', 2), ('y', 2), ('z', 2)"), (type_, f"('{held}', 1)"))
    assert both_ways(sides) == (3, 0, 0)


def test_a_key_outside_the_targets_encoding_is_missing(sides, make_database):
    target = make_database(P)
    sides = Sides(sides.source, target)
    admin = type(target)(**vars(target) | {"name": "postgres"})
    admin.run(f"DROP DATABASE {target.name}")
    admin.run(f"CREATE DATABASE {target.name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    load(sides, ("VARCHAR(9) CHARSET utf8mb4", "('é', 1), ('日本', 2)"), ("text", "('é', 1)"))
    assert both_ways(sides) == (1, 0, 0)


def test_a_repeat_in_an_inheriting_table_is_extra(make_sides):
    sides = make_sides(M, P)
    sides.fill(2)
    sides.target.run("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (1, 1)")
    assert both_ways(sides) == (0, 1, 0)


def test_a_key_need_only_be_unique_within_where(sides):
    sides.source.run("CREATE TABLE t (id INT PRIMARY KEY, region CHAR(2)); INSERT INTO t VALUES (1, 'eu'), (2, 'eu')")
    sides.target.run("CREATE TABLE t (id INT, region CHAR(2)); INSERT INTO t VALUES (1, 'eu'), (2, 'eu'), (1, 'us')")
    for full in (False, True):
        assert (
            sides.check(where="region = 'eu'", full=full).summary == "No difference found in the 2 rows within `where`."
        )
