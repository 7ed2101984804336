"""The SQL that differs between engines when rows are read, hashed and written."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto

from airflow_provider_flinkcdc.model.schema import Column

Cell = str | bytes | None
"""A value as it is read: bytes if its kind is BYTES, otherwise text that loses nothing."""

NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
DATE_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?)?")


class Kind(Enum):
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    DOUBLE = auto()
    DATE = auto()
    DATETIME = auto()
    TIME = auto()
    CHAR = auto()
    TEXT = auto()
    UUID = auto()
    JSON = auto()
    BYTES = auto()


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.DOUBLE})
DATES = frozenset({Kind.DATE, Kind.DATETIME})
STRINGS = frozenset({Kind.CHAR, Kind.TEXT, Kind.UUID, Kind.JSON, Kind.BYTES})


class Dialect(ABC):
    """Builds text only. Engines should spell equal values alike: where they do not, a check is slower, not wrong."""

    exact_session: tuple[str, ...] = ()
    """Statements after which every stored value can be read and named."""
    block_session: tuple[str, ...] = ()
    """Statements that `block_digest` needs."""
    read_only_session: tuple[str, ...]
    repair_session: tuple[str, ...]
    insert_clause = "VALUES"

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def kind(self, column: Column) -> Kind: ...

    @abstractmethod
    def is_large(self, column: Column) -> bool:
        """Whether one value may run to megabytes."""

    @abstractmethod
    def cell(self, column: Column) -> str:
        """Reads a `Cell`: times in UTC, no zeros at the end of a fraction, no padding on a CHAR."""

    @abstractmethod
    def literal(self, column: Column, value: str | bytes) -> str | None:
        """The value, to be stored in the column. None if the column cannot hold it."""

    def comparand(self, column: Column, value: str | bytes) -> str | None:
        """The value, to be compared with the column. None if the column cannot hold it."""
        return self.literal(column, value)

    @abstractmethod
    def can_name(self, column: Column, text: str) -> bool:
        """Whether comparing the column with a `comparand` finds every row whose cell reads as the text."""

    @abstractmethod
    def spelled(self, cell: str) -> str:
        """A text cell as UTF-8 bytes. It finds the rows that `can_name` cannot, though without an index."""

    def sha256(self, data: str) -> str:
        """Bytes to bytes. Only a source needs it, and the methods down to `secret_part`."""
        raise NotImplementedError

    def hex(self, data: str) -> str:
        """Bytes as text in lower case."""
        raise NotImplementedError

    def concatenated(self, first: str, second: str) -> str:
        """Of bytes. NULL if the second is."""
        raise NotImplementedError

    def draw_pad(self, size: int) -> tuple[str, ...]:
        """Statements after which the session holds random bytes. The last gives them in hexadecimal."""
        return ()

    def store_secret(self, padded: bytes) -> str:
        """A statement after which the session holds these bytes, XORed with the pad if there is one."""
        raise NotImplementedError

    def secret_part(self, start: int, length: int) -> str:
        """Counted from 1."""
        raise NotImplementedError

    def select(self, expression: str) -> str:
        return f"SELECT {expression}"

    @abstractmethod
    def binary(self, value: bytes) -> str: ...

    def as_bytes(self, column: Column) -> Column:
        """The column as it is read when the other side holds bytes."""
        return column

    def as_text(self, column: Column) -> Column:
        """The column as it is read when the other side holds text."""
        return column

    def without_zero_dates(self, column: Column) -> Column:
        """The column as it is read when the other side has NULL for them."""
        return column

    def is_lax(self, column: Column, value: Cell) -> bool:
        """Whether the column may hold the value, though only `Database.write_lax` can put it there."""
        return False

    @abstractmethod
    def hashed(self, column: Column, peer: Column | None, *, large: bool) -> list[str]:
        """Parts for `digest` that tell any two cells apart, and NULL from all, and show where they end.

        A string gives its length in bytes, then itself; or its MD5, if it is BYTES, or `large` and over 1,024 bytes.
        `peer` is the other side's column if that is on this engine too, which allows shortcuts.
        """

    @abstractmethod
    def digest(self, parts: Sequence[str]) -> str:
        """The first 60 bits of the MD5 of the parts, joined by commas in UTF-8 and skipping NULLs, as an integer."""

    def block_digest(self, parts: Sequence[str]) -> str | None:
        """An aggregate that hashes all its rows in one go, if the engine has one that is cheaper than a `digest` each.

        Equal values prove equal rows. NULL proves nothing, nor do unequal values, since the rows' order counts.
        """
        return None

    def json_array(self, value: str) -> str | None:
        """An aggregate that gives its rows as the text of one JSON array, if the engine has one."""
        return None

    def json_object(self, key: str, value: str) -> str | None:
        """An aggregate that gives its rows as the text of one JSON object, if the engine has one."""
        return None

    @abstractmethod
    def divide(self, dividend: str, divisor: int) -> str:
        """Integer division, rounding toward zero."""

    def time_limit(self, seconds: float) -> str | None:
        """A statement that limits the session's later queries, if the engine has one."""
        return None

    def modulo(self, dividend: str, divisor: int) -> str:
        return f"MOD({dividend}, {divisor})"

    def digest_sum(self, digest: str) -> str:
        """Exact, though it outgrows 64 bits."""
        return f"SUM({digest})"

    def day(self, cell: str) -> str:
        return f"SUBSTR({cell}, 1, 10)"

    def group_by_first(self, expression: str) -> str:
        """`expression` is the first that is selected."""
        return "GROUP BY 1"

    def total(self, column: Column) -> str:
        return f"SUM({self.quote(column.name)})"

    def sortable(self, column: Column) -> Column:
        """The column under the type by which its index orders it."""
        return column

    def limit(self, count: int, offset: int = 0) -> str:
        return f"LIMIT {count} OFFSET {offset}"

    def one_of(self, expression: str, literals: Sequence[str]) -> str:
        return f"{expression} IN ({', '.join(literals)})"

    def any_rows(self, count: int) -> str:
        """A `limit` with no ORDER BY before it."""
        return self.limit(count)

    def beyond(self, names: Sequence[str], literals: Sequence[str], operator: str) -> str:
        """Rows after (`>`), before (`<`) or up to (`<=`) a position in an index."""
        condition = f"{names[-1]} {operator} {literals[-1]}"
        for name, literal in zip(names[-2::-1], literals[-2::-1], strict=True):
            condition = f"{name} {operator[0]} {literal} OR {name} = {literal} AND ({condition})"
        return f"({condition})"
