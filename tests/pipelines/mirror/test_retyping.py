"""A column's new type is judged in the terms of its own engine."""

import pytest

from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.pipelines.mirror.drift import table_drift
from airflow_provider_flinkcdc.pipelines.mirror.edits import edit_between
from tests.support.comparing import address
from tests.support.mirror import wired_mirror
from tests.support.stack import scratch_database

HARMLESS, WIDER, CHANGED = ("widened", False), ("widened", True), ("changed", True)


def assert_judged(engine, before, after, expected):
    """As drift, as an edit of a plain column, and as an edit of the key."""

    def edit(key):
        settings = dict.fromkeys(("name", "flink_conn_id", "source_conn_id", "target_conn_id"), "shop")
        settings |= {"checkpoint_dir": "/state", "savepoint_dir": "/state"}
        tables = (MirroredTable(source=each, target="t", key=(key,), engine=engine) for each in (before, after))
        return edit_between(*(Mirror(tables=(table,), **settings) for table in tables))

    deployed, spoils = MirroredTable(source=before, target="t", key=("id",), engine=engine), expected[1]
    assert [(drift.kind, drift.spoils_target) for drift in table_drift(deployed, after, "ignore")] == [expected]
    assert edit("id").reshaped == (("t",) if spoils else ())
    assert bool(edit("v").unsafe) == spoils


@pytest.fixture(scope="module")
def databases(mysql_server, postgres_server):
    with scratch_database(mysql_server) as mysql, scratch_database(postgres_server) as postgres:
        yield {"mysql": mysql, "postgres": postgres}


@pytest.mark.parametrize(
    ("engine", "old", "change", "expected"),
    [
        ("postgres", "integer", "bigint", HARMLESS),
        ("postgres", "smallint", "integer", HARMLESS),
        ("postgres", "varchar(5)", "varchar(9)", HARMLESS),
        ("postgres", "varchar(5)", "varchar", HARMLESS),
        ("postgres", "varchar(5)", "text", HARMLESS),
        ("postgres", "char(5)", "char(9)", HARMLESS),
        ("postgres", "mood", "ALTER TYPE mood ADD VALUE 'ok' BEFORE 'glad'", HARMLESS),
        ("postgres", "mood", "ALTER TYPE mood RENAME VALUE 'sad' TO 'low'", CHANGED),
        ("postgres", "bigint", "integer", CHANGED),
        ("postgres", "text", "varchar(5)", CHANGED),
        ("postgres", "varchar", "varchar(5)", CHANGED),
        ("postgres", "text", "mood", CHANGED),
        ("postgres", "json", "jsonb", CHANGED),
        ("postgres", "timestamp", "timestamptz", CHANGED),
        ("postgres", "numeric(9,4)", "numeric(12,2)", CHANGED),
        ("postgres", "numeric", "numeric(9,2)", CHANGED),
        ("postgres", "char(5)", "text", WIDER),
        ("postgres", "integer", "numeric", WIDER),
        ("postgres", "numeric(9,2)", "numeric(12,4)", WIDER),
        ("postgres", "timestamp(3)", "timestamp(6)", WIDER),
        ("postgres", "real", "double precision", WIDER),
        ("mysql", "char(5)", "char(9)", HARMLESS),
        ("mysql", "char(5)", "varchar(9)", WIDER),
    ],
)
def test_a_new_type_on_a_real_server(databases, engine, old, change, expected):
    source = databases[engine]
    source.run("DROP TABLE IF EXISTS t")
    if engine == "postgres":
        source.run("DROP TYPE IF EXISTS mood; CREATE TYPE mood AS ENUM ('sad', 'glad')")
    source.run(f"CREATE TABLE t (id int PRIMARY KEY, v {old})")
    retyping = f"MODIFY v {change}" if engine == "mysql" else f"ALTER v TYPE {change} USING v::{change}"
    with open_database(address(source)) as database:
        before = database.describe("t")
        source.run(change if change.startswith("ALTER") else f"ALTER TABLE t {retyping}")
        assert_judged(engine, before, database.describe("t"), expected)


def column(type_, length=None, **facts):
    return Column(name="v", type=type_, full_type=f"{type_}{length, *facts.values()}", length=length, **facts)


@pytest.mark.parametrize(
    ("engine", "old", "new", "expected"),
    [
        ("mssql", column("nvarchar", 5), column("nvarchar", 9), HARMLESS),
        ("mssql", column("varchar", 5), column("varchar"), HARMLESS),
        ("mssql", column("varbinary", 5), column("varbinary"), HARMLESS),
        ("mssql", column("varchar"), column("varchar", 5), CHANGED),
        ("mssql", column("varbinary"), column("varbinary", 5), CHANGED),
        ("mssql", column("nvarchar", 5), column("varchar", 9), CHANGED),
        ("mssql", column("varchar", 5, collation="Greek_BIN"), column("varchar", 9, collation="Latin1_BIN"), CHANGED),
        ("mssql", column("binary", 5), column("binary", 9), CHANGED),
        ("mssql", column("varchar", 20), column("datetime2", scale=7), CHANGED),
        ("mssql", column("char", 5), column("varchar", 9), WIDER),
        ("mssql", column("int"), column("bigint"), WIDER),
        ("oracle", column("varchar2", 5), column("varchar2", 9), HARMLESS),
        ("oracle", column("raw", 5), column("raw", 9), HARMLESS),
        ("oracle", column("varchar2", 9), column("varchar2", 5), CHANGED),
        ("oracle", column("number", precision=9, scale=0), column("number", precision=12, scale=0), WIDER),
        ("oracle", column("date"), column("timestamp", scale=6), WIDER),
    ],
)
def test_a_new_type_of_sql_server_or_oracle(engine, old, new, expected):
    key = Column(name="id", type="char", full_type="char(1)", length=1)
    before, after = (Table(name="t", columns=(key, each), primary_key=("id",)) for each in (old, new))
    assert_judged(engine, before, after, expected)


@pytest.mark.slow
def test_a_running_job_never_wraps_a_postgres_integer_that_became_a_bigint(
    make_database, target, flink_cluster, tmp_path
):
    source, query = make_database("postgres"), "SELECT id, v FROM t ORDER BY id"
    source.run("CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t REPLICA IDENTITY FULL")
    with wired_mirror(source, target, flink_cluster, tmp_path) as mirror:
        mirror.deploy(["t"], checkpoint_interval=1)
        source.run("INSERT INTO t VALUES (1, 10); ALTER TABLE t ALTER id TYPE bigint, ALTER v TYPE bigint")
        source.run("INSERT INTO t VALUES (2, 20)")
        mirror.wait()
        source.run(f"INSERT INTO t VALUES ({2**40 + 1}, {2**40 + 7})")
        mirror.wait()
        assert target.rows(query) == source.rows(query)
