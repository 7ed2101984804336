"""An operation: a header, the value of its phase, and the few parts that outlast a phase."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from airflow_provider_flinkcdc.ledger.phases import AlterPhase, AnyPhase, Done, StopPhase
from airflow_provider_flinkcdc.ledger.state import Bookmark
from airflow_provider_flinkcdc.ledger.work import Work
from airflow_provider_flinkcdc.model.definition import KEEP_SAVEPOINTS
from airflow_provider_flinkcdc.model.requests import Asked, Pacing
from airflow_provider_flinkcdc.model.results import Kind
from airflow_provider_flinkcdc.model.value import Value
from airflow_provider_flinkcdc.model.verdicts import Key


class Traits(Value):
    """What the state machine must know of a pipeline's source, job and target."""

    backfills: bool = True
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
    keyless: tuple[str, ...] = ()
    """Tables that only the stream's own job can rewrite, and only whole."""
    hiding: tuple[str, ...] = ()
    """Tables for whose hidden columns the stream must vouch, before a batch job copies them."""


class Rules(Value):
    """Fixed when the operation opens."""

    traits: Traits = Traits()
    pacing: Pacing = Pacing()
    keep_savepoints: int = KEEP_SAVEPOINTS


class Load(Value):
    """What an operation's new revision has to copy."""

    tables: tuple[str, ...]
    """Copied by the stream's job."""
    reshaped: tuple[str, ...] = ()
    """Backfilled for a new or changed column."""
    retargeted: tuple[str, ...] = ()
    """Backfilled into another target table."""
    to_sweep: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()
    """Those of `to_sweep` whose edit says that rows are to go, so that a mass delete needs no further consent."""
    inherited: tuple[str, ...] = ()
    from_empty_state: bool = False
    planned_at: int = 0
    """The state's `load` then."""


class Handover(Value):
    """How the stream passes from the job that the operation found to the one that it leaves."""

    resume: bool = False
    """There is to be such a job."""
    tables: tuple[str, ...] = ()
    previous_tables: tuple[str, ...] = ()
    load: Load | None = None
    leaving: int | None = None
    """The deployed revision, if its job is on another cluster."""
    elsewhere: tuple[str, ...] = ()
    """The connections of other clusters on which a late job has come to life."""
    untidy: tuple[str, ...] = ()
    """Other connections, on which the cluster of an ended job has stayed."""
    is_vouched_for: bool = False
    """For this pause, the stream has said that no hidden column has a copied one's name."""
    upgrades: bool = False
    """The new job has been tried on the cluster, so it may replace an `EarlierJob`."""
    going_back: bool = False
    """The new revision was unhealthy, and the operation's `revision` is now the one before it."""
    lost_while_starting: bool = False
    losses: int = 0
    """Jobs in a row that were lost as they started."""
    last_loss: str | None = None
    removing_since: float | None = None
    left_behind: tuple[str, ...] = ()
    """Jobs that have ended, and whose clusters would not go."""
    marking_log: bool = False
    """The state's `log_mark` is still to be read."""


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
    is_loss_logged: bool = False
    through: Key | None = None
    is_complete: bool = False
    deleted: int = 0

    @property
    def is_clean(self) -> bool:
        return self.is_complete and not (self.stale or self.misplaced)


class Deletes(Value):
    allowed: int = 0
    counts: dict[str, Count] = Field(default_factory=dict)
    recounted: bool = False


class BackfillRun(Value):
    """What an operation has learned from the slices of its backfill."""

    why: Literal["asked", "needed"] | None
    """Why it is working through the state's bookmark. None once it has."""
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
    once_repaired: Bookmark | None = None
    """The bookmark, once they have been."""


class Tally(Value):
    """For the report."""

    rows_removed: int = 0
    rows_rewritten: int = 0
    stopped_at: float | None = None
    longest_pause: float | None = None


class Origin(Value):
    """What Airflow knows of a caller."""

    user: str | None = None
    """Who triggered its run."""
    clearing: int | None = None
    """Changes when its task is cleared, and not when it retries."""


class Operation(Value):
    kind: Kind
    caller: str
    origin: Origin = Origin()
    asked: Asked = Asked()
    request: str
    """A digest, by which a repeated request finds the operation that it began."""
    goal: str
    """What to report if all goes well."""
    message: str = "Starting."
    warnings: tuple[str, ...] = ()
    failure: str | None = None
    """Once set, the operation only puts the stream back, and then ends as failed."""
    revision: int | None = None
    """The one to run afterwards."""
    job_id: str | None = None
    savepoint: str | None = None

    phase: AnyPhase = Field(discriminator="name")

    rules: Rules = Rules()
    handover: Handover = Handover()
    work: Annotated[Work, Field(discriminator="kind")] | None = None
    backfill: BackfillRun | None = None
    deletes: Deletes = Deletes()
    tally: Tally = Tally()

    @property
    def traits(self) -> Traits:
        return self.rules.traits

    @property
    def pacing(self) -> Pacing:
        return self.rules.pacing

    @property
    def backfilling(self) -> Literal["asked", "needed"] | None:
        return self.backfill.why if self.backfill else None

    @property
    def is_done(self) -> bool:
        return isinstance(self.phase, Done)

    @property
    def host(self) -> int | None:
        """The revision whose cluster has the job."""
        is_early = isinstance(self.phase, AlterPhase | StopPhase) and not self.handover.lost_while_starting
        return (
            self.handover.leaving if self.handover.leaving and self.job_id is not None and is_early else self.revision
        )
