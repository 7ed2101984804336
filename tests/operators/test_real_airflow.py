"""The example DAGs under a real scheduler and triggerer, and Airflow's UI in a real browser. Airflow starts once."""

import json
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from rich.console import Console

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.provider_info import get_provider_info
from sandbox import shop
from sandbox.airflow import Airflow
from sandbox.airflow_client import DagRun
from sandbox.demo import DAGS, add_connections
from sandbox.demo_story import Story
from tests.support.blocked_batch import batch_blocked
from tests.support.browser import chromium, new_context
from tests.support.stack import own_user, scratch_database
from tests.support.waiting import wait_until

PASSWORD = "kiwi7'; --mango9"
NAME = f"shop_{uuid.uuid4().hex[:8]}"


def live_jobs(flink_cluster):
    with closing(RestClient(ClusterAddress(conn_id="flink", rest_url=flink_cluster.rest_url))) as client:
        return [job.id for job in client.jobs() if job.name.startswith(NAME) and job.is_alive]


def cancel_jobs(flink_cluster):
    with closing(RestClient(ClusterAddress(conn_id="flink", rest_url=flink_cluster.rest_url))) as client:
        for job_id in live_jobs(flink_cluster):
            client.cancel(job_id)


@pytest.fixture(scope="module")
def stage(mysql_server, flink_cluster, tmp_path_factory):
    """The demo's stage, with a pipeline name of its own and an awkward password."""
    home = tmp_path_factory.mktemp("airflow")
    dags = shutil.copytree(DAGS, home / "dags")
    declaration = dags / "pipelines" / "shop.yaml"
    declaration.write_text(declaration.read_text().replace("name: shop", f"name: {NAME}"))
    # Airflow makes up a run that was due in the last five minutes, so this schedule gives one at once.
    factory = dags / "flinkcdc_pipelines.py"
    factory.write_text(factory.read_text().replace("(pipeline)", "(pipeline, check_schedule='*/5 * * * *')"))
    with ExitStack() as stack:
        source, target, ledger = (stack.enter_context(scratch_database(mysql_server)) for _ in range(3))
        login = stack.enter_context(own_user(source, PASSWORD))
        shop.seed(mysql_server, source.name)
        shoppers = stack.enter_context(shop.Shoppers(mysql_server, source.name))
        stack.callback(cancel_jobs, flink_cluster)
        env = {
            "AIRFLOW_CONN_FLINKCDC_LEDGER": login.airflow_json_for(ledger.name),
            # The files never change, and each parse is a new process.
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        }
        airflow = Airflow(home, dags, env=env)
        stack.callback(airflow.kill)
        airflow.start()
        add_connections(
            airflow,
            flink_realtime=flink_cluster.airflow_json,
            mysql_shop=login.airflow_json_for(source.name),
            mysql_warehouse=login.airflow_json_for(target.name),
        )
        airflow.client.wait_for_dag(f"flinkcdc_{NAME}_deploy")
        console = Console(markup=False, soft_wrap=True)
        yield Story(airflow, mysql_server, shoppers, console, NAME, source.name, target.name)


@pytest.fixture(scope="module")
def story(stage):
    stage.tell()
    return stage


@pytest.fixture
def page(stage):
    with chromium() as browser:
        looks = {"locale": "en-US", "viewport": {"width": 1400, "height": 1400}}
        yield new_context(browser, base_url=stage.airflow.url, **looks).new_page()


def link_of(client, run, task_id):
    return client.request("GET", f"{run.path}/taskInstances/{task_id}/links")["extra_links"]["Flink job"]


def deferred_backfill(story):
    """A run whose trigger waits for the batch job, and a function that gives its operation's last message."""
    client, ledger = story.airflow.client, json.loads(story.airflow.env["AIRFLOW_CONN_FLINKCDC_LEDGER"])["schema"]
    run = client.trigger(f"flinkcdc_{NAME}_backfill", {"tables": ["orders"], "where": "id <= 12"})
    wait_until(lambda: "deferred" in [task.state for task in client.task_instances(run)])
    wait_until(lambda: "Copying with batch job" in client.task_log(run, "backfill"))
    ((held_by,),) = shop.query(story.mysql, f"SELECT operation_id FROM {ledger}.flinkcdc_pipelines")
    ended = f"SELECT body FROM {ledger}.flinkcdc_operations WHERE id = {held_by} AND finished_at IS NOT NULL"
    return run, lambda: "".join(json.loads(body)["message"] for (body,) in shop.query(story.mysql, ended))


