"""The page, through a real API server, beside Airflow's own list of DAGs."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, func, insert, select, text

from airflow_provider_flinkcdc.hooks.connection_variables import VariableConnection
from airflow_provider_flinkcdc.hooks.connections import database_address
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.ledger.tables import alerts, checks, operations, pipelines, readings, revisions
from benchmarks.case import Bench, Contest, case
from benchmarks.cases.fleet import folder_of_pipelines
from benchmarks.data import scratch
from benchmarks.database import UNLOGGED, Pair
from benchmarks.ours import expect
from benchmarks.results import Limit, Ratio, Run
from sandbox.airflow import Airflow
from sandbox.server import local_session
from tests.support.records import DAY, HOUR, MINUTE, Past, mirror, table

CLUSTERS = 4
TABLES = 10


def fill_ledger(store: Store, names: Sequence[str], days: int) -> None:
    """One pipeline is recorded for each cluster, of which the first is down. The others are copies of their rows."""
    tables = [table(f"table_{n}", [f"column_{at}" for at in range(12)]) for n in range(TABLES)]
    down, *up = (
        Past(store, name).deploy(mirror(name, tables, flink_conn_id=f"flink_{cluster}")).check()
        for cluster, name in enumerate(names[:CLUSTERS])
    )
    down.watch("unknown", alerts={"unreachable": "Flink, connection flink_0, did not answer."})
    for each in up:
        each.watch()
    with store.transaction() as connection:
        connection.execute(text(UNLOGGED))
        _copy_pipelines(connection, names)
        for each, when, step in ((checks, "checked_at", HOUR), (readings, "taken_at", 5 * MINUTE)):
            same = [column for column in each.c if column.name not in ("id", when)]
            originals = each.c.id <= connection.scalar(select(func.max(each.c.id)))
            for ago in range(days * DAY, -1, -step):
                earlier = select(store.now - ago, *same).where(originals)
                connection.execute(insert(each).from_select([when, *same], earlier))


def _copy_pipelines(connection: Connection, names: Sequence[str]) -> None:
    for each in (pipelines, revisions, operations, alerts, checks, readings):
        key = "name" if each is pipelines else "pipeline"
        found = connection.execute(select(*(column for column in each.c if column.name != "id"))).mappings()
        rows = {row[key]: dict(row) for row in found}
        copies = [
            rows[model] | {key: names[n]} | ({"first_server_id": n} if each is pipelines else {})
            for n in range(CLUSTERS, len(names))
            if (model := names[n % CLUSTERS]) in rows
        ]
        connection.execute(insert(each), copies)


def copy_dags(metadata: Path, model: str, names: Sequence[str]) -> None:
    """Parsing thousands of DAGs is not what is measured."""
    with closing(sqlite3.connect(metadata)) as connection, connection:
        rest = ", ".join(f'"{row[1]}"' for row in connection.execute("PRAGMA table_info(dag)") if row[1] != "dag_id")
        copy = f"INSERT INTO dag (dag_id, {rest}) SELECT REPLACE(dag_id, ?, ?), {rest} FROM dag WHERE dag_id GLOB ?"
        connection.executemany(copy, [(model, name, f"flinkcdc_{model}_*") for name in names])


def fleet_on_show(bench: Bench, count: int, days: int, targets: Sequence[Limit] = ()) -> Iterator[Contest]:
    def get(path: str, wanted: Mapping[str, int]) -> Run:
        began = time.perf_counter()
        response = session.get(airflow.url + path, timeout=120)
        seconds = time.perf_counter() - began
        expect(path, (response.status_code, {part: response.text.count(part) for part in wanted}), (200, wanted))
        return Run(seconds=seconds, facts={"kB": len(response.content) / 1000})

    names = [f"pipeline_{number}" for number in range(count)]
    home = folder_of_pipelines(bench, 1, Pair(bench.ledger, bench.ledger))
    with ExitStack() as running:
        database = running.enter_context(scratch(bench.ledger))
        ledger = database.server.airflow_json_for(database.name)
        airflow = Airflow(home.with_name(f"{home.name}-airflow"), home, env={"AIRFLOW_CONN_FLINKCDC_LEDGER": ledger})
        airflow.start_ui()
        running.callback(airflow.kill)
        copy_dags(Path(airflow.env["AIRFLOW_HOME"], "airflow.db"), names[0], names[1:])
        with closing(Store(database_address(VariableConnection(conn_id="ledger", **json.loads(ledger))))) as store:
            fill_ledger(store, names, days)

        session = running.enter_context(local_session())
        session.headers["Authorization"] = f"Bearer {session.get(f'{airflow.url}/auth/token').json()['access_token']}"
        rows = Counter(f'<tr class="{"healthy" if n % CLUSTERS else "unknown"}">' for n in range(count))
        ours = {
            "fleet": partial(get, "/flinkcdc/", dict(rows)),
            "one pipeline": partial(get, f"/flinkcdc/pipelines/{names[1]}?days=14", {'<g class="target': TABLES}),
        }
        peers = {"Airflow's 50 DAGs": partial(get, "/ui/dags?limit=50", {'"dags":': 1})}
        for side in (*ours.values(), *peers.values()):
            side()  # The first answer pays for imports and templates.
        size = f"{count:,} pipelines on {CLUSTERS} clusters, one down; {days * 24} h of readings and checks"
        yield Contest(size, ours, peers, [*targets, Ratio(side="fleet", beside=list(peers))])


@case
def page(bench: Bench) -> Iterator[Contest]:
    """The page's answer, with one cluster down."""
    targets = [Limit(side=side, at_most=1) for side in ("fleet", "one pipeline")]
    yield from fleet_on_show(bench, bench.scaled(200, least=2 * CLUSTERS), 14, targets)


@case
def large_page(bench: Bench) -> Iterator[Contest]:
    """The page's answer, for ten times the pipelines."""
    yield from fleet_on_show(bench, bench.scaled(2000, least=2 * CLUSTERS), 1)


CASES = [page, large_page]
