"""A mirror's declaration, resolved against the live source. A revision in the ledger stores one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import attrgetter, indexOf
from typing import Any, Literal

from airflow_provider_flinkcdc.model.connections import EngineName
from airflow_provider_flinkcdc.model.definition import BaseDefinition, Link
from airflow_provider_flinkcdc.model.names import count
from airflow_provider_flinkcdc.model.routes import Route, table_id
from airflow_provider_flinkcdc.model.schema import STAMP, Column, Table
from airflow_provider_flinkcdc.model.value import Value

HEARTBEAT_TABLE = "flinkcdc_heartbeat"
"""In a SQL Server source, unless `heartbeat` is off. Release 0.1.0 made one in every source and target."""

OnNewColumn = Literal["ignore", "add", "fail"]
ExistingRows = Literal["refuse", "replace", "keep"]
Format = Literal["json", "debezium-json"]

_TEXT_LENGTH = 128
"""Of a table's name or a mask."""
HASH_LENGTH = 64
DELETED_AT, SYNCED_AT = "_deleted_at", "_synced_at"
Pattern = str | tuple[str, str]
"""For the names of the connection's own tables; or for those of databases or schemas, and of their tables."""
_NOT_SETTINGS = {"source", "ignored", "engine", "followed", "former_names", "once_hidden"}
_FIRST_ENGINE = "mysql"
"""For revisions that name none."""


class Layout(Value):
    """How a target that is no SQL database keeps a table. What is unset is that target's to choose."""

    format: Format | None = None
    partition_by: tuple[str, ...] = ()
    buckets: int | None = None


class HashKey(Value):
    conn_id: str
    fingerprint: str
    """Tells whether the connection's password is still that key."""