def test_the_demos_story_ends_with_one_job_and_its_long_tasks_deferred(story, flink_cluster):
    deploy, redeploy, _, failed_check, backfill, _ = story.runs
    client = story.airflow.client

    assert live_jobs(flink_cluster) == [backfill.results["backfill"]["job_id"]]
    for run, task_id in ((deploy, "deploy"), (redeploy, "deploy"), (backfill, "backfill")):
        assert "Trigger fired event" in client.task_log(run.dag_run, task_id)
    assert re.search(r"orders +fail +[\d,]+ +40 +5 +25", client.task_log(failed_check.dag_run, "check"))
    assert redeploy.results["deploy"]["job_id"] in link_of(client, failed_check.dag_run, "check")


@pytest.fixture(scope="module")
def refused(story):
    run = story.airflow.client.trigger(f"flinkcdc_{NAME}_backfill", {"tables": ["orders"], "where": "idd <= 300"})
    assert story.airflow.client.wait_for_run(run) == "failed"
    return run


def test_a_refusal_has_its_reason_first_in_the_log_and_no_traceback(story, refused):
    log = story.airflow.client.request("GET", f"{refused.path}/taskInstances/backfill/logs/1", full_content="true")[
        "content"
    ]
    reason, *_ = (line["event"] for line in log if line.get("level") == "error")
    assert "idd" in reason
    assert len(reason) <= 140
    assert [line for line in log if "error_detail" in line] == []


@pytest.mark.slow
def test_a_refusal_is_on_a_page_that_is_otherwise_healthy(refused, page):
    page.goto("/auth/token/login")
    page.goto(f"/flinkcdc/pipelines/{NAME}")
    expect(page.locator("#news")).to_contain_text(re.compile("Backfill refused.*idd"))
    assert page.locator("#findings b").all_inner_texts() == ["Healthy."]
    expect(page.locator("#operations")).to_contain_text("id <= 600")


@pytest.mark.slow
def test_the_pages_buttons_stop_and_resume_the_stream(story, page, flink_cluster):
    page.goto("/auth/token/login")
    page.goto(f"/flinkcdc/pipelines/{NAME}")

    for button, state, jobs in (("Stop", "Stopped", 0), ("Resume", "Healthy", 1)):
        page.get_by_label("Actions").get_by_role("link", name=button).click()
        page.get_by_role("button", name=button).click()
        expect(page.locator("h1 .pill")).to_have_text(state)
        expect(page.locator("#news .busy")).to_have_count(0)
        assert len(live_jobs(flink_cluster)) == jobs

    page.locator("#operations").get_by_role("link", name="a run of").first.click()
    expect(page.get_by_text("caught_up").first).to_be_visible()


def test_the_scheduled_dags_run_by_themselves(stage):
    client = stage.airflow.client

    def first_scheduled_state(verb):
        dag_id, query = f"flinkcdc_{NAME}_{verb}", {"run_type": "scheduled", "order_by": "id"}
        runs = wait_until(lambda: client.request("GET", f"/dags/{dag_id}/dagRuns", **query)["dag_runs"])
        return client.wait_for_run(DagRun(dag_id, runs[0]["dag_run_id"]))

    assert [first_scheduled_state("watch"), first_scheduled_state("check")] == ["success", "success"]


@pytest.mark.slow
def test_the_dag_composed_by_hand_reads_the_days_takings(story):
    client = story.airflow.client
    takings = f"SELECT SUM(total) FROM {story.source}.orders WHERE DATE(placed_at) = '2025-03-02'"
    ((days_ago,),) = shop.query(story.mysql, "SELECT DATEDIFF(UTC_DATE(), '2025-03-02')")

    run = client.trigger("shop_close_of_day", {"days_ago": days_ago})

    assert client.wait_for_run(run) == "success"
    assert [(Decimal(str(client.xcom(run, "takings"))),)] == shop.query(story.mysql, takings)


