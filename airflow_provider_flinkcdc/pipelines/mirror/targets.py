"""What a deploy has to do to the target's tables, and which of them it has to fill."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from airflow_provider_flinkcdc.engines.target import Alteration, Target, written_tables
from airflow_provider_flinkcdc.ledger.neighbours import Neighbour
from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.advice import EXISTING_ROWS
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import joined, without
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.pipelines.mirror.edits import Edit


def target_id(mirror: Mirror, table: MirroredTable) -> str:
    shard = f"/{table.name}" if table.origin_column else ""
    return f"{mirror.target_identity}/{table.target}{shard}"


class Targets:
    def __init__(
        self, mirror: Mirror, deployed: Mirror | None, state: PipelineState, target: Target, others: Sequence[Neighbour]
    ) -> None:
        self.foreign: list[MirroredTable] = []
        """Tables that `load` has found to hold rows which the pipeline did not write."""
        self._deployed = deployed
        self._filled_by_others = [known for other in others for known in other.visited_targets]
        self._mirror = mirror
        self._state = state
        self._target = target
        self._existing = set(target.table_names())
        self._written = {target_id(deployed, table): table for table in deployed.tables} if deployed else {}
        self.alterations = {table.name: found for table in mirror.tables if (found := self._alteration(table))}
        self.ddl = (
            *(target.creation(table) for table in written_tables(mirror) if table.target not in self._existing),
            *dict.fromkeys(found.sql for found in self.alterations.values()),
            *dict.fromkeys(statement for table in mirror.tables for statement in self._surplus_indexes(table)),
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
        """A copy or a backfill overwrites rows, but deletes none. Without an edit, all starts from empty state."""
        mirror, state = self._mirror, self._state
        replaces = mirror.existing_rows == "replace"
        takes_over = replaces and self._deployed is not None and self._deployed.existing_rows != "replace"
        if edit and not (edit.changes_what_is_read or edit.reshaped or edit.narrowed or edit.retargeted or takes_over):
            return None
        copied = edit.added if edit else mirror.table_names
        by_name = mirror.by_name
        tables = [by_name[name] for name in (*copied, *(edit.retargeted if edit else ()))]
        occupied = [table for table in tables if self._holds_rows(table)]
        # An adopted job has filled its tables, though the ledger did not see it.
        self.foreign = [t for t in occupied if not (self._has_filled(t) or (resync and self._was_adopted(t)))]
        spared = [] if replaces else self.foreign
        uncertain = mirror.tables if takes_over else tables if resync or state.is_retired else occupied
        to_sweep = (*(table.name for table in uncertain if table not in spared), *(edit.replaced if edit else ()))
        narrowed = edit.narrowed if edit else ()
        return Load(
            tables=copied,
            reshaped=edit.reshaped if edit else (),
            retargeted=edit.retargeted if edit else (),
            to_sweep=() if mirror.existing_rows == "keep" else joined(to_sweep, narrowed),
            unwanted=without(narrowed, to_sweep),
            inherited=tuple(table.name for table in spared),
            from_empty_state=edit is None,
            planned_at=state.load,
        )

    @property
    def own(self) -> tuple[str, ...]:
        """Those that hold no rows but the pipeline's. A later deploy may sweep them unasked."""
        mirror = self._mirror
        shared = [t for t in mirror.tables if target_id(mirror, t) in self._written and not self._has_filled(t)]
        tables = () if mirror.existing_rows == "keep" else mirror.tables
        others = {table.name for table in (*self.foreign, *shared)}
        return tuple(target_id(mirror, table) for table in tables if table.name not in others)

    def existing_row_problems(self) -> Iterator[Problem]:
        mirror, deployed = self._mirror, self._deployed
        if mirror.existing_rows == "keep":
            return
        for name, shards in mirror.by_target.items():
            is_gathered = name in self._existing and shards[0].origin_column
            is_new = is_gathered and not _among(mirror, name, (*self._written, *self._state.known_targets))
            if is_new and self._target.holds_other_shards(shards):
                yield Problem(
                    message=f"The target table `{name}` holds rows already, of shards that this pipeline lacks.",
                    fix="Delete those rows yourself, set another `target`, or declare `existing_rows: keep`.",
                )
        if mirror.existing_rows == "replace":
            return
        kept = self._written if deployed and deployed.existing_rows == "keep" else {}
        for name in dict.fromkeys(table.target for table in mirror.tables if target_id(mirror, table) in kept):
            yield Problem(message=f"The target table `{name}` may hold rows that were to be kept.", fix=EXISTING_ROWS)
        for name in dict.fromkeys(table.target for table in self.foreign if target_id(mirror, table) not in kept):
            message = f"The target table `{name}` holds rows already, which this pipeline did not put there."
            yield Problem(message=message, fix=f"Set another `target`. Or: {EXISTING_ROWS}")

    def may_be_anothers(self, target: str) -> bool:
        """Some other pipeline has filled it, and this one is not the one that writes it now."""
        if not _among(self._mirror, target, self._filled_by_others):
            return False
        return self._state.is_retired or not _among(self._mirror, target, self._written)

    def _has_filled(self, table: MirroredTable) -> bool:
        state, deployed, identity = self._state, self._deployed, target_id(self._mirror, table)
        if table.name in state.inherited or self.may_be_anothers(table.target):
            return False
        if deployed and identity in self._written:
            return deployed.existing_rows != "keep"
        return identity in state.known_targets

    def _was_adopted(self, table: MirroredTable) -> bool:
        return bool(self._state.adopted_job) and target_id(self._mirror, table) in self._written

    def _surplus_indexes(self, table: MirroredTable) -> tuple[str, ...]:
        written = self._written.get(target_id(self._mirror, table))
        has_lost_one = written and not {*written.indexes} <= {*table.indexes} and table.target in self._existing
        return self._target.surplus_indexes(table.as_written) if has_lost_one else ()

    def _holds_rows(self, table: MirroredTable) -> bool:
        return table.target in self._existing and self._target.holds_rows(table)

    def _alteration(self, table: MirroredTable) -> Alteration | None:
        """A table that the pipeline has never written is its owner's to alter."""
        identity = target_id(self._mirror, table)
        written = self._written.get(identity)
        if table.target not in self._existing or not (written or identity in self._state.known_targets):
            return None
        return self._target.alteration(table.as_written, _columns_written(written) if written else [])


def _among(mirror: Mirror, target: str, ids: Iterable[str]) -> bool:
    """With any of its shards."""
    return any(f"{each}/".startswith(f"{mirror.target_identity}/{target}/") for each in ids)


def _columns_written(table: MirroredTable) -> list[str]:
    return [table.target_name_of(column.name) for column in table.columns]
