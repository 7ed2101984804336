"""What the ledger stores as JSON. A later release must read all of it, so a new field has a default."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, model_validator

from airflow_provider_flinkcdc.model.advice import RECONCILE
from airflow_provider_flinkcdc.model.definition import KEEP_SAVEPOINTS
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.program import Definition
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.model.results import Kind, RestorePoint
from airflow_provider_flinkcdc.model.routes import Route
from airflow_provider_flinkcdc.model.value import Value, without_keys
from airflow_provider_flinkcdc.model.verdicts import Key

Phase = Literal["alter", "savepoint", "slice", "stop", "work", "start", "verify", "undo", "sweep", "dispose", "done"]


class Revision(Value):
    number: int
    definition: Definition
    fingerprint: str
    changes: tuple[str, ...] = ()
    rollback_to: int | None = None
    """The revision whose definition this one brings back."""
    own_job_routes: tuple[Route, ...] = ()

    @property
    def routes(self) -> tuple[Route, ...]:
        return self.definition.routes if isinstance(self.definition, Mirror) else self.own_job_routes

    @property
    def mirror(self) -> Mirror:
        if not isinstance(self.definition, Mirror):
            raise Refused(f"{self.definition.name} is deployed as a {self.definition.job.kind} pipeline, not a mirror.")
        return self.definition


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
    retired: tuple[str, ...] = ()
    """Ids of jobs that were seen to end. A cluster that has forgotten one would run it again."""
    load: int = 0
    """Rises whenever the stream begins to copy tables from scratch, or has to catch up before they are gone over."""
    earlier_job: EarlierJob | None = None
    """Set while the job, or the state to go on from, may be such a one's."""
    unswept: tuple[str, ...] = ()
    """Tables whose target may hold rows that were deleted while nothing followed them."""
    unfilled: tuple[str, ...] = ()
    """Tables whose target may lack rows or values that the log will not bring."""
    reshaped: tuple[str, ...] = ()
    """Tables whose columns have changed, so that replaying the log from before then would spoil them."""
    bookmark: Bookmark | None = None
    mended_through: Key | None = None
    """How far the first unfinished table has been gone over."""
    inherited: tuple[str, ...] = ()
    """Tables whose target held rows before the pipeline took it over. Those are not deleted unasked."""
    known_targets: tuple[str, ...] = ()
    """Every target table that the pipeline has filled, but for those with rows of others."""
    visited_targets: tuple[str, ...] = ()
    """Every target table that it was ever deployed onto, whoever's rows that held."""
    exposures: tuple[Exposure, ...] = ()
    scrubbed: dict[str, int] = Field(default_factory=dict)
    """By a target's column, the revision up to which the original values that it got are gone."""
    sweep_refusal: str | None = None
    """Why the unswept tables were last left as they are."""

    @model_validator(mode="before")
    @classmethod
    def _read_release_0_1(cls, stored: Any) -> Any:
        if not (isinstance(stored, dict) and "inexact_in_a_snapshot" in stored):
            return stored
        return without_keys(stored, "steady_as_of", "inexact", "inexact_in_a_snapshot") | {
            "earlier_job": {"inexact": stored["inexact_in_a_snapshot"]} if stored["job_id"] else None,
            "unfilled": list(dict.fromkeys([*stored["unfilled"], *stored["inexact"]])),
            # Without a sweep to go on with, it is how far the inexact values had been rewritten.
            "mended_through": stored["mended_through"] if stored["unswept"] else None,
        }

    @property
    def due_exposures(self) -> tuple[Exposure, ...]:
        return tuple(each for each in self.exposures if each.revision == self.revision)

    @property
    def runs_as_found(self) -> bool:
        return not self.job_ended and self.job_id == self.adopted_job

    @property
    def next_exposure(self) -> Exposure | None:
        """Rows that are to be replaced stay as they were found until their sweep has consent."""
        return next((each for each in self.due_exposures if not (each.is_foreign and each.table in self.unswept)), None)

    @property
    def unfinished(self) -> tuple[str, ...]:
        """Tables that are not right until they have been gone over, however far the stream is."""
        exposed = (each.table for each in self.due_exposures)
        return tuple(dict.fromkeys([*self.unfilled, *self.unswept, *exposed]))

    def holds_undecided_rows(self, definition: Definition, table: str) -> bool:
        """Only release 0.1.0 deployed onto such rows. Those of an adopted job are its own."""
        refuses = isinstance(definition, Mirror) and definition.existing_rows == "refuse"
        return refuses and table in self.inherited and not self.adopted_job

    @property
    def how_to_finish(self) -> str:
        return self.sweep_refusal or RECONCILE


