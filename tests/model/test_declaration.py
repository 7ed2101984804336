import pickle
import subprocess
import sys
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

import airflow_provider_flinkcdc
from airflow_provider_flinkcdc import CheckOptions, Comparison, MirrorPipeline, MirrorTable, QueryCheck, Totals
from airflow_provider_flinkcdc.model.errors import DeclarationError

SHOP = {"name": "shop", "flink_conn_id": "flink", "source_conn_id": "a", "target_conn_id": "b", "tables": ["orders"]}
QUERIES = {"source_query": "SELECT 1 AS id", "target_query": "SELECT 1 AS id", "key": ["id"]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"paralelism": 2}, "`paralelism` is not a known key. Did you mean `parallelism`?"),
        ({"parallelism": "many"}, "`parallelism` must be a whole number."),
        ({"parallelism": True}, "`parallelism` must be a number."),
        ({"parallelism": 0}, "`parallelism` must be at least 1."),
        ({"parallelism": 129}, "`parallelism` must be at most 128."),
        ({"checkpoint_interval": float("nan")}, "`checkpoint_interval` must be a finite number."),
        ({"checkpoint_interval": "10s"}, "with no unit"),
        ({"name": "x" * 101}, "`name` must have at most 100 characters."),
        ({"name": "Shop"}, "Did you mean `shop`?"),
        ({"name": "my shop/eu"}, "Did you mean `my_shop_eu`?"),
        ({"name": "shop\n"}, "takes only a-z"),
        ({"name": ""}, "`name` must not be empty."),
        ({"kind": "sql"}, "`kind` is `sql`, and this class declares `mirror`."),
        ({"kind": "miror"}, "Did you mean `mirror`?"),
        ({"version": 2}, "`version` must be 1"),
        ({"tables": []}, "`tables` must not be empty."),
        ({"tables": 5}, "`tables` must be a list."),
        ({"tables": ["a", 5]}, "`tables[1].name` must be text."),
        ({"tables": ["a", "b", "a"]}, "`tables[2]` repeats the table `a`."),
        ({"tables": ["a", MirrorTable("b", target="A")]}, "`tables[1]` writes to `A`, as `a` does."),
        ({"tables": ["FLINKCDC_heartbeat_2"]}, "must not start with `flinkcdc_heartbeat`"),
        ({"tables": [{"name": "a", "target": "flinkcdc_heartbeat"}]}, "`tables[0].target` must not start with"),
        ({"tables": [{"name": "a", "key": ["x", "x"]}]}, "`tables[0].key` names `x` twice."),
        ({"tables": [{"name": "a", "check": {"totals": {"sums": []}}}]}, "Did you mean `sum`?"),
        ({"tables": [{"name": "a", "check": {"expectations": [{"column": "x"}]}}]}, "needs a `type`"),
        ({"checks": [QueryCheck(name="orders", **QUERIES)]}, "`checks[0].name` is `orders`, which already names"),
        ({"check_options": {"confidence": 95}}, "`check_options.confidence` must be less than 1."),
    ],
)
def test_a_mistake_in_python_is_a_declaration_error_that_names_the_line(fields, message):
    with pytest.raises(DeclarationError) as caught:
        MirrorPipeline(**{**SHOP, **fields})

    assert message in str(caught.value)
    assert str(caught.value).startswith(f"{__file__}:{caught.tb.tb_lineno}: MirrorPipeline: ")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("part", [MirrorTable, Comparison, QueryCheck, Totals, CheckOptions])
def test_every_part_refuses_an_unknown_key(part):
    with pytest.raises(DeclarationError, match=f"{part.__name__}: `colour` is not a known key"):
        part(colour="red")


def test_a_misplaced_password_is_not_repeated():
    with pytest.raises(DeclarationError) as caught:
        MirrorPipeline(**{**SHOP, "source_conn_id": "mysql://u:hunter2@h/d", "password": "hunter2"})

    assert len(str(caught.value).splitlines()) == 2
    assert "hunter2" not in str(caught.value)


def test_one_name_stands_for_a_list_and_a_set_gets_a_fixed_order():
    assert MirrorTable("a", exclude_columns="cost").exclude_columns == ("cost",)
    assert [table.name for table in MirrorPipeline(**{**SHOP, "tables": {"b", "c", "a"}}).tables] == ["a", "b", "c"]


def test_where_a_pipeline_was_written_is_known_but_is_not_part_of_it():
    check = Comparison(expectations=[{"type": "t", "min_value": date(2024, 1, 1)}], tolerance={"a": 1})
    written = MirrorPipeline(**{**SHOP, "tables": [MirrorTable("orders", check=check)]})
    restored = MirrorPipeline.model_validate_json(written.model_dump_json())

    assert written.locate("tables", 0).startswith(__file__)
    assert restored.locate("tables", 0) == "shop, tables[0]"
    assert restored == written
    assert __file__ not in written.model_dump_json() + repr(written)


def test_an_expectation_object_is_stored_as_plain_data():
    configuration = SimpleNamespace(type="expect_x", kwargs={"column": "a", "value_set": {1}})

    assert Comparison(expectations=[SimpleNamespace(configuration=configuration)]).expectations == (
        {"type": "expect_x", "column": "a", "value_set": [1]},
    )


def test_constructors_type_check_with_lists_and_plain_names(tmp_path):
    (tmp_path / "user.py").write_text(
        "from airflow_provider_flinkcdc.model.declaration import *\n"
        "check = Comparison(exclude_columns=['a'], tolerance={'b': 1}, totals=Totals(sum=['c']), expectations=[{}])\n"
        "MirrorPipeline(name='a', flink_conn_id='b', source_conn_id='c', target_conn_id='d',\n"
        "    tables=['a', MirrorTable('b', key=['id'], check=check)], check_options=CheckOptions(sample=5),\n"
        "    checks=[QueryCheck(name='q', source_query='', target_query='', key=['id'])])\n"
        "MirrorTable('b', targt='c')\n"
    )
    root = Path(airflow_provider_flinkcdc.__file__).parent.parent
    # Following these would take half a minute.
    config = tmp_path / "mypy.ini"
    config.write_text("[mypy]\n[mypy-airflow_provider_flinkcdc.dag_factory,great_expectations.*]\nfollow_imports=skip")
    options = [f"--config-file={config}", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, str(tmp_path / "user.py")]
    output = subprocess.run([*command, f"--cache-dir={tmp_path}"], cwd=root, capture_output=True, text=True).stdout

    (error,) = [line for line in output.splitlines() if ": error:" in line]
    assert 'user.py:6: error: Unexpected keyword argument "targt"' in error


def test_declaring_a_pipeline_imports_nothing_heavy():
    script = (
        "import sys, airflow_provider_flinkcdc as package\n"
        "[getattr(package, name) for name in package.__all__ if name != 'pipeline_dags']\n"
        f"package.MirrorPipeline(**{SHOP})\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert "pydantic" in imported
    assert not imported & {"airflow", "sqlalchemy", "great_expectations", "scipy", "pymysql", "psycopg", "pandas"}
