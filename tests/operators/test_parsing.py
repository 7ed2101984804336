"""What Airflow's DAG processor makes of DAG files."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization, LazyDeserializedDAG

from airflow_provider_flinkcdc import FlinkCdcError, load_pipelines, pipeline_dags
from airflow_provider_flinkcdc.operators import FlinkCdcCheckOperator, FlinkCdcStopOperator
from airflow_provider_flinkcdc.sensors import FlinkCdcJobSensor

EXAMPLES = Path(__file__).parents[2] / "dags"
SHOP = EXAMPLES / "pipelines" / "shop.yaml"


def ids_of(*names):
    return {f"flinkcdc_{name}_{verb}" for name in names for verb in ("deploy", "backfill", "check", "watch", "control")}


def parse(folder):
    bag = DagBag(folder, safe_mode=True)
    assert bag.import_errors == {}
    return bag.dags


def test_the_examples_give_their_dags_each_tied_to_its_own_file():
    dags = parse(EXAMPLES)

    assert set(dags) == ids_of("shop") | {"shop_close_of_day"}
    assert {Path(dags[dag_id].fileloc).name for dag_id in ids_of("shop")} == {"flinkcdc_pipelines.py"}
    assert dags["flinkcdc_shop_check"].schedule == "@hourly"
    assert dags["flinkcdc_shop_backfill"].params.get_param("tables").schema["examples"] == [
        "customers",
        "orders",
        "products",
    ]


def test_parsing_again_makes_no_new_dag_version():
    def hashes():
        dags = parse(EXAMPLES).values()
        return {dag.dag_id: LazyDeserializedDAG(data=DagSerialization.to_dict(dag)).hash for dag in dags}

    assert hashes() == hashes()


def test_a_bare_call_is_enough(tmp_path):
    source = """
        from airflow_provider_flinkcdc import MirrorPipeline, pipeline_dags
        pipeline_dags(MirrorPipeline(name="a", flink_conn_id="f", source_conn_id="s", target_conn_id="t", tables=["x"]))
    """
    (tmp_path / "a.py").write_text(textwrap.dedent(source))

    assert set(parse(tmp_path)) == ids_of("a")


def test_bad_declarations_do_not_hide_the_other_pipelines_dags(tmp_path):
    (tmp_path / "all.py").write_text((EXAMPLES / "flinkcdc_pipelines.py").read_text())
    (tmp_path / "pipelines").mkdir()
    for name, flaw in {"a": "", "b": "tabels: []", "c": "]: [", "d": ""}.items():
        text = SHOP.read_text().replace("name: shop", f"name: {name}")
        (tmp_path / "pipelines" / f"{name}.yaml").write_text(text + flaw)

    assert set(parse(tmp_path)) == ids_of("a", "d")


def test_parsing_opens_no_connection_and_imports_nothing_heavy():
    script = """
        import json, runpy, sys
        connections = []
        sys.addaudithook(lambda event, _: event in ("socket.connect", "sqlite3.connect") and connections.append(event))
        for file in sys.argv[1:]:
            runpy.run_path(file)
        print(json.dumps({"connections": connections, "modules": list(sys.modules)}))
    """
    command = [sys.executable, "-c", textwrap.dedent(script), *EXAMPLES.glob("*.py")]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(output.splitlines()[-1])

    assert "airflow_provider_flinkcdc.dag_factory" in seen["modules"]
    assert seen["connections"] == []
    assert {"pymysql", "psycopg", "scipy", "great_expectations", "pandas", "openlineage"}.isdisjoint(seen["modules"])


def test_the_guide_shows_the_example_file_as_it_is():
    guide = EXAMPLES.parent / "docs" / "guides" / "dags.md"

    assert (EXAMPLES / "flinkcdc_pipelines.py").read_text() in guide.read_text()


def test_the_factory_says_what_to_do_with_a_list_of_pipelines():
    with pytest.raises(FlinkCdcError, match="for pipeline in load_pipelines"):
        pipeline_dags(load_pipelines(SHOP))


@pytest.mark.parametrize(
    ("task", "arguments", "complaint"),
    [
        (FlinkCdcCheckOperator, {"on_inconclusive": "skipp"}, "Did you mean `skip`"),
        (FlinkCdcStopOperator, {"timeout": 0}, "more than 0 seconds"),
        (FlinkCdcJobSensor, {"mode": "reschedule", "deferrable": False}, "let it defer"),
    ],
)
def test_a_bad_argument_is_an_error_at_parse_time(task, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        task(task_id="task", pipeline=SHOP, **arguments)
