"""What a user declares, in Python or YAML.

Each class spells out its constructor for type checkers, because it takes lists and plain names where it stores tuples.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationError, ValidationInfo, field_validator

from airflow_provider_flinkcdc.model.definition import KEEP_SAVEPOINTS, SAVEPOINT_INTERVAL
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.faults import Fault, InvalidDeclaration, Origin, faults_of
from airflow_provider_flinkcdc.model.fields import (
    Columns,
    ConnId,
    Count,
    Directory,
    Expectation,
    Identifier,
    Indexes,
    Mask,
    NewColumnName,
    Number,
    Pattern,
    PipelineName,
    Share,
    Sql,
    TableName,
    as_list,
    not_empty,
    repeated,
    valid_pattern,
)
from airflow_provider_flinkcdc.model.limits import COPIER_THREADS
from airflow_provider_flinkcdc.model.mirror import ExistingRows, Format, Layout, OnNewColumn
from airflow_provider_flinkcdc.model.names import count
from airflow_provider_flinkcdc.model.value import Value

MAX_PARALLELISM = 128
MAX_CHECKPOINT_INTERVAL = 86_400
MAX_LAG = 86_400
KINDS = ("mirror", "sql", "jar", "cdc-yaml")
EVERY_TABLE = "*"
"""In `tables`, it stands for all that are not named otherwise. `tables: all` is short for it alone."""
ORIGIN_COLUMN = "source_table"

COLUMN_LISTS = ("exclude_columns", "rename_columns", "hash_columns", "mask_columns", "key", "partition_by")
"""A table's settings that name its columns."""
_FOR_ONE_TABLE = ("target", "match", "origin_column", "row_filter", "reveal_filtered_keys", *COLUMN_LISTS)

# Pydantic keeps a deprecated method of that name.
warnings.filterwarnings("ignore", 'Field name "schema" in "MirrorTable" shadows')


class Declared(Value):
    """A value that a person writes, so that a mistake in it is a `DeclarationError` listing every fault."""

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise self._invalid(list(faults_of(error, type(self).model_fields))) from None

    @classmethod
    def _invalid(cls, faults: list[Fault]) -> InvalidDeclaration:
        return InvalidDeclaration(
            Origin(": ".join(filter(None, [_calling_line(), cls.__name__]))).explain(faults), faults
        )


class Totals(Declared):
    """Row counts and sums over a whole table, optionally for each value (for a time, each day) of `by`."""

    by: Identifier | None = None
    sum: Columns = ()

    if TYPE_CHECKING:

        def __init__(self, *, by: str | None = None, sum: Sequence[str] = ()) -> None: ...


class Comparison(Declared):
    """How one table, or one pair of queries, is checked."""

    where: Sql | None = None
    exclude_columns: Columns = ()
    tolerance: dict[str, Annotated[Number, Field(ge=0)]] = Field(default_factory=dict)
    """By column: the largest absolute difference that counts as equal; seconds for times."""
    totals: Totals | None = None
    changed_at: Identifier | None = None
    """The column that tells when a row last changed."""
    expectations: tuple[Expectation, ...] = ()
    """Great Expectations' own: each has `type` and that expectation's arguments."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            where: str | None = None,
            exclude_columns: Sequence[str] = (),
            tolerance: Mapping[str, float] = ...,
            totals: Totals | None = None,
            changed_at: str | None = None,
            expectations: Sequence[object] = (),
        ) -> None: ...


class QueryCheck(Comparison):
    """Compares the results of two queries, for targets that join or aggregate."""

    name: Identifier
    source_query: Sql
    target_query: Sql
    key: Annotated[Columns, AfterValidator(not_empty)]
    sweep_table: TableName | None = None
    """A resync removes the rows of this target table whose key `source_query` does not give."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            source_query: str,
            target_query: str,
            key: Sequence[str],
            sweep_table: str | None = None,
            where: str | None = None,
            exclude_columns: Sequence[str] = (),
            tolerance: Mapping[str, float] = ...,
            totals: Totals | None = None,
            changed_at: str | None = None,
            expectations: Sequence[object] = (),
        ) -> None: ...


