"""The state machine's vocabulary: what is seen, and what may be done about it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from airflow_provider_flinkcdc.flink.rest import Checkpoints, Failure, Job, Trigger
from airflow_provider_flinkcdc.ledger.records import Operation, Phase, PipelineState
from airflow_provider_flinkcdc.model.advice import RECONCILE, RESYNC

_CRASH_LOOP_FAILURES = 3
_CRASH_LOOP_SECONDS = 120
_IDS_KEPT = 50
OUTAGE_SECONDS = 60
"""How long work waits for a server before it gives up, so that the stream can resume."""
SUBMIT_ATTEMPTS = 3


@dataclass(frozen=True)
class Observed:
    """A job that the cluster knows."""

    job: Job
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    failures: tuple[Failure, ...] = ()
    """Newest first."""

    @property
    def cause(self) -> str:
        return self.failures[0].cause if self.failures else f"the job is {self.job.state}"

    @property
    def is_failing(self) -> bool:
        """Also while it is RUNNING between two crashes, when it may even complete checkpoints."""
        recent = [failure for failure in self.failures if failure.at > self.job.seen_at - _CRASH_LOOP_SECONDS]
        latest = self.checkpoints.latest
        unrecovered = bool(recent) and (latest is None or latest.taken_at < recent[0].at)
        lasting = [failure for failure in recent if not failure.may_be_a_race]
        return not self.job.steady or unrecovered or len(lasting) >= _CRASH_LOOP_FAILURES


@dataclass(frozen=True, kw_only=True)
class Seen:
    now: float
    new_id: str
    """Unused, for a job or a trigger."""
    cluster_url: str | None = None
    stream: Observed | None = None
    batch: Observed | None = None
    trigger: Trigger | None = None
    strays: tuple[Job, ...] = ()
    """Jobs that have run, or are running, after the ledger was done with them."""
    strangers: tuple[str, ...] = ()
    """Live jobs with the pipeline's name that the ledger does not know."""
    loaded: bool = False
    abort_reason: str | None = None


@dataclass(frozen=True)
class TakeSavepoint:
    then_stop: bool


@dataclass(frozen=True)
class TakeCheckpoint:
    pass


@dataclass(frozen=True)
class Cancel:
    job_id: str


@dataclass(frozen=True)
class SubmitStream:
    restore_from: str | None


@dataclass(frozen=True)
class SubmitBatch:
    pass


@dataclass(frozen=True)
class FindState:
    """Looks in Flink's storage for what a forgotten job left."""


@dataclass(frozen=True)
class Dispose:
    path: str


@dataclass(frozen=True)
class RunDdl:
    pass


@dataclass(frozen=True)
class CutSlice:
    pass


@dataclass(frozen=True)
class AwaitReplica:
    pass


@dataclass(frozen=True)
class SweepRange:
    """The bookmark's next rows."""


@dataclass(frozen=True)
class CompareRange:
    """The bookmark's next rows."""


@dataclass(frozen=True)
class MendRows:
    """Those that `CompareRange` has found."""


@dataclass(frozen=True)
class CountRows:
    """Goes over the tables as a sweep would, and deletes nothing."""

    tables: tuple[str, ...]
    where: str | None


@dataclass(frozen=True)
class ScrubRows:
    """Of the state's next exposure."""


@dataclass(frozen=True)
class SweepRows:
    table: str


@dataclass(frozen=True)
class RewriteRows:
    pass


@dataclass(frozen=True)
class AwaitCatchUp:
    pass


@dataclass(frozen=True)
class MarkLog:
    pass


@dataclass(frozen=True)
class Release:
    """Frees what the pipeline holds at its source."""


RowAction = (
    RunDdl | AwaitReplica | CompareRange | CountRows | MendRows | ScrubRows | SweepRange | SweepRows | RewriteRows
)
Action = (
    TakeSavepoint
    | TakeCheckpoint
    | Cancel
    | SubmitStream
    | SubmitBatch
    | FindState
    | Dispose
    | CutSlice
    | MarkLog
    | Release
    | AwaitCatchUp
    | RowAction
)


