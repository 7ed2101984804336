from airflow_provider_flinkcdc.model.describe import describe_check
from airflow_provider_flinkcdc.model.verdicts import CheckResult, Difference, TableVerdict


def describe(**fields):
    table = TableVerdict(**{"table": "orders", "verdict": "fail", "summary": "3 rows differ.", **fields})
    return describe_check(CheckResult(pipeline="shop", verdict="fail", mode="full", basis="No stream.", tables=[table]))


def test_a_failure_lists_counts_causes_keys_and_notes():
    text = describe(
        compared=12000,
        missing=1,
        different=2,
        by_column={"note": 1, "placed_at": 2},
        causes=["placed_at is 8 h ahead."],
        examples=[
            Difference(key=("7", "a"), kind="missing"),
            Difference(key=("9", "b"), kind="different", columns=["note"]),
        ],
        notes=["cost was not compared."],
    )

    assert text.splitlines() == [
        "shop: fail (full check)",
        "",
        "table   verdict  compared  missing  extra  different  unsettled",
        "orders  fail       12,000        1      0          2          0",
        "",
        "orders: 3 rows differ.",
        "  likely cause: placed_at is 8 h ahead.",
        "  by column: placed_at (2), note (1)",
        "  missing: key (7, a)",
        "  different: key (9, b) in note",
        "  not listed: 1 more",
        "  note: cost was not compared.",
        "",
        "No stream.",
    ]


def test_cells_cannot_start_a_line_or_an_escape_sequence():
    text = describe(examples=[Difference(key=("a\nb",), kind="different", values={"note": ("\x1b[2J\u202e", None)})])

    assert r"  different: key (a\nb): note: source '\x1b[2J\u202e', target NULL" in text.splitlines()
