"""What can be seen of a program without a server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_flinkcdc import JarPipeline, SqlPipeline, load_pipelines, pipeline_dags
from airflow_provider_flinkcdc.flink.sql import literal
from airflow_provider_flinkcdc.flink.statements import split
from airflow_provider_flinkcdc.model.errors import DeclarationError, Refused
from airflow_provider_flinkcdc.pipelines.custom.files import keep, restored
from airflow_provider_flinkcdc.pipelines.custom.reading import read_files
from sandbox.examples import FOLDER

INSERT = "INSERT INTO a SELECT 1;"


def test_every_example_loads_and_gets_the_dags_that_it_can_use():
    pipelines = load_pipelines(FOLDER, on_error=lambda file, error: pytest.fail(str(error)))
    dags = {pipeline.name: list(pipeline_dags(pipeline)) for pipeline in pipelines}

    assert len(dags) == len([*FOLDER.glob("*.yaml")])
    assert dags["datagen"] == ["deploy", "watch", "control"]
    assert dags["archive"] == ["deploy", "backfill", "watch", "control"]
    assert dags["sales"] == ["deploy", "check", "watch", "control"]
    assert dags["to_postgres"] == ["deploy", "backfill", "check", "watch", "control"]


def test_a_cdc_file_beside_its_declaration_is_not_taken_for_one(tmp_path):
    (tmp_path / "own.yaml").write_text("source: {type: mysql}\nsink: {type: values}\npipeline: {parallelism: 3}")
    (tmp_path / "shop.yaml").write_text("{name: shop, kind: cdc-yaml, flink_conn_id: flink, definition: own.yaml}")

    (pipeline,) = load_pipelines(tmp_path, on_error=lambda file, error: pytest.fail(str(error)))

    assert read_files(pipeline).settings == {"parallelism": 3}


def test_in_python_a_path_is_relative_to_the_declaring_file():
    pipeline = SqlPipeline(
        name="a", flink_conn_id="f", script="../../../dags/examples/sql/datagen.sql", variables={"RATE": 1}
    )

    assert "'datagen'" in read_files(pipeline).job.script.text


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("USE a;", "has no INSERT"),
        (f"{INSERT}\nUSE b;", ":2: All INSERTs start together"),
        (f"\nSET execution.savepoint.path = /a;{INSERT}", ":2: The provider chooses the state"),
        (f"SET 'execution.runtime-mode' = 'BATCH';{INSERT}", ":1: A pipeline is a streaming job"),
        (f"SET 'parallelism.default' = '0';{INSERT}", "from 1 to 128"),
        (f"\nDROP TABLE lake.db.t;{INSERT}", ":2: This would change the catalog at every restart"),
        ("CREATE TABLE a AS SELECT 1", ":1: Only an INSERT"),
        (f"CREATE TABLE a (n INT) WITH (\n'password' = '${{P}}');{INSERT}", ":2: 'password' must not come from"),
    ],
)
def test_a_script_that_cannot_be_a_pipeline_is_refused_at_its_line(tmp_path, script, complaint):
    (tmp_path / "a.sql").write_text(script)

    with pytest.raises(DeclarationError, match=complaint):
        read_files(SqlPipeline(name="a", flink_conn_id="flink", script=tmp_path / "a.sql", variables={"P": "p"}))


def test_a_password_inside_a_variable_is_refused_and_not_shown(tmp_path):
    (tmp_path / "a.sql").write_text(f"CREATE TABLE a (n INT) WITH ('url' = '${{URL}}');{INSERT}")
    variables = {"URL": "jdbc:mysql://db/shop?user=me&password=hunter2"}

    with pytest.raises(DeclarationError, match="`URL` holds a password") as refusal:
        read_files(SqlPipeline(name="a", flink_conn_id="flink", script=tmp_path / "a.sql", variables=variables))

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("args", [["--password", "hunter2"], ["--db.secret=hunter2"]])
def test_a_jars_password_must_come_from_a_connection(tmp_path, args):
    (tmp_path / "a.jar").write_bytes(b"PK\x05\x06" + bytes(18))

    with pytest.raises(DeclarationError, match=r"conn\.ID\.password") as refusal:
        read_files(JarPipeline(name="a", flink_conn_id="flink", jar=tmp_path / "a.jar", args=args))
    assert "hunter2" not in str(refusal.value)


@given(
    password=st.text("ab';-\\ `/*", max_size=8), gap=st.sampled_from([" ", "\n", "\r\n\r\n", " -- zq\n", "/* zq\n*/"])
)
def test_a_kept_script_has_no_password_and_restores_to_the_same_statements_on_the_same_lines(
    tmp_path_factory, password, gap
):
    options = f"'password'{gap}={gap}{literal('zq' + password)},{gap}'url' = 'jdbc:mysql://h/d?password=zq'"
    text = f"CREATE TABLE a (n INT){gap}WITH ({options});{gap}INSERT INTO a{gap}SELECT 'x\ny'{gap}WHERE 2{gap}> 1"
    file = tmp_path_factory.mktemp("kept") / "a.sql"
    file.write_bytes(text.encode())

    kept = keep(file, is_sql=True)

    def terms(script):
        return [[(term.text, term.line) for term in statement.terms] for statement in split(script, "a", {})]

    assert "zq" not in kept.text
    assert terms(restored(kept, is_sql=True)) == terms(text)
    file.unlink()
    with pytest.raises(Refused, match=r"`password` of `a`.*airflow.conn-id"):
        restored(kept, is_sql=True)
