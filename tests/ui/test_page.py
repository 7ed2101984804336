"""The page in Chromium, served by a real Airflow API server that has a login and is not at its host's root."""

import re
import subprocess
import sys
import time
from pathlib import Path

import jwt
import pytest
from playwright.sync_api import expect
from sqlalchemy import text

from airflow_provider_flinkcdc.checks.expectations import validate
from airflow_provider_flinkcdc.model.custom import Custom, End, Flow, JarJob, KeptFile, SqlJob
from airflow_provider_flinkcdc.model.results import Drift
from airflow_provider_flinkcdc.model.verdicts import Difference
from sandbox.airflow_client import DagRun
from sandbox.ports import HOST, free_port
from sandbox.server import local_session
from tests.support.browser import chromium, new_context
from tests.support.records import FOLDERS, Past, failed, mirror, passed, result, table
from tests.support.waiting import PATIENCE
from tests.ui.showcase import OFFSET, PASSWORD, airflow_over, as_admin, fill, logged_in, token_of

HOSTILE = "</svg></title><img id=made src=x onerror=alert(1)>\"'&amp; {{ 7*7 }}"


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with airflow_over(tmp_path_factory.mktemp("airflow")) as (airflow, store):
        fill(store)
        yield airflow, store


@pytest.fixture
def airflow(stage):
    return stage[0]


@pytest.fixture
def extra(stage):
    """A pipeline that has no DAGs, and is gone after the test."""
    store = stage[1]
    yield Past(store, "extra")
    with store.transaction() as connection:
        connection.execute(text("DELETE FROM flinkcdc_pipelines WHERE name = 'extra'"))
        for name in (
            "revisions",
            "operations",
            "restore_points",
            "checks",
            "readings",
            "alerts",
            "suspects",
            "refusals",
        ):
            connection.execute(text(f"DELETE FROM flinkcdc_{name} WHERE pipeline = 'extra'"))


@pytest.fixture(scope="module")
def reports(stage, tmp_path_factory):
    """Gives `catalog` real Data Docs, and returns their folder."""
    folder = str(tmp_path_factory.mktemp("reports"))
    report = validate(result("catalog", passed()), {}, {}, report_dir=folder, show_values=False).report
    Past(stage[1], "catalog").check(report=report, ago=0)
    return Path(report).parent


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def context(browser, airflow):
    with logged_in(browser, airflow, "admin", viewport={"width": 1360, "height": 900}) as context:
        yield context


@pytest.fixture
def visit(context, airflow):
    """Opens a path outside Airflow's frame. The page may ask no other place for anything, and may log no error."""
    page, faults, root = context.new_page(), [], f"{airflow.url}/flinkcdc"
    page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)

    def visit(path):
        assert page.goto(root + path).status == 200
        return page

    yield visit
    assert faults == []


@pytest.fixture
def runs(airflow):
    """Gives a DAG's runs. No scheduler takes them, and they are gone after the test."""

    def of(dag_id):
        return as_admin(airflow, "GET", f"/dags/{dag_id}/dagRuns")["dag_runs"]

    yield of
    for run in of("~"):
        as_admin(airflow, "DELETE", DagRun(run["dag_id"], run["dag_run_id"]).path)


def get(airflow, path, user=None, **headers):
    headers |= {"Authorization": f"Bearer {token_of(airflow, user)}"} if user else {}
    with local_session() as session:
        return session.get(f"{airflow.url}/flinkcdc{path}", headers=headers, allow_redirects=False, timeout=PATIENCE)


def buttons_of(page, enabled=True):
    return page.locator(f".actions a{'[href]' if enabled else '[aria-disabled]'}:not(.away)").all_inner_texts()


def names_in(response):
    return re.findall(r'/pipelines/([\w-]+)"', response.text)


def rows_of(page):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.replace(/\\s+/g, ' ').trim()))"
    return {row[0].split()[0]: row[1:] for row in page.locator("#fleet tbody tr").evaluate_all(cells)}


