"""A PostgreSQL database as applications make them, with no ALTER first."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from airflow_provider_flinkcdc import MirrorTable
from airflow_provider_flinkcdc.cli.main import main
from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.loading import load_pipelines
from airflow_provider_flinkcdc.model.requests import Deploy, Reconcile
from tests.support.waiting import wait_until

FROM_POSTGRES = pytest.mark.parametrize(
    "pair", ["postgres to postgres", pytest.param("postgres to mysql", marks=pytest.mark.slow)], indirect=True
)
TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'it''s ok'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN year AS int CHECK (VALUE > 1900); CREATE DOMAIN tags AS text[]; CREATE DOMAIN late AS year
"""
VALUES = {
    "int[]": "{{1,2},{3,NULL}}",
    "text[]": '{"a b","",NULL,"q\\"\\\\é"}',
    "varchar(3)[]": "[0:1]={a,b}",
    "timestamptz[]": '{"2024-02-29 01:02:03.5+05"}',
    "bytea[]": '{"\\\\x00ff"}',
    "jsonb[]": '{"{\\"a\\": 1.10}"}',
    "mood[]": "{sad,\"it''s ok\"}",
    "mood": "it''s ok",
    "year": "1999",
    "late": "2000",
    "tags": "{x}",
    "pair": "(,)",
    "int4range": "(1,5]",
    "tstzrange": "[2024-01-01 00:00+02,)",
    "nummultirange": "{[1.0,2.50)}",
    "interval": "1 year -2 days 03:04:05.678",
    "interval day": "3 days",
    "inet": "10.0.0.1",
    "cidr": "2001:db8::/32",
    "macaddr": "08:00:2b:01:02:03",
    "tsvector": "fat:2A cat:3",
    "tsquery": "fat & !rat",
    "timetz": "04:05:06.7-08",
    "bit(4)": "0101",
    "varbit": "001",
    "money": "12.34",
    "xml": "<a>é</a>",
    "point": "(0.1,1e300)",
    '"char"': "x",
    "oid": "4000000000",
    "numeric(2,-3)": "12000",
}


def printed(database, table, columns, order="1"):
    """As text. `concat` gives a PostgreSQL value as its type prints it."""
    cell = "CASE num_nulls({0}) WHEN 0 THEN concat({0}) END" if database.engine == "postgres" else "CONCAT({})"
    return database.rows(f"SELECT {', '.join(map(cell.format, columns))} FROM {table} ORDER BY {order}")


@FROM_POSTGRES
def test_init_takes_every_type_partitions_and_schemas_and_all_of_it_follows(pair, tmp_path):
    def assert_equal():
        pair.wait()
        for table, written, names in (
            ("things", "things", ["id", *columns, "twice", "body"]),
            ("events", "events", ["id", "v"]),
            ("sales.things", "sales_things", ["code", "v"]),
        ):
            assert printed(target, written, names) == printed(source, table, names) != []

    source, target, file = pair.source, pair.target, tmp_path / f"{pair.name}.yaml"
    columns, values = [f"c{at}" for at in range(len(VALUES))], ", ".join(f"'{value}'" for value in VALUES.values())
    source.run(
        f"{TYPES}; CREATE TABLE things (id int PRIMARY KEY, {', '.join(map('{} {}'.format, columns, VALUES))},"
        " twice int GENERATED ALWAYS AS (2 * id) STORED, body text);"
        "CREATE TABLE events (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);"
        "CREATE TABLE events_low PARTITION OF events FOR VALUES FROM (0) TO (10);"
        "CREATE TABLE events_high (v text, id int NOT NULL); ALTER TABLE events ATTACH PARTITION events_high FOR VALUES"
        " FROM (10) TO (20);"
        "CREATE SCHEMA sales; CREATE TABLE sales.things (code inet PRIMARY KEY, v int, body text);"
        "CREATE VIEW sales.latest AS SELECT 1;"
        f"INSERT INTO things VALUES (1, {values}); INSERT INTO things (id) VALUES (2);"
        "INSERT INTO events VALUES (1, 'a'), (11, 'b'); INSERT INTO sales.things VALUES ('10.0.0.1', 1)"
    )
    connections = ["--flink", "flink", "--source", "source", "--target", "target"]
    subprocess.run(
        [sys.executable, "-c", f"from {main.__module__} import main; main()", "init", file, *connections], check=True
    )
    assert re.findall(r"# - (.*)", file.read_text()) == ['"sales.latest"']
    (declared,) = load_pipelines(file)
    pair.run(Deploy(pipeline=declared))
    assert_equal()

    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n)"
    source.run(f"INSERT INTO things VALUES (3, {values}); UPDATE events SET v = {large}, id = id + 1")
    source.run("UPDATE events SET id = 13 WHERE id = 2; UPDATE sales.things SET v = 2, code = '::1'")
    source.run("UPDATE events SET id = 14 WHERE id = 12; UPDATE things SET id = 4, c0 = '{}' WHERE id = 1")
    assert_equal()
    assert pair.check(declared, full=True).verdict == "pass"
    assert source.rows("SELECT relname FROM pg_class WHERE relreplident = 'f'") == []
    if target.engine == "postgres":
        types = "pg_typeof(c0)::text, pg_typeof(c12)::text, pg_typeof(c15)::text, pg_typeof(c20)::text"
        assert target.rows(f"SELECT {types} FROM things LIMIT 1") == [
            ("integer[]", "int4range", "interval", "tsvector")
        ]

    target.run("DELETE FROM things WHERE id = 3; UPDATE sales_things SET v = 0")
    assert pair.check(declared, repair=True).verdict == "pass"
    for change in (
        "CREATE TABLE more PARTITION OF events FOR VALUES FROM (20) TO (30); INSERT INTO events VALUES (21, 'c')",
        "CREATE TABLE came (LIKE events); INSERT INTO came VALUES (31, 'd');"
        " ALTER TABLE events ATTACH PARTITION came FOR VALUES FROM (30) TO (40)",
        "TRUNCATE more",
        "ALTER TABLE events DETACH PARTITION events_high",
        "INSERT INTO events VALUES (5, 'e'); DROP TABLE came",
        "ALTER TABLE things ADD more cidr[] DEFAULT '{10/8}'",
    ):
        source.run(change)
        columns += ["more"] * change.startswith("ALTER TABLE things")
        assert_equal()


