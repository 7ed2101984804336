"""Once a column is hashed or masked, no original value stays in the target or comes back, and the key stays secret."""

import hashlib
import hmac
import json
import re
from pathlib import Path

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.engines.sql.hashing import current_key, hash_sql
from airflow_provider_flinkcdc.model.errors import OperationFailed, Refused
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile, Retire, Rollback, Stop
from tests.safety.rows import add_stale
from tests.support.clusters import fake_in_ci
from tests.support.comparing import address
from tests.support.mirror import create_items, wired_mirror
from tests.support.stack import scratch_database

KEY = "pepper-7f3a9c1e5b"
MASKED = {"mask_columns": {"label": "***"}}


def keyed(text, key=KEY):
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


def use_key(monkeypatch, key):
    monkeypatch.setenv("AIRFLOW_CONN_PEPPER", json.dumps({"conn_type": "generic", "password": key}))


def originals(target):
    """In any table and column."""
    cells = (
        cell for (table,) in target.rows("SHOW TABLES") for row in target.rows(f"SELECT * FROM {table}") for cell in row
    )
    return [cell for cell in cells if re.match("item |stale", str(cell))]


def test_hashes_are_keyed_and_replace_all_that_told_the_values(mirror, source, target, cluster, monkeypatch, tmp_path):
    source.run(
        "CREATE TABLE items (id BIGINT PRIMARY KEY, label VARCHAR(80) CHARSET utf8mb3, amount INT, phone CHAR(9));"
        "INSERT INTO items VALUES (1, 'item zoë', 1, '555'), (2, NULL, 2, NULL)"
    )
    unkeyed = [MirrorTable("items", hash_columns=["phone"])]
    with monkeypatch.context() as as_released:
        as_released.setattr("airflow_provider_flinkcdc.pipelines.mirror.planner.missing_key", lambda _: [])
        mirror.deploy(unkeyed)
    mirror.wait()
    target.run("UPDATE items SET phone = NULL; INSERT INTO items VALUES (9, 'stale', 0, SHA2('777', 256))")
    target.run("UPDATE items SET phone = SHA2('555', 256) WHERE id = 1")

    assert mirror.check(mirror.declare(unkeyed), full=True, where="id < 9").verdict == "pass"
    assert not mirror.run(Reconcile()).changed
    with pytest.raises(Refused, match=r"has no key.*`hash_key_conn_id`"):
        mirror.deploy(unkeyed)

    use_key(monkeypatch, KEY)
    tables = [MirrorTable("items", hash_columns=["label", "phone"])]
    declared = mirror.declare(tables, hash_key_conn_id="pepper")
    told = [mirror.plan(tables, hash_key_conn_id="pepper"), mirror.deploy(tables, hash_key_conn_id="pepper")]
    source.run("INSERT INTO items VALUES (3, '', 3, 'x')")
    mirror.wait()

    assert target.rows("SELECT id, label, phone FROM items ORDER BY 1") == [
        (1, keyed("item zoë"), keyed("555")),
        (2, None, None),
        (3, keyed(""), keyed("x")),
        (9, None, None),
    ]
    assert mirror.check(declared, full=True, where="id < 9").verdict == "pass"
    with pytest.raises(Refused, match=r"would write the original values of `items`\.`label`"):
        mirror.run(Rollback())
    (job,) = mirror.live_jobs()
    answers = [
        requests.get(f"{cluster.rest_url}/jobs/{job}{part}", timeout=30).text for part in ("", "/plan", "/config")
    ]
    files = [
        path.read_text(errors="replace") for path in (tmp_path / "ledger.db", *Path(cluster.log_dir).glob("*.log"))
    ]
    assert len(files) > 3
    assert not any(KEY in text for text in (*answers, *files, *(each.model_dump_json() for each in told)))

    use_key(monkeypatch, "another key")
    assert mirror.check(declared).verdict == "inconclusive"
    with pytest.raises(Refused, match="not the key that the target's hashes were made with"):
        mirror.run(Backfill())
    assert "Write column items.label to label, hashed." in mirror.plan(tables, hash_key_conn_id="pepper").changes


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_a_source_computes_the_hmac_and_no_statement_shows_the_key(engine, request):
    with (
        scratch_database(request.getfixturevalue(f"{engine}_server")) as scratch,
        open_database(address(scratch)) as source,
    ):
        sent, execute = [], source.execute
        source.execute = lambda sql, *rest: sent.append(sql) or execute(sql, *rest)

        @settings(max_examples=8)
        @given(st.text(st.characters(codec="utf-8"), min_size=12, max_size=90), st.binary(max_size=80))
        def agrees(key, data):
            source.passwords = lambda _: key
            query = f"SELECT {hash_sql(source, current_key('pepper', source.passwords), source.dialect.binary(data))}"
            wanted = [(hmac.new(key.encode(), data, "sha256").hexdigest(),)]
            assert source.rows(query) == wanted
            source.close()
            assert source.rows(query) == wanted
            block = hashlib.sha256(key.encode()).digest() if len(key.encode()) > 64 else key.encode()
            spellings = [bytes(byte ^ pad for byte in block).hex() for pad in (0, 0x36, 0x5C)]
            assert sent
            assert not any(spelling in sql for sql in sent for spelling in spellings)

        agrees()


