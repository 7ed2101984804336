import json

import pytest
import yaml

from airflow_provider_flinkcdc.model.loading import load_pipelines
from tests.support.clusters import fake_in_ci

CONNECTIONS = ("--source", "shop_db", "--target", "warehouse", "--flink", "cluster")
NO_CLUSTER = json.dumps({"conn_type": "flinkcdc", "host": "127.0.0.1", "port": 1})
ODD_NAMES = ["no", "007", "1e3", "null", "~", "all", "a #b", "- x", "a, b", "{x}", "é表", "a*", "(a|b)+", "&x", "x%s"]


def init(flinkcdc, source, target, code=0):
    flinkcdc.env.setdefault("AIRFLOW_CONN_CLUSTER", NO_CLUSTER)
    flinkcdc.connect(shop_db=source.airflow_json, warehouse=target.airflow_json)
    return flinkcdc.json("init", f"{flinkcdc.name}.yaml", *CONNECTIONS, code=code)


def written(flinkcdc):
    file = flinkcdc.folder / f"{flinkcdc.name}.yaml"
    (pipeline,) = load_pipelines(file)
    return file.read_text(), {table.name: (table.key, table.exclude_columns) for table in pipeline.tables}


def reasons(answer):
    return {(each["table"], each["column"]): each["reason"] for each in answer["left_out"]}


def quoted(name, database):
    mark = "`" if database.engine == "mysql" else '"'
    return mark + name.replace(mark, mark * 2) + mark


@fake_in_ci
def test_what_init_writes_deploys_and_says_what_it_left_out(shop, source, target, live_jobs):
    target.run("DROP TABLE orders")
    source.run(
        """
        CREATE TABLE `no` (code CHAR(2) NOT NULL UNIQUE, `a #b` INT, city VARCHAR(9) CHARSET big5, n INT);
        INSERT INTO `no` VALUES ('a', 1, 'x', 7), ('b', 2, 'y', NULL);
        CREATE TABLE log (line TEXT, n INT UNIQUE);
        CREATE TABLE asked (id ENUM('?') PRIMARY KEY) CHARSET utf8mb4;
        CREATE TABLE floating (id FLOAT PRIMARY KEY);
        CREATE VIEW recent AS SELECT * FROM orders
        """
    )

    answer = init(shop, source, target)

    text, tables = written(shop)
    assert tables == {"floating": ((), ()), "log": ((), ()), "no": (("code",), ()), "orders": ((), ())}
    why = reasons(answer)
    assert set(why) == {("asked", None), ("recent", None)}
    assert "label" in why["asked", None]
    assert "view" in why["recent", None]
    assert all(f": {reason}\n" in text for reason in why.values())
    assert source.password not in text

    shop("deploy", answer["file"])
    source.run("UPDATE `no` SET n = 8 WHERE code = 'b'")
    shop("wait", answer["file"])
    assert target.rows("SELECT * FROM `no` ORDER BY 1") == [("a", 1, "x", 7), ("b", 2, "y", 8)]
    assert target.rows("SELECT * FROM orders ORDER BY 1") == source.rows("SELECT * FROM orders ORDER BY 1")