@pytest.mark.slow
@FROM_POSTGRES
def test_publishing_never_makes_the_applications_updates_fail(pair):
    def change_and_compare():
        for table in tables:
            source.run(
                f"UPDATE {table} SET v = v + 1; DELETE FROM {table} WHERE id = 2; INSERT INTO {table} VALUES (2, 0)"
            )
        pair.wait()
        for table in tables:
            assert printed(target, table, ["id", "v"], "1, 2") == printed(source, table, ["id", "v"], "1, 2")

    source, target, tables = pair.source, pair.target, ["bare", "coded", "blind", "parted"]
    source.run(
        "CREATE TABLE bare (id int, v int); CREATE TABLE coded (id int NOT NULL UNIQUE, v int);"
        "CREATE TABLE blind (id int PRIMARY KEY, v int); ALTER TABLE blind REPLICA IDENTITY NOTHING;"
        "CREATE TABLE parted (id int, v int) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);"
        + "".join(f"INSERT INTO {table} VALUES (1, 1), (2, 2);" for table in tables)
    )
    assert sum("REPLICA IDENTITY" in each.message for each in pair.plan(["*"]).problems) == len(tables)
    pair.deploy(["*"])
    change_and_compare()

    source.run("CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20)")
    pair.wait(tables=["bare"])
    source.run("INSERT INTO parted VALUES (11, 1), (11, 1); UPDATE parted SET v = 5")
    with pytest.raises(NotCaughtUp, match="`parted` has got a partition"):
        pair.wait()
    pair.run(Reconcile())
    change_and_compare()

    source.run("ALTER TABLE parted DETACH PARTITION high")
    pair.wait(tables=["parted"])
    source.run("INSERT INTO high VALUES (12, 1)")
    tables, dropped = tables[-1:], pair.deploy(["parted"])
    source.run("UPDATE bare SET v = 0; DELETE FROM coded")
    change_and_compare()
    assert pair.live_jobs() == [dropped.job_id]


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["postgres to postgres"], indirect=True)
def test_a_first_copy_is_throttled(pair):
    pair.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 100000)")
    started = time.monotonic()
    pair.deploy(["t"], snapshot_rows_per_second=200)

    ((copied,),) = wait_until(lambda: pair.target.rows("SELECT COUNT(*) FROM t HAVING COUNT(*) > 0"), what="a chunk")
    assert copied <= 200 * (time.monotonic() - started + 1)


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["postgres to postgres"], indirect=True)
def test_a_full_identity_never_holds_the_application_up_nor_breaks_another_publication(pair):
    source = pair.source
    source.run(
        "CREATE TABLE bare (id int); CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL UNIQUE, v int);"
        "CREATE PUBLICATION theirs FOR TABLE t (id, code)"
    )
    assert "another publication lists" in pair.plan([MirrorTable("t", key=["code"])]).problems[0].message

    with closing(source.connect()) as dump, ThreadPoolExecutor(1) as thread:
        dump.execute("BEGIN; SELECT FROM bare")
        deploy = thread.submit(pair.deploy, ["bare"])
        wait_until(lambda: source.rows("SELECT 1 FROM pg_locks WHERE NOT granted"), what="the deploy to want its lock")
        source.run("SET lock_timeout = '3s'; INSERT INTO bare VALUES (1)")
        dump.execute("COMMIT")
        deploy.result()
    pair.wait()

    assert pair.target.rows("SELECT id FROM bare") == [(1,)]


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["postgres to postgres"], indirect=True)
def test_a_key_that_the_log_no_longer_tells_leaves_no_old_row(pair):
    pair.source.run("CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL); INSERT INTO t VALUES (1, 1)")
    pair.deploy(["t"])
    pair.wait()

    pair.source.run(
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD UNIQUE (id), ADD PRIMARY KEY (code); UPDATE t SET id = 2"
    )
    pair.wait()

    assert pair.target.rows("SELECT id FROM t") == [(2,)]
