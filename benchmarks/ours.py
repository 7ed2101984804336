"""The product, as its users meet it: a declaration, connections in the environment, and the `flinkcdc` command."""

import json
import secrets
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import yaml

from benchmarks.case import Bench
from benchmarks.cluster import Cluster
from benchmarks.database import Database, Pair
from benchmarks.errors import BenchmarkError
from benchmarks.process import measure
from benchmarks.results import Run

FLINKCDC = Path(sys.executable).with_name("flinkcdc")


def declare(folder: Path, name: str, tables: Sequence[str]) -> Path:
    """Every setting is left at its default."""
    connections = {f"{role}_conn_id": role for role in ("flink", "source", "target")}
    file = folder / f"{name}.yaml"
    file.write_text(yaml.safe_dump({"name": name, **connections, "tables": list(tables)}))
    return file


def environment(bench: Bench, pair: Pair) -> dict[str, str]:
    target = Database(bench.servers.far_target or pair.target.server, pair.target.name)
    databases = {"FLINKCDC_LEDGER": bench.ledger, "SOURCE": pair.source, "TARGET": target}
    return {
        "AIRFLOW_HOME": str(bench.directory / "airflow"),
        "AIRFLOW_CONN_FLINK": bench.servers.flink.airflow_json,
        **{f"AIRFLOW_CONN_{name}": each.server.airflow_json_for(each.name) for name, each in databases.items()},
    }


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BenchmarkError(f"{what}: expected {str(expected)[:500]}, and got {str(found)[:500]}.")


class Mirror:
    """A pipeline that the ledger has never seen. On leaving, its jobs are cancelled."""

    def __init__(self, bench: Bench, pair: Pair) -> None:
        self.name = f"bench_{secrets.token_hex(4)}"
        self.pair = pair
        self.environment = environment(bench, pair)
        self._file = declare(bench.directory, self.name, pair.tables)
        self._cluster = Cluster(bench.servers.flink)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cluster.cancel(self.name)

    def ask(self, verb: str, *options: str, exit_codes: Collection[int] = (0,)) -> tuple[Run, dict[str, Any]]:
        done = measure([FLINKCDC, verb, self._file, "--json", *options], env=self.environment, exit_codes=exit_codes)
        return done.run, json.loads(done.stdout)

    def run(self, verb: str, *options: str, **expected: object) -> Run:
        """Fails unless the answer has the `expected` fields."""
        run, answer = self.ask(verb, *options)
        expect(f"flinkcdc {verb}", {name: answer[name] for name in expected}, expected)
        return run

    def catch_up(self) -> Run:
        """From `deploy` to the end of `wait`."""
        deploy, wait = self.run("deploy"), self.run("wait", proved=True)
        return deploy.then(wait).noting({"deploy alone, s": deploy.seconds})