class Load(Value):
    """What an operation's new revision has to copy."""

    tables: tuple[str, ...]
    """Copied by the stream's job."""
    reshaped: tuple[str, ...] = ()
    """Backfilled for a new or changed column."""
    retargeted: tuple[str, ...] = ()
    """Backfilled into another target table."""
    unswept: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()
    from_empty_state: bool = False
    planned_at: int = 0
    """The state's `load` then."""


class Ddl(Value):
    side: Literal["source", "target"]
    sql: str


class Rewrite(Value):
    """Rows to copy one by one. It names its own databases, since a pipeline that was never deployed has no revision."""

    source_conn_id: str
    target_conn_id: str
    table: MirroredTable
    keys: tuple[Key, ...]


class KeyRange(Value):
    """A part of a source table. An end that is None is open, so that the ranges of a table miss no key."""

    table: str
    after: Key | None
    through: Key | None
    rows: int
    keys: tuple[Key, ...] = ()
    """If there are any, just these rows: a sweep of the target from `after` to `through` found them misplaced."""


class Count(Value):
    """What a sweep of a table would find."""

    rows: int = 0
    """All that the target has."""
    stale: int = 0
    misplaced: int = 0
    shared_with: str | None = None
    """Another pipeline that writes the table."""
    is_inherited: bool = False
    """It held rows before the pipeline came, and nobody has said what becomes of them."""
    through: Key | None = None
    is_complete: bool = False
    deleted: int = 0

    @property
    def is_clean(self) -> bool:
        return self.is_complete and not (self.stale or self.misplaced)


class Work(Value):
    """What is still to do with the stream stopped."""

    ranges: tuple[KeyRange, ...] = ()
    """One slice of a backfill."""
    rewrites: tuple[Rewrite, ...] = ()
    statements: tuple[int, ...] = ()
    """The places, in the backfill script, of the jobs that have not finished."""
    variables: dict[str, str] = Field(default_factory=dict)
    sweep: bool = False
    """Of a target that cannot lock a row against the stream."""
    mend: bool = False
    """Rewrite the rows that a backfill has found to differ."""
    release: bool = False


class Traits(Value):
    """What the state machine must know of a pipeline's source, job and target."""

    refills: bool = True
    """The provider can write a batch job for its tables."""
    rewrites_rows: bool = True
    overwrites: bool = False
    """A batch job replaces a table or a partition whole, so nothing is sliced or swept."""
    keeps_rows: bool = False
    """Rows that the source lacks are never swept."""
    replays: bool = True
    """Going back to older state is harmless."""
    pins_log: bool = False
    """See `log_mark`."""


class Slicing(Value):
    """What an operation has learned from the slices of its backfill."""

    began_at: float
    rows_at_start: int = 0
    rows_copied: int = 0
    rows_expected: int | None = None
    slice_rows: int
    slices: int = 0
    seconds_left: float | None = None
    overruns: int = 0
    """Slices in a row that were cut short to keep the pause."""
    paused_at: float | None = None
    """Set while a slice has the stream stopped."""
    copying_since: float | None = None
    resuming_since: float | None = None
    resume_seconds: float | None = None
    longest_pause: float = 0
    rows_compared: int = 0
    differing: dict[str, tuple[Key, ...]] = Field(default_factory=dict)
    """By table, the keys that have been found and not yet rewritten."""
    once_mended: Bookmark | None = None
    """The bookmark, once they have been."""


