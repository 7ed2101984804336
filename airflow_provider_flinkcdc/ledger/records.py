"""What the ledger stores as JSON. A later release must read all of it, so fields are only ever added, with defaults."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.model.value import Value
from airflow_provider_flinkcdc.model.verdicts import Key

Kind = Literal["deploy", "resync", "stop", "savepoint", "reconcile", "backfill", "repair"]
Phase = Literal["savepoint", "stop", "work", "start", "verify", "undo", "sweep", "done"]


class Revision(Value):
    number: int
    mirror: Mirror
    fingerprint: str
    changes: tuple[str, ...] = ()


class PipelineState(Value):
    wanted: Literal["running", "stopped"] = "stopped"
    revision: int | None = None
    """The last one that was seen healthy."""
    job_id: str | None = None
    """The stream's newest job. It is recorded before it is submitted."""
    cluster_url: str | None = None
    """Where that job was sent."""
    job_ended: bool = True
    """The job was seen to end, and `restore_point` is the state to go on from."""
    restore_point: RestorePoint | None = None
    abandoned: tuple[str, ...] = ()
    """Job ids that were given up. A late submission may still bring one to life."""
    load: int = 0
    """Rises whenever the stream begins to copy tables from scratch."""
    unswept: tuple[str, ...] = ()
    """Tables whose target may hold rows that were deleted while nothing followed them."""
    inexact: tuple[str, ...] = ()
    """Tables whose target may hold values that the snapshot has changed."""
    mended_through: Key | None = None
    """How far the first unfinished table has been gone over."""
    inexact_in_a_snapshot: tuple[str, ...] = ()
    """Tables that become inexact whenever they are copied again."""
    inherited: tuple[str, ...] = ()
    """Tables whose target held rows before the pipeline took it over. Only a backfill or a resync removes those."""
    known_targets: tuple[str, ...] = ()
    """Every target table that the pipeline has written to."""

    @property
    def unfinished(self) -> tuple[str, ...]:
        """Tables that are not right until they have been gone over, however far the stream is."""
        return tuple(dict.fromkeys([*self.unswept, *self.inexact]))


class Load(Value):
    """Tables that an operation's new job copies from scratch."""

    tables: tuple[str, ...]
    unswept: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()
    from_empty_state: bool = False


class Rewrite(Value):
    """Rows to copy one by one. It names its own databases, since a pipeline that was never deployed has no revision."""

    source_conn_id: str
    target_conn_id: str
    table: MirroredTable
    keys: tuple[Key, ...]


class Work(Value):
    """What is still to do with the stream stopped."""

    copy_tables: tuple[str, ...] = ()
    sweep_tables: tuple[str, ...] = ()
    where: str | None = None
    rewrites: tuple[Rewrite, ...] = ()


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
    tables: tuple[str, ...] = ()
    """Of that revision."""
    previous_tables: tuple[str, ...] = ()
    resume: bool = False
    load: Load | None = None
    work: Work = Work()

    failure: str | None = None
    """Once set, the operation only puts the stream back, and then ends as failed."""
    going_back: bool = False
    """The new revision was unhealthy, and `revision` is now the one before it."""
    state_is_useless: bool = False
    was_failing: bool | None = None
    cancelling: bool = False
    savepoint: str | None = None
    job_id: str | None = None
    batch_id: str | None = None
    sweep_cursor: Key | None = None
    rows_removed: int = 0
    rows_rewritten: int = 0

    # Bookkeeping of the current phase.
    since: float | None = None
    trigger_id: str | None = None
    ended_at: float | None = None
    job_seen: bool = False
    steady_as_of: float | None = None
    rejections: tuple[str, ...] = ()
    unreachable_since: float | None = None
    outage: str | None = None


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