def docs_path(airflow):
    return re.search(r'/flinkcdc([^"]+/index\.html)', get(airflow, "/pipelines/catalog", "admin").text)[1]


def test_the_fleet_shows_the_worst_first_and_no_figure_from_a_stale_reading(visit):
    page = visit("/")
    rows = rows_of(page)

    assert list(zip(rows, page.locator("#fleet .pill").all_inner_texts(), strict=True)) == [
        ("billing", "Job is down"),
        ("shop", "Check failed"),
        ("crm", "Stale reading"),
        ("inventory", "Behind"),
        ("payments", "Backfill under way"),
        ("accounts", "Healthy"),
        ("catalog", "Healthy"),
        ("legacy_erp", "Stopped"),
        ("reviews", "Not deployed"),
    ]
    assert rows["catalog"][2:5] == ["streaming", "0.7 s", "4 s old"]
    assert rows["crm"][2:5] == ["was streaming", "\u2013", "\u2013"]
    assert re.fullmatch(r"(4[7-9]|5\d) min ago", rows["crm"][1])
    assert rows["shop"][5].startswith("fail")
    assert rows["payments"][2:4] == ["paused", "\u2013"]
    assert rows["payments"][6].startswith("backfill for")


def test_the_fleet_narrows_to_a_cluster_and_a_state(visit):
    page = visit("/")

    with page.expect_navigation():
        page.get_by_role("searchbox").fill(" FLINK_US")
        page.keyboard.press("Enter")
    assert list(rows_of(page)) == ["crm", "payments", "accounts"]
    with page.expect_navigation():
        page.get_by_role("link", name="1 Healthy").click()
    assert list(rows_of(page)) == ["accounts"]


def test_a_pipeline_shows_its_tables_plots_revisions_restore_points_and_last_failure(visit):
    page = visit("/pipelines/shop")

    assert page.locator(".diagram .source .name").all_text_contents() == ["orders", "customers", "products"]
    assert page.locator(".diagram .target .name").all_text_contents() == ["orders", "customers", "dim_products"]
    assert page.locator(".diagram .result").all_text_contents() == ["fail", "pass", "pass"]
    expect(page.locator(".lines")).to_contain_text("email is hashed")
    heights = page.locator("#lag rect.lag").evaluate_all("bars => bars.map(bar => bar.getBBox().height)")
    assert len(heights) > 80
    expect(page.locator("#lag rect.lag").nth(heights.index(max(heights)))).to_contain_text("up to 3.6 s")
    assert page.locator("#lag rect.unmeasured").count() == 2
    assert [page.locator(f"#verdicts rect.{verdict}").count() for verdict in ("fail", "inconclusive")] == [2, 1]
    expect(page.locator("#checks details[open]")).to_contain_text(OFFSET.replace("`", ""))
    expect(page.locator("#failure")).to_contain_text("Lock wait timeout exceeded")
    assert page.locator("#revision-3 :is(ins, del)").all_text_contents() == ["- parallelism: 1", "+ parallelism: 2"]
    assert "+ column products.price: int" in page.locator("#revision-2 ins").all_text_contents()
    expect(page.locator("#restore-points tr")).to_have_count(2)
    expect(page.locator("#alerts")).to_contain_text("Job keeps failing")

    with page.expect_navigation():
        page.get_by_role("link", name="7 days").click()
    expect(page.locator("#lag .deploy")).to_have_count(3)


def test_a_diff_is_against_the_revision_that_ran_and_not_one_that_failed(visit, extra):
    extra.deploy().deploy(mirror("extra", parallelism=99), failure="No free slots.")
    extra.deploy(mirror("extra", parallelism=2))

    page = visit("/pipelines/extra")

    expect(page.locator("#revision-2 summary")).to_contain_text("not kept")
    assert page.locator("#revision-3 :is(ins, del)").all_text_contents() == ["- parallelism: 1", "+ parallelism: 2"]
    expect(page.locator("#failure")).to_contain_text("No free slots.")


