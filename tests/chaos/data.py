"""Three small tables, their writer, damage to plant, and a comparison that owes nothing to the product.

Each row has a number `n`, from which its key is made. The writer leaves every tenth row alone, so the stream never
fixes damage to those by chance. The SQL suits both MySQL and PostgreSQL.
"""

import random
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import count
from threading import Event

import psycopg
import pymysql

from tests.chaos.rounds import Shape
from tests.support.stack import ScratchDatabase

ROWS = 2000
QUIET = "n % 10 = 0"
_WRITES_PER_SECOND = 50
_SILENCE_SECONDS = 4
"""Long enough for a checkpoint, which leaves the job's state at the log's very end."""
_UNUSED_NUMBERS = count(10 * ROWS + 1, 10)

_KEYS = {
    "orders": {"id BIGINT": "{n}"},
    "order_lines": {"order_id INT": "FLOOR({n} / 4)", "line INT": "{n} % 4"},
    "customers": {"code VARCHAR(20)": "CONCAT('c-', {n})"},
}


def create_tables(source: ScratchDatabase) -> None:
    is_mysql = source.engine == "mysql"
    settings = f"SET cte_max_recursion_depth = {ROWS}" if is_mysql else "ALTER TABLE {} REPLICA IDENTITY DEFAULT"
    for table, key in _KEYS.items():
        source.run(
            f"CREATE TABLE {table} ({', '.join(key)}, n INT NOT NULL, amount INT, note VARCHAR(40),"
            f" PRIMARY KEY ({', '.join(_key_of(table, 0))}));"
            f"{settings.format(table)};"
            f"INSERT INTO {table} WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers"
            f" WHERE n < {ROWS}) SELECT {', '.join(_key_of(table, 'n').values())}, n, n, CONCAT('row ', n) FROM numbers"
        )


def mirrored(shape: Shape) -> dict[str, str]:
    """The tables that a declaration of this shape follows, each with its columns."""
    columns = {table: f"n, {', '.join(_key_of(table, 0))}, amount, note" for table in _KEYS}
    if not shape.with_note:
        columns["orders"] = columns["orders"].removesuffix(", note")
    if not shape.with_customers:
        del columns["customers"]
    return columns


def differences(source: ScratchDatabase, target: ScratchDatabase, shape: Shape, where: str = "TRUE") -> list[str]:
    found = []
    for table, columns in mirrored(shape).items():
        query = f"SELECT {columns} FROM {table} WHERE {where}"
        wanted, held = set(source.rows(query)), set(target.rows(query))
        for row in sorted(wanted ^ held, key=lambda row: row[0]):
            found.append(f"{table} {row} is only in the {'source' if row in wanted else 'target'}")
    return found


def share_copied(target: ScratchDatabase, shape: Shape) -> float:
    """By the rows that the log never brings."""
    tables = mirrored(shape)
    counts = " + ".join(f"(SELECT COUNT(*) FROM {table} WHERE {QUIET})" for table in tables)
    try:
        ((copied,),) = target.rows(f"SELECT {counts}")
    except pymysql.ProgrammingError:
        return 0
    return copied / (len(tables) * ROWS // 10)


def plant_damage(target: ScratchDatabase, tables: list[str], chance: random.Random) -> None:
    """Changed, missing and extra rows, all over each table."""
    for table in tables:
        numbers = [str(n) for n in chance.sample(range(10, ROWS, 10), 12)]
        target.run(f"UPDATE {table} SET amount = -1 WHERE n IN ({', '.join(numbers[:8])})")
        target.run(f"DELETE FROM {table} WHERE n IN ({', '.join(numbers[8:])})")
        for n in chance.sample(range(ROWS + 10, 2 * ROWS, 10), 3):
            key = _key_of(table, n)
            target.run(f"REPLACE INTO {table} ({', '.join(key)}, n) VALUES ({', '.join(key.values())}, {n})")


def writes(source: ScratchDatabase, chance: random.Random) -> AbstractContextManager[None]:
    """Few writes for so many rows, so that a later one seldom hides one that the stream lost."""
    return _repeating(source, 1 / _WRITES_PER_SECOND, lambda: _some_write(chance))


def single_rows(source: ScratchDatabase, table: str) -> AbstractContextManager[None]:
    """A stop or a kill falls into a silence, and the first change after it is one that no later write can hide."""
    return _repeating(source, _SILENCE_SECONDS, lambda: single_row(table))


def single_row(table: str) -> str:
    """Its key is never written again."""
    return _insert(table, next(_UNUSED_NUMBERS), 0)


@contextmanager
def _repeating(source: ScratchDatabase, seconds: float, statement: Callable[[], str]) -> Iterator[None]:
    done = Event()

    def write() -> None:
        while not done.wait(0.1):
            # Only a PostgreSQL source is ever killed.
            with suppress(psycopg.OperationalError), closing(source.connect()) as session, session.cursor() as cursor:
                while not done.wait(seconds):
                    with suppress(psycopg.IntegrityError, pymysql.IntegrityError):
                        cursor.execute(statement())

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()


def _some_write(chance: random.Random) -> str:
    table, value = chance.choice(list(_KEYS)), chance.randrange(10**9)
    n, other = (10 * chance.randrange(ROWS // 8) + chance.randint(1, 9) for _ in range(2))
    this_row = " AND ".join(f"{column} = {part}" for column, part in _key_of(table, n).items())
    other_key = ", ".join(f"{column} = {part}" for column, part in _key_of(table, other).items())
    insert = _insert(table, n, value)
    return chance.choice(
        [
            insert,
            insert,
            f"UPDATE {table} SET amount = {value} WHERE {this_row}",
            f"UPDATE {table} SET note = 'note {value}' WHERE {this_row}",
            f"UPDATE {table} SET {other_key}, n = {other} WHERE {this_row}",
            f"DELETE FROM {table} WHERE {this_row}",
        ]
    )


def _insert(table: str, n: int, amount: int) -> str:
    return f"INSERT INTO {table} VALUES ({', '.join(_key_of(table, n).values())}, {n}, {amount}, 'new')"


def _key_of(table: str, n: int | str) -> dict[str, str]:
    return {column.split()[0]: part.format(n=n) for column, part in _KEYS[table].items()}
