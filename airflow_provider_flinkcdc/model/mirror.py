"""A mirror's declaration, resolved against the live source. A revision in the ledger stores one."""

from __future__ import annotations

from typing import Literal

from airflow_provider_flinkcdc.model.connections import Engine
from airflow_provider_flinkcdc.model.definition import BaseDefinition
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.value import Value

MARKER_TABLE = "flinkcdc_heartbeat"
"""In the source and the target: `token CHAR(32)` (the key), `pipeline VARCHAR(100)`, `written_at BIGINT`."""

OnNewColumn = Literal["ignore", "add", "fail"]
Format = Literal["json", "debezium-json"]

_ORIGIN_LENGTH = 128


class Layout(Value):
    """How a target that is no SQL database keeps a table. What is unset is that target's to choose."""

    format: Format | None = None
    partition_by: tuple[str, ...] = ()
    buckets: int | None = None


class MirroredTable(Value):
    source: Table
    """With every column, the excluded ones too."""
    target: str
    key: tuple[str, ...]
    excluded: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """Those of `excluded` that nobody named: they appeared at the source after the table was first deployed."""
    engine: Engine = "mysql"
    """In whose terms `source` is described."""
    origin_column: str | None = None
    """Where shards share a target: its column that holds each row's source table."""
    layout: Layout = Layout()

    @property
    def as_written(self) -> MirroredTable:
        """With the origin as one more column, which leads the key."""
        if self.origin_column is None:
            return self
        origin = Column(
            name=self.origin_column,
            type="varchar",
            full_type=f"varchar({_ORIGIN_LENGTH})",
            nullable=False,
            length=_ORIGIN_LENGTH,
            charset="utf8mb4",
            collation="utf8mb4_bin",
        )
        source = self.source.but(columns=(origin, *self.source.columns))
        return self.but(source=source, key=(origin.name, *self.key), origin_column=None)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that are copied."""
        return tuple(column for column in self.source.columns if column.name not in self.excluded)


class Mirror(BaseDefinition):
    source_conn_id: str
    target_conn_id: str
    source_identity: str = ""
    target_identity: str = ""
    tables: tuple[MirroredTable, ...]
    patterns: tuple[str, ...] = ()
    """A source table that matches one belongs in `tables`."""
    target_engine: Engine = "mysql"
    on_new_column: OnNewColumn = "ignore"
    snapshot_rows_per_second: int | None = None
    heartbeat: bool = True
    marker_generation: int = 1
    """Rises whenever tables are added: only a marker table added with them shows that they have loaded."""

    @property
    def table_names(self) -> tuple[str, ...]:
        return tuple(table.name for table in self.tables)

    def table(self, name: str) -> MirroredTable:
        return self.tables[self.table_names.index(name)]

    @property
    def by_target(self) -> dict[str, list[MirroredTable]]:
        """One table for each target, or several shards."""
        grouped: dict[str, list[MirroredTable]] = {}
        for table in sorted(self.tables, key=lambda table: table.name):
            grouped.setdefault(table.target, []).append(table)
        return grouped

    @property
    def marker_table(self) -> str:
        """In the source. The target's is always `MARKER_TABLE`."""
        return MARKER_TABLE if self.marker_generation == 1 else f"{MARKER_TABLE}_{self.marker_generation}"
