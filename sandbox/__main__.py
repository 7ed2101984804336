"""`python -m sandbox up`: servers that stay up, for test runs to attach to."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from sandbox import examples
from sandbox.addresses import StackAddresses
from sandbox.elasticsearch import Elasticsearch
from sandbox.errors import SandboxError
from sandbox.flink import AWKWARD_ZONE, Flink
from sandbox.hive import HiveMetastore
from sandbox.k8s.cluster import Kubernetes
from sandbox.kafka import Kafka
from sandbox.lifetime import run_directory, until_interrupted
from sandbox.mysql import MySQL
from sandbox.opensearch import OpenSearch
from sandbox.postgres import Postgres
from sandbox.progress import step
from sandbox.s3 import S3
from sandbox.system_jars import SYSTEMS
from sandbox.yarn import Yarn

_SERVERS: dict[str, Callable[[Path], Any]] = {
    "postgres": Postgres,
    "kafka": Kafka,
    "opensearch": OpenSearch,
    "elasticsearch": Elasticsearch,
    "kubernetes": Kubernetes,
    "yarn": partial(Yarn, systems=["postgres"]),
    "s3": S3,
}


def up(state: Path, systems: Sequence[str], variables: Path | None) -> None:
    with until_interrupted(), run_directory() as directory, ExitStack() as running:
        with step("Starting MySQL"):
            mysql = running.enter_context(MySQL(directory / "mysql")).address
        with step("Starting Flink"):
            with_jars = [name for name in systems if name in SYSTEMS]
            # The CDC client's jars clash with the SQL connector's.
            without = ["flink-sql-connector-mysql-cdc"] if "cdc-yaml" in systems else []
            cluster = Flink(
                directory / "flink", slots=32, time_zone=AWKWARD_ZONE, systems=with_jars, without_jars=without
            )
            flink = running.enter_context(cluster).address
        others = {}
        for name in filter(_SERVERS.__contains__, systems):
            with step(f"Starting {name}"):
                server = _SERVERS[name](directory / name)
                running.enter_context(server)
                others[name] = server.address
        if "hive" in systems:
            running.enter_context(HiveMetastore(directory / "hive"))
        stack = StackAddresses(mysql, flink, **others)
        stack.write(state)
        running.callback(state.unlink, missing_ok=True)
        if variables:
            with step("Preparing the examples"):
                examples.write_variables(variables, stack, systems, directory)
            running.callback(variables.unlink, missing_ok=True)
        print(f"Flink is at {flink.rest_url}. Run tests with FLINKCDC_STACK={state}. Ctrl-C stops it all.", flush=True)
        while True:
            signal.pause()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sandbox")
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "up", help="start MySQL, Flink and the SQL Gateway, and stay up until interrupted"
    )
    choices = [*SYSTEMS, "cdc-yaml", "pyflink", "kubernetes", "yarn", "s3"]
    command.add_argument("--with", dest="systems", nargs="+", choices=choices, default=[], help="these systems too")
    command.add_argument("--examples", type=Path, metavar="FILE", help="write the variables for dags/examples there")
    command.add_argument("--state", type=Path, required=True, metavar="FILE", help="where to write their addresses")
    arguments = parser.parse_args()
    state = arguments.state.absolute()
    if state.is_dir() or not state.parent.is_dir():
        parser.error(f"--state must name a file in a folder that exists, not {state}")
    try:
        up(state, arguments.systems, arguments.examples)
    except SandboxError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
