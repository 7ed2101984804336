"""A MySQL database, reached without the product, and the proof that two hold the same rows."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

import pymysql

from benchmarks.errors import BenchmarkError
from sandbox.addresses import DatabaseAddress

T = TypeVar("T")

UNLOGGED = "SET sql_log_bin = 0"


@dataclass(frozen=True)
class Database:
    server: DatabaseAddress
    name: str = ""

    def connect(self) -> pymysql.Connection:
        server = self.server
        return pymysql.connect(
            host=server.host,
            port=server.port,
            user=server.user,
            password=server.password,
            database=self.name or None,
            autocommit=True,
            ssl_disabled=True,
        )

    def run(self, *statements: str) -> list[tuple[Any, ...]]:
        """In one session. Returns the last one's rows."""
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def value(self, query: str) -> Any:
        """The last cell of the first row, if there is one."""
        rows = self.run(query)
        return rows[0][-1] if rows else None

    def create(self) -> None:
        Database(self.server).run(UNLOGGED, f"DROP DATABASE IF EXISTS {self.name}", f"CREATE DATABASE {self.name}")

    def drop(self) -> None:
        Database(self.server).run(UNLOGGED, f"DROP DATABASE IF EXISTS {self.name}")


@dataclass(frozen=True)
class Pair:
    source: Database
    target: Database
    tables: Sequence[str] = ("orders",)

    def on_both(self, work: Callable[[Database], T]) -> list[T]:
        with ThreadPoolExecutor() as pool:
            return list(pool.map(work, (self.source, self.target)))

    def unequal_tables(self) -> list[str]:
        """By MySQL's own checksum of every row, which is None for a table that does not exist."""
        source, target = self.on_both(lambda database: database.run(f"CHECKSUM TABLE {', '.join(self.tables)}"))
        sums = zip(self.tables, source, target, strict=True)
        return [table for table, (_, expected), (_, found) in sums if not expected or expected != found]

    def verify(self) -> None:
        if unequal := self.unequal_tables():
            raise BenchmarkError(f"The target's rows are not the source's in {', '.join(unequal)}.")


def wait_until(condition: Callable[[], T | None], what: str, *, timeout: float = 300, every: float = 0.02) -> T:
    deadline = time.monotonic() + timeout
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Waited {timeout:g} s in vain for {what}.")
        time.sleep(every)
    return answer