@fake_in_ci
@pytest.mark.parametrize(
    "history",
    [
        [{}, MASKED],
        [{}, {**MASKED, "rename_columns": {"label": "hidden"}}],
        [{}, {**MASKED, "target": "hidden"}],
        [
            {},
            {"rename_columns": {"label": "name"}},
            {"exclude_columns": ["label"]},
            {**MASKED, "rename_columns": {"label": "x"}},
        ],
    ],
    ids=["in place", "renamed", "in another table", "after earlier edits"],
)
def test_no_original_value_stays_wherever_an_earlier_revision_put_it(mirror, source, target, history):
    create_items(source, rows=5)
    mirror.deploy([MirrorTable("items", **history[0])])
    mirror.wait()
    add_stale(target, 2)

    for edit in history[1:]:
        mirror.deploy([MirrorTable("items", **edit)])

    table = MirrorTable("items", **history[-1])
    written = f"SELECT COUNT(*) FROM {table.target_name} WHERE {table.rename_columns.get('label', 'label')} = '***'"
    assert originals(target) == []
    assert target.rows(f"{written} AND id > 0") == [(5,)]
    assert target.rows("SELECT COUNT(*) FROM items WHERE id < 0") == [(2,)]
    assert mirror.plan([table]).changes == ()


@fake_in_ci
def test_nor_in_a_shard_that_has_left_or_under_a_name_that_the_source_has_changed(mirror, source, target):
    for shard in ("items_1", "items_2"):
        create_items(source, shard, rows=3)
    source.run("CREATE TABLE people (id INT PRIMARY KEY, mail TEXT NOT NULL); INSERT INTO people VALUES (1, 'item a')")
    mirror.deploy([MirrorTable(match=r"items_\d", target="items"), "people"])
    mirror.wait()
    mirror.run(Stop())
    source.run("ALTER TABLE people RENAME COLUMN mail TO email")

    mirror.deploy(
        [MirrorTable(match="items_1", target="items", **MASKED), MirrorTable("people", mask_columns={"email": "é"})]
    )

    assert originals(target) == []
    assert target.rows("SELECT COUNT(*) FROM items") == [(6,)]
    assert target.rows("SELECT mail, email FROM people") == [(None, "é")]


@fake_in_ci
def test_a_rollback_past_a_mask_is_refused_and_a_deploy_may_lift_it(mirror, source, target):
    create_items(source, rows=3)
    mirror.deploy()
    mirror.deploy([MirrorTable("items", **MASKED)])
    mirror.deploy([MirrorTable("items", exclude_columns=["label"])])

    with pytest.raises(Refused, match=r"Revision 1 would write the original values of `items`\.`label`"):
        mirror.run(Rollback(to=1))
    mirror.run(Rollback(to=2))
    assert originals(target) == []

    mirror.deploy(parallelism=2)
    mirror.run(Rollback(to=1))
    mirror.assert_converged()
    add_stale(target, 1)
    mirror.deploy([MirrorTable("items", **MASKED)])
    assert originals(target) == []


@fake_in_ci
def test_nor_after_the_source_table_was_renamed_or_in_rows_that_were_found_there(mirror, other, source, target):
    for table in ("items", "notes"):
        create_items(source, table, rows=3)
    other.deploy(["items", "notes"])
    other.run(Retire())
    target.run("ALTER TABLE notes MODIFY label TEXT")
    add_stale(target, 1, "notes")
    notes = MirrorTable("notes", **MASKED)
    mirror.deploy(["items", notes], existing_rows="keep")
    mirror.run(Stop())
    source.run("RENAME TABLE items TO goods")

    mirror.deploy(
        [MirrorTable("goods", target="items", rename_columns={"label": "x"}, **MASKED), notes], existing_rows="keep"
    )

    assert originals(target) == []
    assert target.rows("SELECT label FROM notes WHERE id < 0") == [("***",)]


@fake_in_ci
def test_an_earlier_target_is_emptied_only_while_it_is_surely_ours(mirror, other, source, target):
    create_items(source, rows=3)
    other.deploy()
    other.run(Retire())
    mirror.deploy(existing_rows="replace")
    mirror.deploy([MirrorTable("items", target="second")])
    masked = [MirrorTable("items", target="third", **MASKED)]

    with pytest.raises(Refused, match=r"`items` holds original values in `label`.*Another pipeline has filled"):
        mirror.deploy(masked)
    target.run(
        "DROP TABLE items; CREATE TABLE items (sku INT PRIMARY KEY, label TEXT); INSERT INTO items VALUES (1, 'mine')"
    )
    mirror.deploy(masked)

    assert originals(target) == []
    assert target.rows("SELECT label FROM items") == [("mine",)]


def test_a_repair_of_a_pipeline_that_was_never_deployed_writes_no_unkeyed_hash(source, target, fake_cluster, tmp_path):
    create_items(source, rows=2)
    target.run("CREATE TABLE items (id BIGINT PRIMARY KEY, label CHAR(64), amount INT)")

    with wired_mirror(source, target, fake_cluster, tmp_path) as mirror, pytest.raises(Refused, match="has no key"):
        mirror.check(mirror.declare([MirrorTable("items", hash_columns=["label"])]), full=True, repair=True)


@fake_in_ci
def test_rows_that_were_found_stay_whole_until_their_replacement_has_consent(mirror, source, target):
    create_items(source, rows=1)
    source.run("DELETE FROM items")
    create_items(target, rows=3)
    target.run("ALTER TABLE items MODIFY label TEXT")
    masked = [MirrorTable("items", **MASKED)]

    with pytest.raises(OperationFailed, match="3 of the 3 rows"):
        mirror.deploy(masked, existing_rows="replace")
    assert originals(target) == ["item 1", "item 2", "item 3"]

    mirror.deploy(masked, existing_rows="keep")
    assert target.rows("SELECT label FROM items") == [("***",)] * 3
    mirror.run(Retire())
    assert not any("original values" in change for change in mirror.plan(masked, existing_rows="keep").changes)
