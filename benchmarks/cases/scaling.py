"""Time and peak memory at a usual size, and at ten times it."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event

from benchmarks.case import Bench, Contest, Side, case
from benchmarks.cases.backfill import refill, stream_that_missed
from benchmarks.cases.comparing import full_check, scattered_keys
from benchmarks.cases.copying import copy
from benchmarks.cases.fleet import DAGS_A_PIPELINE, ROWS_A_TABLE, folder_of_pipelines, parse_file
from benchmarks.cases.streaming import our_stream
from benchmarks.cluster import Cluster
from benchmarks.data import ROWS, create_table, equal_copies, fill, new_source, planted, scratch
from benchmarks.database import UNLOGGED, Database, Pair
from benchmarks.errors import BenchmarkError
from benchmarks.ours import FLINKCDC, Mirror, declare, environment, expect
from benchmarks.process import measure
from benchmarks.results import Ratio, Run
from benchmarks.traffic import in_background

Sides = Mapping[str, Side]


def _tenfold(
    usual: int, unit: str, prepare: Callable[[int, ExitStack], Sides], at_most: float | None = None
) -> Iterator[Contest]:
    with ExitStack() as stack:
        small, large = prepare(usual, stack), prepare(10 * usual, stack)
        sides: dict[str, Side] = {}
        for name in small:
            sides |= {name: small[name], f"{name}, tenfold": large[name]}
        targets = [Ratio(side=f"{name}, tenfold", beside=[name], at_most=at_most) for name in small]
        yield Contest(f"{usual:,} and {10 * usual:,} {unit}", sides, targets=targets, once=True)


@case
def scale_check(bench: Bench) -> Iterator[Contest]:
    """More rows in a full check, with 100 scattered differences."""

    def prepare(rows: int, stack: ExitStack) -> Sides:
        pair, keys = equal_copies(bench.servers, rows), scattered_keys(rows)
        stack.enter_context(planted(pair, keys))
        return {"check": partial(full_check, bench, pair, rows, keys)}

    yield from _tenfold(bench.scaled(ROWS), "rows", prepare)


@case
def scale_copy(bench: Bench) -> Iterator[Contest]:
    """More rows in a first copy."""
    cluster = Cluster(bench.servers.flink)

    def watched(pair: Pair) -> Run:
        heaps = []

        def sample(done: Event) -> None:
            while not done.wait(2):
                heaps.append(cluster.heap_megabytes())

        with in_background(sample):
            run = copy(bench, pair)
        return run.noting({"TaskManager's heap, MB": max(heaps, default=0)})

    def prepare(rows: int, stack: ExitStack) -> Sides:
        return {"copy": partial(watched, stack.enter_context(new_source(bench.servers, rows)))}

    yield from _tenfold(bench.scaled(ROWS), "rows", prepare, at_most=11)


@case
def scale_backfill(bench: Bench) -> Iterator[Contest]:
    """More rows in a backfill."""

    def prepare(rows: int, stack: ExitStack) -> Sides:
        return {"backfill": partial(refill, stack.enter_context(stream_that_missed(bench, rows)))}

    yield from _tenfold(bench.scaled(ROWS), "rows", prepare)


@case
def scale_tables(bench: Bench) -> Iterator[Contest]:
    """More tables in a mirror."""

    def prepare(tables: int, stack: ExitStack) -> Sides:
        pair = stack.enter_context(new_source(bench.servers, ROWS_A_TABLE, tables))
        both = Pair(pair.source, stack.enter_context(scratch(pair.target)), pair.tables)
        both.target.run(UNLOGGED, *map(create_table, pair.tables))
        for table in pair.tables:
            fill(both.target, ROWS_A_TABLE, table)

        def check() -> Run:
            run, answer = Mirror(bench, both).ask("check", "--full")
            expect("Rows compared", [table["compared"] for table in answer["tables"]], [ROWS_A_TABLE] * tables)
            return run

        return {"plan": partial(Mirror(bench, pair).run, "plan", action="start"), "check": check}

    yield from _tenfold(bench.scaled(100, least=1), f"tables of {ROWS_A_TABLE} rows", prepare)


@case
def thousand_tables(bench: Bench) -> Iterator[Contest]:
    """`init`, `plan` and an unchanged `deploy`, of a hundred times the tables."""

    def prepare(tables: int, stack: ExitStack) -> Sides:
        pair = stack.enter_context(new_source(bench.servers, 1, tables))
        running = stack.enter_context(Mirror(bench, pair))
        running.catch_up()
        pair.verify()
        fresh = Mirror(bench, Pair(pair.source, stack.enter_context(scratch(pair.target)), pair.tables))

        def init() -> Run:
            file = Path(tempfile.mkdtemp(dir=bench.directory)) / "shop.yaml"
            connections = [f"--{role}={role}" for role in ("flink", "source", "target")]
            done = measure([FLINKCDC, "init", file, "--json", *connections], env=fresh.environment)
            expect("The tables that `init` took", sorted(json.loads(done.stdout)["tables"]), sorted(pair.tables))
            return done.run

        return {
            "init": init,
            "plan": partial(fresh.run, "plan", action="start"),
            "deploy": partial(running.run, "deploy", changed=False),
        }

    count = bench.scaled(1000, least=3)
    with ExitStack() as stack:
        few, many = prepare(max(count // 100, 2), stack), prepare(count, stack)
        sides = {side: run for verb in few for side, run in ((f"{verb}, few", few[verb]), (verb, many[verb]))}
        targets = [Ratio(side=verb, beside=[f"{verb}, few"], at_most=5) for verb in few]
        yield Contest(f"{max(count // 100, 2)} and {count:,} tables", sides, targets=targets)


@case
def scale_pipelines(bench: Bench) -> Iterator[Contest]:
    """More pipelines in a folder."""

    def prepare(count: int, stack: ExitStack) -> Sides:
        pair = stack.enter_context(new_source(bench.servers, 0, tables=5))
        folder, env = folder_of_pipelines(bench, count, pair), environment(bench, pair)

        def over_the_folder(verb: str) -> Run:
            done = measure([FLINKCDC, verb, folder, "--json"], env=env)
            expect("Pipelines answered for", len({each["pipeline"] for each in json.loads(done.stdout)}), count)
            return done.run

        return {
            "parse": partial(parse_file, folder / "dags.py", count * DAGS_A_PIPELINE, env),
            **{verb: partial(over_the_folder, verb) for verb in ("validate", "status")},
        }

    yield from _tenfold(bench.scaled(100, least=2), "pipelines of 5 tables, none deployed", prepare)


@case
def scale_history(bench: Bench) -> Iterator[Contest]:
    """A longer history in the ledger."""

    def prepare(entries: int, stack: ExitStack) -> Sides:
        mirror = stack.enter_context(our_stream(bench))
        mirror.run("savepoint")
        mirror.run("check")
        _lengthen_history(bench.ledger, mirror.name, entries)
        return {
            "status": partial(mirror.run, "status", job_state="RUNNING"),
            "history": partial(mirror.run, "history", revision=1),
            "deploy": partial(mirror.run, "deploy", changed=False),
        }

    unit = "operations, checks and restore points each, and a hundredth as many revisions"
    yield from _tenfold(bench.scaled(10_000, least=100), unit, prepare)


def _lengthen_history(ledger: Database, pipeline: str, entries: int) -> None:
    """With copies of the pipeline's own newest entries."""
    revised = {"number": "number + n", "body": "JSON_SET(body, '$.number', number + n)"}
    copies = {
        "flinkcdc_operations": (entries, {}),
        "flinkcdc_checks": (entries, {}),
        "flinkcdc_restore_points": (entries, {"body": "JSON_SET(body, '$.disposed', TRUE)"}),
        "flinkcdc_revisions": (entries // 100, revised),
    }
    for table, (count, changes) in copies.items():
        columns = [name for name, *_ in ledger.run(f"SHOW COLUMNS FROM {table}") if name != "id"]
        mine = f"FROM {table} WHERE pipeline = '{pipeline}'"
        newest = f"SELECT * {mine} ORDER BY {'number' if 'number' in columns else 'id'} DESC LIMIT 1"
        ledger.run(
            f"{UNLOGGED}, cte_max_recursion_depth = {count}",
            f"INSERT INTO {table} ({', '.join(columns)})"
            f" WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})"
            f" SELECT {', '.join(changes.get(name, name) for name in columns)} FROM ({newest}) newest JOIN s",
        )
        if ledger.value(f"SELECT COUNT(*) {mine}") <= count:
            raise BenchmarkError(f"{table} had no entry to copy.")


@case
def refusals(bench: Bench) -> Iterator[Contest]:
    """`validate` of declarations past the limits."""

    def refuse(file: Path, reason: str) -> Run:
        done = measure([FLINKCDC, "validate", file], exit_codes=[2])
        if reason not in done.stderr:
            raise BenchmarkError(f"The refusal does not say `{reason}`: {done.stderr[:500]}")
        return done.run

    def prepare(times: int, _: ExitStack) -> Sides:
        uses = ", ".join(["*a"] * 51 * times)
        faults = {
            "size": ("#" * 1_000_000 * times, "larger than"),
            "nesting": (f"checks: {'[' * 21 * times}{']' * 21 * times}", "nested more than"),
            # Just so many that ten times them still fit in the largest file.
            "values": (f"checks: [{','.join('a' * (49_990 * times + 1))}]", "values"),
            "aliases": (f"checks: [&a [{', '.join('a' * 1000)}], {uses}]", "values"),
        }
        sides: dict[str, Side] = {}
        for name, (text, reason) in faults.items():
            file = declare(bench.directory, f"{name}_{times}", ["orders"])
            file.write_text(file.read_text() + text)
            sides[name] = partial(refuse, file, reason)
        return sides

    yield from _tenfold(1, "times each limit", prepare)


CASES = [
    scale_check,
    scale_copy,
    scale_backfill,
    scale_tables,
    thousand_tables,
    scale_pipelines,
    scale_history,
    refusals,
]