def test_a_table_that_needs_only_a_statement_is_kept_with_it(flinkcdc, make_database):
    source, target = make_database("postgres"), make_database("mysql")
    source.run(
        """
        CREATE UNLOGGED TABLE orders (id INT PRIMARY KEY, spot POINT, note TEXT);
        CREATE TABLE log (line TEXT, size INT GENERATED ALWAYS AS (length(line)) STORED);
        ALTER TABLE log REPLICA IDENTITY FULL;
        CREATE VIEW recent AS SELECT id FROM orders;
        CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM orders
        """
    )

    answer = init(flinkcdc, source, target)

    text, tables = written(flinkcdc)
    assert tables == {"log": ((), ("size",)), "orders": ((), ())}
    assert set(reasons(answer)) == {("log", "size"), ("recent", None), ("totals", None)}
    assert f"      # Excluded: {reasons(answer)['log', 'size']}\n      - size\n" in text
    (problem,) = answer["problems"]
    assert f"  #   {problem['fix']}\n  - orders\n" in text
    source.run(problem["fix"].removeprefix("Run: "))
    (flinkcdc.folder / answer["file"]).unlink()
    assert init(flinkcdc, source, target)["problems"] == []


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_odd_names_stay_text_and_pass_the_plan(flinkcdc, make_database, cluster, engine):
    flinkcdc.connect(cluster=cluster.airflow_json)
    source, target = make_database(engine), make_database(engine)
    undeclarable = ["*", "x\nparallelism", "x\x85y"]
    either = ["it's", 'say "x"', "a: b", "[a-z]", "a\\b", "x\u2028y", "x\ufeffy", "x\ufffey"]
    for name in (*ODD_NAMES, *undeclarable, *either):
        source.run(f"CREATE TABLE {quoted(name, source)} (id INT PRIMARY KEY)")
    source.run(
        "CREATE TABLE keyed ({0} INT NOT NULL, {1} INT NOT NULL, UNIQUE ({0}, {1}))".format(
            quoted("007", source), quoted("no", source)
        )
    )

    answer = init(flinkcdc, source, target)

    text, tables = written(flinkcdc)
    left_out = {table for table, _ in reasons(answer)}
    assert set(tables) | left_out == {*ODD_NAMES, *undeclarable, *either, "keyed"}
    assert set(tables) >= set(ODD_NAMES)
    assert left_out >= set(undeclarable)
    assert tables["keyed"] == (("007", "no"), ())
    # As a reader that gives scalars types sees it.
    document = yaml.safe_load(text)
    assert list(document) == ["name", "flink_conn_id", "source_conn_id", "target_conn_id", "tables"]
    assert [table if isinstance(table, str) else table["name"] for table in document["tables"]] == answer["tables"]
    assert flinkcdc.json("plan", answer["file"])["action"] == "start"


def test_tables_that_clash_only_together_are_settled(flinkcdc, source, target):
    source.run(
        """
        CREATE TABLE b (id INT PRIMARY KEY);
        CREATE TABLE B (id ENUM('?') PRIMARY KEY) CHARSET utf8mb4;
        CREATE TABLE c (id INT PRIMARY KEY);
        CREATE TABLE C (id INT PRIMARY KEY)
        """
    )

    answer = init(flinkcdc, source, target)

    assert written(flinkcdc)[1] == {"C": ((), ()), "b": ((), ())}
    assert set(reasons(answer)) == {("B", None), ("c", None)}


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_nothing_is_written_for_a_database_with_nothing_to_mirror(flinkcdc, make_database, target, engine):
    source = make_database(engine)
    assert "shop_db has no table that its user may see" in init(flinkcdc, source, target, code=1)["error"]

    source.run("CREATE VIEW log AS SELECT 1 AS line")
    assert "log: It is a view" in init(flinkcdc, source, target, code=1)["error"]
    assert [file.name for file in flinkcdc.folder.iterdir()] == ["shop.yaml"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("shop.yaml", "exists already"),
        ("link.yaml", "exists already"),
        ("new/shop.yaml", "there is no folder new"),
        (".", "ending in .yaml"),
    ],
)
def test_a_bad_place_is_refused_and_nothing_is_overwritten(flinkcdc, file, message):
    (flinkcdc.folder / "link.yaml").symlink_to("elsewhere.yaml")
    before = (flinkcdc.folder / "shop.yaml").read_text()

    assert message in flinkcdc("init", file, *CONNECTIONS, code=2).stderr
    assert (flinkcdc.folder / "shop.yaml").read_text() == before
    assert sorted(file.name for file in flinkcdc.folder.iterdir()) == ["link.yaml", "shop.yaml"]


def test_a_uri_in_place_of_an_id_is_refused_and_not_echoed(flinkcdc):
    error = flinkcdc("init", "new.yaml", "--source", "mysql://u:hunter2@db/shop", *CONNECTIONS[2:], code=2).stderr

    assert "must be a connection's id" in error
    assert "hunter2" not in error
