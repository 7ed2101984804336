"""A pipeline's state between operations.

It is stored as JSON: a new field has a default, and any other change a migration.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import Field

from airflow_provider_flinkcdc.model.advice import RECONCILE
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.names import joined
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.model.value import Fields, Value
from airflow_provider_flinkcdc.model.verdicts import Key

_REVISIONS_KEPT = 100


class Bookmark(Value):
    """How far a backfill has got. It outlives an operation that fails, so that the next can go on from it."""

    tables: tuple[str, ...]
    where: str | None = None
    revision: int | None
    load: int
    to_copy: tuple[str, ...]
    copied_through: Key | None = None
    """In the first table of `to_copy`."""
    to_sweep: tuple[str, ...] = ()
    swept_through: Key | None = None
    rows_copied: int = 0
    only_differences: bool = False
    """Rows are compared, not copied. It is cleared once too many of them differ."""
    rows_compared: int = 0
    moved_at: float

    @property
    def rows_done(self) -> int:
        return self.rows_copied + self.rows_compared


class Exposure(Value):
    """A column of the target that holds original values of one that is now hashed or masked."""

    table: str
    """In the source."""
    target: str
    column: str
    is_written: bool
    """`table` still writes it, which leaves only the rows that the source lacks."""
    is_foreign: bool = False
    """The pipeline found the values there, and some may be hashes already."""
    revision: int | None = None
    """The one that hides the values. They are overwritten once it runs."""
    through: Key | None = None


class EarlierJob(Value):
    """A job that release 0.1.0 started. For a mirror, that was generated SQL."""

    inexact: tuple[str, ...] = ()
    """Tables with values that its snapshot changes."""


class TableState(Value):
    needs_backfill: bool = False
    """Its target may lack rows or values that the log will not bring."""
    needs_sweep: bool = False
    """Its target may hold rows that were deleted while nothing followed them."""
    swept_through: Key | None = None
    is_loss_logged: bool = False
    """The log, or an edit, says why it needs the sweep, so that a mass delete needs no consent."""
    swept_for: str | None = None
    """The token in the job's `stale` that was last answered with a sweep."""
    is_reshaped: bool = False
    """Its columns have changed, so that replaying the log from before then would spoil it."""
    is_inherited: bool = False
    """Its target held rows before the pipeline took it over. Those are not deleted unasked."""
    exposures: tuple[Exposure, ...] = ()


