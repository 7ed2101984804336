"""Advice on the page, and the first line of a failure in a log."""

import re

import pytest

from airflow_provider_flinkcdc.model import advice
from airflow_provider_flinkcdc.model.describe import gist
from airflow_provider_flinkcdc.monitor.alerts import about_lag
from airflow_provider_flinkcdc.ui.prose import prose
from tests.shipping.test_runbook import messages

DAGS = ("deploy", "backfill", "check", "watch", "control")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (advice.RESYNC, "Press Resync, which starts"),
        (advice.backfill("--table 'a b' --allow-deletes 60"), "Press Backfill (Tables: a b, Allow deletes: 60), which"),
        ("Fix it, and run `flinkcdc reconcile`. Raise `--max-pause`.", "and press Reconcile. Raise Longest pause."),
        ("Run `flinkcdc check --full`. `--repair` rewrites.", "Press Check (Full comparison). Repair rewrites."),
        ("Run `flinkcdc backfill --table '<b>'`. `it's`", "(Tables: &lt;b&gt;). it&#39;s"),
    ],
)
def test_advice_names_buttons_and_fields(message, shown):
    assert shown in re.sub("<.*?>", "", prose(message, "shop", DAGS))


def test_a_button_chooses_the_tables_and_never_consents_to_a_delete():
    shown = prose(advice.backfill("--table a --allow-deletes 60"), "shop", DAGS)

    assert re.findall(r'href=".*?/pipelines(.*?)"', shown) == ["/shop/actions/backfill?tables=a"]


def test_a_command_stays_one_where_there_is_no_dag_for_it():
    assert prose(advice.RESYNC, "shop", ["deploy"]).startswith("Run <code>flinkcdc resync</code>")
    assert "flinkcdc wait" in prose(about_lag(60, 75)[1])


def test_every_command_that_a_message_advises_has_a_button_but_those_that_only_print():
    shown = "".join(prose(f"So. {text}", "shop", DAGS) for text in messages() if "`flinkcdc " in text)

    assert set(re.findall(r"<code>flinkcdc ([a-z]+)", shown)) <= {
        "plan",
        "status",
        "jars",
        "init",
        "handle",
        "validate",
    }


@pytest.mark.parametrize(
    ("message", "line"),
    [
        ("shop: refused, and nothing was changed.\n- `a` has no key. Add one.\n- More.", "`a` has no key."),
        ("shop: 0.5 of `a.b` is gone. Nothing was changed.", "shop: 0.5 of `a.b` is gone."),
        ("x" * 500, "x" * 137 + "..."),
    ],
)
def test_the_gist_of_a_failure_is_one_short_line(message, line):
    assert gist(message) == line
