"""Runs the user's expectations on a check's settled rows, and records the check as Great Expectations results.

Importing this module takes seconds, so only a check that has expectations or wants a report does it.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from string import Template
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import (
    get_expectation_impl,
    get_renderer_impl,
    list_registered_expectation_implementations,
)

from airflow_provider_flinkcdc.checks.expectation_values import SampleFrame
from airflow_provider_flinkcdc.checks.report import write_report
from airflow_provider_flinkcdc.checks.settled_rows import SettledRows
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.verdicts import CheckResult, ExpectationOutcome, TableVerdict, worst

_COUNTS = ("element_count", "unexpected_count", "unexpected_percent", "missing_count")
# Any other observed value (a minimum, a mean, a set) is made of cells.
_OBSERVES_NO_CELL = re.compile(
    r"expect_table_|expect_column_(unique_value_count|proportion_of)_|.*_(of_type|type_list)$"
)
_NEEDS_A_DATABASE = re.compile(r"unexpected_rows_expectation|expect_query_|.*_other_table$|.*_like_pattern")
_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")
_MAX_VALUES_SHOWN = 10
_MAX_TEXT_SHOWN = 500


def validate(
    result: CheckResult,
    samples: Mapping[str, SettledRows],
    expectations: Mapping[str, Sequence[dict[str, Any]]],
    *,
    report_dir: str | None,
    show_values: bool,
) -> CheckResult:
    """`result` with each table's expectations run on its sample, and with a report if `report_dir` is given."""
    faults = [
        f"{result.pipeline}, table {table}: {fault}"
        for table, declared in expectations.items()
        for expectation in declared
        for fault in faults_in(expectation)
    ]
    if faults:
        raise DeclarationError("\n".join(faults))
    tables, records = [], []
    for table in result.tables:
        declared, sample = expectations.get(table.table, ()), samples.get(table.table)
        ran: list[ExpectationValidationResult] = []
        if not declared:
            judged = table
        elif sample is None or (not sample.rows and table.verdict != "pass"):
            judged = _not_run(table)
        else:
            ran = _run(sample, declared, show_values)
            judged = _judged(table, ran)
        tables.append(judged)
        records.append([_comparison_record(table), *ran])
    verdict = worst([result.verdict, *(table.verdict for table in tables)])
    result = result.model_copy(update={"tables": tuple(tables), "verdict": verdict})
    if report_dir is None:
        return result
    return result.model_copy(update={"report": str(write_report(result, records, report_dir, show_values))})


def faults_in(expectation: Mapping[str, Any]) -> list[str]:
    """All that is wrong with one declared expectation, as sentences."""
    name, arguments = _split(expectation)
    known = list_registered_expectation_implementations()
    if name not in known:
        return [f"Great Expectations has no `{name}`.{did_you_mean(name, known)}"]
    if _NEEDS_A_DATABASE.match(name):
        return [
            f"`{name}` runs only inside a database, and expectations run on a sample. Use a regex or a query check."
        ]
    implementation = get_expectation_impl(name)
    valid = implementation.__fields__
    if unknown := [argument for argument in arguments if argument not in valid]:
        return [f"`{name}` has no argument `{argument}`.{did_you_mean(argument, valid)}" for argument in unknown]
    try:
        implementation(**arguments)
    except Exception as error:  # Its validators raise errors of many kinds.
        details = error.errors() if hasattr(error, "errors") else [{"loc": ("__root__",), "msg": str(error)}]
        by_argument = {detail["loc"][0]: detail["msg"].rstrip(".") for detail in reversed(details)}
        return [
            f"`{name}`{'' if argument == '__root__' else f', argument `{argument}`'}: {message}."
            for argument, message in by_argument.items()
        ]
    return []


