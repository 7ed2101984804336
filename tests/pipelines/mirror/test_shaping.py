"""`row_filter`, `soft_delete`, `synced_at` and `indexes`, in the stream and in every verb."""

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp
from airflow_provider_flinkcdc.model.loading import load_pipelines
from airflow_provider_flinkcdc.model.requests import Backfill, Deploy, Reconcile, Rollback
from airflow_provider_flinkcdc.pipelines.mirror.lineage import mirror_lineage
from tests.support.mirror import pairs
from tests.support.waiting import wait_until

# MySQL's collation takes `eu` and `EÜ` for it too.
IN_EUROPE = "region = 'EU'"


def create_orders(source):
    collation = " COLLATE utf8mb4_0900_ai_ci" if source.engine == "mysql" else ""
    source.run(
        f"CREATE TABLE orders (id INT PRIMARY KEY, region VARCHAR(9){collation}, v INT, note TEXT);"
        "CREATE UNIQUE INDEX by_v ON orders (v, id);"
        "INSERT INTO orders VALUES (1, 'EU', 1, 'a'), (2, 'eu', 2, 'b'), (3, 'US', 3, 'c'), (4, NULL, 4, 'd'),"
        " (5, 'EU', 5, 'e'), (6, 'EU', 6, 'f')"
    )


def assert_filtered(mirror, where, live="TRUE"):
    mirror.wait()
    query = "SELECT id, v FROM orders WHERE {} ORDER BY id"
    assert mirror.target.rows(query.format(live)) == mirror.source.rows(query.format(where)) != []


def indexes(database):
    if database.engine == "postgres":
        found = database.rows("SELECT indexdef FROM pg_indexes WHERE tablename = 'orders' AND indexdef !~ 'UNIQUE'")
        return {definition.partition("(")[2].rstrip(")").replace(" ", "") for (definition,) in found}
    found = database.rows(
        "SELECT GROUP_CONCAT(column_name ORDER BY seq_in_index) FROM information_schema.statistics"
        " WHERE table_schema = DATABASE() AND table_name = 'orders' AND non_unique GROUP BY index_name"
    )
    return {columns for (columns,) in found}


@pairs("mysql to postgres")
def test_all_four_hold_in_the_stream_in_checks_repairs_and_backfills_and_through_edits(pair):
    source, target, live = pair.source, pair.target, "_deleted_at IS NULL"
    shape = {"exclude_columns": ["region"], "soft_delete": True, "synced_at": True}
    tables = [MirrorTable("orders", row_filter=IN_EUROPE, indexes="source", **shape)]
    create_orders(source)
    pair.deploy(tables)
    assert_filtered(pair, IN_EUROPE, live)
    assert indexes(target) == {"v,id"}
    written = dict(target.rows("SELECT id, _synced_at FROM orders"))

    source.run(
        "UPDATE orders SET region = NULL WHERE id = 1; UPDATE orders SET region = 'EU' WHERE id = 4;"
        "INSERT INTO orders VALUES (7, 'EÜ', 7, ''), (8, 'US', 8, ''); DELETE FROM orders WHERE id = 5"
    )
    assert_filtered(pair, IN_EUROPE, live)
    assert target.rows("SELECT id, v FROM orders WHERE _deleted_at = _synced_at ORDER BY id") == [(1, 1), (5, 5)]
    now = dict(target.rows("SELECT id, _synced_at FROM orders"))
    assert (now[6] == written[6], now[4] > written[6]) == (True, True)
    assert pair.check(pair.declare(tables), full=True).verdict == "pass"

    damage = "UPDATE orders SET _deleted_at = NULL WHERE id = 1; UPDATE orders SET _deleted_at = NOW() WHERE id = 6"
    target.run(damage)
    (found,) = pair.check(pair.declare(tables), repair=True).tables
    assert (found.verdict, found.repaired) == ("pass", 2)
    assert_filtered(pair, IN_EUROPE, live)
    target.run(damage)
    pair.run(Backfill())
    assert_filtered(pair, IN_EUROPE, live)
    assert target.rows("SELECT id FROM orders WHERE _deleted_at IS NOT NULL ORDER BY id") == [(1,), (5,)]

    # Every row that it had has to go, which the edit itself permits.
    pair.deploy(
        [MirrorTable("orders", row_filter="region = 'US'", indexes=[["note", "v"]], exclude_columns=["region"])]
    )
    assert_filtered(pair, "region = 'US'")
    assert indexes(target) == {"note,v"}


