import pytest

from airflow_provider_flinkcdc.model.loading import load_pipelines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chek", "shop.yaml"], "Did you mean `check`?"),
        (["check"], "FILE_OR_FOLDER"),
        (["check", "shop.yaml", "--tabel", "orders"], "Did you mean `--table`?"),
        (["check", "shop.yaml", "--sample", "5", "--full"], "Give one of them"),
        (["check", "shop.yaml", "--sample", "0"], "--sample: must be a whole number from 1"),
        (["check", "shop.yaml", "--confidence", "95"], "--confidence: must be between 0 and 1"),
        (["wait", "shop.yaml", "--timeout", "nan"], "--timeout: must be a number of seconds"),
        (["backfill", "shop.yaml", "--where", ""], "--where: must not be empty"),
        (["backfill", "shop.yaml", "--where", "id < 5", "--where", "id > 2"], "--where is given twice"),
        (["backfill", "shop.yaml", "--where", "id", "=", "5"], "put quotes around SQL"),
        (["backfill", "shop.yaml", "--where", "id < 5; SELECT 1"], "one SQL expression"),
        (["deploy", ".", "--expect", "abc"], "needs a file, not a folder"),
        (["adopt", ".", "--job-id", "a" * 32], "needs a file, not a folder"),
        (["adopt", "shop.yaml", "--job-id", "../jobs"], "32 hexadecimal digits"),
        (["init", "new.yaml", "--source", "shop_db"], "--target, --flink"),
        (["jars", "shop.yaml", "--repository", "http://127.0.0.1"], "needs --fetch"),
        (["jars", "shop.yaml", "--fetch", "lib", "--repository", "maven"], "must be an http or https URL"),
        (["plan", "shop.yaml", "--markdown"], "Give one of them"),
        (["status", "shop.yml"], "Did you mean `shop.yaml`?"),
    ],
)
def test_bad_usage_exits_2_and_is_json_too(flinkcdc, arguments, message):
    flinkcdc.connect(shop_db="mysql://nobody@127.0.0.1:1/shop")

    answer = flinkcdc.json(*arguments, code=2)

    assert message in answer["error"]
    assert answer["version"] == 1
    assert "pipeline" in answer


def test_a_wrong_key_gets_its_file_its_line_and_the_nearest_key(flinkcdc):
    flinkcdc.declare("tables: [orders]\nparalelism: 2")

    done = flinkcdc("deploy", "shop.yaml", code=2)

    assert done.stdout == ""
    assert done.stderr == "shop.yaml:6: `paralelism` is not a known key. Did you mean `parallelism`?\n"


def test_a_choice_may_be_in_any_case_and_a_name_keeps_its_own(flinkcdc):
    flinkcdc.declare("kind: Mirror\non_new_column: ADD\ntables: [Items, {name: Orders, format: JSON}]")

    (pipeline,) = load_pipelines(flinkcdc.folder / "shop.yaml")

    assert (pipeline.kind, pipeline.on_new_column) == ("mirror", "add")
    assert [(table.name, table.format) for table in pipeline.tables] == [("Items", None), ("Orders", "json")]


def test_markup_and_escapes_in_a_file_are_printed_as_text(flinkcdc):
    flinkcdc.declare('tables: [orders]\n"[/bold]:smile:\\e[2J": 1')

    assert r"`[/bold]:smile:\x1b[2J` is not a known key" in flinkcdc("validate", "shop.yaml", code=2).stderr


def test_a_folder_goes_on_past_a_bad_file_and_exits_2(flinkcdc):
    flinkcdc.declare("tables: []", file="all/a.yaml", name="a")
    flinkcdc.declare(file="all/b.YML", name="b")

    bad, good = flinkcdc.json("validate", "all", code=2)

    assert (bad["file"], bad["error"]) == ("all/a.yaml", "all/a.yaml:5: `tables` must not be empty.")
    assert good == {"version": 1, "pipeline": "b", "valid": True, "tables": ["orders"]}


def test_a_misspelled_expectation_is_refused_with_its_line_before_anything_connects(flinkcdc):
    flinkcdc.declare("tables:\n- name: orders\n  check:\n    expectations:\n    - type: expect_colum_to_exist")

    error = flinkcdc.json("check", "shop.yaml", code=2)["error"]

    assert error.startswith("shop.yaml:9: ")
    assert error.endswith("Did you mean `expect_column_to_exist`?")


@pytest.mark.parametrize("arguments", [["--help"], ["check", "--help"], ["validate", "shop.yaml"]])
def test_help_and_validate_import_neither_airflow_nor_sqlalchemy(flinkcdc, arguments):
    flinkcdc.env["PYTHONPROFILEIMPORTTIME"], flinkcdc.forks = "1", False

    done = flinkcdc(*arguments)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout
    assert "argparse" in imported
    assert not imported & {"airflow", "sqlalchemy", "great_expectations"}


def test_status_does_not_import_airflow_for_connections_in_variables(flinkcdc):
    flinkcdc.env["PYTHONPROFILEIMPORTTIME"], flinkcdc.forks = "1", False

    done = flinkcdc("status", "shop.yaml")

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & {"airflow", "great_expectations", "pandas", "scipy"}


def test_a_reader_that_leaves_early_changes_nothing(flinkcdc):
    process = flinkcdc.start("validate", "shop.yaml")
    process.stdout.close()

    assert flinkcdc.finish(process, code=0).stderr == ""