class CheckOptions(Declared):
    """A pipeline's defaults for every check."""

    sample: Count | None = None
    tolerance: Share = 0.001
    """Without `sample`: the share of differing rows that a pass must rule out."""
    confidence: Share = 0.95
    max_rows_per_second: Count | None = None
    replica_conn_id: ConnId | None = None
    max_repair_rows: Count = 1000

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            sample: int | None = None,
            tolerance: float = ...,
            confidence: float = ...,
            max_rows_per_second: int | None = None,
            replica_conn_id: str | None = None,
            max_repair_rows: int = ...,
        ) -> None: ...


class MirrorTable(Declared):
    """One source table, and what becomes of it. A plain name stands for `MirrorTable(name)`."""

    name: TableName
    target: TableName | None = None
    exclude_columns: Columns = ()
    rename_columns: dict[Identifier, NewColumnName] = Field(default_factory=dict)
    """By its name in the source, a column's name in the target."""
    hash_columns: Columns = ()
    """The target gets the HMAC-SHA256 of each value, in hexadecimal. The pipeline names the key."""
    mask_columns: dict[Identifier, Mask] = Field(default_factory=dict)
    """By column, the text that the target gets for every value but NULL."""
    key: Columns = ()
    check: Comparison = Field(default_factory=Comparison)
    match: Pattern | None = None
    """Gathers every source table whose whole name it matches into one target. `name` then names the group."""
    origin_column: Identifier | None = None
    format: Format | None = None
    partition_by: Columns = ()
    buckets: Count | None = None
    database: Identifier | None = None
    schema: Identifier | None = None  # type: ignore[assignment]
    """Where the table is, if not in the connection's: MySQL's `database`, or PostgreSQL's. With `match`, a pattern."""
    row_filter: Sql | None = None
    reveal_filtered_keys: bool = False
    soft_delete: bool = False
    synced_at: bool = False
    indexes: Indexes = ()

    _stays_keyless: bool = PrivateAttr(default=False)
    """It was deployed without a key, whatever it has got since."""

    if TYPE_CHECKING:

        def __init__(
            self,
            name: str = ...,
            *,
            target: str | None = None,
            exclude_columns: Sequence[str] = (),
            rename_columns: Mapping[str, str] = ...,
            hash_columns: Sequence[str] = (),
            mask_columns: Mapping[str, str] = ...,
            key: Sequence[str] = (),
            check: Comparison = ...,
            match: str | None = None,
            origin_column: str | None = None,
            format: Format | None = None,
            partition_by: Sequence[str] = (),
            buckets: int | None = None,
            database: str | None = None,
            schema: str | None = None,
            row_filter: str | None = None,
            reveal_filtered_keys: bool = False,
            soft_delete: bool = False,
            synced_at: bool = False,
            indexes: Sequence[Sequence[str]] | Literal["source"] = (),
        ) -> None: ...

    else:

        def __init__(self, /, name=None, **fields):
            if fields.get("match") is not None:
                name = fields.get("target") if name is None else name
                if name is None:
                    raise self._invalid([Fault(("match",), "needs a `target`: the table that gathers the matches.")])
                fields["origin_column"] = fields.get("origin_column") or ORIGIN_COLUMN
            super().__init__(**fields if name is None else {"name": name, **fields})
            if faults := list(self._faults()):
                raise self._invalid(faults)

    def _faults(self) -> Iterator[Fault]:
        if self.name == EVERY_TABLE:
            message = f"cannot be set for `{EVERY_TABLE}`. Name the table that needs it beside `{EVERY_TABLE}`."
            yield from (Fault((key,), message) for key in _FOR_ONE_TABLE if getattr(self, key))
            if self.indexes and not self.copies_indexes:
                yield Fault(("indexes",), f"can only be `source` for `{EVERY_TABLE}`.")
        key = "database" if self.database else "schema"
        if self.database and self.schema:
            yield Fault(("schema",), "is for PostgreSQL, and `database` for MySQL. Give one of them.")
        elif self.home and self.match:
            try:
                valid_pattern(self.home)
            except ValueError as error:
                yield Fault((key,), f"goes with `match`, so it {error}")
        elif "." in (self.home or ""):
            yield Fault((key,), "must not hold a dot. Give it a connection and a pipeline of its own.")

    @property
    def home(self) -> str | None:
        return self.database or self.schema

    @property
    def full_name(self) -> str:
        """By which it is chosen and reported."""
        return f"{self.home}.{self.name}" if self.home and not self.is_pattern else self.name

    @property
    def copies_indexes(self) -> bool:
        return isinstance(self.indexes, str)

    @property
    def layout(self) -> Layout:
        return Layout(format=self.format, partition_by=self.partition_by, buckets=self.buckets)

    @property
    def is_pattern(self) -> bool:
        return self.match is not None or self.name == EVERY_TABLE

    @property
    def target_name(self) -> str:
        return self.target or self.name


