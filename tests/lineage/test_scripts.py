"""The datasets of scripts, and the names of tables in every system."""

import json
from pathlib import Path

import pytest
from airflow.sdk import Asset

from airflow_provider_flinkcdc.engines.registry import table_at
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.pipelines.custom.lineage.scripts import script_lineage
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript

EXAMPLES = Path(__file__).parents[2] / "dags" / "examples" / "sql"
LOGIN = {"login": "app", "password": "kiwi7"}
CONNECTIONS = {
    "mysql_shop": {"conn_type": "mysql", "host": "db", "schema": "shop", "extra": {"flink_host": "inner"}},
    "mysql_warehouse": {"conn_type": "mysql", "host": "::1", "port": 3307, "schema": "dw"},
    "pg": {"conn_type": "postgres", "host": "pg", "schema": "dw"},
    "pg_sales": {"conn_type": "postgres", "host": "pg", "schema": "dw", "extra": {"schema": "sales"}},
    "mssql": {"conn_type": "mssql", "host": "ms", "schema": "erp"},
    "oracle": {"conn_type": "oracle", "host": "ora", "schema": "PDB1"},
    "kafka": {"conn_type": "kafka", "schema": "cdc", "extra": {"bootstrap.servers": "b1:9093,b2:9093"}},
    "search": {"conn_type": "opensearch", "host": "os"},
    "lake": {"conn_type": "paimon", "host": "s3a://lake/warehouse/"},
    "local_lake": {"conn_type": "paimon", "host": "file:/data/lake", "schema": "raw"},
}


@pytest.fixture(autouse=True)
def connections(monkeypatch):
    for conn_id, fields in CONNECTIONS.items():
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(fields | LOGIN))


def lineage(text, **variables):
    return script_lineage(UserScript.read(text, "script.sql", variables), AirflowConnections())


def names(datasets):
    return [f"{each.location.namespace} {each.location.name}" for each in datasets]


@pytest.mark.parametrize(
    ("conn_id", "table", "uri", "dataset"),
    [
        ("mysql_shop", "orders", "mysql://db:3306/shop/orders", "mysql://db:3306 shop.orders"),
        ("mysql_warehouse", "t", "mysql://[::1]:3307/dw/t", "mysql://[::1]:3307 dw.t"),
        ("mysql_shop", "a/b?c#é $", "mysql://db:3306/shop/a%2Fb%3Fc%23%C3%A9%20$", "mysql://db:3306 shop.a/b?c#é $"),
        ("pg", "Orders", "postgres://pg:5432/dw/public/Orders", "postgres://pg:5432 dw.public.Orders"),
        ("pg_sales", "t", "postgres://pg:5432/dw/sales/t", "postgres://pg:5432 dw.sales.t"),
        ("mssql", "t", "mssql://ms:1433/erp/dbo/t", "mssql://ms:1433 erp.dbo.t"),
        ("oracle", "T", "oracle://ora:1521/PDB1/APP/T", "oracle://ora:1521 PDB1.APP.T"),
        ("kafka", "t", "kafka://b1:9093/cdc.t", "kafka://b1:9093 cdc.t"),
        ("search", "t", "opensearch://os:9200/t", "opensearch://os:9200 t"),
        ("lake", "t", "s3://lake/warehouse/default.db/t", "s3://lake warehouse/default.db/t"),
        ("local_lake", "t", "file:///data/lake/raw.db/t", "file /data/lake/raw.db/t"),
    ],
)
def test_a_table_has_the_name_that_other_providers_give_it(conn_id, table, uri, dataset):
    location = table_at(AirflowConnections().database(conn_id), table)

    assert (Asset(location.uri).uri, f"{location.namespace} {location.name}") == (uri, dataset)


SHOP, WAREHOUSE = "mysql://db:3306 shop.", "mysql://[::1]:3307 dw."


@pytest.mark.parametrize(
    ("example", "inputs", "outputs"),
    [
        ("enriched_orders", [f"{SHOP}orders", f"{SHOP}products", f"{SHOP}shipments"], [f"{WAREHOUSE}enriched_orders"]),
        ("sales", [f"{SHOP}orders"], [f"{WAREHOUSE}sales"]),
        ("from_kafka", ["kafka://b1:9093 p.orders", "kafka://b1:9093 p.products"], [f"{WAREHOUSE}enriched_orders"]),
        ("partial_updates", [f"{SHOP}orders", f"{SHOP}shipments"], ["s3://lake warehouse/default.db/order_facts"]),
        ("archive_day", ["file /data/inbox"], ["file /data/archive"]),
        ("to_hive", ["file /data/inbox"], []),
        ("datagen", [], []),
    ],
)
def test_the_examples(example, inputs, outputs):
    variables = {"PREFIX": "p", "FOLDER": "/data", "DAY": "d", "HIVE_CONF": "/etc", "RATE": 1, "LOWEST_PRICE": 0}

    found = lineage((EXAMPLES / f"{example}.sql").read_text(), **variables)

    assert (names(found.inputs), names(found.outputs)) == (inputs, outputs)