@pytest.mark.slow
@pairs()
def test_edits_turn_each_on_and_a_deleted_row_keeps_its_last_values(pair):
    source, target, live = pair.source, pair.target, "_deleted_at IS NULL"
    create_orders(source)
    pair.deploy([MirrorTable("orders", row_filter="v < 3")])
    assert_filtered(pair, "v < 3")

    tables = [MirrorTable("orders", soft_delete=True, synced_at=True, indexes=["v", ["_synced_at"]])]
    pair.deploy(tables)
    assert_filtered(pair, "TRUE", live)
    assert (target.rows("SELECT id FROM orders WHERE _synced_at IS NULL"), indexes(target)) == ([], {"v", "_synced_at"})
    assert pair.plan(tables).action == "nothing"

    source.run(
        "BEGIN; INSERT INTO orders (id, v) VALUES (9, 9); UPDATE orders SET v = 10 * v WHERE id IN (1, 9);"
        "DELETE FROM orders WHERE id IN (1, 2, 9); INSERT INTO orders (id, v) VALUES (2, 22); COMMIT"
    )
    assert_filtered(pair, "TRUE", live)
    assert target.rows("SELECT id, v FROM orders WHERE _deleted_at IS NOT NULL ORDER BY id") == [(1, 10), (9, 90)]
    source.run("TRUNCATE orders; INSERT INTO orders (id, v) VALUES (1, 11)")
    assert_filtered(pair, "TRUE", live)

    pair.run(Rollback())
    assert target.rows("SELECT COUNT(*) FROM orders") == [(7,)]


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["postgres to postgres"], indirect=True)
def test_a_filter_that_fails_on_a_row_holds_only_its_table_and_quotes_no_value(pair):
    source, tables = pair.source, [MirrorTable("t", row_filter="code::int > 1"), "other"]
    source.run("CREATE TABLE t (id INT PRIMARY KEY, code TEXT); CREATE TABLE other (id INT PRIMARY KEY)")
    job_id = pair.deploy(tables).job_id
    source.run("INSERT INTO t VALUES (1, '5'), (2, 'secret'); INSERT INTO other VALUES (1)")

    with pytest.raises(NotCaughtUp, match=r"`t`.*invalid input syntax for type integer: \*\*\*"):
        pair.wait(60)
    pair.wait(tables=["other"])
    source.run("UPDATE t SET code = '0' WHERE id = 2")
    wait_until(lambda: not pair.status().held_rows, what="the job to try again")
    pair.wait()

    assert (pair.target.rows("SELECT id FROM t"), pair.cluster.failures(job_id)) == ([(1,)], [])


@pytest.mark.slow
def test_a_cascade_or_a_partial_image_moves_a_row_into_the_filter(mirror, source):
    source.run(
        "CREATE TABLE regions (id INT PRIMARY KEY); INSERT INTO regions VALUES (1), (2);"
        "CREATE TABLE orders (id INT PRIMARY KEY, v INT, region INT,"
        " FOREIGN KEY (region) REFERENCES regions (id) ON DELETE SET NULL);"
        "INSERT INTO orders VALUES (1, 1, 1), (2, 2, 2), (3, 3, NULL)"
    )
    mirror.deploy([MirrorTable("orders", row_filter="region IS NULL", exclude_columns=["region"])])
    for change in (
        "DELETE FROM regions WHERE id = 1",
        "SET binlog_row_image = MINIMAL; UPDATE orders SET region = 2 WHERE id = 3",
    ):
        source.run(change)
        assert_filtered(mirror, "region IS NULL")