def test_a_copys_progress_and_a_held_row_are_listed(visit, extra):
    copy = {"table": "orders", "rows": 250_000, "rows_expected": 1_000_000, "percent": 25, "seconds_left": 45}
    held = {"table": "orders", "key": ["7"], "column": "note", "error": "It has a NUL."}
    extra.deploy(mirror("extra", ["items", "orders", "users"])).check(passed("users"), ago=2 * 3600)
    extra.watch("snapshot", copies=[copy, copy | {"table": "items"}], held_rows=[held], held_count=1)

    page = visit("/pipelines/extra")

    assert page.locator("#copies td").all_text_contents()[:5] == ["orders", "250,000", "1,000,000", "25%", "45 s"]
    assert page.locator("#held td").all_text_contents() == ["orders", "7", "note", "It has a NUL."]
    assert [" ".join(line.split()) for line in page.locator(".lines tbody tr").all_inner_texts()] == [
        "orders 2 columns held some of its rows none",
        "items 2 columns copying 250,000 of about 1,000,000 rows, 25%, about 45 s left none",
        "users 2 columns following pass 2 h ago",
    ]


def test_a_script_and_a_jar_have_a_page_too(visit, extra):
    def program(job, **fields):
        return Custom(name="extra", flink_conn_id="flink_eu", job=job, **FOLDERS, **fields)

    orders, customers, sales = (End(name=name, identity="") for name in ("orders", "customers", "sales"))
    flows = [Flow(sink=sales, sources=[orders, customers], logic="", combines=True)]
    for last in ("orders;", "orders JOIN customers;"):
        script = KeptFile(path="sales.sql", text=f"INSERT INTO sales\r\nSELECT * FROM\r\n{last}")
        extra.deploy(program(SqlJob(script=script), flows=flows))
    page = visit("/pipelines/extra")
    assert page.locator(".diagram .name").all_text_contents() == ["orders", "customers", "sales"]
    assert page.locator("#revision-2 ins").all_text_contents() == ["+   orders JOIN customers;"]

    extra.deploy(program(JarJob(path="ticks.jar", sha256="0")))
    expect(visit("/pipelines/extra").locator("#tables")).to_contain_text("does not tell what it reads and writes")


def test_of_many_tables_the_worst_are_drawn_and_all_are_listed(visit, extra):
    shards = [table(f"events_{n}", target="events", origin_column="source_table") for n in range(9)]
    extra.deploy(mirror("extra", [*shards, *(f"t{n:02}" for n in range(40))])).check(failed("t39"), passed("events_0"))

    page = visit("/pipelines/extra")

    assert page.locator(".diagram .target .name").all_text_contents()[:2] == ["t39", "events"]
    assert page.locator(".diagram .result").all_text_contents() == ["fail", *["not checked"] * 11]
    assert page.locator(".lines tbody tr").count() == 49
    expect(page.locator("#more-tables summary")).to_contain_text("the other 37")


