"""What every engine offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar, cast

from airflow_provider_flinkcdc.engines.registry import engine_of
from airflow_provider_flinkcdc.engines.sql.dialect import Dialect
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key

CONNECT_TIMEOUT = 10
STATEMENT_TIMEOUT = 600

Row = tuple[Any, ...]
_DESCRIBED_ONE_BY_ONE = 20
_P = ParamSpec("_P")
_T = TypeVar("_T")
_D = TypeVar("_D", bound="Database")


def remembered(question: Callable[Concatenate[_D, _P], _T]) -> Callable[Concatenate[_D, _P], _T]:
    """While the database is `cataloguing`, the server is asked only once."""

    @wraps(question)
    def ask(database: _D, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        answers, key = database._answers, (question, args, *kwargs.items())
        if answers is None:
            return question(database, *args, **kwargs)
        if key not in answers:
            answers[key] = question(database, *args, **kwargs)
        return cast(_T, answers[key])

    return ask


@dataclass(frozen=True)
class CascadingKey:
    name: str
    parent: str
    """Both are quoted as the server quotes them."""
    columns: tuple[str, ...]
    rules: tuple[str, ...]
    """Such as `ON DELETE CASCADE` and `ON UPDATE SET NULL`."""


class Database(ABC):
    """One autocommit session in UTC, opened on first use and again after a failure. Not for two threads at once.

    With `params`, a statement marks them `%s` and doubles every other `%`.
    """

    dialect: Dialect
    logs_every_change: ClassVar[bool] = True
    """If not, a check looks for the traces of a TRUNCATE and of cascades."""
    columns_query: ClassVar[str] = ""
    """As `Catalog.query`. Only an engine whose columns the job follows needs it."""
    home_key: ClassVar[str | None] = None
    """The key by which a declaration names a table's home: another database or schema than the connection's."""
    is_source = False
    """Only then may a name such as `sales.orders` lead to another home."""
    passwords: Callable[[str], str]
    """By connection id. Whoever opens a source sets it, for the key of its hashed columns."""

    def __init__(self, address: DatabaseAddress) -> None:
        self.address = address
        self._connection: Any = None
        self._settings: list[str] = []
        self.secret = b""
        self._answers: dict[object, object] | None = None
        self._dotted_names: set[str] | None = None

    @contextmanager
    def cataloguing(self) -> Iterator[None]:
        """For work that asks much about many tables, and changes none."""
        outer = self._answers
        self._answers = {} if outer is None else outer
        try:
            yield
        finally:
            self._answers = outer

    @abstractmethod
    def _connect(self) -> Any:
        """A DB-API connection."""

    @abstractmethod
    def _translate(self, error: Exception) -> FlinkCdcError | None:
        """Our error for one of the driver's; None for any other."""

    def quote(self, name: str) -> str:
        return self.dialect.quote(name)

    @property
    def schema(self) -> str:
        return engine_of(self.address).schema(self.address)

    def relation(self, name: str) -> str:
        """A table's name, as it stands after FROM."""
        return ".".join(map(self.quote, filter(None, self.locate(name))))

    def locate(self, name: str) -> tuple[str | None, str]:
        """A table's home, if that is not the connection's, and its name there."""
        home, dot, bare_name = name.partition(".")
        if not (dot and home and bare_name and self.is_source and self.home_key):
            return None, name
        if self._dotted_names is None:
            self._dotted_names = {each for each in self.table_names() if "." in each}
        return (None, name) if name in self._dotted_names else (home, bare_name)

    @property
    def own_home(self) -> str:
        return self.schema or self.address.database

    def tables_everywhere(self) -> Collection[tuple[str, str]]:
        """Each with its home, the connection's included. Not the server's own."""
        return ()

    def may_use(self, home: str) -> bool:
        return True

    def has_table(self, name: str) -> bool:
        """A base table, spelled as the catalog has it."""
        home, bare_name = self.locate(name)
        return (home, bare_name) in self.tables_everywhere() if home else name in self.table_names()

    def partitions(self) -> Mapping[tuple[str, str], tuple[str, str]]:
        """By a table that is a part of another, that one. Each is a home and a name."""
        return {}

    def indexes(self, table: str) -> Mapping[str, tuple[str, ...]]:
        """By name, the columns of each that is an ordinary index over all rows."""
        return {}

    def unsteady_functions(self, names: Collection[str]) -> list[str]:
        """Those of the names, in lower case, whose result may change while their arguments do not."""
        return []

    @abstractmethod
    def identity(self) -> str:
        """Tells this database from any other, by whichever address it is reached."""

    @abstractmethod
    def table_identity(self, name: str) -> Row:
        """Tells a table from any other, by whichever address and spelling it is reached."""

    def carries_on(self, identity: str) -> bool:
        """Whether, as a source, it is that database, or has taken its place with all its history."""
        return self.identity() == identity

    def cascades(self, table: str, *, deleting: bool, updating: Collection[str]) -> list[str]:
        """The tables whose foreign keys would pass on such writes of a repair."""
        return []

    def unlogged_cascades(self, table: str) -> list[CascadingKey]:
        """Foreign keys through which the server changes the table's rows without logging it."""
        return []

    def view_names(self) -> list[str]:
        """What can be read like a table, and is none. Not every engine looks for those."""
        return []

    @abstractmethod
    def table_names(self) -> list[str]: ...

    @abstractmethod
    def describe(self, name: str) -> Table | None:
        """None if there is no such table."""

    @abstractmethod
    def describe_query(self, sql: str) -> tuple[Column, ...]:
        """The columns of a SELECT's result."""

    @abstractmethod
    def estimate_rows(self, table: str, condition: str | None = None) -> int | None:
        """From the server's statistics, which may be far off."""

    @abstractmethod
    def indexed_times(self, table: str) -> dict[str, bool]:
        """The date-and-time columns that lead an index, and whether the server sets each on every update."""

    def log_position(self) -> tuple[str, ...]:
        """How far this server has written its log, for a replica's `has_applied`."""
        return ()

    def unseen_commits(self, table: str) -> Iterator[None]:
        """Yields for as long as a commit that was in the log at the start may still wait for a replica."""
        return iter(())

    def has_applied(self, position: tuple[str, ...]) -> bool | None:
        """None if this is not known to be a replica of the server that gave the position."""
        return None

    def stream(self, sql: str) -> Iterator[Row]:
        """The rows of one statement, without holding them all. The session is busy until the last is taken."""
        with self.cursor() as cursor:
            cursor.arraysize = 1000
            cursor.execute(sql)
            yield from iter(cursor.fetchone, None)

    def _bound(self, sql: str, params: Sequence[Any] | None) -> tuple[Any, ...]:
        """What the driver's `execute` is given."""
        return sql, params

    def refresh(self) -> None:  # noqa: B027 - only a copy can be out of date
        pass

    def fetch(self, table: str, keys: Sequence[Key]) -> None:  # noqa: B027 - nor can any other be partial
        """Before those rows are looked up."""

    def configure(self, *statements: str) -> None:
        """Runs session settings once, and again whenever the session is reopened."""
        for statement in statements:
            if statement not in self._settings:
                self.execute(statement)
                self._settings.append(statement)

    def keep_secret(self, secret: bytes) -> bool:
        """For the dialect's `secret_part`, also after the session is reopened. Returns whether it is a new one."""
        if secret == self.secret:
            return False
        self.secret = secret
        if secret and self._connection is not None:
            self._send_secret()
        return True

    def _send_secret(self) -> None:
        """A server may log statements, but not its answers. So it draws a pad, and gets the secret under that."""
        pad = bytes(len(self.secret))
        if drawing := self.dialect.draw_pad(len(pad)):
            for statement in drawing[:-1]:
                self.execute(statement)
            pad = bytes.fromhex(self.rows(drawing[-1])[0][0])
        self.execute(self.dialect.store_secret(bytes(a ^ b for a, b in zip(self.secret, pad, strict=True))))

    @contextmanager
    def cursor(self, *options: Any) -> Iterator[Any]:
        try:
            if self._connection is None:
                self._connection = self._connect()
                with self._connection.cursor() as cursor:
                    for statement in self._settings:
                        cursor.execute(statement)
                if self.secret:
                    self._send_secret()
            with self._connection.cursor(*options) as cursor:
                yield cursor
        except Exception as error:
            translated = self._translate(error)
            if translated is None:
                raise
            self.close()
            raise translated from None

    def rows(self, sql: str, params: Sequence[Any] | None = None) -> list[Row]:
        with self.cursor() as cursor:
            cursor.execute(*self._bound(sql, params))
            return list(cursor.fetchall())

    def execute(self, sql: str, params: Sequence[Any] | None = None) -> int:
        """Returns the number of rows affected."""
        with self.cursor() as cursor:
            cursor.execute(*self._bound(sql, params))
            return int(cursor.rowcount)

    def write_lax(self, sql: str, values: int) -> None:
        """An INSERT or UPDATE of one row, in a transaction, with so many values for which `Dialect.is_lax` holds."""
        raise NotImplementedError

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        try:
            yield
        except BaseException:
            # Closing rolls back, and works on a session in any state.
            self.close()
            raise
        self.execute("COMMIT")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):
                connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class BulkDescribed(Database):
    """While it is `cataloguing`, and once it has been asked for some of a home's tables, it describes them all."""

    @abstractmethod
    def _describe(self, home: str | None, name: str | None) -> dict[str, Table]:
        """By their bare names. Without a name, all that the home has."""

    @remembered
    def describe(self, name: str) -> Table | None:
        home, bare_name = self.locate(name)
        asked = self._times_asked()
        asked[home] += 1
        if asked[home] > _DESCRIBED_ONE_BY_ONE:
            tables, folded = self._everything_in(home)
            # The server knows whether it ignores letter case.
            if bare_name in tables or bare_name.lower() not in folded:
                return _at_home(tables.get(bare_name), home, name)
        return _at_home(next(iter(self._describe(home, bare_name).values()), None), home, name)

    @remembered
    def _times_asked(self) -> Counter[str | None]:
        return Counter()

    @remembered
    def _everything_in(self, home: str | None) -> tuple[dict[str, Table], set[str]]:
        tables = self._describe(home, None)
        return tables, {name.lower() for name in tables}


def _at_home(table: Table | None, home: str | None, name: str) -> Table | None:
    return table and table.but(name=name, home=home)
