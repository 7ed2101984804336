"""The orders table: 12 columns, made by SQL from each row's number, so that any server makes the same rows."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from benchmarks.database import UNLOGGED, Database, Pair
from benchmarks.servers import Servers
from sandbox.progress import step

Key = Literal["integer", "text"]

ROWS = 2_000_000

_ROWS_AN_INSERT = 200_000
_KEYS = {"integer": ("BIGINT", "x"), "text": ("VARCHAR(20)", "CONCAT('o', LPAD(x, 10, '0'))")}
_COLUMNS = {
    "customer_id INT NOT NULL": "x * 7919 % 100000",
    "sku VARCHAR(32) NOT NULL": "CONCAT('SKU-', x * 31 % 50000)",
    "warehouse CHAR(6)": "CONCAT('WH', LPAD(x % 40, 4, '0'))",
    "qty INT": "x % 17",
    "price DECIMAL(12,2)": "x * 13 % 100000 / 100",
    "status VARCHAR(12)": "ELT(1 + x % 4, 'new', 'paid', 'shipped', 'returned')",
    "note VARCHAR(200)": "IF(x % 5 = 0, NULL, MD5(x))",
    "shipped TINYINT(1)": "x % 2",
    "order_date DATE": "DATE '2024-01-01' + INTERVAL x % 700 DAY",
    "created_at DATETIME(6)": "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL x * 1000003 MICROSECOND",
    "updated_at DATETIME(3)": "TIMESTAMP '2024-02-01 00:00:00' + INTERVAL x SECOND",
}
# As a table's comment, it tells a later invocation that the table may be used as it is.
_INTACT = "intact"


def create_table(table: str = "orders", key: Key = "integer") -> str:
    return f"CREATE TABLE {table} (id {_KEYS[key][0]} PRIMARY KEY, {', '.join(_COLUMNS)})"


def insert_rows(first: int, last: int, table: str = "orders", key: Key = "integer") -> str:
    """For up to a million rows."""
    numbers = f"SELECT CAST({first} AS SIGNED) AS x"
    if last > first:
        numbers = (
            "WITH RECURSIVE s (i) AS (SELECT CAST(0 AS SIGNED) UNION ALL SELECT i + 1 FROM s WHERE i < 999)"
            f" SELECT {first} + a.i * 1000 + b.i AS x FROM s a JOIN s b WHERE a.i <= {(last - first) // 1000}"
        )
    cells = ", ".join([_KEYS[key][1], *_COLUMNS.values()])
    return f"INSERT INTO {table} SELECT {cells} FROM ({numbers}) numbers WHERE x <= {last} ORDER BY x"


def key_of(number: int, key: Key) -> str:
    return str(number) if key == "integer" else f"o{number:010}"


def fill(database: Database, rows: int, table: str = "orders", key: Key = "integer") -> None:
    """Past the log, so that no stream sees it."""
    inserts = (
        insert_rows(first, min(rows, first + _ROWS_AN_INSERT - 1), table, key)
        for first in range(1, rows + 1, _ROWS_AN_INSERT)
    )
    database.run(UNLOGGED, *inserts, f"ANALYZE TABLE {table}")


@contextmanager
def scratch(server_database: Database) -> Iterator[Database]:
    """An empty database on the same server."""
    database = Database(server_database.server, f"scratch_{secrets.token_hex(4)}")
    database.create()
    try:
        yield database
    finally:
        database.drop()


@contextmanager
def new_source(servers: Servers, rows: int, tables: int = 1) -> Iterator[Pair]:
    """Tables that a case may write to, and an empty target."""
    names: Sequence[str] = ["orders", *(f"orders_{number}" for number in range(1, tables))]
    with scratch(Database(servers.source)) as source, scratch(Database(servers.target)) as target:
        source.run(UNLOGGED, *map(create_table, names))
        for name in names:
            fill(source, rows, name)
        yield Pair(source, target, names)


def equal_copies(servers: Servers, rows: int, key: Key = "integer") -> Pair:
    """They are made once, and stay for as long as the servers do. Change them only through `planted`."""
    name = f"orders_{rows}_{key}"
    pair = Pair(Database(servers.source, name), Database(servers.target, name))
    comment = (
        f"SELECT table_comment FROM information_schema.tables WHERE (table_schema, table_name) = ('{name}', 'orders')"
    )
    if Database(servers.target).value(comment) == _INTACT:
        return pair

    def build(database: Database) -> None:
        database.create()
        database.run(UNLOGGED, create_table(key=key))
        fill(database, rows, key=key)

    with step(f"Making {rows:,} rows on both servers"):
        pair.on_both(build)
        pair.verify()
        _label(pair, _INTACT)
    return pair


@contextmanager
def planted(pair: Pair, keys: Sequence[str] | None) -> Iterator[None]:
    """One cell differs in each of these rows of the target; with None, in every row."""
    where = "TRUE" if keys is None else f"id IN ({', '.join(map(repr, keys)) or 'NULL'})"
    _label(pair, "")
    pair.target.run(UNLOGGED, f"UPDATE orders SET qty = qty + 1 WHERE {where}")
    try:
        yield
    finally:
        pair.target.run(UNLOGGED, f"UPDATE orders SET qty = qty - 1 WHERE {where}")
        pair.verify()
        _label(pair, _INTACT)


def _label(pair: Pair, comment: str) -> None:
    pair.target.run(UNLOGGED, f"ALTER TABLE orders COMMENT = '{comment}'")
