"""Which tables of a script its query checks speak for."""

import json

import pytest

from airflow_provider_flinkcdc import QueryCheck, SqlPipeline
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.lineage.checks import check_lineage, checked_tables
from airflow_provider_flinkcdc.model.custom import Custom
from airflow_provider_flinkcdc.model.verdicts import CheckResult, ExpectationOutcome, TableVerdict
from airflow_provider_flinkcdc.pipelines.custom.reading import read_files
from airflow_provider_flinkcdc.pipelines.kinds import workload_class

TABLE = "CREATE TABLE {0} (i INT) WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'dw', 'table-name' = '{0}');\n"
TABLES = "".join(map(TABLE.format, ("raw", "sales", "orders")))


@pytest.fixture
def declare(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_DW", json.dumps({"conn_type": "postgres", "host": "pg", "schema": "dw"}))
    stream, batch = tmp_path / "stream.sql", tmp_path / "batch.sql"
    stream.write_text(f"{TABLES} INSERT INTO sales SELECT * FROM raw; INSERT INTO orders SELECT * FROM raw;")
    batch.write_text(TABLES + "INSERT INTO ${TO} VALUES (1);")

    def declare(**checks):
        queries = [QueryCheck(name=name, source_query="SELECT 1", key=["i"], **own) for name, own in checks.items()]
        ends = {"flink_conn_id": "flink", "source_conn_id": "dw", "target_conn_id": "dw"}
        declared = SqlPipeline(name="p", script=stream, backfill_script=batch, checks=queries, **ends)
        return declared, Custom(name="p", job=read_files(declared).job, checkpoint_dir="/", savepoint_dir="/", **ends)

    return declare


def result(*names, verdict="pass", **found):
    tables = [TableVerdict(table=name, verdict=verdict, summary="", **found) for name in names]
    return CheckResult(pipeline="p", verdict=verdict, mode="full", basis="", tables=tables)


@pytest.mark.parametrize(
    ("check", "tables"),
    [
        ({"target_query": "SELECT i, orders FROM sales JOIN raw USING (i)"}, ["sales"]),
        ({"target_query": 'SELECT i FROM public."sales", other.orders'}, ["sales"]),
        ({"target_query": "SELECT i FROM SALES"}, ["sales"]),
        ({"target_query": "SELECT i FROM a_view", "sweep_table": "orders"}, ["orders"]),
        ({"target_query": "SELECT i FROM a_view"}, []),
    ],
)
def test_a_query_speaks_for_the_sinks_that_it_reads_and_for_its_sweep_table(declare, check, tables):
    found = checked_tables(*declare(q=check), result("q"), AirflowConnections())

    assert [table.location.uri for table in found] == [f"postgres://pg:5432/dw/public/{name}" for name in tables]


def test_a_table_is_whole_once_all_its_queries_have_run(declare):
    query = {"target_query": "SELECT i FROM sales"}
    pipeline = declare(a=query, b=query)

    whole = [checked_tables(*pipeline, result(*names), AirflowConnections())[0].is_whole for names in ("a", "ab")]

    assert whole == [False, True]


@pytest.mark.parametrize(
    ("found", "claims"),
    [
        ({"verdict": "inconclusive"}, []),
        ({"verdict": "fail", "missing": 1}, [("equals_source", False)]),
        (
            {"verdict": "fail", "expectations": [ExpectationOutcome(type="e", success=False, message="")]},
            [("e", False)],
        ),
    ],
)
def test_assertions_claim_only_what_was_found(declare, found, claims):
    pipeline = declare(q={"target_query": "SELECT i FROM sales"})

    (sales,) = check_lineage(*pipeline, result("q", **found), AirflowConnections()).inputs

    assert [(each.kind, each.success) for each in sales.assertions] == claims


def test_a_backfill_has_the_tables_of_its_own_script(declare):
    _, deployed = declare()

    stream, backfill = (
        workload_class(deployed).lineage(deployed, AirflowConnections(), backfill=given)
        for given in (None, {"TO": "orders"})
    )

    assert [table.location.name for table in stream.outputs] == ["dw.public.sales", "dw.public.orders"]
    assert [table.location.name for table in backfill.outputs] == ["dw.public.orders"]
