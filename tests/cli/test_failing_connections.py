import json
import signal
from dataclasses import replace

import pytest

from tests.support.clusters import fake_in_ci


def mysql_at(port):
    return f"mysql://user:hunter2@127.0.0.1:{port}/shop"


def test_a_missing_ledger_is_explained_and_airflows_logs_stay_off_stdout(flinkcdc):
    del flinkcdc.env["AIRFLOW_CONN_FLINKCDC_LEDGER"]
    flinkcdc.env["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "DEBUG"

    done = flinkcdc.start("status", "shop.yaml", "--json")
    stdout, stderr = done.communicate(timeout=120)

    assert done.returncode == 2
    assert "Connection flinkcdc_ledger is not defined" in json.loads(stdout)["error"]
    assert "debug" in stderr.lower()


def test_a_closed_port_names_the_connection(shop, closed_port):
    shop.connect(flinkcdc_ledger=mysql_at(closed_port))

    done = shop("history", "shop.yaml", code=1)

    assert f"connection flinkcdc_ledger (127.0.0.1:{closed_port})" in done.stderr
    assert "hunter2" not in done.stderr


def test_an_unreachable_cluster_is_named_by_plan_and_by_deploy(shop, closed_port):
    shop.connect(cluster=f"flinkcdc://127.0.0.1:{closed_port}?gateway_url=http%3A%2F%2F127.0.0.1:{closed_port}")

    for verb in ("plan", "deploy"):
        done = shop(verb, "shop.yaml", code=1)
        assert f"connection cluster (http://127.0.0.1:{closed_port})" in done.stdout + done.stderr


@pytest.mark.parametrize("verb", ["plan", "deploy", "check"])
@fake_in_ci
def test_a_wrong_password_names_the_connection_and_is_not_repeated(shop, source, cluster, verb):
    shop.connect(shop_db=replace(source, password="hunter2';--").airflow_json, cluster=cluster.airflow_json)

    done = shop(verb, "shop.yaml", "--json", code=1)

    assert "connection shop_db" in done.stdout
    assert "Access denied" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_a_silent_server_is_given_up_on_at_the_timeout(flinkcdc, silent_server):
    flinkcdc.connect(flinkcdc_ledger=mysql_at(silent_server.getsockname()[1]))

    assert "No answer within 1 s" in flinkcdc.json("status", "shop.yaml", "--timeout", "1", code=1)["error"]


@pytest.mark.parametrize(
    ("interrupt", "verb", "state"),
    [
        (signal.SIGINT, "history", "Nothing was changed."),
        (signal.SIGTERM, "history", "Nothing was changed."),
        (signal.SIGTERM, "wait", "The stream was left as it is."),
        (signal.SIGTERM, "check", "The stream was left as it is."),
    ],
)
def test_an_interrupt_ends_with_a_message_and_valid_json(flinkcdc, silent_server, interrupt, verb, state):
    flinkcdc.connect(flinkcdc_ledger=mysql_at(silent_server.getsockname()[1]))
    # A test run that a shell put in the background would pass on "ignore SIGINT".
    process = flinkcdc.start(
        verb, "shop.yaml", "--json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )

    with silent_server.accept()[0]:
        process.send_signal(interrupt)
        done = flinkcdc.finish(process, code=1)

    assert json.loads(done.stdout) == {
        "version": 1,
        "pipeline": flinkcdc.name,
        "error": f"Interrupted. {state}",
    }


def test_a_folder_goes_on_past_a_pipeline_whose_server_is_down(shop, closed_port):
    shop.connect(down=mysql_at(closed_port))
    shop.declare(file="all/a.yaml", name="a", source="down")
    shop.declare(file="all/b.yaml", name="b")

    failed, passed = shop.json("check", "all", code=1)

    assert (failed["pipeline"], passed["pipeline"], passed["verdict"]) == ("a", "b", "pass")
    assert "connection down" in failed["error"]