def _split(expectation: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    arguments = dict(expectation)
    return str(arguments.pop("type", "")), arguments


def _run(
    sample: SettledRows, declared: Sequence[dict[str, Any]], show_values: bool
) -> list[ExpectationValidationResult]:
    cells = SampleFrame(sample)
    records = []
    with _hushed():
        batch = _batch(cells)
        for name, arguments in map(_split, declared):
            columns = [arguments[key] for key in _COLUMN_ARGUMENTS if key in arguments]
            absent = [
                column for column in [*columns, *arguments.get("column_list", ())] if column not in sample.columns
            ]
            if absent and not name.startswith(("expect_column_to_exist", "expect_table_")):
                hint = did_you_mean(str(absent[0]), sample.columns)
                success, facts = False, _crash(f"the compared rows have no column `{absent[0]}`.{hint}")
            else:
                success, facts = _try(batch, name, cells.arguments(name, arguments), show_values)
            sentence = arguments.get("description") or _sentence(name, arguments)
            records.append(_record(name, arguments, sentence, success, facts))
    return records


def _batch(cells: SampleFrame) -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("flinkcdc").add_dataframe_asset("sample")
    return asset.add_batch_definition_whole_dataframe("settled").get_batch({"dataframe": cells.frame})


@contextmanager
def _hushed() -> Iterator[None]:
    """Its log lines and pandas' warnings quote cells."""
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _try(batch: Any, name: str, arguments: dict[str, Any], show_values: bool) -> tuple[bool, dict[str, Any]]:
    """Whether the expectation holds, and the facts that may be shown, picked out so that no other can leak."""
    try:
        outcome = batch.validate(get_expectation_impl(name)(**arguments), result_format="BASIC")
    except Exception as error:  # A crash is the expectation's failure, not the check's.
        crashes = [str(error)]
    else:
        info = outcome.exception_info or {}
        infos = [info] if "raised_exception" in info else info.values()
        crashes = [str(each["exception_message"]) for each in infos if each["raised_exception"]]
    if crashes:
        masked = "often the column's type does not suit it. The error is masked, since it may quote values"
        return False, _crash(crashes[0][:_MAX_TEXT_SHOWN] if show_values else masked)
    found = outcome.result or {}
    facts: dict[str, Any] = {count: _plain(found[count]) for count in _COUNTS if found.get(count) is not None}
    if found.get("observed_value") is not None:
        shown = show_values or _OBSERVES_NO_CELL.match(name)
        facts["observed_value"] = _plain(found["observed_value"]) if shown else "(masked)"
    if show_values and found.get("partial_unexpected_list"):
        facts["partial_unexpected_list"] = [
            str(_plain(cell)) for cell in found["partial_unexpected_list"][:_MAX_VALUES_SHOWN]
        ]
    return bool(outcome.success), facts


def _crash(reason: str) -> dict[str, Any]:
    return {"observed_value": f"could not run: {reason}", "crashed": True}


def _plain(value: Any) -> int | float | str:
    value = value.item() if hasattr(value, "item") and getattr(value, "ndim", 0) == 0 else value
    if pd.isna(value) is True:
        return "NULL"
    if isinstance(value, list | tuple):
        value = f"({', '.join(str(_plain(each)) for each in value)})"
    return value if isinstance(value, int | float) else str(value)[:_MAX_TEXT_SHOWN]


def _sentence(name: str, arguments: Mapping[str, Any]) -> str:
    """The expectation in Great Expectations' own words."""
    with suppress(Exception):  # Some are drawn as tables or charts, and a custom one may have no wording.
        _, render = get_renderer_impl(name, "renderer.prescriptive")  # type: ignore[misc]
        configuration = ExpectationConfiguration(type=name, kwargs=dict(arguments))
        blocks: Any = render(configuration=configuration, runtime_configuration={"include_column_name": True})
        (template,) = [block.string_template for block in blocks]
        if not {"kwargs", "formatted_json"} & set(template["params"]):
            return Template(template["template"]).substitute(template["params"])[:_MAX_TEXT_SHOWN]
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"[:_MAX_TEXT_SHOWN]


def _record(
    name: str, arguments: Mapping[str, Any], sentence: str, success: bool, facts: dict[str, Any]
) -> ExpectationValidationResult:
    configuration = ExpectationConfiguration(type=name, kwargs=dict(arguments), description=sentence)
    return ExpectationValidationResult(success=success, expectation_config=configuration, result=facts)


def _comparison_record(table: TableVerdict) -> ExpectationValidationResult:
    counts = table.model_dump(include={"verdict", "compared", "missing", "extra", "different", "unsettled", "bound"})
    facts = {"observed_value": f"{table.verdict}: {table.summary}", "details": counts}
    sentence = "The target's rows must equal the source's."
    return _record("expect_target_to_match_source", {}, sentence, table.verdict == "pass", facts)


def _not_run(table: TableVerdict) -> TableVerdict:
    note = "The expectations did not run: there were no settled rows for them."
    if table.verdict == "pass":
        return table.model_copy(update={"verdict": "inconclusive", "summary": f"{note} {table.summary}"})
    return table.model_copy(update={"notes": (*table.notes, note)})


def _judged(table: TableVerdict, records: Sequence[ExpectationValidationResult]) -> TableVerdict:
    outcomes = tuple(map(_outcome, records))
    failed = sum(not outcome.success for outcome in outcomes)
    if not failed:
        return table.model_copy(update={"expectations": outcomes})
    summary = f"{failed} of {len(outcomes)} expectations failed. The comparison: {table.summary}"
    return table.model_copy(update={"expectations": outcomes, "verdict": "fail", "summary": summary})


def _outcome(record: Any) -> ExpectationOutcome:
    facts, configuration = record.result, record.expectation_config
    found = []
    if "unexpected_count" in facts and "element_count" in facts:
        found.append(f"{facts['unexpected_count']:,} of {facts['element_count']:,} sampled rows are unexpected")
    elif facts.get("unexpected_count"):
        found.append(f"{facts['unexpected_count']:,} unexpected")
    if "observed_value" in facts:
        found.append(
            facts["observed_value"] if "crashed" in facts else f"observed in the sample: {facts['observed_value']}"
        )
    if "partial_unexpected_list" in facts:
        found.append(f"such as {', '.join(facts['partial_unexpected_list'])}")
    return ExpectationOutcome(
        type=configuration.type,
        column=configuration.kwargs.get("column"),
        success=record.success,
        message=f"{configuration.description} ({'; '.join(found)})" if found else configuration.description,
    )
