import logging
import socket
from datetime import date, datetime, timedelta
from decimal import Decimal

import great_expectations.expectations as gxe
import pytest
from great_expectations.expectations.row_conditions import Column

from airflow_provider_flinkcdc import Comparison
from airflow_provider_flinkcdc.checks.expectations import validate
from airflow_provider_flinkcdc.checks.settled_rows import SettledRows
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.verdicts import CheckResult, TableVerdict

BETWEEN = "expect_column_values_to_be_between"
IN_SET = "expect_column_values_to_be_in_set"
UNIQUE = "expect_column_values_to_be_unique"
NOT_NULL = "expect_column_values_to_not_be_null"
WIDE = Decimal("0.100000000000000000000000000001")


def run(cells, *expectations, verdict="pass", show_values=False, report_dir=None):
    table = TableVerdict(table="orders", verdict=verdict, summary="As compared.")
    result = CheckResult(pipeline="shop", verdict=verdict, mode="sample", basis="No stream.", tables=[table])
    samples = {} if cells is None else {"orders": SettledRows(("amount",), [(cell,) for cell in cells])}
    declared = {"orders": Comparison(expectations=expectations).expectations}
    return validate(result, samples, declared, report_dir=report_dir, show_values=show_values)


def on_amount(type_, **arguments):
    return {"type": type_, "column": "amount", **arguments}


@pytest.mark.parametrize(
    ("expectation", "good", "bad"),
    [
        (on_amount(BETWEEN, min_value=0.1, max_value=0.3), [Decimal("0.10"), Decimal("0.30"), None], Decimal("0.31")),
        (on_amount(BETWEEN, min_value=0.1), [Decimal("0.1"), WIDE], Decimal("0.099999999999999999999999999999")),
        (on_amount(IN_SET, value_set=[0.1, Decimal("19.99")]), [Decimal("0.10"), Decimal("19.99")], Decimal("20")),
        (on_amount(IN_SET, value_set=[0.1, WIDE]), [Decimal("0.1"), WIDE], WIDE + Decimal("1e-20")),
        (on_amount(UNIQUE), [WIDE, Decimal("0.1")], WIDE),
        (on_amount("expect_column_mean_to_be_between", max_value=2), [Decimal("1.5"), Decimal("2.5")], Decimal(9)),
        (on_amount("expect_column_sum_to_be_between", max_value=2), [WIDE, None], Decimal(9)),
        (on_amount(UNIQUE), [2**53, 2**53 + 1, None], 2**53),
        (on_amount(UNIQUE), [2**64 - 1, 2**64 - 2, None], 2**64 - 1),
        (on_amount(BETWEEN, min_value=1, max_value=5), [1, None, 5], 6),
        (on_amount(IN_SET, value_set=[1, 2]), [1, None, 2], 3),
        (on_amount("expect_column_values_to_match_regex", regex=r"^\d$"), [1, None], 10),
        (on_amount("expect_column_max_to_be_between", max_value=5), [5, None], 6),
        (on_amount(NOT_NULL), [1, 2], None),
        (on_amount(NOT_NULL), ["", "a"], None),
        (on_amount(BETWEEN, min_value="2024-01-01"), [date(2024, 1, 1), date(9999, 12, 31), None], date(2, 1, 1)),
        (on_amount(BETWEEN, max_value=date(2024, 1, 1)), [datetime(2024, 1, 1)], datetime(2024, 1, 1, 0, 0, 0, 1)),
        (
            on_amount(BETWEEN, max_value="2024-01-01T12:00:00+02:00"),
            [datetime(2024, 1, 1, 10)],
            datetime(2024, 1, 1, 11),
        ),
        (on_amount(IN_SET, value_set=["2024-01-01"]), [date(2024, 1, 1), None], date(2024, 1, 2)),
        (on_amount("expect_column_min_to_be_between", min_value="2024-01-01"), [date(2024, 1, 1)], date(2023, 1, 1)),
        (on_amount(BETWEEN, min_value=8 * 3600, max_value=17 * 3600), [timedelta(hours=8)], timedelta(hours=18)),
        (on_amount(IN_SET, value_set=["no", 1, True]), ["no", "1", "true", None], "No"),
        (on_amount("expect_column_value_lengths_to_be_between", max_value=2), ["ab", None], "abc"),
        (gxe.ExpectColumnValuesToBeBetween(column="amount", max_value=5, mostly=0.5), [1, 9], 9),
        (on_amount(IN_SET, value_set=["08:00:00"]), [timedelta(hours=8)], timedelta(hours=18)),
        (gxe.ExpectColumnValuesToBeUnique(column="amount", row_condition=Column("amount") > 5), [1, 1, 9], 9),
        ({"type": "expect_table_row_count_to_equal", "kwargs": {"value": 1}}, [1], 2),
    ],
)
def test_an_expectation_tells_good_cells_from_a_bad_one(expectation, good, bad):
    passed, failed = run(good, expectation, show_values=True), run([*good, bad], expectation, show_values=True)

    assert passed.verdict == "pass", passed.tables[0].expectations
    assert (failed.verdict, failed.tables[0].verdict) == ("fail", "fail")
    assert "could not run" not in failed.tables[0].expectations[0].message


