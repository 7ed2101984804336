"""The reference's tables say what the code does."""

import inspect
import re

import pytest

from airflow_provider_flinkcdc import operators, sensors
from airflow_provider_flinkcdc.model.json_schema import json_schema
from airflow_provider_flinkcdc.provider_info import get_provider_info
from docs.generate import REFERENCE, filled, tables

PAGES = {path.name: path.read_text() for path in sorted(REFERENCE.glob("*.md"))}
TASKS = [getattr(module, name) for module in (operators, sensors) for name in module.__all__]


def listed(text):
    return set(re.findall(r"(?m)^\| `(\w+)` \|", text))


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_up_to_date(name):
    assert PAGES[name] == filled(PAGES[name]), "Run `make docs`."


def test_a_table_that_was_edited_by_hand_is_out_of_date():
    edited = PAGES["cli.md"].replace("| `deploy` |", "| `deplyo` |")

    assert filled(edited) == PAGES["cli.md"] != edited


def test_every_table_is_on_one_page():
    assert sorted(re.findall(r"<!-- generated: (.*) -->", "".join(PAGES.values()))) == sorted(tables())


def test_every_key_and_every_extra_has_a_row():
    keys = {key for model in json_schema()["definitions"].values() for key in model["properties"]}

    assert keys - listed(PAGES["declaration.md"]) == set()
    assert set(get_provider_info()["connection-types"][0]["conn-fields"]) - listed(PAGES["connections.md"]) == set()


@pytest.mark.parametrize("task", TASKS)
def test_every_parameter_has_a_row(task):
    section = PAGES["airflow.md"].partition(f"### `{task.__name__}`")[2].partition("\n#")[0]
    own = inspect.signature(vars(task).get("__init__", lambda: None)).parameters

    assert set(own) - {"self", "kwargs", "timeout"} - listed(section) == set()
