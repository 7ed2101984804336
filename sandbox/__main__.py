"""`python -m sandbox up`: servers that stay up, for test runs to attach to."""

import argparse
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from sandbox.addresses import StackAddresses
from sandbox.errors import SandboxError
from sandbox.flink import AWKWARD_ZONE, Flink
from sandbox.lifetime import run_directory, until_interrupted
from sandbox.mysql import MySQL
from sandbox.postgres import Postgres
from sandbox.progress import step


def up(state: Path, *, with_postgres: bool) -> None:
    with until_interrupted(), run_directory() as directory, ExitStack() as running:
        with step("Starting MySQL"):
            mysql = running.enter_context(MySQL(directory / "mysql")).address
        with step("Starting Flink"):
            flink = running.enter_context(Flink(directory / "flink", time_zone=AWKWARD_ZONE)).address
        postgres = None
        if with_postgres:
            with step("Starting PostgreSQL"):
                postgres = running.enter_context(Postgres(directory / "postgres")).address
        StackAddresses(mysql, flink, postgres).write(state)
        running.callback(state.unlink, missing_ok=True)
        print(f"Flink is at {flink.rest_url}. Run tests with FLINKCDC_STACK={state}. Ctrl-C stops it all.", flush=True)
        while True:
            signal.pause()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sandbox")
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "up", help="start MySQL, Flink and the SQL Gateway, and stay up until interrupted"
    )
    command.add_argument("--postgres", action="store_true", help="start PostgreSQL too")
    command.add_argument("--state", type=Path, required=True, metavar="FILE", help="where to write their addresses")
    arguments = parser.parse_args()
    state = arguments.state.absolute()
    if state.is_dir() or not state.parent.is_dir():
        parser.error(f"--state must name a file in a folder that exists, not {state}")
    try:
        up(state, with_postgres=arguments.postgres)
    except SandboxError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
