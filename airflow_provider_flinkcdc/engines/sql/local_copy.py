"""A target that answers no SQL, read into a temporary SQLite file, so that it can be compared as any other is."""

from __future__ import annotations

import hashlib
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from decimal import Context, Decimal
from typing import Any, Protocol

from airflow_provider_flinkcdc.engines.sql.database import Database, Row
from airflow_provider_flinkcdc.engines.sql.dialect import DATES, NUMBER, NUMBERS, STRINGS, Cell, Dialect, Kind
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key

HANDLE = "`flinkcdc handle`"
"""The column that says where a row is in the target."""
_EXACT = Context(prec=2000)


class CopyDialect(Dialect):
    """A column's type is the name of its `Kind`, and its values are stored as the cells that they read as."""

    read_only_session = repair_session = ()

    def quote(self, name: str) -> str:
        # In double quotes, a misspelled name would be taken for a string.
        return "`" + name.replace("`", "``") + "`"

    def kind(self, column: Column) -> Kind:
        return Kind[column.type.upper()]

    def is_large(self, column: Column) -> bool:
        return self.kind(column) in STRINGS - {Kind.UUID} and (column.length or 4097) > 4096

    def cell(self, column: Column) -> str:
        name = self.quote(column.name)
        return f"CAST({name} AS TEXT)" if self.kind(column) is Kind.INTEGER else name

    def literal(self, column: Column, value: str | bytes) -> str | None:
        data = value if isinstance(value, bytes) else value.encode()
        if self.kind(column) is Kind.BYTES:
            return self.binary(data)
        if self.kind(column) is Kind.INTEGER:
            return data.decode() if re.fullmatch(rb"-?[0-9]+", data) else None
        return f"CAST({self.binary(data)} AS TEXT)"

    def can_name(self, column: Column, text: str) -> bool:
        return True

    def spelled(self, cell: str) -> str:
        return f"CAST({cell} AS BLOB)"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def hashed(self, column: Column, peer: Column | None, *, large: bool) -> list[str]:
        kind, value = self.kind(column), self.cell(column)
        if kind not in STRINGS:
            return [f"IFNULL({value}, 'N')"]
        length = f"LENGTH({self.spelled(value)})"
        short = f"CASE WHEN {length} > 1024 THEN MD5({value}) ELSE {value} END" if large else value
        return [f"IFNULL({length}, 'N')", f"MD5({value})" if kind is Kind.BYTES else short]

    def digest(self, parts: Sequence[str]) -> str:
        # A function takes at most 127 arguments.
        while len(parts) > 90:
            parts = [f"JOINED({', '.join(parts[:90])})", *parts[90:]]
        return f"DIGEST({', '.join(parts)})"

    def divide(self, dividend: str, divisor: int) -> str:
        return f"({dividend} / {divisor})"

    def modulo(self, dividend: str, divisor: int) -> str:
        return f"({dividend} % {divisor})"

    def digest_sum(self, digest: str) -> str:
        return f"EXACT_SUM({digest})"

    def total(self, column: Column) -> str:
        return self.digest_sum(self.quote(column.name))


Rows = Iterable[tuple[str, Sequence[Cell] | None]]
"""Each by its handle. None if it is not there."""


class Origin(Protocol):
    """The target of which it is a copy."""

    def load(self, copy: LocalCopy, table: str) -> None: ...
    def finds_by_key(self, table: str, sample: int) -> bool: ...
    def handle_of(self, key: Key) -> str: ...
    def rows_at(self, table: str, handles: Sequence[str]) -> Rows: ...
    def random_rows(self, table: str, count: int, seed: int) -> Rows: ...


