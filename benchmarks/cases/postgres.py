"""The first copy from PostgreSQL to PostgreSQL."""

import secrets
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import psycopg

from benchmarks.case import Bench, Contest, case
from benchmarks.data import ROWS
from benchmarks.database import Database, Pair
from benchmarks.ours import Mirror, expect
from benchmarks.process import measure
from benchmarks.results import Ratio, Run
from sandbox import conda
from sandbox.postgres import Postgres

_ORDERS = """
CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int NOT NULL, sku varchar(32) NOT NULL, warehouse char(6),
  qty int, price numeric(12,2), status varchar(12), note varchar(200), shipped boolean, order_date date,
  created_at timestamp(6), updated_at timestamp(3));
INSERT INTO orders SELECT x, x * 7919 % 100000, 'SKU-' || x * 31 % 50000, 'WH' || lpad((x % 40)::text, 4, '0'), x % 17,
  x * 13 % 100000 / 100.0, (ARRAY['new', 'paid', 'shipped', 'returned'])[1 + x % 4],
  CASE WHEN x % 5 > 0 THEN md5(x::text) END, x % 2 = 1, date '2024-01-01' + (x % 700)::int,
  timestamp '2024-01-01' + x * interval '1000003 microseconds', timestamp '2024-02-01' + x * interval '1 second'
FROM generate_series(1::bigint, {rows}) x
"""
_DIGEST = "SELECT count(*), sum(hashtextextended(orders::text, 0)) FROM orders"


def _run(database: Database, sql: str) -> Any:
    server = database.server
    login = {"host": server.host, "port": server.port, "user": server.user, "password": server.password}
    with psycopg.connect(psycopg.conninfo.make_conninfo(**login, dbname=database.name), autocommit=True) as connection:
        cursor = connection.execute(sql.encode())
        return cursor.fetchall() if cursor.description else None


@contextmanager
def _scratch(server: Database) -> Iterator[Database]:
    database = Database(server.server, f"scratch_{secrets.token_hex(4)}")
    _run(server, f"CREATE DATABASE {database.name}")
    try:
        yield database
    finally:
        _run(server, f"DROP DATABASE {database.name} WITH (FORCE)")


def _ours(bench: Bench, pair: Pair) -> Run:
    with Mirror(bench, pair) as mirror:
        run = mirror.catch_up()
        mirror.run("retire")
    return run


def _dump(pair: Pair) -> Run:
    programs = conda.environment("postgresql-17", "postgresql=17") / "bin"

    def client(program: str, database: Database, *more: str) -> str:
        server = database.server
        login = [f"--host={server.host}", f"--port={server.port}", f"--username={server.user}"]
        words = [str(programs / program), *login, *more, database.name]
        return f"PGPASSWORD={shlex.quote(server.password)} {shlex.join(words)}"

    load = client("psql", pair.target, "--set=ON_ERROR_STOP=1")
    pipe = f"{client('pg_dump', pair.source, '--table=orders')} | {load}"
    return measure(["bash", "-o", "pipefail", "-c", pipe]).run


@case
def first_copy_postgres(bench: Bench) -> Iterator[Contest]:
    """First copy between PostgreSQL servers, from `deploy` to the end of `wait`."""
    rows = bench.scaled(ROWS)
    with ExitStack() as running:
        source, target = (
            Database(running.enter_context(server).address, "postgres")
            for server in (
                Postgres(bench.directory / "postgres-source", tls=False),
                Postgres(bench.directory / "postgres-target", tls=False, syncs=True),
            )
        )
        _run(source, _ORDERS.format(rows=rows))
        _run(source, "VACUUM ANALYZE orders")
        expected = _run(source, _DIGEST)

        def verified(copy: Callable[[Pair], Run]) -> Run:
            with _scratch(target) as empty:
                run = copy(Pair(source, empty))
                expect("The target's rows", _run(empty, _DIGEST), expected)
            return run

        yield Contest(
            f"{rows:,} rows",
            {"ours": partial(verified, partial(_ours, bench))},
            {"dump": partial(verified, _dump)},
            [Ratio(side="ours", beside=["dump"], at_most=1.2)],
        )


CASES = [first_copy_postgres]
