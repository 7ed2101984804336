"""A fleet with a pipeline in each state, and an Airflow that shows it.

`python -m tests.ui.showcase` takes the screenshots in docs/images again.
"""

import json
import random
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.verdicts import TableVerdict
from airflow_provider_flinkcdc.monitor.alerts import about_lag
from sandbox.airflow import Airflow
from sandbox.browser import installed_chromium
from sandbox.lifetime import run_directory
from sandbox.server import local_session
from tests.support.browser import new_context
from tests.support.records import DAY, HOUR, MINUTE, Past, failed, mirror, passed, table
from tests.support.waiting import PATIENCE

CHECKOUT = Path(__file__).parents[2]
PASSWORD = "open sesame"
DECLARED = ("billing", "shop", "crm", "inventory", "payments", "catalog", "accounts", "reviews", "legacy_erp")
DAG_FILE = """
from airflow_provider_flinkcdc import MirrorPipeline, pipeline_dags

for name in {names}:
    pipeline_dags(MirrorPipeline(name=name, flink_conn_id="f", source_conn_id="s", target_conn_id="t", tables=["x"]))
"""
PURGED = (
    "The stream's state needs a part of the binary log that the source has purged."
    " Run `flinkcdc resync` to rebuild the target from the source."
)
BACKFILLED = "Backfilled orders. Rows copied: 595. Slices: 1; the longest pause was 1.9 s."
NO_COLUMN = "The range does not fit `orders`: Unknown column 'idd'. Nothing was changed."
OFFSET = "`placed_at`: a constant 8 h offset (the target is ahead), in 3 of 3 rows examined."


def fill(store):
    billing = Past(store, "billing").deploy().check(ago=3 * HOUR)
    billing.watch("dead", last_failure=PURGED, alerts={"dead": PURGED})
    _shop(Past(store, "shop"))
    crm = Past(store, "crm").deploy(mirror("crm", flink_conn_id="flink_us")).check(ago=50 * MINUTE)
    crm.watch(ago=47 * MINUTE)
    slow = dict([about_lag(60, 75)])
    Past(store, "inventory").deploy().check(ago=31 * MINUTE).watch("behind", alerts=slow, ago=130)
    payments = Past(store, "payments").deploy(mirror("payments", flink_conn_id="flink_us")).check().watch(ago=200)
    payments.operation("backfill", ago=20, phase="work", message="Copying slice 4 of refunds, with the stream stopped.")
    Past(store, "catalog").deploy().check(ago=22 * MINUTE).watch(lag_seconds=0.7, ago=110)
    Past(store, "accounts").deploy(mirror("accounts", flink_conn_id="flink_us")).check(ago=8 * MINUTE).watch(ago=40)
    Past(store, "legacy_erp").deploy().check(ago=9 * HOUR).operation("stop", state={"wanted": "stopped"}).watch(
        "stopped"
    )


def _shop(shop):
    dice = random.Random(1)
    orders = table("orders", ("id", "customer_id", "total", "placed_at"))
    customers = table("customers", ("id", "name", "email"), hashed=["email"])
    products = table("products", ("id", "title", "price", "cost"), target="dim_products", excluded=["cost"])
    tables = [orders, customers, products]
    shop.deploy(mirror("shop", tables[:2]), ago=6 * DAY)
    shop.deploy(mirror("shop", tables), ago=3 * DAY, changes=["Add table products, and copy it."])
    for quarter in range(95, -1, -1):
        ago = quarter * 15 * MINUTE + MINUTE
        if quarter == 40:
            shop.deploy(
                mirror("shop", tables, parallelism=2), ago=ago + 60, changes=["Change parallelism from 1 to 2."]
            )
        if quarter in (62, 61):
            cause = "Lock wait timeout exceeded in `warehouse`; try restarting transaction."
            shop.watch("failing", ago=ago, last_failure=cause, alerts={"restarting": f"The job keeps failing: {cause}"})
        else:
            lag = {60: 3.6, 59: 2.3, 58: 1.4, 40: 1.9}.get(quarter, round(dice.uniform(0.3, 0.9), 1))
            shop.watch(ago=ago, lag_seconds=lag)
        if quarter % 4 == 1:
            behind = TableVerdict(table="orders", verdict="inconclusive", summary="The stream did not catch up.")
            verdict = {1: failed(causes=[OFFSET]), 33: failed(rows=1), 61: behind}.get(quarter, passed())
            shop.check(verdict, passed("customers"), passed("products"), ago=ago)
        if quarter == 32:
            shop.operation("backfill", ago=ago, message=BACKFILLED, **_by_ada("id BETWEEN 1 AND 600"))
    shop.refusal("backfill", NO_COLUMN, ago=4 * MINUTE, **_by_ada("idd <= 300"))


