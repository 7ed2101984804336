import json
from pathlib import Path

import pytest
from great_expectations.core.expectation_validation_result import ExpectationSuiteValidationResultSchema
from playwright.sync_api import sync_playwright

from airflow_provider_flinkcdc import FlinkCdcError
from airflow_provider_flinkcdc.checks.expectations import validate
from airflow_provider_flinkcdc.checks.settled_rows import SettledRows
from airflow_provider_flinkcdc.model.verdicts import CheckResult, Difference, TableVerdict
from sandbox.browser import installed_chromium

MARKUP = "<img src=x><b id=made>\"'&amp; $column $$ ${x} {{ 7*7 }} {% raw %} [a](b) *c* \\1 é\ue00060\ue001"


def report(folder, name="orders", text="secret-cell", column="note", *, show_values=False):
    example = Difference(key=("17", name), kind="different", columns=(column,), values={column: (text, None)})
    tables = [
        TableVerdict(
            table=name,
            verdict="fail",
            compared=3000,
            different=1,
            summary="1 of 3,000 rows differs.",
            by_column={column: 1},
            causes=[f"{column}: NULL in place of a value."],
            examples=[example],
        ),
        TableVerdict(table="products", verdict="pass", compared=12, summary="No difference found."),
        TableVerdict(table="../stock", verdict="inconclusive", summary="The stream is stopped."),
    ]
    result = CheckResult(pipeline="shop", verdict="fail", mode="sample", seed=7, basis="It caught up.", tables=tables)
    expectations = [
        {"type": "expect_column_values_to_be_in_set", "column": column, "value_set": [f"not {name}"]},
        {"type": "expect_column_distinct_values_to_be_in_set", "column": column, "value_set": ["a"]},
        {"type": "expect_column_values_to_not_be_null", "column": column},
    ]
    samples = {name: SettledRows((column,), [(text,)])}
    return Path(validate(result, samples, {name: expectations}, report_dir=str(folder), show_values=show_values).report)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed_chromium())


@pytest.fixture
def page(browser):
    """A page that may ask for nothing but the report's own files, and may log no error."""
    context = browser.new_context(offline=True)
    page, faults = context.new_page(), []
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    yield page
    context.close()
    assert faults == []


def test_a_reader_goes_from_the_index_to_a_diagnosis_and_back_with_no_network(page, tmp_path):
    page.goto(report(tmp_path).as_uri())

    assert page.inner_text("h1") == "shop: fail (sampled check, seed 7)"
    assert page.locator("tbody td:nth-child(2)").all_inner_texts() == ["fail", "pass", "inconclusive"]

    page.get_by_role("link", name="orders").click()
    for text in ("1 of 3,000 rows differs.", "key (17, orders) in note", "NULL in place", "values must never be null"):
        assert text in page.inner_text("main")
    assert (page.locator(".fa-times:visible").count(), page.locator(".fa-check-circle:visible").count()) == (3, 1)

    page.get_by_role("link", name="shop: fail").click()
    assert page.url.endswith("/index.html")


def test_markup_in_names_keys_and_cells_is_shown_as_text(page, tmp_path):
    name, cell, column = (f"{kind} {MARKUP}" for kind in ("table", "cell", "column"))
    page.goto(report(tmp_path, name, cell, column, show_values=True).as_uri())
    assert page.locator("img, b, script").count() == 0

    page.get_by_role("link", name=name).click()

    assert page.locator("img, b, script").count() == 0
    assert page.title() == f"{name}: fail"
    assert page.locator("h5").all_inner_texts()[-1] == column
    assert page.locator(".table-bordered td").all_inner_texts()[0] == cell
    assert f"not {name}" in page.inner_text("main")
    assert f"key (17, {name}): {column}: source '{cell}', target NULL" in page.inner_text("main")


def test_each_comparison_is_a_validation_result_and_only_a_pass_is_a_success(tmp_path):
    files = sorted(report(tmp_path).parent.glob("validations/*.json"))
    suites = [ExpectationSuiteValidationResultSchema().load(json.loads(file.read_text())) for file in files]

    assert [(suite.suite_name, suite.success) for suite in suites] == [
        ("shop.orders", False),
        ("shop.products", True),
        ("shop.../stock", False),
    ]
    assert suites[0].results[0].result["details"]["different"] == 1


def test_no_file_holds_a_value_unless_asked(tmp_path, caplog):
    def holders(show_values):
        folder = report(tmp_path, show_values=show_values).parent
        return sorted(file.name for file in folder.rglob("*.*") if "secret-cell" in file.read_text())

    assert holders(show_values=False) == []
    assert holders(show_values=True) == ["1-orders.html", "1-orders.json"]
    assert len(list(tmp_path.iterdir())) == 2
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_folder_that_cannot_be_written_is_an_error_that_keeps_the_verdict(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(FlinkCdcError, match="verdict is `fail`, but its report cannot be written"):
        report(tmp_path / "file")