class MirroredTable(Value):
    source: Table
    """With every column, the excluded ones too."""
    target: str
    key: tuple[str, ...]
    """Empty for a table that has none, whose rows may be alike."""
    excluded: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """Those of `excluded` that nobody named: they appeared at the source after the table was first deployed."""
    engine: EngineName = _FIRST_ENGINE
    """In whose terms `source` is described."""
    origin_column: str | None = None
    """Where shards share a target: its column that holds each row's source table."""
    layout: Layout = Layout()
    renamed: tuple[tuple[str, str], ...] = ()
    """A column's name in the source, and in the target."""
    hashed: tuple[str, ...] = ()
    hash_key: HashKey | None = None
    """A revision that hashes without one goes on running, but none is deployed."""
    masked: tuple[tuple[str, str], ...] = ()
    """A column, and the text that stands for its values."""
    followed: int = 0
    """How many of the job's changes of its columns are in here."""
    former_names: tuple[tuple[str, str | None], ...] = ()
    """A name that a declaration may still use, and the column's name now; None if it was dropped.

    A name that several columns have lost is here for each, in that order.
    """
    once_hidden: tuple[str, ...] = ()
    """Names under which a column was excluded, hashed or masked. A new column of such a name is not copied unasked."""
    row_filter: str | None = None
    reveal_filtered_keys: bool = False
    soft_delete: bool = False
    synced_at: bool = False
    indexes: tuple[tuple[str, ...], ...] = ()
    copies_indexes: bool = False
    """`indexes` are the source's, and were not listed."""

    @property
    def stamps(self) -> tuple[str, ...]:
        """The columns of the target that hold times of its own."""
        return (DELETED_AT,) * self.soft_delete + (SYNCED_AT,) * self.synced_at

    @property
    def hidden(self) -> tuple[str, ...]:
        return (*self.excluded, *self.hashed, *dict(self.masked))

    def takes_new_columns(self, policy: OnNewColumn | None) -> bool:
        return policy == "add" if policy else not (self.hidden or self.once_hidden)

    def target_name_of(self, column: str) -> str:
        return dict(self.renamed).get(column, column)

    def disguise_of(self, column: str) -> Literal["hash", "mask"] | None:
        return "hash" if column in self.hashed else "mask" if column in dict(self.masked) else None

    def treatment_of(self, column: str) -> tuple[str, str | None, str | None]:
        """All that decides what the target holds of a column."""
        key = (self.hash_key.fingerprint if self.hash_key else "") if column in self.hashed else None
        return self.target_name_of(column), key, dict(self.masked).get(column)

    def reveals(self, column: str) -> bool:
        """Whether the target's values tell the source's. A hash without a key does, to whoever tries them all."""
        disguise = self.disguise_of(column)
        is_copied = column in self.source.column_names and column not in self.excluded
        return is_copied and (disguise is None or (disguise == "hash" and self.hash_key is None))

    @property
    def as_written(self) -> MirroredTable:
        """As if the source had the target's columns. The origin leads them and the key, and stamps follow."""
        if not (self.origin_column or self.renamed or self.hashed or self.masked or self.stamps):
            return self
        origin = [_text(self.origin_column, _TEXT_LENGTH, nullable=False)] if self.origin_column else []
        stamps = (Column(name=name, type=STAMP, full_type="time of a write") for name in self.stamps)
        return MirroredTable(
            source=Table(name=self.name, columns=(*origin, *map(self.written, self.columns), *stamps)),
            indexes=tuple(tuple(map(self.target_name_of, index)) for index in self.indexes),
            copies_indexes=self.copies_indexes,
            target=self.target,
            key=(*(column.name for column in origin), *map(self.target_name_of, self.key)),
            engine=self.engine,
            layout=self.layout.but(partition_by=tuple(map(self.target_name_of, self.layout.partition_by))),
        )

    def written(self, column: Column) -> Column:
        name, disguise = self.target_name_of(column.name), self.disguise_of(column.name)
        if disguise is None:
            return column.but(name=name)
        text = _text(name, HASH_LENGTH if disguise == "hash" else _TEXT_LENGTH, nullable=column.nullable)
        return text.but(only_ascii=dict(self.masked).get(column.name, "").isascii())

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that are copied."""
        return tuple(column for column in self.source.columns if column.name not in self.excluded)


def _text(name: str, length: int, *, nullable: bool) -> Column:
    return Column(
        name=name,
        type="varchar",
        full_type=f"varchar({length})",
        nullable=nullable,
        length=length,
        charset="utf8mb4",
        collation="utf8mb4_bin",
    )


class Mirror(BaseDefinition):
    source_conn_id: str
    target_conn_id: str
    source_identity: str = ""
    target_identity: str = ""
    tables: tuple[MirroredTable, ...]
    patterns: tuple[Pattern, ...] = ()
    """A source table that matches one belongs in `tables`."""
    star_settings: tuple[tuple[Pattern, tuple[bool, bool, bool]], ...] = ()
    """`soft_delete`, `synced_at` and `copies_indexes`, for the tables that a `"*"` has yet to find."""
    target_engine: EngineName = _FIRST_ENGINE
    on_new_column: OnNewColumn | None = "ignore"
    existing_rows: ExistingRows = "refuse"
    hash_key_conn_id: str | None = None
    snapshot_rows_per_second: int | None = None
    heartbeat: bool = True

    @property
    def task_slots(self) -> int:
        """`parallelism` counts the copier's threads."""
        return 1

    @property
    def table_names(self) -> tuple[str, ...]:
        return tuple(table.name for table in self.tables)

    @property
    def homes(self) -> set[str]:
        """The databases or schemas that it names."""
        return {table.source.home for table in self.tables if table.source.home}

    @property
    def kind(self) -> str:
        return "mirror"

    @property
    def mirrored_names(self) -> tuple[str, ...]:
        return self.table_names

    @property
    def refuses_existing_rows(self) -> bool:
        return self.existing_rows == "refuse"

    @property
    def links(self) -> list[Link]:
        return [_link(target, shards) for target, shards in self.by_target.items()]

    def table_outlines(self) -> Iterator[tuple[str, dict[str, Any], dict[str, str]]]:
        for table in self.tables:
            settings = table.model_dump(mode="json", exclude=_NOT_SETTINGS, exclude_defaults=True)
            yield table.name, settings, {column.name: column.full_type for column in table.columns}

    def table(self, name: str) -> MirroredTable:
        return self.tables[indexOf(map(attrgetter("name"), self.tables), name)]

    @property
    def by_name(self) -> dict[str, MirroredTable]:
        return {table.name: table for table in self.tables}

    @property
    def by_target(self) -> dict[str, list[MirroredTable]]:
        """One table for each target, or several shards."""
        grouped: dict[str, list[MirroredTable]] = {}
        for table in sorted(self.tables, key=lambda table: table.name):
            grouped.setdefault(table.target, []).append(table)
        return grouped

    @property
    def hash_key(self) -> HashKey | None:
        return next((table.hash_key for table in self.tables if table.hash_key), None)

    def source_id(self, table: MirroredTable) -> str:
        """An identity ends with the connection's own database or schema."""
        home = table.source.home
        identity = f"{self.source_identity.rpartition('/')[0]}/{home}" if home else self.source_identity
        return table_id(identity, table.source.bare_name)

    @property
    def routes(self) -> tuple[Route, ...]:
        return tuple(
            Route(
                source=self.source_id(table),
                target=table_id(self.target_identity, table.target),
                target_name=table.target,
            )
            for table in self.tables
        )


def _link(target: str, shards: Sequence[MirroredTable]) -> Link:
    table, names = shards[0], tuple(shard.name for shard in shards)
    changes = [f"{column} is left out" for column in table.excluded]
    changes += [f"{column} becomes {name}" for column, name in table.renamed]
    changes += [f"{column} is hashed" for column in table.hashed]
    changes += [f"{column} is masked" for column, _ in table.masked]
    changes += [f"only rows where {table.row_filter}"] * bool(table.row_filter)
    changes += ["deleted rows stay"] * table.soft_delete
    kinds = {"left out": table.excluded, "renamed": table.renamed, "hashed": table.hashed, "masked": table.masked}
    parts = [count(len(table.columns), "column"), *(f"{len(each)} {kind}" for kind, each in kinds.items() if each)]
    return Link(names, target, names, tuple(changes), ", ".join(parts))