class LocalCopy(Database):
    """A table is loaded at each `refresh` once it has been described, unless it is read in part."""

    dialect = CopyDialect()

    def __init__(self, address: DatabaseAddress, tables: Sequence[Table], origin: Origin) -> None:
        super().__init__(address)
        self._tables = {table.name: table for table in tables}
        self._origin = origin
        self._fresh: dict[str, set[str]] = {}
        """By a table that is read in part, the handles that were read since the last `refresh`."""
        self._wanted: list[str] = []
        self._file = _temporary_database()

    def put(self, name: str, rows: Rows) -> None:
        """Each row replaces that of the same handle. None removes it."""
        marks = ", ".join("?" * (len(self._tables[name].columns) + 1))
        for handle, cells in rows:
            if cells is None:
                self._file.execute(f"DELETE FROM {self.quote(name)} WHERE {HANDLE} = ?", [handle])
            else:
                self._file.execute(f"REPLACE INTO {self.quote(name)} VALUES ({marks})", [*cells, handle])

    def refresh(self) -> None:
        for name in self._wanted:
            if self.is_partial(name):
                self._fresh[name].clear()
            else:
                self._origin.load(self, name)

    def read_in_part(self, table: str, sample: int) -> None:
        """From now on it holds only what is fetched, if the target can find that."""
        if self._origin.finds_by_key(table, sample):
            self._fresh[table] = set()

    def is_partial(self, table: str) -> bool:
        return table in self._fresh

    def fetch(self, table: str, keys: Sequence[Key]) -> None:
        if not (self.is_partial(table) and keys):
            return
        # Somebody else may have put a row of that key in another place.
        cells = ", ".join(self.dialect.cell(self._tables[table].column(c)) for c in self._tables[table].primary_key)
        asked, held = set(keys), self.rows(f"SELECT {HANDLE}, {cells} FROM {self.quote(table)}")
        handles = {*map(self._origin.handle_of, keys), *(row[0] for row in held if row[1:] in asked)}
        if stale := sorted(handles - self._fresh[table]):
            self.put(table, [*dict.fromkeys(stale).items(), *self._origin.rows_at(table, stale)])
            self._fresh[table].update(stale)

    def fetch_sample(self, table: str, size: int, seed: int) -> bool:
        """Whether the table is read in part, even now: it may have no more rows than that."""
        if self.is_partial(table):
            rows = list(self._origin.random_rows(table, size + 1, seed))
            self.put(table, rows)
            self._fresh[table].update(handle for handle, _ in rows)
            if len(rows) <= size:
                del self._fresh[table]
        return self.is_partial(table)

    def describe(self, name: str) -> Table | None:
        table = self._tables.get(name)
        if table and name not in self._wanted:
            self._wanted.append(name)
            columns = ", ".join(
                f"{self.quote(c.name)} {_storage(self.dialect.kind(c), c.collation)}" for c in table.columns
            )
            self.execute(f"CREATE TABLE {self.quote(name)} ({columns}, {HANDLE} TEXT UNIQUE)")
            # Not unique: a target may hold one key twice, which a check must report.
            key = ", ".join(map(self.quote, table.primary_key))
            self.execute(f"CREATE INDEX {self.quote(f'key of {name}')} ON {self.quote(name)} ({key})")
        return table

    def describe_query(self, sql: str) -> tuple[Column, ...]:
        raise Rejected(f"{self.address} answers no queries.")

    def identity(self) -> str:
        return f"a copy of {self.address}"

    def table_identity(self, name: str) -> Row:
        return (self.identity(), name)

    def table_names(self) -> list[str]:
        return list(self._tables)

    def estimate_rows(self, table: str, condition: str | None = None) -> int | None:
        return None

    def indexed_times(self, table: str) -> dict[str, bool]:
        return {}

    def close(self) -> None:
        """A session is closed after any error, and the rows must outlive that. See `discard`."""

    def discard(self) -> None:
        self._file.close()

    def _connect(self) -> Any:
        return _Cursors(self._file)

    def _translate(self, error: Exception) -> FlinkCdcError | None:
        return Rejected(f"The copy of {self.address}: {error}") if isinstance(error, sqlite3.Error) else None


class _Cursor(sqlite3.Cursor):
    def execute(self, sql: str, parameters: Any = None) -> Any:
        return super().execute(sql, parameters or ())


class _Cursors:
    """As other drivers give them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.cursor = lambda: closing(database.cursor(_Cursor))


class _ExactSum:
    def __init__(self) -> None:
        self._sum = Decimal(0)

    def step(self, value: Any) -> None:
        if value is not None and NUMBER.fullmatch(str(value)):
            self._sum = _EXACT.add(self._sum, Decimal(value))

    def finalize(self) -> Any:
        return f"{self._sum:f}"


def _temporary_database() -> sqlite3.Connection:
    """In a file that SQLite has unlinked already."""
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE")
    database.create_function("MD5", 1, _md5, deterministic=True)
    database.create_function("JOINED", -1, _joined, deterministic=True)
    database.create_function("DIGEST", -1, lambda *parts: int(str(_md5(_joined(*parts)))[:15], 16), deterministic=True)
    database.create_aggregate("EXACT_SUM", 1, _ExactSum)
    database.create_collation("number", _by(lambda text: (0, Decimal(text)) if NUMBER.fullmatch(text) else (1, text)))
    database.create_collation("moment", _by(_moment))
    database.create_collation("caseless", _by(_caseless))
    return database


def _storage(kind: Kind, collation: str | None) -> str:
    """The collations make a `where` mean what it does in the source."""
    if kind in (Kind.INTEGER, Kind.BYTES):
        return "INTEGER" if kind is Kind.INTEGER else "BLOB"
    text = "caseless" if "ci" in (collation or "").lower().split("_") else "binary"
    return "TEXT COLLATE " + ("number" if kind in NUMBERS else "moment" if kind in DATES else text)


def _caseless(text: str) -> str:
    """Near enough to MySQL's defaults, which also ignore accents."""
    return "".join(part for part in unicodedata.normalize("NFKD", text) if not unicodedata.combining(part)).casefold()


def _moment(text: str) -> tuple[str, str]:
    second, _, fraction = text.partition(".")
    return second + " 00:00:00" * (len(second) == 10), fraction.rstrip("0")


def _by(key: Callable[[str], Any]) -> Callable[[str, str], int]:
    return lambda one, other: int(key(one) > key(other)) - int(key(one) < key(other))


def _md5(value: str | bytes | None) -> str | None:
    data = value.encode() if isinstance(value, str) else value
    return None if data is None else hashlib.md5(data, usedforsecurity=False).hexdigest()


def _joined(*parts: object) -> str:
    return ",".join(str(part) for part in parts if part is not None)
