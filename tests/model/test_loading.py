import re
from pathlib import Path

import pytest

from airflow_provider_flinkcdc import MirrorPipeline, MirrorTable, load_pipelines
from airflow_provider_flinkcdc.model.errors import DeclarationError

HEAD = "name: shop\nflink_conn_id: flink\nsource_conn_id: a\ntarget_conn_id: b\n"
SHOP = HEAD + "parallelism: 2\ntables:\n  - cafés\n  - name: products\n    exclude_columns: [cost]\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content):
        Path("shop.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        (pipeline,) = load_pipelines("shop.yaml")
        return pipeline

    return load


@pytest.mark.parametrize(
    "content",
    [
        SHOP,
        SHOP.encode("utf-8-sig"),
        SHOP.encode("utf-16"),
        SHOP.replace("\n", "\r\n"),
        SHOP.replace("\n", " \n\n"),
        SHOP.replace(": ", ":\t"),
        SHOP.rstrip(),
        f"# Ours\n---\nversion: 1\nkind: mirror\n{SHOP}---\n",
        SHOP + "checkpoint_dir:\nchecks: ~\ncheck_options: null\n",
        SHOP.replace("[cost]", "cost").replace("2", "'2'"),
    ],
)
def test_a_file_however_saved_equals_the_same_pipeline_in_python(load, content):
    tables = ["cafés", MirrorTable("products", exclude_columns=["cost"])]

    assert load(content) == MirrorPipeline(
        name="shop", flink_conn_id="flink", source_conn_id="a", target_conn_id="b", parallelism=2, tables=tables
    )


@pytest.mark.parametrize("name", ["no", "On", "true", "2024", "010", "1_000", "1.10", "null", "2024-01-01", "12:30"])
def test_names_that_yaml_would_convert_stay_as_written(load, name):
    assert load(f"{HEAD}tables:\n- {name}\n").tables[0].name == name

    (table,) = load(
        f"{HEAD}tables:\n- name: {name}\n  key:\n  - {name}\n  check:\n    tolerance:\n      {name}: 1e-3"
    ).tables
    assert (table.name, table.key, table.check.tolerance) == (name, (name,), {name: 0.001})


def test_an_expectations_arguments_get_the_types_that_a_reader_sees(load):
    arguments = (
        "column: 2024, min_value: -1.5, strict_min: true, value_set: [no, 1, '2', 007, null, 0.12345678901234567890]"
    )
    pipeline = load(f"{HEAD}tables:\n- name: a\n  check:\n    expectations:\n    - {{type: t, {arguments}}}")

    assert pipeline.tables[0].check.expectations[0] == {
        "type": "t",
        "column": "2024",
        "min_value": -1.5,
        "strict_min": True,
        "value_set": ["no", 1, "2", "007", None, "0.12345678901234567890"],
    }


def test_anchors_and_merges_share_settings(load):
    pipeline = load(f"{HEAD}tables:\n- &a {{name: a, exclude_columns: [x]}}\n- {{<<: *a, name: b}}")

    assert [(table.name, table.exclude_columns) for table in pipeline.tables] == [("a", ("x",)), ("b", ("x",))]


def test_parts_are_located_by_file_and_line(load):
    pipeline = load(SHOP)

    assert pipeline.locate("tables", 0) == "shop.yaml:7"
    assert pipeline.locate("tables", 1, "exclude_columns", 0) == "shop.yaml:9"
    assert pipeline.locate("tables", 1, "key") == "shop.yaml:8"


def test_every_fault_is_reported_at_once_in_the_files_order(load):
    with pytest.raises(DeclarationError) as caught:
        load(SHOP.replace("flink_conn", "flink_con").replace("2", "two").replace("exclude", "exclud") + "name: b\n")

    assert str(caught.value).splitlines() == [
        "shop.yaml:2: `flink_con_id` is not a known key. Did you mean `flink_conn_id`?",
        "shop.yaml:5: `parallelism` must be a whole number.",
        "shop.yaml:9: `tables[1].exclud_columns` is not a known key. Did you mean `exclude_columns`?",
        "shop.yaml:10: `name` was already given on line 1.",
    ]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(15))