class Operation(Value):
    kind: Kind
    caller: str
    request: str
    """A digest, by which a repeated request finds the operation that it began."""
    goal: str
    """What to report if all goes well."""
    phase: Phase
    message: str = "Starting."
    warnings: tuple[str, ...] = ()
    revision: int | None = None
    """The one to run afterwards."""
    leaving: int | None = None
    """The deployed revision, if its job is on another cluster than that one's."""
    elsewhere: tuple[str, ...] = ()
    """The connections of other clusters on which an abandoned job has come to life."""
    tables: tuple[str, ...] = ()
    """Of the revision to run."""
    previous_tables: tuple[str, ...] = ()
    traits: Traits = Traits()
    resume: bool = False
    upgrades: bool = False
    """Its job has been tried on the cluster, so it may replace an `EarlierJob`."""
    load: Load | None = None
    ddl: tuple[Ddl, ...] = ()
    work: Work = Work()
    pacing: Pacing = Pacing()
    backfilling: Literal["asked", "unfilled"] | None = None
    """Why it is working through the state's bookmark."""
    slicing: Slicing | None = None
    keep_savepoints: int = KEEP_SAVEPOINTS
    allow_deletes: int = 0
    counts: dict[str, Count] = Field(default_factory=dict)
    recounted: bool = False

    failure: str | None = None
    """Once set, the operation only puts the stream back, and then ends as failed."""
    going_back: bool = False
    """The new revision was unhealthy, and `revision` is now the one before it."""
    state_is_useless: bool = False
    was_failing: bool | None = None
    cancelling: bool = False
    marking_log: bool = False
    lost_while_starting: bool = False
    savepoint: str | None = None
    job_id: str | None = None
    batch_id: str | None = None
    cutting_short: bool = False
    outcome: str | None = None
    """The last message, while only old savepoints remain to be disposed of."""
    rows_removed: int = 0
    rows_rewritten: int = 0
    stopped_at: float | None = None
    longest_pause: float | None = None

    # Bookkeeping of the current phase.
    since: float | None = None
    trigger_id: str | None = None
    ended_at: float | None = None
    job_seen: bool = False
    steady_as_of: float | None = None
    searched: bool = False
    found: RestorePoint | None = None
    caught_up: bool = False
    replica_position: tuple[str, ...] | None = None
    replica_ready: bool = False
    rejections: tuple[str, ...] = ()
    unreachable_since: float | None = None
    outage: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_release_0_1(cls, stored: Any) -> Any:
        """No request joins such an operation: it is seen to its end, and then the request opens its own."""
        is_earlier = isinstance(stored, dict) and "hands_off" in stored
        return without_keys(stored, "hands_off") | {"request": ""} if is_earlier else stored

    @property
    def host(self) -> int | None:
        """The revision whose cluster has the job."""
        not_moved_yet = self.job_id is not None and self.phase in ("alter", "stop") and not self.lost_while_starting
        return self.leaving if self.leaving and not_moved_yet else self.revision

    @property
    def lets_the_stream_run(self) -> bool:
        return self.phase in ("savepoint", "sweep", "dispose")


@dataclass(frozen=True)
class OperationRecord:
    id: int
    operation: Operation
    abort_reason: str | None
    started_at: float
    finished_at: float | None
    touched_at: float
    """When a driver last showed a sign of life."""

    @property
    def is_open(self) -> bool:
        return self.finished_at is None


@dataclass(frozen=True)
class PipelineRecord:
    name: str
    state: PipelineState
    version: int
    """Rises with every change of `state`."""
    first_server_id: int
    loaded: bool
    """The stream has been seen past its latest copy from scratch."""
    open_operation: OperationRecord | None
    now: float
    """The ledger's clock, which all machines share."""