def test_outcomes_keep_their_order_and_say_what_was_found():
    (table,) = run([1, 7, None], on_amount(UNIQUE), on_amount(BETWEEN, max_value=5)).tables

    assert [(each.type, each.column, each.success) for each in table.expectations] == [
        (UNIQUE, "amount", True),
        (BETWEEN, "amount", False),
    ]
    assert "less than or equal to 5" in table.expectations[1].message
    assert "1 of 3 sampled rows" in table.expectations[1].message
    assert table.summary.startswith("1 of 2 expectations failed.")


@pytest.mark.parametrize("verdict", ["fail", "inconclusive"])
def test_met_expectations_do_not_improve_a_verdict(verdict):
    assert run([1], on_amount(NOT_NULL), verdict=verdict).verdict == verdict


def test_expectations_that_could_not_be_given_rows_are_not_a_pass():
    assert run(None, on_amount(NOT_NULL)).verdict == "inconclusive"


def test_an_empty_table_fails_an_expectation_of_rows():
    assert run([], {"type": "expect_table_row_count_to_be_between", "min_value": 1}).verdict == "fail"
    assert run([], on_amount(NOT_NULL)).verdict == "pass"


def test_a_misspelled_column_fails_the_table_and_offers_the_right_one():
    result = run([1], {"type": NOT_NULL, "column": "amuont"})

    assert result.verdict == "fail"
    assert "Did you mean `amount`?" in result.tables[0].expectations[0].message


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (on_amount("expect_column_values_to_not_be_nul"), f"Did you mean `{NOT_NULL}`?"),
        (on_amount(BETWEEN, min_valeu=1), "no argument `min_valeu`. Did you mean `min_value`?"),
        ({"type": NOT_NULL}, "argument `column`: field required"),
        (on_amount(NOT_NULL, mostly=95), "argument `mostly`"),
        (on_amount(BETWEEN), "min_value and max_value"),
        ({"type": "unexpected_rows_expectation", "unexpected_rows_query": "SELECT 1"}, "only inside a database"),
    ],
)
def test_a_wrong_expectation_is_a_declaration_error(expectation, message):
    with pytest.raises(DeclarationError) as caught:
        run([1], expectation)

    assert "table orders" in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("cell", "expectation"),
    [
        ("card-4111", on_amount(IN_SET, value_set=["a"])),
        ("card-4111", on_amount("expect_column_distinct_values_to_be_in_set", value_set=["a"])),
        ("card-4111", on_amount("expect_column_most_common_value_to_be_in_set", value_set=["a"])),
        ("card-4111", on_amount("expect_column_mean_to_be_between", max_value=1)),
        (987654111, on_amount("expect_column_max_to_be_between", max_value=1)),
    ],
)
def test_values_appear_only_when_asked_for(cell, expectation, tmp_path, caplog, capfd):
    def everything(folder, show_values):
        result = run([cell], expectation, show_values=show_values, report_dir=str(tmp_path / folder))
        assert result.verdict == "fail"
        pages = "".join(file.read_text() for file in (tmp_path / folder).rglob("*.*"))
        return result.tables[0].model_dump_json(), pages.replace(",", "")

    with caplog.at_level(logging.DEBUG):
        masked = everything("masked", show_values=False)

    assert all(str(cell) not in text for text in (*masked, caplog.text, *capfd.readouterr()))
    assert all(str(cell) in text for text in everything("shown", show_values=True))


def test_nothing_touches_the_network_or_the_terminal(monkeypatch, tmp_path, capfd):
    attempts = []
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "true")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))

    assert run([1], on_amount(NOT_NULL), report_dir=str(tmp_path)).verdict == "pass"
    assert attempts == []
    assert capfd.readouterr() == ("", "")