@pytest.mark.slow
def test_a_backfill_from_the_form_links_to_flink_while_deferred_and_resumes_when_killed(story, page, flink_cluster):
    client, dag_id = story.airflow.client, f"flinkcdc_{NAME}_backfill"
    (stream,) = live_jobs(flink_cluster)
    page.goto(f"/dags/{dag_id}")
    page.get_by_role("button", name="Trigger").first.click()
    form = page.get_by_role("dialog")
    form.locator("#element_tables, [id^=element_tables]").first.click()
    page.get_by_role("option", name="orders").click()
    form.locator("#element_where").fill("id <= 10")
    form.locator("#element_where").blur()

    with batch_blocked(shop.connect(story.mysql, story.target), flink_cluster, NAME):
        with page.expect_response(lambda reply: reply.request.method == "POST" and "dagRuns" in reply.url) as reply:
            form.get_by_role("button", name="Trigger").click()
        created = reply.value.json()
        filled = {field: value for field, value in created["conf"].items() if value}
        assert filled == {"tables": ["orders"], "where": "id <= 10", "max_pause": 300}
        run = DagRun(dag_id, created["dag_run_id"])
        wait_until(lambda: "deferred" in [task.state for task in client.task_instances(run)])
        page.goto(f"/dags/{dag_id}/runs/{run.run_id}/tasks/backfill/details")
        link = page.get_by_role("link", name="Flink job")
        expect(link).to_have_attribute("href", f"{flink_cluster.rest_url}/#/job/running/{stream}/overview")
        wait_until(lambda: stream not in live_jobs(flink_cluster))
        client.request("PATCH", f"{run.path}/taskInstances/backfill", {"new_state": "failed"})
        shop.query(story.mysql, f"UPDATE {story.source}.orders SET total = 0.01 WHERE id = 11")

        resumed = f"SELECT 1 FROM {story.target}.orders WHERE id = 11 AND total = 0.01"
        wait_until(lambda: shop.query(story.mysql, resumed), what="the stream to resume")

    assert client.wait_for_run(run) == "failed"
    assert len(live_jobs(flink_cluster)) == 1
    assert "Trigger cancelled by user action" in client.task_log(run, "backfill")


@pytest.mark.slow
def test_clearing_a_deferred_backfill_resumes_the_stream_and_then_runs_it_again(story, flink_cluster):
    client = story.airflow.client

    with batch_blocked(shop.connect(story.mysql, story.target), flink_cluster, NAME):
        run, outcome = deferred_backfill(story)
        cleared = {"dry_run": False, "only_failed": False, "dag_run_id": run.run_id, "task_ids": ["backfill"]}
        client.request("POST", f"/dags/{run.dag_id}/clearTaskInstances", cleared)

        assert re.match("Its Airflow task was killed.*The stream has resumed", wait_until(outcome))

    assert client.wait_for_run(run) == "success"
    assert len(live_jobs(flink_cluster)) == 1


@pytest.mark.slow
def test_a_triggerer_that_shuts_down_does_not_abort_a_deferred_backfill(story, flink_cluster):
    with batch_blocked(shop.connect(story.mysql, story.target), flink_cluster, NAME):
        run, outcome = deferred_backfill(story)
        story.airflow.triggerer.stop()
    story.airflow.triggerer.start()

    assert wait_until(outcome).startswith("Backfilled orders.")
    assert story.airflow.client.wait_for_run(run) == "success"


