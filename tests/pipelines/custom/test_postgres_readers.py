"""A script may not read PostgreSQL with a reader that loses a change or logs the password."""

import pytest

from airflow_provider_flinkcdc.model.custom import Custom, KeptFile, SqlJob
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.pipelines.custom.postgres_readers import reader_problems, refuse_logged_password
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript

INCREMENTAL = ", 'scan.incremental.snapshot.enabled' = 'TRUE'"
OFF = "'scan.incremental.snapshot.enabled' = 'false'"
LEAVE_IT_ON = "Let no hint, LIKE or ALTER turn 'scan.incremental.snapshot.enabled' off."


def script(option, before=""):
    return f"{before}CREATE TABLE t (id INT) WITH ('connector' = 'postgres-cdc'{option});\nINSERT INTO s TABLE t;"


@pytest.mark.parametrize(
    ("text", "python_files", "fixes"),
    [
        (script(INCREMENTAL), {}, []),
        (script(INCREMENTAL, "USE MODULES core, flinkcdc;"), {}, []),
        (script(""), {}, ["Add 'scan.incremental.snapshot.enabled' = 'true' to its options."]),
        (script(INCREMENTAL, "USE MODULES core;"), {}, ["Keep it loaded, and name it in `USE MODULES`."]),
        (script(INCREMENTAL, "UNLOAD MODULE flinkcdc;"), {}, ["Keep it loaded, and name it in `USE MODULES`."]),
        (script(INCREMENTAL).replace("TABLE t;", f"SELECT * FROM t /*+ OPTIONS({OFF}) */;"), {}, [LEAVE_IT_ON]),
        (script(INCREMENTAL).replace("\n", f"CREATE TABLE u WITH ({OFF}) LIKE t;"), {}, [LEAVE_IT_ON]),
        (script(INCREMENTAL).replace("\n", f"ALTER TABLE t SET ({OFF});"), {}, [LEAVE_IT_ON]),
        (script(INCREMENTAL), {"f.py": ""}, ["Mirror the table to Kafka, and read that topic here."]),
    ],
)
def test_a_pipeline_needs_our_reader(text, python_files, fixes):
    job = SqlJob(script=KeptFile(path="a.sql", text=text), python_files=python_files)
    program = Custom(name="p", flink_conn_id="flink", checkpoint_dir="", savepoint_dir="", job=job)

    assert [problem.fix for problem in reader_problems(program)] == fixes


def test_a_bounded_script_is_refused_at_the_tables_line():
    with pytest.raises(DeclarationError, match=r"a\.sql:1: .*would write the password to Flink's log"):
        refuse_logged_password(UserScript.read(script(INCREMENTAL), "a.sql", {}).statements)