def _by_ada(where):
    caller = "DAG flinkcdc_shop_backfill, run manual__2025-03-02T09:30:00+00:00, task backfill"
    return {"caller": caller, "origin": {"user": "ada"}, "asked": {"tables": ["orders"], "where": where}}


@contextmanager
def airflow_over(home, names=DECLARED):
    """Yields an Airflow with a login and these pipelines' DAGs, and the store of its ledger."""
    (home / "dags").mkdir()
    (home / "dags" / "pipelines.py").write_text(DAG_FILE.format(names=names))
    passwords, ledger = home / "passwords.json", home / "ledger.db"
    passwords.write_text(json.dumps(dict.fromkeys(["admin", "operator", "developer", "guest"], PASSWORD)))
    env = {
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.ui.auth.DagByDag",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "False",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,operator:user,developer:viewer,guest:viewer",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
    }
    airflow = Airflow(home, home / "dags", env=env, url_path="/airflow")
    airflow.env["PYTHONPATH"] = ":".join(filter(None, [str(CHECKOUT), airflow.env.get("PYTHONPATH")]))
    airflow.start_ui()
    try:
        as_admin(airflow, "POST", "/connections", connection_id="flinkcdc_ledger", conn_type="sqlite", host=str(ledger))
        with closing(Store(DatabaseAddress(conn_id="flinkcdc_ledger", engine="sqlite", host=str(ledger)))) as store:
            yield airflow, store
    finally:
        airflow.kill()


def token_of(airflow, user):
    with local_session() as session:
        login = {"username": user, "password": PASSWORD}
        return session.post(f"{airflow.url}/auth/token", json=login, timeout=PATIENCE).json()["access_token"]


def as_admin(airflow, method, path, **body):
    headers = {"Authorization": f"Bearer {token_of(airflow, 'admin')}"}
    with local_session() as session:
        reply = session.request(
            method, f"{airflow.url}/api/v2{path}", json=body or None, headers=headers, timeout=PATIENCE
        )
    assert reply.ok, reply.text
    return reply.json() if reply.content else None


def logged_in(browser, airflow, user, **options):
    context = new_context(browser, **options)
    context.add_cookies([{"name": "_token", "value": token_of(airflow, user), "url": f"{airflow.url}/"}])
    return context


def take_screenshots(airflow, folder):
    folder.mkdir(exist_ok=True)
    shots = {"fleet": ("", "light", 830), "pipeline": ("/airflow/flinkcdc/pipelines/shop", "dark", 1120)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed_chromium(), args=["--disable-lcd-text"])
        for name, (path, theme, height) in shots.items():
            looks = {"color_scheme": theme, "viewport": {"width": 1360, "height": height}}
            page = logged_in(browser, airflow, "admin", **looks).new_page()
            page.goto(f"{airflow.url}/plugin/flinkcdc{path}")
            page.frame_locator("iframe").locator("footer").wait_for()
            page.screenshot(path=folder / f"{name}.png")


if __name__ == "__main__":
    with run_directory() as directory, airflow_over(directory) as (server, ledger_store):
        fill(ledger_store)
        take_screenshots(server, CHECKOUT / "docs" / "images")
