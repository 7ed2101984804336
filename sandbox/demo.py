"""`make demo`: real Airflow keeps a real MySQL database mirrored through real Flink CDC."""

import argparse
import json
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console

from airflow_provider_flinkcdc.provider_info import get_provider_info
from sandbox import shop
from sandbox.airflow import Airflow
from sandbox.demo_story import Story
from sandbox.errors import SandboxError
from sandbox.flink import Flink
from sandbox.lifetime import run_directory, until_interrupted
from sandbox.mysql import MySQL
from sandbox.ports import free_port
from sandbox.progress import step

DAGS = Path(__file__).parents[1] / "dags"


def add_connections(airflow: Airflow, **connections: str) -> None:
    """Stores them in Airflow, whose UI would not show them if they were environment variables."""
    for conn_id, text in connections.items():
        fields = json.loads(text)
        extra = json.dumps(_blank_extras(fields["conn_type"]) | fields.get("extra", {}))
        airflow.client.request("POST", "/connections", fields | {"connection_id": conn_id, "extra": extra})


def _blank_extras(conn_type: str) -> dict[str, object]:
    """Airflow's form for editing a connection shows only the extras that are stored."""
    forms = {each["connection-type"]: each["conn-fields"] for each in get_provider_info()["connection-types"]}
    return {name: field["schema"].get("default") for name, field in forms.get(conn_type, {}).items()}


def _demo(directory: Path, running: ExitStack, console: Console) -> None:
    with step("Starting MySQL"):
        mysql = running.enter_context(MySQL(directory / "mysql")).address
    with step("Starting Flink and its SQL Gateway"):
        flink = running.enter_context(Flink(directory / "flink", port=free_port(8081))).address
    with step("Opening the shop"):
        for database in ("shop", "warehouse", "ledger"):
            shop.query(mysql, f"CREATE DATABASE {database}")
        shop.seed(mysql, "shop")
        shoppers = running.enter_context(shop.Shoppers(mysql, "shop"))
    with step("Starting Airflow"):
        # The scheduled DAGs read the ledger as soon as Airflow is up, before any connection can be added.
        env = {"AIRFLOW_CONN_FLINKCDC_LEDGER": mysql.airflow_json_for("ledger")}
        airflow = running.enter_context(Airflow(directory / "airflow", DAGS, env=env, port=free_port(8080)))
        add_connections(
            airflow,
            flink_realtime=flink.airflow_json,
            mysql_shop=mysql.airflow_json_for("shop"),
            mysql_warehouse=mysql.airflow_json_for("warehouse"),
        )
        airflow.client.wait_for_dag("flinkcdc_shop_deploy")
    running.callback(console.print, "\nStopping Airflow, Flink and MySQL ...")
    urls = f"  Airflow  {airflow.url}\n  Flink    {flink.rest_url}"
    console.print(f"\nThe shop takes orders all through what follows. You can watch at:\n{urls}")

    Story(airflow, mysql, shoppers, console).tell()

    console.print("\nEvery outcome was the expected one.", style="bold green")
    console.print(
        f"{urls}\n  MySQL    mysql -h {mysql.host} -P {mysql.port} -u {mysql.user} -p{mysql.password} warehouse\n\n"
        f"The pipeline is declared in {DAGS / 'pipelines' / 'shop.yaml'}.\n"
        "Open Flink CDC in Airflow's menu, and try the buttons on the pipeline's page."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sandbox.demo", description=__doc__)
    parser.add_argument("--exit", action="store_true", help="stop when the story ends, instead of staying up")
    arguments = parser.parse_args()
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print("A shop's MySQL database, mirrored to a warehouse by Flink CDC, run from Airflow.", style="bold")
    console.print("This takes a few minutes, and the first run downloads the servers. Ctrl-C stops it all.\n")
    told = False
    try:
        with until_interrupted(), run_directory() as directory, ExitStack() as running:
            _demo(directory, running, console)
            told = True
            if not arguments.exit:
                console.print("It all stays up until you press Ctrl-C.", style="bold")
                while True:
                    signal.pause()
    except SandboxError as error:
        print(f"\n{error}", file=sys.stderr)
        return 1
    console.print("Everything has stopped.")
    return 0 if told else 130


if __name__ == "__main__":
    sys.exit(main())