MERGE_BOMB = "a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(15))
BAD_FILES = {
    "empty": ("", "1: the file is empty"),
    "only comments": ("# soon\n---\n", "1: the file is empty"),
    "a list": ("- name: shop", "1: the file must hold one pipeline"),
    "two documents": (f"{SHOP}---\n{SHOP}", "11: the file has a second document"),
    "a tab": (f"{HEAD}tables:\n\t- a", "6: the file is indented with a tab"),
    "a pasted space": (SHOP.replace(" shop", "\xa0shop"), "1: the file has a non-breaking space"),
    "a pasted fence": (f"```yaml\n{SHOP}```", "1: the file has a Markdown code fence"),
    "an open bracket": (f"{HEAD}tables: [a\nheartbeat: true", "6: the file is not valid YAML"),
    "an unknown alias": (f"{HEAD}tables: *a", "5: the file is not valid YAML"),
    "latin-1": (SHOP.encode("latin-1"), "7: the file is not plain UTF-8"),
    "a template": (HEAD + "tables: {{ x }}", "5: the file has a key that is not text"),
    "a tag": (f"{HEAD}tables: !include a.yaml", "5: `tables` has the tag `!include`"),
    "another kind": ("name: a\nkind: cdc_yaml\ndefinition: x", "2: `kind` must be one of mirror, sql, jar"),
    "no tables": (f"{HEAD}tables:", "5: `tables` is required"),
    "tables as a mapping": (f"{HEAD}tables:\n  a: b", "5: `tables` must be a list"),
    "a table twice": (f"{HEAD}tables:\n- a\n- a", "7: `tables[1]` repeats the table `a`"),
    "a key named self": (f"{HEAD}tables: [{{name: a, self: 1}}]", "5: `tables[0].self` is not a known key"),
    "too large": (SHOP + "#" * 1_000_000, "1: the file is larger than 1,000,000 bytes"),
    "too deep": ("a: " + "[\n" * 400_000, "the file is nested more than 20 levels"),
    "an alias in itself": ("a: &a [*a]", "1: the file is nested more than 20 levels"),
    "a merge of itself": ("a: &a {<<: *a}", "1: the file is nested more than 20 levels"),
    "too many values": ("a: [" + "x," * 60_000 + "]", "the file has more than 50,000 values"),
    "aliases that multiply": (ALIAS_BOMB, "the file has more than 50,000 values"),
    "merges that multiply": (MERGE_BOMB, "the file has more than 50,000 values"),
}


@pytest.mark.parametrize(("content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused_with_one_line(load, content, message):
    with pytest.raises(DeclarationError, match=r"^shop\.yaml:.*$") as caught:
        load(content)

    assert message in str(caught.value)


def test_a_missing_file_gets_its_nearest_neighbour(load):
    load(SHOP)

    with pytest.raises(DeclarationError, match=r"no such file or folder. Did you mean `shop.yaml`"):
        load_pipelines("shop.yml")


def test_a_folder_without_declarations_is_an_error(tmp_path):
    with pytest.raises(DeclarationError, match="has no"):
        load_pipelines(tmp_path)


def test_a_bad_file_in_a_folder_is_logged_and_hides_no_other(tmp_path, caplog):
    files = {"a.YML": SHOP, "b.yaml": "name: [", "c.Yaml": SHOP.replace("shop", "crm"), "._c.yaml": "\0", "d.md": ""}
    for name, content in files.items():
        (tmp_path / name).write_text(content)

    assert [pipeline.name for pipeline in load_pipelines(tmp_path)] == ["shop", "crm"]
    (record,) = caplog.records
    assert record.levelname == "ERROR"
    assert "b.yaml:2" in record.getMessage()


def test_two_files_with_one_name_are_both_errors(tmp_path):
    for name, content in {"a.yaml": SHOP, "b.yaml": SHOP, "c.yaml": SHOP.replace("shop", "crm")}.items():
        (tmp_path / name).write_text(content)
    errors = {}

    pipelines = load_pipelines(tmp_path, on_error=lambda file, error: errors.update({file.name: str(error)}))

    assert [pipeline.name for pipeline in pipelines] == ["crm"]
    assert re.search(r"a\.yaml:1: .* also declared at .*b\.yaml:1", errors["a.yaml"])
    assert re.search(r"b\.yaml:1: .* also declared at .*a\.yaml:1", errors["b.yaml"])
