"""What a check refuses to claim, a repair refuses to write, and an error refuses to show."""

import json

import pytest

from airflow_provider_flinkcdc.checks.repair import rewrite
from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused, Rejected
from airflow_provider_flinkcdc.model.requests import Check
from tests.support.comparing import Sides, counts

M, P = "mysql", "postgres"


@pytest.mark.parametrize("engine", [M, P])
def test_nothing_is_compared_with_itself(make_sides, engine):
    database = make_sides(engine, engine).source
    database.run("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY)")
    sides = Sides(database, database)
    check = {"name": "q", "source_query": "SELECT id FROM t", "target_query": "SELECT id FROM t", "key": ["id"]}
    for name in ("t", "q"):
        with pytest.raises(DeclarationError, match="compared with itself"):
            sides.outcome(sides.pipeline(checks=[check]), tables=[name])
    assert sides.outcome(sides.pipeline(tables=[{"name": "t", "target": "u"}])).result.verdict == "pass"


def test_a_redeclared_key_does_not_clear_an_alarm(sides):
    sides.fill(500, "id INT PRIMARY KEY, code INT NOT NULL UNIQUE, v INT", "n, n + 1000, n")
    sides.target.run("UPDATE t SET v = 0 WHERE id = 77")
    rekeyed = sides.pipeline(tables=[{"name": "t", "key": ["code"]}])
    sampled = sides.outcome(rekeyed, sample=1, suspects=sides.outcome(full=True).suspects)
    assert sampled.result.verdict == "fail"
    assert sampled.suspects["t"].keys == (("1077",),)


def test_after_more_failures_than_are_remembered_a_sample_grows_to_every_row(sides):
    sides.fill(1500)
    sides.target.run("UPDATE t SET v = 0 WHERE id <= 1001")
    suspects = sides.outcome(full=True).suspects
    sides.target.run(f"UPDATE t SET v = id WHERE id IN ({', '.join(key for (key,) in suspects['t'].keys)})")
    sampled = sides.outcome(sample=1, suspects=suspects)
    assert counts(sampled.result.tables[0]) == (0, 0, 1)
    sides.target.run("UPDATE t SET v = id")
    in_range = sides.outcome(sample=1, where="id > 1400", suspects=suspects)
    assert (in_range.result.verdict, in_range.suspects["t"].incomplete) == ("pass", True)
    cleared = sides.outcome(sample=1, suspects=suspects)
    assert (cleared.result.verdict, cleared.result.tables[0].compared, cleared.suspects) == ("pass", 1500, {})


def test_totals_of_single_precision_keep_a_small_difference(make_sides):
    sides = make_sides(P, P)
    sides.fill(500, "id INT PRIMARY KEY, v real", "n, 1000000")
    sides.target.run("UPDATE t SET v = v + 0.25 WHERE id = 77")
    assert counts(sides.check({"totals": {"sum": ["v"]}}, sample=1)) == (0, 0, 1)


def test_a_servers_error_keeps_the_differences_confirmed_before_it(sides, monkeypatch):
    monkeypatch.setattr("airflow_provider_flinkcdc.checks.settle.MAX_WATCHED", 1)
    sides.fill(1)
    sides.fill(1, table="u")
    sides.target.run("UPDATE t SET v = 0")
    labels = []

    def drop(label, *_):
        labels.append(label)
        if label == "u":
            sides.target.run("DROP TABLE IF EXISTS u")

    result = sides.outcome(sides.pipeline(tables=["t", "u"]), on_progress=drop).result
    assert [table.verdict for table in result.tables] == ["fail", "inconclusive"]
    assert "doesn't exist" in result.tables[1].summary
    assert "telling lag from damage in 1 row" in labels


@pytest.mark.parametrize(
    ("engine", "type_", "kept"),
    [(M, "VARCHAR(30) UNIQUE", "for key 't.v'"), (M, "TIME", "for column 'v'"), (P, "inet", "type inet")],
)
def test_a_data_error_shows_no_value(make_sides, engine, type_, kept):
    sides = make_sides(M, engine)
    sides.source.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    sides.source.run("INSERT INTO t VALUES (1, %s), (2, %s)", ["a'secret\"\nsecret"] * 2)
    sides.target.run(f"CREATE TABLE t (id INT PRIMARY KEY, v {type_})")
    with sides.opened() as opened, pytest.raises(Rejected, match=kept) as error:
        rewrite(*opened, [("1",), ("2",)])
    assert "secret" not in str(error.value)


@pytest.fixture
def repair(monkeypatch, tmp_path):
    def run(sides, **fields):
        monkeypatch.setenv("AIRFLOW_CONN_SOURCE", sides.source.airflow_json)
        monkeypatch.setenv("AIRFLOW_CONN_TARGET", sides.target.airflow_json)
        ledger = {"conn_type": "sqlite", "host": str(tmp_path / "ledger.db")}
        monkeypatch.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", json.dumps(ledger))
        with Control("shop", AirflowConnections(), "a test") as control:
            return control.check(sides.pipeline(**fields), Check(repair=True))

    return run


def test_a_repair_never_writes_a_source_table(sides, repair):
    for table in ("live", "arch", "copy"):
        sides.source.run(f"CREATE TABLE {table} (id INT PRIMARY KEY)")
    sides.source.run("INSERT INTO arch VALUES (1)")
    tables = [{"name": "arch", "target": "copy"}, {"name": "live", "target": "arch"}]
    with pytest.raises(Refused, match="also a source table"):
        repair(Sides(sides.source, sides.source), tables=tables)
    assert (sides.source.rows("SELECT * FROM arch"), sides.source.rows("SELECT * FROM copy")) == ([(1,)], [])


def test_a_repair_needs_a_unique_key_in_the_target(sides, repair):
    sides.source.run("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY, v INT)")
    sides.target.run("CREATE TABLE t (k VARCHAR(9), v INT, PRIMARY KEY (v, k))")
    sides.run("INSERT INTO t VALUES ('a', 1), ('A', 2)")
    sides.target.run("UPDATE t SET v = 99 WHERE v = 1")
    with pytest.raises(Refused, match="no unique key"):
        repair(sides)
    assert sides.target.rows("SELECT * FROM t ORDER BY v") == [("A", 2), ("a", 99)]


def test_a_repair_is_refused_only_where_it_would_cascade(make_sides, repair):
    sides = make_sides(M, P)
    sides.fill(2)
    sides.target.run(
        "CREATE TABLE child (id BIGINT REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE);"
        "INSERT INTO child VALUES (2); UPDATE t SET v = 0"
    )
    assert repair(sides).verdict == "pass"
    sides.source.run("DELETE FROM t WHERE id = 2")
    with pytest.raises(Refused, match="rows of child"):
        repair(sides)
    assert sides.target.rows("SELECT * FROM child") == [(2,)]