class PipelineState(Value):
    wanted: Literal["running", "stopped"] = "stopped"
    revision: int | None = None
    """The last one that was seen healthy."""
    earlier_revisions: tuple[int, ...] = ()
    """Those that were healthy before it, oldest first."""
    job_id: str | None = None
    """The stream's newest job. It is recorded before it is submitted."""
    cluster_url: str | None = None
    """Where that job was sent."""
    job_ended: bool = True
    """The job was seen to end, and `restore_point` is the state to go on from."""
    restore_point: RestorePoint | None = None
    log_mark: str | None = None
    """For a source that lets go of its log as it is read: how far it had got when `restore_point` was the newest
    state. Empty if it could not be asked; None if a job has read on since."""
    is_retired: bool = False
    adopted_job: str | None = None
    """A job that somebody else started. While it is `job_id`, the job does not run with our settings."""
    revivals: int = 0
    """How many times in a row `reconcile` has had to bring the job back."""
    revived_at: float = 0
    restored_from: str | None = None
    """What the newest job was started from. Flink needs it until that job has completed a checkpoint."""
    savepoints: tuple[str, ...] = ()
    """Those that have not been disposed of, oldest first."""
    saved_at: float = 0
    """When the last savepoint was taken, or else when the stream began."""
    abandoned: tuple[str, ...] = ()
    """Ids of jobs that were given up and not seen to end. A late submission may still bring one to life."""
    clusters: tuple[str, ...] = ()
    """The connections between which it has moved, or tried to. An abandoned job may come to life on any."""
    ended_jobs: tuple[str, ...] = ()
    """Ids of jobs that were seen to end. A cluster that has forgotten one would run it again."""
    load: int = 0
    """Rises whenever the stream begins to copy tables from scratch, or has to catch up before they are finished."""
    earlier_job: EarlierJob | None = None
    """Set while the job, or the state to go on from, may be such a one's."""
    tables: dict[str, TableState] = Field(default_factory=dict)
    """By its name in the source. One of which there is nothing to say is left out."""
    bookmark: Bookmark | None = None
    known_targets: tuple[str, ...] = ()
    """Every target table that the pipeline has filled, but for those with rows of others."""
    visited_targets: tuple[str, ...] = ()
    """Every target table that it was ever deployed onto, whoever's rows that held."""
    scrubbed: dict[str, int] = Field(default_factory=dict)
    """By a target's column, the revision up to which the original values that it got are gone."""
    sweep_refusal: str | None = None
    """Why the tables that need a sweep were last left as they are."""

    def succeeded_by(self, revision: int | None) -> PipelineState:
        earlier = (
            (*self.earlier_revisions, self.revision)
            if self.revision not in (None, revision)
            else self.earlier_revisions
        )
        return self.but(revision=revision, earlier_revisions=tuple(filter(None, earlier))[-_REVISIONS_KEPT:])

    def table(self, name: str) -> TableState:
        return self.tables.get(name) or TableState()

    def marked(self, names: Iterable[str], **changes: Fields[TableState]) -> PipelineState:
        """With these changes to each of those tables."""
        return self._with_tables({name: self.table(name).model_copy(update=changes) for name in names})

    def with_exposures(self, exposures: Iterable[Exposure]) -> PipelineState:
        """In place of all that it has."""
        by_table: dict[str, tuple[Exposure, ...]] = dict.fromkeys(self.tables, ())
        for each in exposures:
            by_table[each.table] = (*by_table.get(each.table, ()), each)
        return self._with_tables({name: self.table(name).but(exposures=own) for name, own in by_table.items()})

    def _with_tables(self, changed: Mapping[str, TableState]) -> PipelineState:
        plain = TableState()
        return self.but(tables={name: table for name, table in {**self.tables, **changed}.items() if table != plain})

    @property
    def to_backfill(self) -> tuple[str, ...]:
        return tuple(name for name, table in self.tables.items() if table.needs_backfill)

    @property
    def to_sweep(self) -> tuple[str, ...]:
        return tuple(name for name, table in self.tables.items() if table.needs_sweep)

    @property
    def inherited(self) -> tuple[str, ...]:
        return tuple(name for name, table in self.tables.items() if table.is_inherited)

    @property
    def exposures(self) -> tuple[Exposure, ...]:
        return tuple(each for table in self.tables.values() for each in table.exposures)

    @property
    def due_exposures(self) -> tuple[Exposure, ...]:
        return tuple(each for each in self.exposures if each.revision == self.revision)

    @property
    def next_exposure(self) -> Exposure | None:
        """Rows that are to be replaced stay as they were found until their sweep has consent."""
        due = self.due_exposures
        return next((each for each in due if not (each.is_foreign and self.table(each.table).needs_sweep)), None)

    @property
    def unfinished(self) -> tuple[str, ...]:
        """Tables that are not right until an operation has finished them, however far the stream is."""
        return joined(self.to_backfill, self.to_sweep, tuple(each.table for each in self.due_exposures))

    @property
    def how_to_finish(self) -> str:
        return self.sweep_refusal or RECONCILE

    @property
    def runs_as_found(self) -> bool:
        return not self.job_ended and self.job_id == self.adopted_job

    def holds_undecided_rows(self, definition: Definition, table: str) -> bool:
        """Only release 0.1.0 deployed onto such rows. Those of an adopted job are its own."""
        return definition.refuses_existing_rows and self.table(table).is_inherited and not self.adopted_job