@pytest.mark.slow
def test_airflow_backfill_mends_the_days_asked_for_and_no_others(story):
    client, dag_id = story.airflow.client, f"flinkcdc_{NAME}_backfill"

    def backfill(first, last, conf):
        options = ["--dag-id", dag_id, "--from-date", first, "--to-date", last, "--max-active-runs", "1"]
        command = [sys.executable, "-m", "airflow", "backfill", "create", *options, "--dag-run-conf", json.dumps(conf)]
        wait_until(
            lambda: all(b["completed_at"] for b in client.request("GET", "/backfills", dag_id=dag_id)["backfills"])
        )
        # On SQLite, Airflow takes back a backfill that it was creating while the scheduler wrote.
        for _ in range(3):
            created = subprocess.run(command, env=story.airflow.env, capture_output=True, text=True, timeout=180)
            if "database is locked" not in created.stderr:
                break
        assert created.returncode == 0, created.stderr
        runs = client.request("GET", f"/dags/{dag_id}/dagRuns", run_type="backfill", order_by="id")["dag_runs"]
        return [DagRun(dag_id, run["dag_run_id"]) for run in runs if first <= run["logical_date"][:10] <= last]

    # One order of each of 1, 2 and 3 March.
    shop.query(story.mysql, f"UPDATE {story.target}.orders SET total = -1 WHERE id IN (100, 300, 450)")
    days = backfill("2025-03-02", "2025-03-03", {"tables": ["orders"], "interval_column": "placed_at"})

    assert [client.wait_for_run(day) for day in days] == ["success", "success"]
    assert shop.query(story.mysql, f"SELECT id FROM {story.target}.orders WHERE total = -1") == [(100,)]
    (careless,) = backfill("2025-03-04", "2025-03-04", {"tables": ["orders"]})
    assert client.wait_for_run(careless) == "failed"
    assert "Without `interval_column`" in client.task_log(careless, "backfill")
    assert client.request("GET", f"/dags/{dag_id}/dagRuns", run_type="scheduled")["dag_runs"] == []


def test_the_password_is_in_no_log_and_no_xcom(story):
    client = story.airflow.client
    logs = {file: file.read_text(errors="replace") for file in story.airflow.log_dir.rglob("*.log")}
    entries = client.request("GET", "/dags/~/dagRuns/~/taskInstances/~/xcomEntries", limit=100)["xcom_entries"]
    xcoms = [client.xcom(DagRun(each["dag_id"], each["run_id"]), each["task_id"], each["key"]) for each in entries]

    assert any(".trigger." in file.name for file in logs)
    assert len(xcoms) > len(story.runs)
    for place, text in {**logs, "XCom": json.dumps(xcoms)}.items():
        # Each half by itself, so that no way of escaping the middle can hide it.
        assert not re.search("kiwi7|mango9", text), place


@pytest.mark.slow
def test_the_connection_form_stores_a_cluster_whose_test_button_tries_the_gateway_too(stage, page, flink_cluster):
    rest = urlsplit(flink_cluster.rest_url)

    def press_test():
        page.get_by_role("row").filter(has_text="from_form").get_by_role("button", name="Test Connection").click()

    page.goto("/connections")
    page.get_by_role("button", name="Add Connection").click()
    form = page.get_by_role("dialog")
    form.locator("input[name=connection_id]").fill("from_form")
    form.get_by_role("combobox").first.fill("Flink")
    page.get_by_role("option", name="Flink CDC").click()
    form.get_by_label("JobManager or ResourceManager").fill(rest.hostname)
    form.get_by_label("REST port").fill(str(rest.port))
    form.get_by_role("button", name="Extra Fields", exact=True).click()
    for label in ("Web UI URL", "Authentication", "Verify TLS", "Client certificate"):
        expect(form.get_by_text(label, exact=True)).to_be_visible()
    form.locator("#element_gateway_url").fill(flink_cluster.gateway_url)
    form.locator("#element_gateway_url").blur()
    form.get_by_role("button", name="Save").click()
    press_test()
    expect(page.get_by_text(re.compile(r"Flink 1\.20\S* answers.*SQL Gateway 1\.20\S* answers"))).to_be_visible()

    (own,) = get_provider_info()["connection-types"]
    for conn_id in ("from_form", "flink_realtime"):
        page.get_by_role("row").filter(has_text=conn_id).get_by_role("button", name="Edit Connection").click()
        form.get_by_role("button", name="Extra Fields", exact=True).click()
        expect(form.locator("#element_gateway_url")).to_have_value(flink_cluster.gateway_url)
        for field in own["conn-fields"].values():
            expect(form.get_by_text(field["label"], exact=True)).to_be_visible()
        page.reload()

    stored = stage.airflow.client.request("GET", "/connections/from_form")
    stage.airflow.client.request(
        "PATCH", "/connections/from_form", stored | {"extra": json.dumps({"gateway_url": flink_cluster.rest_url})}
    )
    page.reload()
    press_test()
    expect(page.get_by_text("The SQL Gateway fails")).to_be_visible()
