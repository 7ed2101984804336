"""The state machine's vocabulary: what is seen, and what may be done about it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from airflow_provider_flinkcdc.flink.rest import Checkpoints, Failure, Job, Trigger
from airflow_provider_flinkcdc.ledger.records import Operation, Phase, PipelineState

_CRASH_LOOP_FAILURES = 3
_CRASH_LOOP_SECONDS = 120
_ABANDONED_KEPT = 50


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
        return not self.job.steady or unrecovered or len(recent) >= _CRASH_LOOP_FAILURES


@dataclass(frozen=True, kw_only=True)
class Seen:
    now: float
    new_id: str
    """Unused, for a job or a trigger."""
    cluster_url: str | None = None
    stream: Observed | None = None
    batch: Observed | None = None
    trigger: Trigger | None = None
    strays: tuple[str, ...] = ()
    """Live jobs whose ids were abandoned."""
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
class SweepRows:
    table: str
    where: str | None = None


@dataclass(frozen=True)
class TouchUpRows:
    table: str


@dataclass(frozen=True)
class RewriteRows:
    pass


@dataclass(frozen=True)
class AwaitLoad:
    pass


Action = (
    TakeSavepoint
    | TakeCheckpoint
    | Cancel
    | SubmitStream
    | SubmitBatch
    | SweepRows
    | TouchUpRows
    | RewriteRows
    | AwaitLoad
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
            rejections=(),
            unreachable_since=None,
            outage=None,
        )

    def abandon(self, job_id: str) -> Step:
        return self.set_state(abandoned=(*self.state.abandoned, job_id)[-_ABANDONED_KEPT:])

    def copied_again(self, tables: tuple[str, ...], *, unswept: tuple[str, ...] | None = None) -> Step:
        """A snapshot may go over these tables. It deletes nothing, and changes some values.

        Unless `unswept` says otherwise, all are to be swept but those that hold rows of the user's own.
        """
        state = self.state
        if unswept is None:
            unswept = tuple(table for table in tables if table not in state.inherited)
        return self.set_state(
            load=state.load + 1,
            unswept=joined(state.unswept, unswept),
            inexact=joined(state.inexact, among(tables, state.inexact_in_a_snapshot)),
            mended_through=None,
        )

    def blame(self, failure: str) -> Step:
        """Adds to the reasons why the operation will end as failed."""
        return self.note(failure=" ".join(filter(None, [self.operation.failure, failure])))

    def finish(self, outcome: str) -> Step:
        """`outcome` says what runs now."""
        operation = self.operation
        counts = {"Rows rewritten": operation.rows_rewritten, "Stale rows removed": operation.rows_removed}
        totals = [f"{label}: {count:,}." for label, count in counts.items() if count]
        message = " ".join(filter(None, [operation.failure or operation.goal, *totals, outcome]))
        return self.enter("done").wait(message)


def sentence(cause: str) -> str:
    return cause.rstrip(". ") + "."


def among(names: tuple[str, ...], allowed: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name in allowed)


def joined(*groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