@pytest.mark.parametrize("cluster", ["fake"], indirect=True)
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("row_filter: regionn = 'EU'", "Unknown column 'regionn'"),
        ("row_filter: region = 'EU'; DROP TABLE orders", "has a `;`"),
        ("row_filter: region = ", "cannot be read"),
        ("row_filter: SUM(v) > 1", "does not run on `orders`"),
        ("row_filter: v IN (SELECT 1)", "has a subquery"),
        ("row_filter: v > @least", "has a variable"),
        ("row_filter: FROM_UNIXTIME(v) > NOW() - INTERVAL 1 DAY", "depends on `now`"),
        ("row_filter: v > UNIX_TIMESTAMP()", "depends on `unix_timestamp`"),
        ("row_filter: note > current_date", "depends on `current_date`"),
        ("indexes: [[v], [regoin]]", "no column `regoin`. Did you mean `region`?"),
        ("indexes: [[j]]", "has no order"),
        ("indexes: [[v, v]]", "names `v` twice"),
        ("indexes: [[]]", "must not be empty"),
        ("indexes: all", "must be `source`, or a list"),
        ("schema: other", "Use `database`"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line_and_changes_nothing(mirror, source, target, tmp_path, setting, cause):
    create_orders(source)
    source.run("ALTER TABLE orders ADD j JSON")
    head = f"name: {mirror.name}\nflink_conn_id: flink\nsource_conn_id: source\ntarget_conn_id: target\n"
    (file := tmp_path / "shop.yaml").write_text(f"{head}tables:\n  - name: orders\n    {setting}\n")

    with pytest.raises(DeclarationError) as refusal:
        mirror.run(Deploy(pipeline=load_pipelines(file)[0]))

    assert "shop.yaml:7" in str(refusal.value)
    assert cause in str(refusal.value)
    assert (target.rows("SHOW TABLES"), mirror.live_jobs()) == ([], [])


@pytest.mark.parametrize("cluster", ["fake"], indirect=True)
def test_the_lineage_has_the_stamps_and_the_filters_columns(mirror, source):
    create_orders(source)
    mirror.deploy([MirrorTable("orders", row_filter="REGION = 'now()' OR note = 'current_date'", synced_at=True)])

    with mirror.control() as control:
        (output,) = mirror_lineage(control.deployed(), AirflowConnections()).outputs

    assert ("_synced_at" in output.columns, [each.column for each in output.filtered_by]) == (True, ["region", "note"])


@pytest.mark.parametrize("cluster", ["fake"], indirect=True)
@pytest.mark.parametrize(
    ("tables", "creation", "cause"),
    [
        (["*", MirrorTable("orders", row_filter=IN_EUROPE)], "LIKE orders", "by which `orders` is filtered"),
        (["*", MirrorTable("orders", row_filter=IN_EUROPE)], "AS SELECT v FROM orders", "what another table hides"),
        (["*", MirrorTable("orders", exclude_columns=["note"])], "AS SELECT note n FROM orders", "another table hides"),
        ([MirrorTable("*", soft_delete=True)], "(n INT)", "which `soft_delete` needs"),
    ],
)
def test_a_new_table_that_could_show_what_is_hidden_waits_for_a_deploy(mirror, source, target, tables, creation, cause):
    create_orders(source)
    mirror.deploy(tables)
    source.run(f"CREATE TABLE aside {creation}; CREATE TABLE plain (id INT PRIMARY KEY)")

    mirror.run(Reconcile())

    assert [(each.table, cause in each.message) for each in mirror.status().drift] == [("aside", True)]
    assert (target.rows("SHOW TABLES LIKE 'aside'"), target.rows("SHOW TABLES LIKE 'plain'")) == ([], [("plain",)])


@pytest.mark.parametrize("cluster", ["fake"], indirect=True)
def test_a_narrower_filter_is_refused_where_rows_are_kept(mirror, source):
    create_orders(source)
    mirror.deploy(["orders"], existing_rows="keep")

    plan = mirror.plan([MirrorTable("orders", row_filter=IN_EUROPE)], existing_rows="keep")

    assert (plan.action, "`existing_rows` is `keep`" in plan.problems[0].message) == ("refuse", True)


@pytest.mark.slow
@pairs()
def test_an_index_is_built_on_a_column_that_is_renamed_during_the_copy(pair):
    create_orders(pair.source)
    pair.deploy([MirrorTable("orders", indexes=[["v", "id"]])], snapshot_rows_per_second=1)
    pair.source.run("ALTER TABLE orders RENAME COLUMN v TO w")
    pair.wait()

    assert indexes(pair.target) == {"w,id"}
