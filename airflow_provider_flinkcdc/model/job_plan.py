"""What a mirror's Flink job is told, and what it reports. `java/` reads and writes the same documents."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.results import HeldRow, TableCopy
from airflow_provider_flinkcdc.model.schema import Column
from airflow_provider_flinkcdc.model.value import Value

POSITION_TABLE = "flinkcdc_position"
"""In a SQL target: `pipeline`, `subject` (together the key), `run` and `progress`."""

Rule = Literal["no_nul", "calendar", "finite", "zero_date_is_null", "empty_label"]
"""What the job does about a value that the target would refuse unclearly, or change in silence."""


class Endpoint(Value):
    engine: EngineName
    driver: str
    url: str = Field(repr=False)
    user: str
    password: str = Field(repr=False)
    session: tuple[str, ...] = ()
    """Statements that each connection runs first."""
    log: dict[str, str] = Field(default_factory=dict, repr=False)
    """Of a source: what its engine's reader of the log needs besides."""


class KeyColumn(Value):
    """SQL of the source. In a template, `{}` stands for a text literal."""

    column: str
    """Its name."""
    quoted: str
    bound: str
    """Reads a text that marks the row's place in the index."""
    at_bound: str
    """A template that turns that text into something to compare the column with."""
    at_value: str
    """The same for the column's value as the job carries it, with bytes in hexadecimal."""


class ColumnPlan(Value):
    name: str
    target: str
    kind: str
    """A `Portable`'s."""
    select: str
    """SQL of the source. It reads the value as text that loses nothing, or as bytes."""
    digits: int | None = None
    """The most that the target keeps before the point."""
    scale: int | None = None
    """The most that it keeps after the point."""
    rules: tuple[Rule, ...] = ()
    hashed: bool = False
    mask: str | None = None
    is_unlogged: bool = False
    """The log lacks its values, so the job reads each changed row again."""


class TypeRule(Value):
    """What the planner makes of a sample column. It goes for all that match, and have no larger sizes than that."""

    pattern: str
    """Of a column's `type`, `full_type` and `charset`, with a space between them."""
    sample: Column
    kind: str
    size: int | None
    scale: int | None
    """These three are its `Portable`. Where a number is the sample's, here or in `plan`, it stands for the column's."""
    family: str | None
    """A change to a type of the same family that holds the old one keeps every value."""
    plan: ColumnPlan | None = None
    """In its `select`, `{}` stands for the quoted name."""
    definition: str | None = None
    """The target's type, with `{type}`, `{length}`, `{precision}`, `{scale}`, `{charset}` and `{collation}`."""


class Catalog(Value):
    """How one database describes its columns, and what their types mean."""

    query: str
    """Gives the fields of each `Column`, in their order. Two `%s` stand for the table's home, or NULL, and its name."""
    folds_case: bool
    logs_generated: bool
    types: tuple[TypeRule, ...]


class Following(Value):
    on_new_column: str | None
    source: Catalog
    target: Catalog | None
    """None for one behind a connector. The job then only keeps hidden columns from it."""


class Schema(Value):
    """What the job needs to follow one table's columns."""

    columns: tuple[Column, ...]
    """Those that are not copied too."""
    hidden: tuple[str, ...]
    """Those that the declaration excludes, hashes or masks."""
    once_hidden: tuple[str, ...]
    renames_in_target: bool
    followed: int


class Followed(Value):
    """A change of a table's columns that the job has made in the target. Its parts apply in this order."""

    number: int
    dropped: tuple[str, ...]
    renamed: dict[str, str]
    changed: tuple[Column, ...]
    added: tuple[Column, ...]
    left_out: tuple[Column, ...]
    targets: dict[str, str]
    """By its new name, what the target calls a renamed or added column that is copied."""


class Index(Value):
    name: str
    sql: str


class TablePlan(Value):
    name: str
    home: str | None = None
    bare_name: str | None = None
    """Both are None for a table of the connection's own database or schema."""
    relation: str
    """As it stands after the source's FROM."""
    target: str
    rows_expected: int | None = None
    origin_column: str | None = None
    columns: tuple[ColumnPlan, ...]
    key: tuple[KeyColumn, ...]
    written: TablePlan | None = None
    """Its keys as a SQL target has them, in the order of `key`. None if the job may not sweep it."""
    condition: str | None = None
    """Of `written`: which rows are this table's, and are not marked as deleted."""
    known: Schema | None = None
    filter: str | None = None
    """Trusted SQL of the source, in parentheses."""
    deleted_at: str | None = None
    synced_at: str | None = None
    indexes: tuple[Index, ...] = ()
    """Those that the target lacks. The job builds them once the table is copied."""


class Piece(Value):
    """A part of a table, for a backfill to copy."""

    table: str
    """Its name in the source."""
    condition: str | None
    """Trusted SQL, which the source evaluates in UTC. None for every row."""


class Slice(Value):
    """For a running job to rewrite. A table with no key is copied whole."""

    id: str
    pieces: tuple[Piece, ...]
    readers: int
    rows_per_second: float | None


class SliceAnswer(Value):
    id: str
    is_done: bool
    error: str | None = None


class Need(Value):
    """A jar that the cluster must have, known by one of its classes or connectors."""

    what: str
    java_class: str = ""
    connector: str | None = None


class JobPlan(Value):
    """It holds credentials, so it is never stored or shown."""

    version: Literal[1] = 1
    name: str
    config: dict[str, str] = Field(repr=False)
    source: Endpoint
    target: Endpoint | None = None
    """A SQL target, which the job writes itself."""
    sink_setup: tuple[str, ...] = Field(default=(), repr=False)
    sink_inserts: tuple[str, ...] = ()
    """For any other target: Flink SQL that reads the views `rows 0`, `rows 1` and so on, one for each of `tables`.

    A view's columns are `c0`, `c1` and so on, after the origin if there is one. They are BYTES or STRING.
    """
    tables: tuple[TablePlan, ...]
    following: Following | None = None
    """With it, the job heeds changes of columns."""
    pieces: tuple[Piece, ...] | None = None
    """A backfill copies these, and ends. It reads no log."""
    readers: int = 1
    rows_per_second: float | None = None
    hash_key: str = Field(default="", repr=False)
    hash_key_fingerprint: str = ""
    start: str = ""
    """The log's position at the submission. A table that the job's state does not know is followed from there."""
    added: tuple[str, ...] = ()
    """Tables to treat so, whatever an earlier job has recorded of them."""
    restores: bool = False
    secrets: tuple[str, ...] = Field(default=(), repr=False, exclude=True)


class JobReport(Value):
    """What a running job says of itself."""

    version: Literal[1]
    position: str
    """All that the source logged before it is committed in a SQL target, or handed to the sinks of another."""
    pending_since: float | None = None
    """When the source committed the oldest transaction that the job has read and not yet written."""
    copies: tuple[TableCopy, ...] = ()
    """Those that have not ended."""
    held: tuple[HeldRow, ...] = ()
    """The first twenty of each table."""
    held_count: int = 0
    heartbeats: tuple[str, ...] = ()
    """The newest tokens that came through the log of an engine which proves by heartbeats."""
    stale: dict[str, str] = Field(default_factory=dict)
    """Tables that need a sweep which the job may not do, each with a token that changes when it needs another."""
    slice: SliceAnswer | None = None
    """About the last that it was sent."""
