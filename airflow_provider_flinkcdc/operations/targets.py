"""What a deploy has to do to the target's tables, and which of them it has to fill."""

from __future__ import annotations

from airflow_provider_flinkcdc.jobs.markers import written_tables
from airflow_provider_flinkcdc.jobs.target import Alteration, Target
from airflow_provider_flinkcdc.ledger.records import Load, PipelineState
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.operations.edits import Edit


def target_id(mirror: Mirror, table: MirroredTable) -> str:
    shard = f"/{table.name}" if table.origin_column else ""
    return f"{mirror.target_identity}/{table.target}{shard}"


class Targets:
    def __init__(self, mirror: Mirror, deployed: Mirror | None, state: PipelineState, target: Target) -> None:
        self._mirror = mirror
        self._state = state
        self._target = target
        self._existing = set(target.table_names())
        self._written = {target_id(deployed, table): table for table in deployed.tables} if deployed else {}
        self.alterations = {table.name: found for table in mirror.tables if (found := self._alteration(table))}
        written = written_tables(mirror)
        self.ddl = (
            *(target.creation(table) for table in written if table.target not in self._existing),
            *dict.fromkeys(found.sql for found in self.alterations.values()),
            *filter(None, map(target.preparation, written)),
        )

    @property
    def emptied(self) -> tuple[str, ...]:
        """Tables that the deployed revision writes, whose target has lost the table or one of those columns."""

        def lost_values(table: MirroredTable, written: MirroredTable) -> bool:
            added = self.alterations[table.name].added if table.name in self.alterations else ()
            return table.target not in self._existing or any(name in added for name in _columns_written(written))

        return tuple(
            table.name
            for table in self._mirror.tables
            if (written := self._written.get(target_id(self._mirror, table)))
            and written.name == table.name
            and lost_values(table, written)
        )

    def load(self, edit: Edit | None, *, resync: bool) -> Load | None:
        """A snapshot or a backfill overwrites rows, but deletes none. Without an edit, all starts from empty state."""
        if edit and not (edit.changes_what_is_read or edit.reshaped or edit.retargeted):
            return None
        mirror, state = self._mirror, self._state
        snapshot = edit.added if edit else mirror.table_names
        tables = [mirror.table(name) for name in (*snapshot, *(edit.retargeted if edit else ()))]
        occupied = [table for table in tables if self._holds_rows(table)]
        ours = [t for t in occupied if target_id(mirror, t) in state.known_targets and t.name not in state.inherited]
        unswept = tuple(table.name for table in (tables if resync else ours)) + (edit.replaced if edit else ())
        return Load(
            tables=snapshot,
            reshaped=edit.reshaped if edit else (),
            retargeted=edit.retargeted if edit else (),
            unswept=unswept,
            inherited=tuple(table.name for table in occupied if table.name not in unswept),
            from_empty_state=edit is None,
            planned_at=state.load,
        )

    def _holds_rows(self, table: MirroredTable) -> bool:
        return table.target in self._existing and self._target.holds_rows(table)

    def _alteration(self, table: MirroredTable) -> Alteration | None:
        """A table that the pipeline has never written is its owner's to alter."""
        identity = target_id(self._mirror, table)
        written = self._written.get(identity)
        if table.target not in self._existing or not (written or identity in self._state.known_targets):
            return None
        return self._target.alteration(table.as_written, _columns_written(written) if written else [])


def _columns_written(table: MirroredTable) -> list[str]:
    return [table.target_name_of(column.name) for column in table.columns]
