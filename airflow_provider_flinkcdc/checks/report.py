"""Writes a check as Great Expectations Data Docs that need no network and run no script."""

from __future__ import annotations

import html
import json
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.render.renderer.page_renderer import ValidationResultsPageRenderer
from great_expectations.render.view.view import DefaultJinjaPageView

from airflow_provider_flinkcdc.model import describe
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.verdicts import CheckResult, TableVerdict

_TEMPLATES = Path(__file__).with_name("report_templates")


def write_report(
    result: CheckResult, records: Sequence[Sequence[ExpectationValidationResult]], report_dir: str, show_values: bool
) -> Path:
    """Writes a new folder under `report_dir`, and returns its index page. `records` has a list for each table."""
    now = datetime.now(UTC)
    run = f"{result.pipeline}-{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
    view = DefaultJinjaPageView(custom_views_directory=_TEMPLATES)
    common = {"headline": _shield(describe.headline(result)), "checked_at": f"{now:%Y-%m-%d %H:%M:%S} UTC"}
    files, rows = {}, []
    for number, (table, results) in enumerate(zip(result.tables, records, strict=True), start=1):
        stem = f"validations/{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', table.table)[:60]}"
        meta = {"run_id": {"run_name": run, "run_time": now.isoformat()}}
        suite = _suite(f"{result.pipeline}.{table.table}", results, meta)
        files[f"{stem}.json"] = json.dumps(suite.to_json_dict(), indent=2)  # type: ignore[no-untyped-call]
        document = ValidationResultsPageRenderer().render(_suite("table", [*map(_shielded, results)], meta))
        files[f"{stem}.html"] = view.render(  # type: ignore[no-untyped-call]
            document,
            template="flinkcdc_table.j2",
            name=_shield(table.table),
            verdict=table.verdict,
            statistics=suite.statistics,
            findings=[(label, _shield(text)) for label, text in _findings(table, show_values)],
            **common,
        )
        rows.append((f"{stem}.html", table.verdict, [*map(_shield, describe.count_row(table))], _shield(table.summary)))
    files["index.html"] = view.env.get_template("flinkcdc_index.j2").render(
        verdict=result.verdict,
        counts=describe.COUNTS,
        rows=rows,
        basis=_shield(result.basis),
        masked=not show_values,
        **common,
    )
    try:
        folder = Path(report_dir).expanduser().absolute() / run
        (folder / "validations").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(_unshield(text), encoding="utf-8")
    except OSError as error:
        raise FlinkCdcError(
            f"The check's verdict is `{result.verdict}`, but its report cannot be written under {report_dir}:"
            f" {error.strerror}. Choose another folder."
        ) from None
    return folder / "index.html"


def _suite(name: str, results: Sequence[ExpectationValidationResult], meta: Any) -> ExpectationSuiteValidationResult:
    met = sum(bool(result.success) for result in results)
    return ExpectationSuiteValidationResult(
        success=met == len(results),
        results=list(results),
        suite_name=name,
        statistics={
            "evaluated_expectations": len(results),
            "successful_expectations": met,
            "unsuccessful_expectations": len(results) - met,
            "success_percent": 100 * met / len(results),
        },
        meta={"great_expectations_version": version("great_expectations"), **meta},
    )


def _findings(table: TableVerdict, show_values: bool) -> list[tuple[str, str]]:
    examples = table.examples if show_values else [each.model_copy(update={"values": None}) for each in table.examples]
    return describe.findings(table.model_copy(update={"examples": examples, "expectations": ()}))


def _shielded(record: Any) -> ExpectationValidationResult:
    """The record with all its text shielded, for the page only.

    The renderer validates arguments again, which shielded ones would fail. So a plain type stands in, and the
    description carries the real expectation.
    """
    column = record.expectation_config.kwargs.get("column")
    configuration = ExpectationConfiguration(
        type="expect_column_values_to_be_unique" if column else "expect_table_row_count_to_equal",
        kwargs={"column": _shield(column)} if column else {"value": 0},
        description=_shield(record.expectation_config.description),
    )
    facts = {name: _shield(fact) if isinstance(fact, str) else fact for name, fact in record.result.items()}
    facts["partial_unexpected_list"] = [*map(_shield, facts.get("partial_unexpected_list", ()))]
    if not {"unexpected_count", "unexpected_percent", "element_count"} <= set(facts):
        facts["unexpected_count"] = 0  # The renderer wants all three or none.
    return ExpectationValidationResult(success=record.success, expectation_config=configuration, result=facts)


def _shield(text: str) -> str:
    """Great Expectations writes most text into its pages unescaped, expands `$name` in it, and escapes the rest again.

    So all but letters, digits and spaces cross its renderers as numbers between two private-use characters.
    """
    return re.sub(r"[^A-Za-z0-9 ]", lambda found: f"\ue000{ord(found[0])}\ue001", describe.printable(text))


def _unshield(page: str) -> str:
    return re.sub("\ue000([0-9]+)\ue001", lambda found: html.escape(chr(int(found[1]))), page)
