"""Renamed, hashed and masked columns, through the stream, a check, a repair and a backfill."""

import hmac
import json

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.engines.sql.treatments import treatment_problems
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.requests import Backfill, Rollback
from airflow_provider_flinkcdc.model.schema import Column, Table
from tests.support.mirror import create_items, wired_mirror

MASK = "it's 100% \\ ünknown"
KEY = "a ünique key"
PEOPLE = MirrorTable(
    "people",
    rename_columns={"id": "person_id", "born": "birth_year", "email": "email_hash"},
    hash_columns=["email", "code", "phone"],
    mask_columns={"salary": MASK},
)
ROWS = (
    "INSERT INTO people VALUES ({0}1, 1980, 'zoë@example.com ', 'ab', -42, 10.5), ({0}2, 1990, NULL, NULL, NULL, NULL),"
    " ({0}3, 2000, '', '', 0, 0)"
)


def sha(value):
    return None if value is None else hmac.new(KEY.encode(), str(value).encode(), "sha256").hexdigest()


def expected_rows(source):
    rows = source.rows("SELECT id, born, email, RTRIM(code), phone, salary FROM people ORDER BY 1")
    return [(*row[:2], *map(sha, row[2:5]), None if row[5] is None else MASK) for row in rows]


@pytest.mark.parametrize(
    "engines",
    [
        ("mysql", "mysql"),
        pytest.param(("postgres", "mysql"), marks=pytest.mark.slow),
        pytest.param(("mysql", "postgres"), marks=pytest.mark.slow),
    ],
    ids="-".join,
)
def test_every_writer_gives_the_target_the_same_treated_values(
    engines, make_database, flink_cluster, tmp_path, monkeypatch
):
    monkeypatch.setenv("AIRFLOW_CONN_PEPPER", json.dumps({"conn_type": "generic", "password": KEY}))
    source, target = map(make_database, engines)
    latin1 = "CHARACTER SET latin1" if engines[0] == "mysql" else ""
    source.run(
        f"CREATE TABLE people (id INT PRIMARY KEY, born INT, email VARCHAR(40) {latin1}, code CHAR(5), phone BIGINT,"
        f" salary DECIMAL(8, 2)); {ROWS.format('')}"
    )
    if engines[0] == "postgres":
        source.run("ALTER TABLE people REPLICA IDENTITY FULL")

    def written():
        return target.rows("SELECT person_id, birth_year, email_hash, code, phone, salary FROM people ORDER BY 1")

    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        pipeline = mirror.declare([PEOPLE], hash_key_conn_id="pepper")
        mirror.deploy([PEOPLE], hash_key_conn_id="pepper")
        mirror.wait()
        source.run(ROWS.format(1))
        mirror.wait()
        assert written() == expected_rows(source)
        assert [mirror.check(pipeline, full=full).verdict for full in (True, False)] == ["pass", "pass"]

        target.run("UPDATE people SET email_hash = 'x' WHERE person_id = 1; DELETE FROM people WHERE person_id = 3")
        found = mirror.check(pipeline, full=True, show_values=True, where="born < 1990")
        assert (found.tables[0].by_column, found.differences) == ({"email": 1}, 1)
        assert "example.com" not in found.model_dump_json()
        assert mirror.check(pipeline, full=True, repair=True).verdict == "pass"
        assert written() == expected_rows(source)

        target.run(
            "UPDATE people SET code = 'x', salary = 'y'; INSERT INTO people (person_id, birth_year) VALUES (9, 5)"
        )
        with pytest.raises(DeclarationError, match="names `email`, whose values the target"):
            mirror.run(Backfill(where="email LIKE 'z%'"))
        mirror.run(Backfill(where="born > 0"))
        assert written() == expected_rows(source)


@pytest.mark.slow
def test_hashing_a_deployed_column_rewrites_its_old_values_for_good(mirror, source, target, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_PEPPER", json.dumps({"conn_type": "generic", "password": KEY}))
    create_items(source)
    mirror.deploy()
    treated = [MirrorTable("items", hash_columns=["label"], rename_columns={"label": "label_hash", "amount": "total"})]
    assert mirror.check(mirror.declare([MirrorTable("items", hash_columns=["label"])])).verdict == "inconclusive"
    assert mirror.plan(treated, hash_key_conn_id="pepper").changes == (
        "Write column items.label to label_hash, hashed.",
        "Write column items.amount to total, as it is. The target keeps amount, with the values that it has.",
        "Change hash_key_conn_id from None to pepper.",
        "Overwrite the original values in items.label.",
    )

    mirror.deploy(treated, hash_key_conn_id="pepper")

    hashed = [(key, None, sha(label), amount) for key, label, amount in source.rows("SELECT * FROM items ORDER BY 1")]
    assert target.rows("SELECT id, label, label_hash, total FROM items ORDER BY 1") == hashed
    with pytest.raises(Refused, match="key of `items` cannot be renamed"):
        mirror.deploy([MirrorTable("items", rename_columns={"id": "item_id"})])
    with pytest.raises(Refused, match="would write the original values"):
        mirror.run(Rollback())


def table(**treatment):
    types = {"id": "int", "day": "date", "a": "varchar", "b": "varchar"}
    columns = tuple(Column(name=name, type=type_, full_type=type_) for name, type_ in types.items())
    return MirroredTable(source=Table(name="t", columns=columns), target="t", key=("id",), **treatment)


@pytest.mark.parametrize(
    ("treatment", "fault"),
    [
        ({"hashed": ("id",)}, "part of the key"),
        ({"masked": (("id", "x"),)}, "part of the key"),
        ({"hashed": ("day",)}, "only text, UUIDs and integers"),
        ({"hashed": ("a",), "masked": (("a", "x"),)}, "both hashed and masked"),
        ({"hashed": ("a",), "excluded": ("a",)}, "is excluded"),
        ({"renamed": (("a", "B"),)}, "gets from elsewhere too"),
        ({"renamed": (("a", "shard"),), "origin_column": "shard"}, "gets from elsewhere too"),
    ],
)
def test_a_treatment_that_cannot_work_is_refused(treatment, fault):
    (problem,) = treatment_problems("here", table(**treatment))

    assert fault in problem.message