@pytest.mark.parametrize(
    ("query", "read"),
    [
        ("select * from a x, `b` as y join c on x.i = c.i, d where i in (1, e)", "a b c d"),
        ("SELECT EXTRACT(DAY FROM b), TRIM('x' FROM c), i IS DISTINCT FROM d, e FROM a ORDER BY i, e", "a"),
        ("WITH q AS (SELECT i, e FROM a), r (i, j) AS (SELECT i, e FROM b) SELECT * FROM q, r", "a b"),
        ("SELECT * FROM (SELECT i, e FROM a) x, (b JOIN c USING (i, e)) WHERE EXISTS (SELECT 1 FROM d)", "a b c d"),
        ("SELECT * FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(e), INTERVAL '1' DAY))", "a"),
        ("SELECT * FROM a JOIN b FOR SYSTEM_TIME AS OF a.t ON TRUE, LATERAL TABLE(f(e)), UNNEST(e) u (d, e)", "a b"),
        ("SELECT 'FROM e' /* FROM e */ FROM a UNION ALL SELECT i, e FROM shop.b UNION TABLE db.shop.c", "a b c"),
        ("SELECT * FROM (VALUES (1, e), (2, e)) v", ""),
        ("SELECT * FROM a, UNNEST(ARRAY[d, e]) u JOIN b ON b.i = ARRAY[d, e][1]", "a b"),
    ],
)
def test_only_tables_are_taken_for_tables_even_where_any_name_could_be_one(query, read):
    catalog = "CREATE CATALOG db WITH ('type' = 'jdbc', 'airflow.conn-id' = 'mysql_shop'); USE CATALOG db;"

    found = lineage(f"{catalog} INSERT INTO sink (d, e) {query};")

    assert (names(found.inputs), names(found.outputs)) == ([SHOP + name for name in read.split()], [f"{SHOP}sink"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("connector=jdbc url=jdbc:mysql://u:kiwi7@h/d?password=ki@wi7 table-name=t", "mysql://h:3306 d.t"),
        ("connector=jdbc url=jdbc:postgresql://h:1/d?currentSchema=s table-name=t", "postgres://h:1 d.s.t"),
        ('connector=jdbc airflow.conn-id=pg table-name=s."T"', "postgres://pg:5432 dw.s.T"),
        ("connector=jdbc url=jdbc:sqlserver://h;password=ki@wi7;databaseName=d table-name=t", "mssql://h:1433 d.dbo.t"),
        ("connector=jdbc url=jdbc:oracle:thin:u/kiwi7@//h:1/P table-name=S.T", "oracle://h:1 P.S.T"),
        ("connector=mysql-cdc hostname=h database-name=d table-name=t_.* password=kiwi7", "mysql://h:3306 d.t_.*"),
        ("connector=postgres-cdc airflow.conn-id=pg schema-name=s table-name=t", "postgres://pg:5432 dw.s.t"),
        ("connector=sqlserver-cdc airflow.conn-id=mssql table-name=hr.t", "mssql://ms:1433 erp.hr.t"),
        ("connector=kafka properties.bootstrap.servers=SSL://a:1,b:2 topic=x;y", "kafka://a:1 x, kafka://a:1 y"),
        ("connector=elasticsearch-7 hosts=https://u:ki;wi7@h:1/;https://i:2 index=t", "elasticsearch://h:1 t"),
        ("connector=filesystem path=s3://key:ki/wi7@bucket/a/b/?token=kiwi7", "s3://bucket a/b"),
        ("connector=filesystem path=hdfs://node:8020/a@b", "hdfs://node:8020 /a@b"),
        ("connector=jdbc url=jdbc:derby:memory:kiwi7 table-name=t", ""),
        ("connector=blackhole", ""),
    ],
)
def test_options_give_a_place_and_never_a_login(options, expected):
    clause = ", ".join("'{}' = '{}'".format(*option.split("=", 1)) for option in options.split())

    found = lineage(f"CREATE TABLE t (i INT) WITH ({clause}); INSERT INTO t VALUES (1);")

    assert ", ".join(names(found.outputs)) == expected


def test_a_schema_has_the_stored_columns():
    (table,) = lineage("""
        CREATE TABLE t (
          `the id` BIGINT NOT NULL COMMENT 'a, b', price DECIMAL(10, 2), cheap AS price < 1, parts AS ARRAY[1, 2],
          nested ROW<a INT NOT NULL, b MAP<STRING, INT>>, size BIGINT METADATA FROM 'file.size' VIRTUAL,
          at TIMESTAMP(3) WITH LOCAL TIME ZONE, WATERMARK FOR at AS at, PRIMARY KEY (`the id`) NOT ENFORCED
        ) PARTITIONED BY (at, price) WITH ('connector' = 'filesystem', 'path' = '/t');
        INSERT INTO t VALUES (1);
    """).outputs

    assert table.columns == {
        "the id": "BIGINT",
        "price": "DECIMAL(10, 2)",
        "nested": "ROW<a INT NOT NULL, b MAP<STRING, INT>>",
        "at": "TIMESTAMP(3) WITH LOCAL TIME ZONE",
    }


def test_names_mean_what_they_did_when_each_statement_ran():
    found = lineage("""
        CREATE TABLE a (i INT) WITH ('connector' = 'filesystem', 'path' = '/a');
        CREATE TABLE unused (i INT) WITH ('connector' = 'filesystem', 'path' = '/unused');
        CREATE TABLE b (j INT) WITH ('path' = '/b') LIKE a;
        CREATE VIEW v AS SELECT * FROM a;
        CREATE TABLE c WITH ('connector' = 'filesystem', 'path' = '/c') AS SELECT * FROM v WHERE s LIKE 'x';
        EXPLAIN INSERT INTO unused SELECT * FROM unused;
        CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '/lake');
        USE lake.gold;
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO default_catalog.default_database.b SELECT * FROM a;
          INSERT OVERWRITE default_catalog.default_database.a /*+ OPTIONS('path' = '/hinted') */ VALUES (1);
        END;
        DELETE FROM silver.old WHERE i = 1;
    """)

    assert names(found.inputs) == ["file /a", "file /lake/gold.db/a"]
    assert names(found.outputs) == ["file /c", "file /b", "file /hinted", "file /lake/silver.db/old"]
    assert found.outputs[1].columns == {"i": "INT", "j": "INT"}