class BasePipeline(Declared):
    """One declaration, and one Flink job."""

    version: Literal[1] = 1
    kind: str
    name: PipelineName
    flink_conn_id: ConnId
    parallelism: Annotated[Count, Field(le=MAX_PARALLELISM)] = 1
    checkpoint_interval: Annotated[Number, Field(ge=0.1, le=MAX_CHECKPOINT_INTERVAL)] = 10.0
    """Seconds."""
    checkpoint_dir: Directory | None = None
    savepoint_dir: Directory | None = None
    savepoint_interval: Annotated[Number, Field(ge=0)] = SAVEPOINT_INTERVAL
    """Seconds after which `reconcile` takes another savepoint; 0 for never."""
    keep_savepoints: Count = KEEP_SAVEPOINTS
    max_lag: Annotated[Number, Field(ge=1, le=MAX_LAG)] = 300.0
    """Seconds that the target may be behind before the watch alerts."""
    check_options: CheckOptions = Field(default_factory=CheckOptions)

    _origin: Origin = PrivateAttr(default=Origin("the declaration"))

    if not TYPE_CHECKING:

        def __init__(self, /, **fields):
            own = type(self).model_fields["kind"].default
            # Another version or kind has other keys, so faults found in them would mislead.
            if faults := list(_format_faults(str(fields.pop("version", 1)), str(fields.pop("kind", own)), own)):
                raise self._invalid(faults)
            super().__init__(**fields)
            self._origin = Origin(_calling_line() or self.name)

    @classmethod
    def _from_document(cls, document: Mapping[str, Any], origin: Origin, faults: Sequence[Fault]) -> Self:
        """For the loader, which has `faults` of its own to report along with ours."""
        try:
            pipeline = cls(**document)
        except InvalidDeclaration as error:
            faults = [*faults, *error.faults]
        if faults:
            raise DeclarationError(origin.explain(faults))
        pipeline._origin = origin
        return pipeline

    @field_validator("checks", check_fields=False)
    @classmethod
    def _check_names_are_free(cls, checks: tuple[QueryCheck, ...], info: ValidationInfo) -> tuple[QueryCheck, ...]:
        tables = info.data.get("tables", ())
        names = [*dict.fromkeys(table.full_name for table in tables)]
        first = len(names)
        names += [check.name for check in checks]
        message = "is `{}`, which already names a table or another check."
        if faults := [Fault((at - first, "name"), message.format(names[at])) for at in repeated(names)]:
            raise InvalidDeclaration(faults=faults)
        return checks

    @property
    def backfills_by(self) -> Literal["tables", "script"] | None:
        return None

    @property
    def summary(self) -> str:
        return f"a {self.kind} pipeline"

    @property
    def _yaml_files(self) -> tuple[Path, ...]:
        """Those that it names, and that are no declarations."""
        return ()

    def locate(self, *path: str | int) -> str:
        """Where a part of the declaration stands, for messages.

        `locate("tables", 2)` gives `shop.yaml:9`, or for Python `dags/shop.py:5, tables[2]`.
        """
        return self._origin.locate(path)


