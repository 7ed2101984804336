from airflow_provider_flinkcdc.model.requests import Backfill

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
