"""A mirror's declaration, resolved against the live source. A revision in the ledger stores one."""

from __future__ import annotations

from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.value import Value

MARKER_TABLE = "flinkcdc_heartbeat"
"""In the source and the target: `token CHAR(32)` (the key), `pipeline VARCHAR(100)`, `written_at BIGINT`."""


class MirroredTable(Value):
    source: Table
    """With every column, the excluded ones too."""
    target: str
    key: tuple[str, ...]
    excluded: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that are copied."""
        return tuple(column for column in self.source.columns if column.name not in self.excluded)


class Mirror(Value):
    name: str
    flink_conn_id: str
    source_conn_id: str
    target_conn_id: str
    source_identity: str = ""
    target_identity: str = ""
    tables: tuple[MirroredTable, ...]
    parallelism: int = 1
    checkpoint_interval: float = 10
    checkpoint_dir: str
    savepoint_dir: str
    heartbeat: bool = True
    marker_generation: int = 1
    """Rises whenever tables are added: only a marker table added with them shows that they have loaded."""

    @property
    def table_names(self) -> tuple[str, ...]:
        return tuple(table.name for table in self.tables)

    def table(self, name: str) -> MirroredTable:
        return self.tables[self.table_names.index(name)]

    @property
    def marker_table(self) -> str:
        """In the source. The target's is always `MARKER_TABLE`."""
        return MARKER_TABLE if self.marker_generation == 1 else f"{MARKER_TABLE}_{self.marker_generation}"