class MirrorPipeline(BasePipeline):
    """Keeps tables of one database equal to those of another, with one Flink job."""

    kind: Literal["mirror"] = "mirror"
    source_conn_id: ConnId
    target_conn_id: ConnId
    tables: Annotated[tuple[MirrorTable, ...], AfterValidator(not_empty)]
    parallelism: Annotated[Count, Field(le=MAX_PARALLELISM)] = COPIER_THREADS
    heartbeat: bool = True
    on_new_column: OnNewColumn | None = None
    """Unless it is declared: `add`, but `ignore` for a table that excludes, hashes or masks any column."""
    existing_rows: ExistingRows = "refuse"
    """What becomes of the rows in a target table that this pipeline did not fill."""
    hash_key_conn_id: ConnId | None = None
    """The connection whose password keys `hash_columns`."""
    snapshot_rows_per_second: Count | None = None
    checks: tuple[QueryCheck, ...] = ()

    _declared_at: tuple[int, ...] = PrivateAttr(default=())

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            flink_conn_id: str,
            source_conn_id: str,
            target_conn_id: str,
            tables: Sequence[str | MirrorTable] | Literal["all"],
            parallelism: int = ...,
            heartbeat: bool = ...,
            checkpoint_interval: float = ...,
            checkpoint_dir: str | None = None,
            savepoint_dir: str | None = None,
            savepoint_interval: float = ...,
            keep_savepoints: int = ...,
            max_lag: float = ...,
            on_new_column: OnNewColumn | None = None,
            existing_rows: ExistingRows = ...,
            hash_key_conn_id: str | None = None,
            snapshot_rows_per_second: int | None = None,
            check_options: CheckOptions = ...,
            checks: Sequence[QueryCheck] = (),
            version: Literal[1] = 1,
            kind: Literal["mirror"] = "mirror",
        ) -> None: ...

    @field_validator("tables", mode="before")
    @classmethod
    def _name_stands_for_table(cls, tables: Any) -> Any:
        tables = [EVERY_TABLE] if isinstance(tables, str) and tables.lower() == "all" else as_list(tables)
        if not isinstance(tables, Sequence | Iterator):
            return tables
        return [table if isinstance(table, Mapping | MirrorTable) else {"name": table} for table in tables]

    @field_validator("tables")
    @classmethod
    def _tables_are_distinct(cls, tables: tuple[MirrorTable, ...]) -> tuple[MirrorTable, ...]:
        twice = repeated(f"{table.home}.{table.name}" for table in tables)
        faults = [Fault((at,), f"repeats the table `{tables[at].name}`.") for at in twice]
        # Many servers ignore the case of a table's name, and would pour both sources into one table.
        faults += [
            Fault(
                (at,),
                f"writes to `{tables[at].target_name}`, as `{tables[first].full_name}` does. Set another `target`.",
            )
            for at, first in repeated(table.target_name.lower() for table in tables).items()
            if at not in twice and tables[at].name != EVERY_TABLE and not _share_a_target(tables[at], tables[first])
        ]
        if faults:
            raise InvalidDeclaration(faults=faults)
        return tables

    @field_validator("checks")
    @classmethod
    def _checks_sweep_nothing(cls, checks: tuple[QueryCheck, ...]) -> tuple[QueryCheck, ...]:
        message = "is for other kinds of pipeline: a mirror sweeps its own tables."
        if faults := [Fault((at, "sweep_table"), message) for at, check in enumerate(checks) if check.sweep_table]:
            raise InvalidDeclaration(faults=faults)
        return checks

    def locate(self, *path: str | int) -> str:
        match path:
            case ("tables", int(at), *rest) if self._declared_at:
                path = ("tables", self._declared_at[at], *rest)
        return self._origin.locate(path)

    @property
    def backfills_by(self) -> Literal["tables"]:
        return "tables"

    @property
    def summary(self) -> str:
        return count(len(self.tables), "table")

    def _as_compared(self) -> MirrorPipeline:
        return self

    def _spelled_out(self, tables: Sequence[tuple[int, MirrorTable]]) -> MirrorPipeline:
        """With these tables, each of which comes from the entry at that position."""
        pipeline = self.but(tables=tuple(table for _, table in tables))
        pipeline._declared_at = tuple(at for at, _ in tables)
        return pipeline


def _share_a_target(one: MirrorTable, other: MirrorTable) -> bool:
    return bool(one.origin_column) and (one.origin_column, one.target_name) == (other.origin_column, other.target_name)


def _format_faults(version: str, kind: str, own: str) -> Iterator[Fault]:
    if version != "1":
        yield Fault(("version",), "must be 1, the only version that this release reads.")
    if kind not in KINDS:
        yield Fault(("kind",), f"must be one of {', '.join(KINDS)}.{did_you_mean(kind, KINDS)}")
    elif kind != own:
        yield Fault(("kind",), f"is `{kind}`, and this class declares `{own}`.")


def _calling_line() -> str | None:
    """The user's line that calls a constructor; None if this package or pydantic calls it."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    if not frame or frame.f_globals.get("__name__", "").partition(".")[0] in ("pydantic", "airflow_provider_flinkcdc"):
        return None
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
