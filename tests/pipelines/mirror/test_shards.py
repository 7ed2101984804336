import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.requests import Backfill, Reconcile
from tests.support.mirror import pairs

EXPECTED = "SELECT 'visits_1', id, page FROM visits_1 UNION ALL SELECT 'visits_2', id, page FROM visits_2"


def test_shards_are_gathered_checked_backfilled_and_joined_by_a_new_one(examples):
    shop, warehouse = examples.shop, examples.warehouse
    shop.run("CREATE TABLE visits_old LIKE visits_1; INSERT INTO visits_old VALUES (9, 'no match')")
    shards = examples["shards"]
    shards.deploy()
    shop.run("UPDATE visits_2 SET page = '/rug'; DELETE FROM visits_1 WHERE id = 1")
    shards.wait()
    assert sorted(warehouse.rows("SELECT source_table, id, page FROM visits")) == sorted(shop.rows(EXPECTED))

    warehouse.run("UPDATE visits SET page = '' WHERE id = 1; INSERT INTO visits VALUES ('visits_1', 1, 'stale')")
    assert shards.verdicts(tables=("visits",)) == {"visits_1": (0, 1, 0), "visits_2": (0, 0, 1)}
    shards.run(Backfill(tables=("visits",)))
    assert sorted(warehouse.rows("SELECT * FROM visits")) == sorted(shop.rows(EXPECTED))

    shop.run("CREATE TABLE visits_3 LIKE visits_1; INSERT INTO visits_3 VALUES (1, '/new')")
    assert [drift.kind for drift in shards.status().drift] == ["table added"]
    shards.deploy()
    assert shards.verdicts() == dict.fromkeys(["visits_1", "visits_2", "visits_3"], (0, 0, 0))
    assert ("visits_3", 1, "/new") in warehouse.rows("SELECT * FROM visits")

    shop.run("CREATE TABLE visits_4 (id INT PRIMARY KEY, page TEXT)")
    assert "share the target `visits`, and differ" in shards.plan().problems[0].message


@pairs("mysql to mysql")
def test_shards_of_several_databases_share_one_reader_and_are_checked_and_backfilled_apart(pair):
    def add(number):
        home = f"{prefix}{number}"
        source.run(f"CREATE {kind} {home}")
        homes.append(home)
        source.run(f"CREATE TABLE {home}.t (id INT PRIMARY KEY, v INT); INSERT INTO {home}.t VALUES (1, 1), (2, 2)")

    def assert_gathered(columns="id, v"):
        pair.wait()
        every = " UNION ALL ".join(f"SELECT '{home}.t', {columns} FROM {home}.t" for home in homes)
        assert sorted(target.rows(f"SELECT source_table, {columns} FROM every_t")) == sorted(source.rows(every))

    source, target, homes, prefix = pair.source, pair.target, [], f"{pair.source.name}_"
    kind = "database" if source.engine == "mysql" else "schema"
    tables = [MirrorTable(match="t", target="every_t", **{kind: rf"{prefix}\d+"})]
    try:
        add(1)
        add(2)
        pair.deploy(tables)
        source.run(f"UPDATE {prefix}1.t SET v = 10 WHERE id = 1; DELETE FROM {prefix}2.t WHERE id = 2")
        assert_gathered()

        target.run("UPDATE every_t SET v = -1 WHERE id = 1")
        found = pair.check(pair.declare(tables), tables=[f"{prefix}2.t"], full=True).tables
        assert [(each.table, each.different, each.compared) for each in found] == [(f"{prefix}2.t", 1, 1)]
        pair.run(Backfill(tables=[f"{prefix}2.t"], live=True))
        source.run(f"TRUNCATE {prefix}2.t; INSERT INTO {prefix}2.t VALUES (3, 3)")
        pair.wait()
        assert target.rows("SELECT source_table FROM every_t WHERE v = -1") == [(f"{prefix}1.t",)]

        add(3)
        pair.run(Reconcile())
        source.run("; ".join(f"ALTER TABLE {home}.t ADD w INT; UPDATE {home}.t SET w = id, v = 7" for home in homes))
        assert_gathered("id, v, w")
        assert pair.plan(tables).action == "nothing"
        with pytest.raises(DeclarationError, match=f"no table whose whole name matches `t` in a {kind} that matches"):
            pair.plan([MirrorTable(match="t", target="none", **{kind: "no such"})])
    finally:
        pair.cancel_jobs()
        for home in homes if kind == "database" else ():
            source.run(f"DROP DATABASE {home}")
