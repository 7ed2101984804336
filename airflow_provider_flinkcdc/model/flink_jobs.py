"""A Flink job, as its cluster reports it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

_CRASH_LOOP_FAILURES = 3
_CRASH_LOOP_SECONDS = 120
STATISTICS_CACHE_SECONDS = 3
"""How stale Flink lets a job's checkpoints and failures be, by default. States and triggers are never stale."""
TriggerKind = Literal["savepoints", "checkpoints"]


class JobState(StrEnum):
    INITIALIZING = "INITIALIZING"
    CREATED = "CREATED"
    RUNNING = "RUNNING"
    FAILING = "FAILING"
    FAILED = "FAILED"
    CANCELLING = "CANCELLING"
    CANCELED = "CANCELED"
    FINISHED = "FINISHED"
    RESTARTING = "RESTARTING"
    SUSPENDED = "SUSPENDED"
    RECONCILING = "RECONCILING"

    @property
    def is_terminal(self) -> bool:
        return self in (JobState.FAILED, JobState.CANCELED, JobState.FINISHED)


@dataclass(frozen=True)
class Cluster:
    version: str
    slots_total: int
    slots_free: int


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    state: JobState
    steady: bool = False
    """Every task is running, but those that have read a bounded source to its end."""
    changed_at: float = 0
    """When a task last changed state, so it differs after any restart. Times are the cluster's, in seconds."""
    seen_at: float = 0
    started_at: float = 0
    has_slots: bool = True
    """Some task has one."""
    obstacle: str | None = None
    """Why a cluster of its own cannot run it, such as a bad image or a full quota."""

    @property
    def is_alive(self) -> bool:
        return not self.state.is_terminal

    @property
    def has_started(self) -> bool:
        return self.state not in (JobState.INITIALIZING, JobState.CREATED)


@dataclass(frozen=True)
class Checkpoint:
    id: int
    path: str
    is_savepoint: bool
    taken_at: float


@dataclass(frozen=True)
class Checkpoints:
    latest: Checkpoint | None = None
    """The newest complete checkpoint or savepoint."""
    restored_from: str | None = None
    restores: int = 0
    failure: str | None = None
    """Of the newest checkpoint, if none has completed since."""
    pending_since: float | None = None


@dataclass(frozen=True)
class Vertex:
    """A chain of operators."""

    id: str
    description: str
    """HTML."""
    max_parallelism: int


@dataclass(frozen=True)
class Failure:
    at: float
    cause: str

    @property
    def may_be_a_race(self) -> bool:
        """Flink CDC's readers of one server share a pool, and close it under each other when they start together."""
        return "HikariDataSource" in self.cause or "Can't find any matched tables" in self.cause


@dataclass(frozen=True)
class Trigger:
    """A savepoint or checkpoint that was asked for."""

    done: bool
    path: str | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Observed:
    """A job that the cluster knows."""

    job: Job
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    failures: tuple[Failure, ...] = ()
    """Newest first."""

    @property
    def cause(self) -> str:
        return self.job.obstacle or (self.failures[0].cause if self.failures else f"the job is {self.job.state}")

    @property
    def keeps_failing(self) -> bool:
        return bool(self.job.obstacle) or (self.is_failing and len(self.failures) >= _CRASH_LOOP_FAILURES)

    @property
    def is_failing(self) -> bool:
        """Also while it is RUNNING between two crashes, when it may even complete checkpoints."""
        recent = [failure for failure in self.failures if failure.at > self.job.seen_at - _CRASH_LOOP_SECONDS]
        latest = self.checkpoints.latest
        unrecovered = bool(recent) and (latest is None or latest.taken_at < recent[0].at)
        lasting = [failure for failure in recent if not failure.may_be_a_race]
        return not self.job.steady or unrecovered or len(lasting) >= _CRASH_LOOP_FAILURES


def while_alive(stream: Observed | None) -> Observed | None:
    return stream if stream and stream.job.is_alive else None
