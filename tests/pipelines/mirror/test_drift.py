"""The source's tables change under a running pipeline."""

import pytest

from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.model.errors import NotCaughtUp, OperationFailed, Refused
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile, Stop
from airflow_provider_flinkcdc.pipelines.mirror.drift import ignored_columns, table_drift
from tests.support.comparing import address
from tests.support.edits import assert_copied, columns_of, plant_witness, reviewed_deploy, witness_stands
from tests.support.mirror import create_items, writing


def kinds(answer):
    return {(drift.column, drift.kind) for drift in answer.drift}


def test_a_new_column_is_shown_and_left_out_until_it_is_asked_for_and_then_backfilled(mirror, source, target):
    def assert_left_out():
        assert kinds(mirror.status()) == {("order", "added")}
        assert "`group`.`order` is new. It is not copied." in mirror.run(Reconcile()).warnings[0]
        assert_copied(mirror, *tables, but=["order"])
        assert "order" not in columns_of(target, "group")
        (checked,) = mirror.check(mirror.declare(tables), tables=["group"], full=True).tables
        assert checked.verdict == "pass"
        assert "new at the source and not copied: `order`" in " ".join(checked.notes)

    tables = ["items", "group"]
    for table in tables:
        create_items(source, table, rows=1000)
    job = mirror.deploy(tables, on_new_column="ignore").job_id
    plant_witness(mirror, "items")
    reviewed = mirror.plan(tables, on_new_column="add")

    source.run(
        "ALTER TABLE `group` ADD `order` INT NOT NULL DEFAULT 7 AFTER id; UPDATE `group` SET `order` = 8 LIMIT 5"
    )
    assert_left_out()
    with pytest.raises(Refused, match="the plan is now"):
        mirror.run(Deploy(pipeline=mirror.declare(tables, on_new_column="add"), expect=reviewed.hash))
    with pytest.raises(Refused, match=r"`group`.`order` is new, and `on_new_column` is `fail`"):
        mirror.deploy(tables, on_new_column="fail")
    assert mirror.live_jobs() == [job]

    plan, report = reviewed_deploy(mirror, tables, on_new_column="ignore")
    assert (kinds(plan), plan.ddl) == ({("order", "added")}, ())
    assert "`order` is new" in report.warnings[0]
    assert_left_out()

    with writing(source, tables):
        plan, _ = reviewed_deploy(mirror, tables, on_new_column="add")
    assert (kinds(plan), "ADD COLUMN `order`" in plan.ddl[0]) == ({("order", "added")}, True)
    assert plan.costs[1].startswith("A backfill rewrites group (about")
    assert_copied(mirror, *tables)
    assert witness_stands(mirror, "items")
    assert mirror.status().drift == ()
    (checked,) = mirror.check(mirror.declare(tables), tables=["group"], full=True).tables
    assert (checked.verdict, checked.notes) == ("pass", ())


@pytest.mark.slow
def test_dropped_renamed_and_widened_columns_are_shown_and_deployed_and_the_target_loses_none(mirror, source, target):
    create_items(source, rows=1000)
    source.run(
        "ALTER TABLE items ADD note VARCHAR(9) DEFAULT 'noted', ADD price DECIMAL(6, 2) DEFAULT 1.25,"
        " ADD gone INT NOT NULL DEFAULT 3"
    )
    strict = {"on_new_column": "fail", "savepoint_interval": 0.001}
    mirror.deploy(**strict)
    mirror.wait()
    target.run("ALTER TABLE items ADD own INT NOT NULL DEFAULT 4")

    source.run("ALTER TABLE items ADD fresh DATE DEFAULT '2024-02-29'")
    with pytest.raises(NotCaughtUp, match="`fresh` is new"):
        mirror.wait()
    with pytest.raises(OperationFailed, match=r"`fresh` is new.*savepoint"):
        mirror.run(Reconcile())

    # The job would follow these itself.
    mirror.run(Stop())
    source.run(
        "ALTER TABLE items RENAME COLUMN note TO remark, MODIFY price DECIMAL(8, 4) DEFAULT 1.25, DROP gone,"
        " MODIFY amount BIGINT NOT NULL DEFAULT 0"
    )
    drift = {
        ("fresh", "added"),
        ("remark", "renamed"),
        ("price", "widened"),
        ("amount", "widened"),
        ("gone", "dropped"),
    }
    assert kinds(mirror.status()) == drift
    assert "no column `remark`" in mirror.check().tables[0].summary
    plans = {policy: mirror.plan(on_new_column=policy) for policy in ("fail", "ignore", "add")}
    assert [(plan.action, kinds(plan)) for plan in plans.values()] == [
        ("refuse", drift),
        ("resume", drift),
        ("resume", drift),
    ]
    assert ["ADD COLUMN" in plans[policy].ddl[0] for policy in ("ignore", "add")] == [False, True]

    source.run(f"UPDATE items SET price = 1.2345, amount = {2**40} WHERE id BETWEEN 500 AND 510")
    with writing(source):
        mirror.deploy(on_new_column="add")

    assert_copied(mirror, "items")
    assert target.rows("SELECT note, gone, own FROM items WHERE id = 900") == [("noted", 3, 4)]
    assert mirror.status().drift == ()

    plant_witness(mirror, "items")
    source.run("ALTER TABLE items MODIFY label TEXT; UPDATE items SET amount = 1 WHERE id = 600")
    source.run("UPDATE items SET label = REPEAT('long ', 99) WHERE id = 600")
    assert_copied(mirror, "items")
    assert witness_stands(mirror, "items")


@pytest.mark.parametrize(
    ("change", "expected", "not_compared"),
    [
        ("ALTER TABLE t ADD c INT FIRST", [("c", "added", False)], ("c",)),
        ("ALTER TABLE t DROP a", [("a", "dropped", False)], ()),
        ("ALTER TABLE t RENAME COLUMN a TO c", [("c", "renamed", True)], ()),
        ("ALTER TABLE t RENAME COLUMN a TO A", [("A", "renamed", True)], ()),
        ("ALTER TABLE t DROP a, ADD c INT", [("a", "dropped", False), ("c", "added", False)], ("c",)),
        ("ALTER TABLE t MODIFY a BIGINT", [("a", "widened", False)], ()),
        ("ALTER TABLE t MODIFY a DECIMAL(20, 2)", [("a", "widened", True)], ()),
        ("ALTER TABLE t MODIFY a TINYINT", [("a", "changed", True)], ()),
        ("ALTER TABLE t MODIFY b ENUM('x', 'y') NOT NULL", [("b", "widened", False)], ()),
        ("ALTER TABLE t MODIFY b ENUM('x') NULL", [("b", "widened", False)], ()),
        ("ALTER TABLE t MODIFY a INT COMMENT 'moved' FIRST, ADD INDEX (b)", [], ()),
        ("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, b)", [(None, "key changed", True)], ()),
        ("DROP TABLE t", [(None, "table dropped", True)], ()),
    ],
)
def test_each_kind_of_drift_is_told_apart(source, change, expected, not_compared):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, a INT, b ENUM('x') NOT NULL)")
    with open_database(address(source)) as database:
        deployed = MirroredTable(source=database.describe("t"), target="t", key=("id",))
        source.run(change)
        live = database.describe("t")

    assert [(d.column, d.kind, d.spoils_target) for d in table_drift(deployed, live, "ignore")] == expected
    assert ignored_columns(deployed, live, "ignore") == not_compared
    assert ignored_columns(deployed, live, "add") == ()