def test_hostile_text_stays_text(visit, extra):
    tables = [table(HOSTILE, ("id", HOSTILE), excluded=[HOSTILE]), table("pay\u202eelbat")]
    extra.deploy(mirror("extra", tables, flink_conn_id=HOSTILE, source_conn_id=HOSTILE), changes=[HOSTILE])
    extra.operation("backfill", failure=f"`{HOSTILE}`", caller=HOSTILE, warnings=[HOSTILE])
    asked = {"tables": [HOSTILE], "where": HOSTILE, "options": [HOSTILE]}
    extra.refusal("backfill", HOSTILE, caller=f"DAG d, run {HOSTILE}, task t", origin={"user": HOSTILE}, asked=asked)
    extra.check(failed(HOSTILE, causes=[HOSTILE]), report=HOSTILE)
    drift = [Drift(table=HOSTILE, kind="dropped", message=HOSTILE)]
    extra.watch("dead", last_failure=HOSTILE, drift=drift, job_url="javascript:alert(1)", alerts={"dead": HOSTILE})

    page = visit("/pipelines/extra")
    assert page.locator(".diagram .source > title").all_text_contents() == [HOSTILE, "pay\\u202eelbat"]
    for part in ("findings", "news", "tables", "failure", "checks", "revisions", "operations"):
        assert HOSTILE in page.locator(f"#{part}").text_content()
    assert page.locator("img, a[href^=javascript]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page = visit("/")
    with page.expect_navigation():
        page.get_by_role("searchbox").fill(HOSTILE)
        page.keyboard.press("Enter")
    assert HOSTILE in rows_of(page)["extra"][0]
    assert page.get_by_role("searchbox").input_value() == HOSTILE
    assert page.locator("img").count() == 0


def test_the_policy_would_stop_markup_that_got_through(context, airflow):
    page = context.new_page()
    page.goto(f"{airflow.url}/flinkcdc/")

    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate("""document.body.insertAdjacentHTML("beforeend", '<img src="data:," onerror="window.ran=1">')""")

    assert page.evaluate("window.ran") is None


def test_no_route_answers_without_a_login(airflow, reports):
    for path in (
        "/",
        "/pipelines/shop",
        "/pipelines/shop/actions/stop",
        "/pipelines/nothing",
        docs_path(airflow),
        "/openapi.json",
        "/docs",
    ):
        anonymous, forged = get(airflow, path), get(airflow, path, Authorization="Bearer not.a.token")

        assert (anonymous.status_code, forged.status_code) == (401, 403), path
        assert anonymous.text == forged.text
        assert "This page needs Airflow" in anonymous.text


def test_an_anonymous_browser_logs_in_and_comes_back(browser, airflow):
    with new_context(browser) as context:
        page = context.new_page()
        page.goto(f"{airflow.url}/flinkcdc/pipelines/shop?days=7")
        page.locator("input[name=username]").fill("developer")
        page.locator("input[name=password]").fill(PASSWORD)
        page.locator("button[type=submit]").click()

        expect(page.get_by_role("heading", level=1)).to_contain_text("shop")
        assert page.url == f"{airflow.url}/flinkcdc/pipelines/shop?days=7"


def test_a_user_sees_only_the_pipelines_all_of_whose_dags_they_may_read(airflow, reports, extra):
    extra.deploy()
    docs = docs_path(airflow)

    fleet = get(airflow, "/", "developer")
    assert names_in(fleet) == ["shop"]
    assert re.findall(r"<b>(\d+)</b>", fleet.text) == ["1", "1", "0", "0", "0", "0", "0"]
    assert names_in(get(airflow, "/?q=billing", "developer")) == names_in(get(airflow, "/", "guest")) == []
    assert get(airflow, "/pipelines/shop", "developer").status_code == 200

    missing = get(airflow, "/pipelines/nothing", "developer")
    assert missing.status_code == get(airflow, "/pipelines/nothing", "admin").status_code == 404
    for path in (
        "/pipelines/billing",
        "/pipelines/billing/actions/check",
        "/pipelines/reviews",
        "/pipelines/extra",
        docs,
    ):
        hidden = get(airflow, path, "developer")
        assert (hidden.status_code, hidden.text) == (404, missing.text), path
        assert get(airflow, path, "admin").status_code == 200
    assert get(airflow, docs.replace("catalog", "shop"), "developer").status_code == 404


def test_data_docs_are_served_and_no_other_file(visit, airflow, reports, extra, tmp_path):
    docs = docs_path(airflow)
    page = visit(docs)
    page.get_by_role("link", name="orders").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("orders: pass")

    (tmp_path / "index.html").write_text("not a report")
    (reports / "validations" / "2-link.html").symlink_to(tmp_path / "index.html")
    for name in ("validations/2-link.html", "validations/1-orders.json", f"..%2F{reports.name}%2Findex.html", ""):
        assert get(airflow, docs.replace("index.html", name), "admin").status_code == 404, name

    for folder in (tmp_path, reports, tmp_path / "on-a-worker"):
        extra.check(report=str(folder / "index.html"))
        page = visit("/pipelines/extra")
        expect(page.locator("#checks details").first).to_contain_text("which Airflow's API server cannot see")
        check = page.locator("#checks details").first.get_attribute("id").removeprefix("check-")
        assert get(airflow, f"/pipelines/extra/checks/{check}/index.html", "admin").status_code == 404


def test_inside_airflow_it_follows_the_theme_and_leads_to_flink_and_to_a_trigger_form(context, airflow):
    context.route("http://flink.example.com/**", lambda route: route.fulfill(body="Flink"))
    page = context.new_page()
    page.goto(f"{airflow.url}/plugin/flinkcdc")
    frame = page.frame_locator("iframe")
    expect(page.get_by_role("link", name="Flink CDC")).to_be_visible()
    frame.get_by_role("link", name="shop").click()
    expect(frame.get_by_role("heading", level=1)).to_contain_text("shop")

    expect(frame.locator("body")).to_have_css("background-color", "rgb(247, 248, 251)")
    # As Airflow's menu does in another tab.
    page.evaluate("dispatchEvent(new StorageEvent('storage', {key: 'theme', newValue: 'dark'}))")
    expect(frame.locator("body")).to_have_css("background-color", "rgb(11, 17, 32)")

    with context.expect_page() as opened:
        frame.get_by_role("link", name="Flink UI").click()
    expect(opened.value).to_have_url(re.compile(r"flink\.example\.com/#/job/running/\w{32}/overview"))

    frame.get_by_label("Actions").get_by_role("link", name="Backfill").click()
    frame.get_by_role("link", name="flinkcdc_shop_backfill", exact=True).click()
    expect(page).to_have_url(f"{airflow.url}/dags/flinkcdc_shop_backfill")
    page.get_by_test_id("trigger-dag-button").click()
    expect(page.get_by_text("Longest pause")).to_be_visible()


def test_a_page_left_open_keeps_up_or_says_that_it_cannot(context, airflow, extra):
    extra.deploy().watch()
    page = context.new_page()
    page.clock.install()
    page.goto(f"{airflow.url}/flinkcdc/pipelines/extra")
    page.locator("#revision-1 summary").click()
    expect(page.locator(".pill")).to_have_text("Healthy")

    extra.watch("dead", ago=0)
    page.clock.fast_forward("01:01")
    expect(page.locator(".pill")).to_have_text("Job is down")
    expect(page.locator("#revision-1 .diff")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()

    context.clear_cookies()
    page.clock.fast_forward("01:01")
    expect(page.get_by_role("alert")).to_contain_text("may no longer be true")


@pytest.mark.slow
def test_advice_leads_to_a_form_that_says_what_it_deletes_and_starts_a_run_only_with_the_name(context, airflow, runs):
    page = context.new_page()
    page.goto(f"{airflow.url}/plugin/flinkcdc")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="billing").click()
    expect(frame.locator("#findings")).to_contain_text("Press Resync to rebuild")
    frame.locator("#findings").get_by_role("link", name="Resync").click()
    expect(frame.locator("#deletes")).to_have_text("It deletes the target's rows that the source lacks.")

    frame.get_by_label("Allow deletes").fill("60")
    for name in ("shop", "billing"):
        frame.get_by_label("Type the pipeline's name").fill(name)
        frame.get_by_role("button", name="Resync").click()

    expect(frame.locator("#news")).to_contain_text("Resync is queued. Started by admin.")
    (run,) = runs("flinkcdc_billing_control")
    assert run["conf"] == {"action": "resync", "allow_deletes": 60, "confirm": "billing"}
    audit = as_admin(airflow, "GET", "/eventLogs?dag_id=flinkcdc_billing_control")["event_logs"]
    assert [(each["event"], each["owner"]) for each in audit] == [("trigger_dag_run", "admin")]
    frame.get_by_role("link", name="Open its run").click()
    expect(page.get_by_text(run["dag_run_id"]).first).to_be_visible()


def test_the_backfill_form_sends_its_tables_and_its_range_as_typed(context, airflow, runs):
    page = context.new_page()
    page.goto(f"{airflow.url}/flinkcdc/pipelines/shop/actions/backfill?tables=x")
    page.get_by_label("Range").fill(HOSTILE)
    page.get_by_label("Live").check()
    page.get_by_label("Type the pipeline's name").fill("shop")
    with page.expect_navigation():
        page.get_by_role("button", name="Backfill").click()

    assert [run["conf"] for run in runs("flinkcdc_shop_backfill")] == [
        {"tables": ["x"], "where": HOSTILE, "live": True}
    ]


@pytest.mark.slow
def test_every_button_has_a_form_and_those_that_can_delete_ask_for_the_name(visit):
    page = visit("/pipelines/legacy_erp")
    assert buttons_of(page)[0] == "Resume"
    page, asking = visit("/pipelines/shop"), []

    for label in buttons_of(page):
        page.get_by_label("Actions").get_by_role("link", name=label).click()
        expect(page.get_by_role("button", name=label)).to_be_visible()
        asking += [label] * page.locator("#deletes ~ label #confirm").count()
        page.go_back()

    assert asking == ["Deploy", "Repair", "Backfill", "Roll back", "Resync", "Retire"]


def test_history_has_what_was_asked_by_whom_and_what_was_refused(visit, airflow, extra):
    page = visit("/pipelines/shop")
    refused, done = page.locator("#operations tr").first, page.locator("#operations tr").nth(1)

    expect(page.locator("#news")).to_contain_text("Backfill refused. The range does not fit")
    expect(refused).to_contain_text(re.compile(r"backfill refused.*tables orders\s+range idd <= 300\s+by ada", re.S))
    expect(done).to_contain_text(re.compile(r"Backfilled orders.*range id BETWEEN 1 AND 600\s+by ada", re.S))
    run = "/airflow/dags/flinkcdc_shop_backfill/runs/manual__2025-03-02T09%3A30%3A00%2B00%3A00"
    expect(done.get_by_role("link")).to_have_attribute("href", run)
    assert rows_of(visit("/"))["shop"][6].startswith("backfill refused")

    wrong = [Difference(key=[str(key)], kind="different") for key in range(10)]
    extra.deploy().check(failed(rows=70, examples=wrong))
    assert visit("/pipelines/extra").locator("#checks td small").all_inner_texts()[2:] == [
        "different key (2)",
        "not listed 67 more",
    ]


def test_at_420_px_nothing_is_cut_or_squeezed_and_no_labels_collide(visit):
    faults = """() => {
      const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
      const box = (each) => each.getBoundingClientRect();
      const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      const labels = shown(".plot text").filter((each) => box(each).width);
      return [
        ...shown("main *").filter((each) => box(each).right > innerWidth),
        ...shown("td, summary > span").filter((each) => each.innerText.length > 30 && box(each).width < 200),
        ...labels.filter((a) => labels.some((b) => a !== b && meet(box(a), box(b)))),
      ].map((each) => each.outerHTML.slice(0, 120));
    }"""
    visit("/").set_viewport_size({"width": 420, "height": 900})

    for path in ("/", "/pipelines/shop/actions/backfill", *(f"/pipelines/shop?days={days}" for days in (1, 7, 14))):
        page = visit(path)
        assert page.evaluate(faults) == [], path
    expect(page.get_by_text("products → dim_products")).to_be_visible()


@pytest.mark.slow
def test_two_users_get_their_own_pipelines_and_buttons_and_airflow_has_the_last_word(browser, airflow, runs):
    root = f"{airflow.url}/flinkcdc"
    with logged_in(browser, airflow, "operator") as one, logged_in(browser, airflow, "developer") as other:
        operator, developer = one.new_page(), other.new_page()
        for page, names in ((operator, ["shop", "crm"]), (developer, ["shop"])):
            page.goto(f"{root}/")
            assert list(rows_of(page)) == names
            page.goto(f"{root}/pipelines/shop")
        assert buttons_of(operator) == ["Deploy", "Check", "Repair", "Backfill", "Watch"]
        assert ("Stop" in buttons_of(operator, enabled=False), buttons_of(developer)) == (True, [])
        developer.goto(f"{root}/pipelines/shop/actions/stop")
        expect(developer.get_by_text("You may not trigger")).to_be_visible()
        assert developer.goto(f"{root}/pipelines/crm").status == 404

        operator.goto(f"{root}/pipelines/crm/actions/stop")
        one.add_cookies(other.cookies())
        operator.get_by_role("button", name="Stop").click()
        expect(operator.get_by_role("status")).to_contain_text("Airflow started nothing")
    assert runs("~") == []


@pytest.mark.slow
def test_once_a_login_has_expired_the_page_says_so_starts_nothing_and_leads_to_the_login(context, airflow, runs):
    page, form = context.new_page(), context.new_page()
    page.clock.install()
    page.goto(f"{airflow.url}/flinkcdc/pipelines/shop")
    form.goto(f"{airflow.url}/flinkcdc/pipelines/shop/actions/stop")
    token = token_of(airflow, "admin")
    claims = jwt.decode(token, options={"verify_signature": False}) | {"exp": int(time.time()) - 600}
    expired = jwt.encode(claims, airflow.env["AIRFLOW__API_AUTH__JWT_SECRET"], headers=jwt.get_unverified_header(token))
    cookie = [{"name": "_token", "value": expired, "url": f"{airflow.url}/"}]

    context.add_cookies(cookie)
    page.clock.fast_forward("01:01")
    expect(page.get_by_role("alert")).to_contain_text("Your login has expired")
    context.add_cookies(cookie)
    form.get_by_role("button", name="Stop").click()
    expect(form.get_by_role("status")).to_contain_text("Your login has expired, so nothing was started")

    assert runs("~") == []
    form.reload()
    expect(form.locator("input[name=username]")).to_be_visible()


def test_a_ledger_that_is_down_is_not_an_empty_fleet_and_the_page_recovers(browser, context, airflow):
    path, root = "/connections/flinkcdc_ledger", f"{airflow.url}/flinkcdc/"
    stored, page = as_admin(airflow, "GET", path), context.new_page()
    page.clock.install()
    page.goto(root)
    down = {"conn_type": "mysql", "host": HOST, "port": free_port(), "schema": "ledger", "login": "cdc"}
    as_admin(airflow, "PATCH", path, **stored | down | {"password": "kiwi7"})
    try:
        page.clock.fast_forward("01:01")
        expect(page.get_by_role("alert")).to_contain_text("The ledger cannot be read")
        for user, is_told_why in (("admin", True), ("developer", False)):
            with logged_in(browser, airflow, user) as own:
                fresh = own.new_page()
                assert fresh.goto(root).status == 503
                expect(fresh.get_by_role("heading")).to_have_text("The ledger cannot be read")
                assert (str(down["port"]) in fresh.inner_text("main"), "kiwi7" in fresh.content()) == (
                    is_told_why,
                    False,
                )
    finally:
        as_admin(airflow, "PATCH", path, **stored)

    page.clock.fast_forward("01:01")
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.slow
def test_of_200_pipelines_the_broken_one_comes_first_and_search_finds_any(visit, stage):
    store, names = stage[1], [f"many_{number:03}" for number in range(200)]
    try:
        for name in names:
            Past(store, name).deploy().watch("dead" if name == "many_150" else "streaming")
        page = visit("/?q=many_")

        assert list(rows_of(page)) == ["many_150", *names[:150], *names[151:]]
        expect(page.get_by_role("link", name="199 Healthy")).to_be_visible()
        with page.expect_navigation():
            page.get_by_role("searchbox").fill("mysql_many_199")
            page.keyboard.press("Enter")
        page.get_by_role("link", name="many_199").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("many_199 Healthy")
    finally:
        with store.transaction() as connection:
            connection.execute(text("DELETE FROM flinkcdc_pipelines WHERE name LIKE 'many%'"))


def test_a_task_that_loads_the_plugin_imports_no_web_framework():
    program = "import sys, airflow_provider_flinkcdc.ui.plugin; print({'fastapi', 'alembic'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "set()"
