import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.json_schema import json_schema
from airflow_provider_flinkcdc.model.loading import load_pipelines

CHECKOUT = Path(__file__).parents[2]
FOLDERS = ("dags/examples", "dags/pipelines", "examples/pipelines-repository/pipelines")
MIRROR = "name: shop\nflink_conn_id: f\nsource_conn_id: s\ntarget_conn_id: t\n"
SQL = "name: shop\nflink_conn_id: f\nkind: sql\n"


def complaints(text):
    return [error.message for error in Draft7Validator(json_schema()).iter_errors(yaml.safe_load(text))]


def test_the_command_prints_a_schema_that_describes_every_key(flinkcdc):
    schema = json.loads(flinkcdc("schema").stdout)

    Draft7Validator.check_schema(schema)
    keys = [(key, part) for model in schema["definitions"].values() for key, part in model["properties"].items()]
    assert len(keys) > 80
    assert [key for key, part in keys if not part["description"]] == []


def test_every_example_is_valid_and_none_with_a_misspelt_key():
    files = [file for folder in FOLDERS for file in (CHECKOUT / folder).glob("*.yaml")]

    assert len(files) > 15
    for file in files:
        assert complaints(file.read_text()) == [], file
        (complaint,) = complaints(file.read_text() + "\nparalelism: 2")
        assert "'paralelism' was unexpected" in complaint


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (MIRROR + "tables: all", True),
        (MIRROR + "tables: [2024, no, '*']\nparallelism:\ncheck_options:", True),
        (MIRROR + "tables: [{name: a, exclude_columns: b, mask_columns: {c: 0}, check: {totals: {sum: d}}}]", True),
        (MIRROR + "tables: [{match: 'a_.*', target: a}]", True),
        (SQL + "script: a.sql\nvariables: {N: 1, B: true}\npython_files: a.py", True),
        (MIRROR, False),
        (MIRROR + "tables: []", False),
        (MIRROR + "tables: [{match: 'a_.*'}]", False),
        (MIRROR + "tables: [{name: a, exclude_colums: [b]}]", False),
        (MIRROR + "tables: [{name: a, check: {wher: b}}]", False),
        (MIRROR + "tables: [a]\nparallelism: 129", False),
        (MIRROR + "tables: [a]\nparallelism: 0", False),
        (MIRROR + "tables: [a]\ncheck_options: {confidence: 95}", False),
        (MIRROR + "tables: [a]\non_new_column: drop", False),
        (MIRROR + "tables: [a]\nkind: miror", False),
        (SQL + "script: a.sql\ntables: [a]", False),
    ],
)
def test_the_schema_agrees_with_the_loader(tmp_path, text, is_valid):
    (tmp_path / "shop.yaml").write_text(text)
    refusals: list[DeclarationError] = []

    load_pipelines(tmp_path, on_error=lambda _, error: refusals.append(error))

    assert (not complaints(text), not refusals) == (is_valid, is_valid)
