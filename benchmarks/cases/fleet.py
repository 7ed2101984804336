"""Many tables, many pipelines, and the command's start."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import one_parse
from benchmarks.case import Bench, Contest, Side, case
from benchmarks.cases.streaming import our_stream
from benchmarks.data import new_source, scratch
from benchmarks.database import Pair
from benchmarks.errors import BenchmarkError
from benchmarks.ours import FLINKCDC, Mirror, declare, environment, expect
from benchmarks.process import measure
from benchmarks.results import Limit, Ratio, Run

ROWS_A_TABLE = 100
DAGS_A_PIPELINE = 5

_CONNECTIONS = "binlog connections"
_CALLS = "network calls"
_FACTORY = """\
from pathlib import Path
from airflow_provider_flinkcdc import load_pipelines, pipeline_dags

for pipeline in load_pipelines(Path(__file__).parent):
    pipeline_dags(pipeline)
"""
_EMPTY_DAGS = """\
from airflow.sdk import DAG

for number in range({count}):
    with DAG(f"empty_{{number}}"):
        pass
"""


def deploy(bench: Bench, pair: Pair) -> Run:
    """Times `deploy` alone, into an empty target."""

    def readers() -> set[tuple[int, ...]]:
        return set(pair.source.run("SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"))

    # The server notices only at its next write that an earlier job's reader has gone.
    earlier = readers()
    with scratch(pair.target) as target, Mirror(bench, Pair(pair.source, target, pair.tables)) as mirror:
        run, wait = mirror.run("deploy"), mirror.run("wait", proved=True)
        mirror.pair.verify()
        if not (connections := len(readers() - earlier)):
            raise BenchmarkError("The source shows no binlog connection for a running mirror.")
    return run.noting({_CONNECTIONS: connections, "then wait, s": wait.seconds})


def folder_of_pipelines(bench: Bench, count: int, pair: Pair) -> Path:
    """With `dags.py`, which makes their DAGs."""
    folder = Path(tempfile.mkdtemp(dir=bench.directory))
    for number in range(count):
        declare(folder, f"pipeline_{number}", pair.tables)
    (folder / "dags.py").write_text(_FACTORY)
    return folder


def parse_file(file: Path, dags: int, env: dict[str, str]) -> Run:
    # -P, or the modules beside the script would hide others of their names.
    done = measure([sys.executable, "-P", one_parse.__file__, file], env=env)
    answer = json.loads(done.stdout.splitlines()[-1])
    expect("DAGs and import errors", (answer["dags"], answer["errors"]), (dags, {}))
    return done.run.noting({_CALLS: answer["calls"], "after importing Airflow, s": answer["seconds"]})


@case
def many_tables(bench: Bench) -> Iterator[Contest]:
    """`deploy` of a mirror of many tables."""
    tables = bench.scaled(100, least=3)
    with new_source(bench.servers, ROWS_A_TABLE, tables) as many, new_source(bench.servers, ROWS_A_TABLE) as one:
        yield Contest(
            f"{tables} tables of {ROWS_A_TABLE} rows",
            {"many": partial(deploy, bench, many), "one": partial(deploy, bench, one)},
            targets=[Ratio(side="many", beside=["one"], at_most=2), Limit(side="many", fact=_CONNECTIONS, at_most=1)],
        )


@case
def parse(bench: Bench) -> Iterator[Contest]:
    """Parsing a folder of pipelines into DAGs."""
    pipelines = bench.scaled(100, least=2)
    dags = pipelines * DAGS_A_PIPELINE
    with new_source(bench.servers, 0, tables=5) as pair:
        folder, env = folder_of_pipelines(bench, pipelines, pair), environment(bench, pair)
        (folder / "empty.py").write_text(_EMPTY_DAGS.format(count=dags))
        ours = partial(parse_file, folder / "dags.py", dags, env)
        ours()  # Writes the bytecode.
        yield Contest(
            f"{pipelines} pipelines of 5 tables, {dags} DAGs",
            {"ours": ours},
            {"empty DAGs": partial(parse_file, folder / "empty.py", dags, env)},
            [Ratio(side="ours", beside=["empty DAGs"], at_most=2), Limit(side="ours", fact=_CALLS, at_most=0)],
        )


@case
def start_up(bench: Bench) -> Iterator[Contest]:
    """The quick commands."""

    def import_airflow() -> Run:
        return measure([sys.executable, "-c", "import airflow"], env=mirror.environment).run

    with our_stream(bench) as mirror:
        import_airflow()  # Writes the bytecode.
        ours: dict[str, Side] = {
            "--help": lambda: measure([FLINKCDC, "--help"]).run,
            "validate": partial(mirror.run, "validate", valid=True),
            "status": partial(mirror.run, "status", job_state="RUNNING"),
        }
        targets = [Ratio(side=side, beside=["import airflow"], at_most=0.5) for side in ours]
        yield Contest("one running pipeline", ours, {"import airflow": import_airflow}, targets)


CASES = [many_tables, parse, start_up]
