import json
import re
import signal
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from airflow_provider_flinkcdc.cli import fleet, markdown, views
from airflow_provider_flinkcdc.cli.answer import Answer
from airflow_provider_flinkcdc.model.describe import printable
from airflow_provider_flinkcdc.model.results import Alert, Drift, Plan, Problem, Status
from tests.support.clusters import fake_in_ci

ORDERS = "SELECT * FROM orders ORDER BY id"
OWN_HTML = ["<details><summary>Target tables to create or alter</summary>\n", "</details>\n"]


def rendered(text):
    """The tokens of a document, and those within its lines."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    return [each for token in tokens for each in token.children or [token]]


def contents(tokens, *types):
    return [token.content for token in tokens if token.type in types]


@fake_in_ci
def test_a_fleet_is_planned_deployed_past_its_failures_and_shown_worst_first(
    shop, source, target, live_jobs, closed_port
):
    target.run("DROP TABLE orders")
    shop.connect(down=f"mysql://user:hunter2@127.0.0.1:{closed_port}/shop")
    shop.declare("tables: []", file="all/a.yaml")
    shop.declare(file="all/b.yaml", name="down", source="down")
    shop.declare("tables: ['```@all <b>']", file="all/c.yaml", name="refused")
    shop.declare(file="all/d.yaml")

    plan = rendered(shop("plan", "all", "--markdown", code=2).stdout)
    assert "Flink CDC plan: 3 cannot be deployed, 1 to change" in contents(plan, "text")
    assert contents(plan, "code_inline")[:4] == ["all/a.yaml", "down", "refused", shop.name]
    bad, down, refused, changes, ddl = contents(plan, "fence")
    assert "`tables` must not be empty" in bad
    assert "connection down" in down
    assert "```@all <b>" in refused
    assert "Copy orders" in changes
    assert ddl.startswith("CREATE TABLE")

    summary = shop("deploy", "all", code=2).stdout.partition("4 pipelines: 2 invalid, 1 failed, 1 ok\n")[2]
    assert re.findall(r"(?m)^(\S+) +(invalid|failed)", summary) == [
        ("all/a.yaml", "invalid"),
        ("refused", "invalid"),
        ("down", "failed"),
    ]
    shop("wait", "all/d.yaml")
    assert target.rows(ORDERS) == source.rows(ORDERS)
    assert len(live_jobs()) == 1

    tally, _, _, *rows = shop("status", "all", code=2).stdout.splitlines()
    assert tally == "4 pipelines: 1 error, 2 not deployed, 1 streaming"
    assert [row.split()[0] for row in rows] == ["all/a.yaml", "down", "refused", shop.name]
    assert re.fullmatch(r"\S+ +streaming +[\d.]+ s +\d+ s ago", rows[-1])


def test_a_wrong_target_comes_before_a_slow_one_and_a_dead_job_before_both():
    def answer(name, phase="streaming", wanted="running", **rest):
        status = Status(pipeline=name, phase=phase, wanted=wanted, job_id=None, job_state=None, **rest)
        return Answer({"pipeline": name}, result=status)

    spoiled = Drift(table="t", kind="changed", message="[/red] has changed.", spoils_target=True)
    worst_first = [
        Answer({"pipeline": "z", "error": "No answer."}, exit_code=1),
        answer("y", "dead"),
        answer("x", "failing"),
        answer("v", last_verdict="fail"),
        answer("w", drift=(spoiled,)),
        answer("u", "behind"),
        answer("t", "stopped", "stopped", last_verdict="fail"),
        answer("s", lag_seconds=2.5),
        answer("a", lag_seconds=0.1),
        answer("b", lag_seconds=0.4),
    ]

    *_, table = fleet.statuses(worst_first[::-1])

    assert [cell.plain for cell in table.columns[0].cells] == [each.subject for each in worst_first]
    assert [cell.plain for cell in table.columns[-1].cells][3:5] == ["The last check failed.", spoiled.message]


def test_an_alert_is_shown_and_puts_its_pipeline_first():
    since = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    alert = Alert(pipeline="b", kind="lag", state="firing", message="It is [b]late.", started_at=since)
    calm = Status(pipeline="a", phase="streaming", wanted="running", job_id=None, job_state=None)
    alerted = calm.but(pipeline="b", alerts=(alert,))

    _, one = views.status(alerted)
    *_, both = fleet.statuses([Answer({"pipeline": each.pipeline}, result=each) for each in (calm, alerted)])

    assert next(one.columns[1].cells).plain == "lag, since 2026-01-02 03:04:05 UTC: It is [b]late."
    assert [cell.plain for cell in both.columns[-1].cells] == ["Alerts: lag.", ""]


def test_statuses_are_asked_side_by_side_and_an_interrupt_accounts_for_every_pipeline(flinkcdc, silent_server):
    flinkcdc.connect(flinkcdc_ledger=f"mysql://user@127.0.0.1:{silent_server.getsockname()[1]}/ledger")
    for name in "abcd":
        flinkcdc.declare(file=f"all/{name}.yaml", name=name)
    process = flinkcdc.start("status", "all", "--json")

    with silent_server.accept()[0] as first:
        # An error packet in place of MySQL's greeting: access denied.
        first.sendall(b"\x05\x00\x00\x00\xff\x15\x04no")
    with silent_server.accept()[0], silent_server.accept()[0], silent_server.accept()[0]:
        process.send_signal(signal.SIGTERM)
        answers = json.loads(flinkcdc.finish(process, code=1).stdout)

    assert [answer["pipeline"] for answer in answers] == list("abcd")
    assert [answer["error"].startswith("Interrupted") for answer in answers] == [False, True, True, True]


@given(
    st.lists(st.sampled_from([*"`|\\*_[]()<>&#@!~- \n\r\x00é", "```", "</details>", "www.a.b"]), min_size=1).map(
        "".join
    )
)
@example("x\n```\n# heading\n\n</details><img src=x> @all")
@example("a\\|b`")
def test_users_text_is_only_ever_code_in_markdown(text):
    text = f"¤{text}¤"
    problem = Problem(message=text, fix=text, warning=True)
    plan = Plan(pipeline="shop", action="start", changes=(text,), problems=(problem,), ddl=(text,), hash="abc")
    bad_file = Answer({"pipeline": None, "file": text, "error": text}, exit_code=2)

    tokens = rendered(markdown.plans([Answer({"pipeline": "shop"}, result=plan), bad_file]))

    assert {token.type for token in tokens if "¤" in token.content} == {"code_inline", "fence"}
    assert contents(tokens, "code_inline") == [printable(text), "shop", "abc", printable(text), "shop"]
    assert contents(tokens, "html_block", "html_inline") == OWN_HTML
    assert [token.type for token in tokens].count("td_open") == 6


@pytest.mark.parametrize("pipelines", [40, 3000])
def test_a_long_plan_fits_a_comment_and_keeps_its_problems(pipelines):
    long = Plan(pipeline="long", action="start", changes=("Copy é.",), ddl=("é" * 2000,), hash="abc")
    refused = long.but(action="refuse", problems=(Problem(message="It has no key.", fix="Add one."),))
    answers = [Answer({"pipeline": "long"}, result=long)] * pipelines + [Answer({"pipeline": "no"}, [], 1, refused)]

    text = markdown.plans(answers)

    assert len(text.encode()) <= markdown.MAX_BYTES
    assert "It has no key." in text
    assert text.endswith("prints it all.\n")
    assert text.count("<details>") == text.count("</details>")