@dataclass(frozen=True)
class Step:
    """What to record, and then what to do. Every action is harmless to repeat."""

    state: PipelineState
    operation: Operation
    action: Action | None = None

    def set_state(self, **changes: Any) -> Step:
        return replace(self, state=self.state.but(**changes))

    def note(self, **changes: Any) -> Step:
        return replace(self, operation=self.operation.but(**changes))

    def wait(self, message: str) -> Step:
        return self.note(message=message)

    def do(self, action: Action, message: str) -> Step:
        return replace(self.wait(message), action=action)

    def enter(self, phase: Phase) -> Step:
        return self.note(
            phase=phase,
            since=None,
            trigger_id=None,
            ended_at=None,
            job_seen=False,
            steady_as_of=None,
            searched=False,
            found=None,
            caught_up=False,
            replica_position=None,
            replica_ready=False,
            rejections=(),
            unreachable_since=None,
            outage=None,
        )

    def abandon(self, job_id: str) -> Step:
        return self.set_state(abandoned=joined(self.state.abandoned, (job_id,))[-_IDS_KEPT:])

    def retire(self, job_id: str) -> Step:
        return self.set_state(
            abandoned=without(self.state.abandoned, (job_id,)),
            retired=joined(self.state.retired, (job_id,))[-_IDS_KEPT:],
        )

    def let_go(self, job_id: str, observed: Observed | None) -> Step:
        """Of a job that has ended, or that the cluster does not know."""
        return self.retire(job_id) if observed else self.abandon(job_id)

    def to_refill(self, tables: tuple[str, ...]) -> Step:
        """These are backfilled once the stream has passed the present moment."""
        return self.set_state(load=self.state.load + 1, unfilled=joined(self.state.unfilled, tables))

    def at_newest_state(self) -> Step:
        """No job has got further than the restore point."""
        return self.set_state(log_mark="").note(marking_log=True) if self.operation.traits.pins_log else self

    def sliced(self, **changes: Any) -> Step:
        slicing = self.operation.slicing
        return self.note(slicing=slicing.but(**changes)) if slicing else self

    def to_sweep(self, tables: tuple[str, ...], *, unswept: tuple[str, ...] | None = None) -> Step:
        """These tables are copied, which deletes nothing, and the log may have been skipped for them.

        Unless `unswept` says otherwise, all are to be swept but those that hold rows of the user's own.
        """
        state = self.state
        if unswept is None:
            unswept = without(tables, state.inherited)
        return self.set_state(
            load=state.load + 1,
            unswept=joined(state.unswept, unswept),
            mended_through=None,
            sweep_refusal=None,
        ).note(counts={})

    def after_replay(self, seen: Seen) -> Step:
        """A job goes on from older state. A user's may begin its snapshot anew; a mirror's misses nothing."""
        operation = self.operation
        return self if seen.loaded or operation.traits.refills else self.to_sweep(operation.previous_tables)

    def swept(self, tables: tuple[str, ...]) -> Step:
        """These hold no row that the source lacks."""
        state = self.state
        return self.set_state(
            unswept=without(state.unswept, tables),
            inherited=without(state.inherited, tables),
            mended_through=None,
            sweep_refusal=None,
        )

    def blame(self, failure: str) -> Step:
        """Adds to the reasons why the operation will end as failed."""
        return self.note(failure=" ".join(filter(None, [self.operation.failure, failure])))

    def finish(self, outcome: str) -> Step:
        """`outcome` says what runs now."""
        operation, slicing, bookmark = self.operation, self.operation.slicing, self.state.bookmark
        counts = {
            "Rows compared": slicing.rows_compared if slicing else 0,
            "Rows copied": slicing.rows_copied if slicing else 0,
            "Rows rewritten": operation.rows_rewritten,
            "Stale rows removed": operation.rows_removed,
        }
        parts = [operation.failure or operation.goal, *(f"{label}: {n:,}." for label, n in counts.items() if n)]
        if slicing and slicing.longest_pause:
            parts.append(f"Slices: {slicing.slices:,}; the longest pause was {slicing.longest_pause:.1f} s.")
        parts.append(outcome)
        if operation.backfilling == "asked" and bookmark and bookmark.rows_done:
            parts.append("Run it again to go on from its last finished slice.")
        return self.sliced(differing={}, once_mended=None).enter("done").wait(" ".join(filter(None, parts)))

    def reason_to_give_up(self, seen: Seen, attempts: int = 1) -> str | None:
        operation = self.operation
        if len(operation.rejections) >= attempts:
            return f"The {operation.kind} failed: {sentence(operation.rejections[-1])}"
        if operation.unreachable_since and seen.now - operation.unreachable_since > OUTAGE_SECONDS:
            return f"The {operation.kind} failed: {sentence(operation.outage or '')}"
        return seen.abort_reason

    @property
    def running(self) -> str:
        """What runs, for an operation that ends while it does not have the stream stopped."""
        if self.state.wanted == "running":
            return f"Job {self.state.job_id} is running."
        return "The stream stays stopped." if self.state.revision else ""

    @property
    def unfinished(self) -> str:
        tables = self.state.unfinished
        advice = RESYNC if self.state.unfilled and not self.operation.traits.refills else RECONCILE
        return f"{', '.join(tables)} may still hold wrong rows. {advice}" if tables else ""


def sentence(cause: str) -> str:
    return cause.rstrip(". ") + "."


def among(names: tuple[str, ...], allowed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name in allowed)


def without(names: tuple[str, ...], unwanted: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name not in unwanted)


def joined(*groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
