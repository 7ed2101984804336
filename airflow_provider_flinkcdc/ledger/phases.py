"""Where an operation is, with what it has learned there. Entering a phase forgets all of the one before."""

from __future__ import annotations

from typing import ClassVar, Literal

from airflow_provider_flinkcdc.model.results import RestorePoint
from airflow_provider_flinkcdc.model.value import Value


class Ddl(Value):
    side: Literal["source", "target"]
    sql: str


class Phase(Value):
    name: str
    lets_the_stream_run: ClassVar[bool] = False
    since: float | None = None
    rejections: tuple[str, ...] = ()
    unreachable_since: float | None = None
    outage: str | None = None

    def anew(self) -> Phase:
        return self.model_validate({})


class Triggering(Phase):
    trigger_id: str | None = None
    """Of the savepoint or checkpoint that it has asked for."""


class AwaitingEnd(Phase):
    ended_at: float | None = None
    """When its job was first seen to have ended. Flink's account of it may follow later."""


class Searching(Phase):
    """For the state of a job that the cluster has lost."""

    searched: bool = False
    found: RestorePoint | None = None


class AwaitingStream(Phase):
    caught_up: bool = False


class AwaitingReplica(Phase):
    replica_position: tuple[str, ...] | None = None
    replica_ready: bool = False


class AlterPhase(Phase):
    name: Literal["alter"] = "alter"
    ddl: tuple[Ddl, ...] = ()
    """What is still to run."""


class SavepointPhase(Triggering):
    name: Literal["savepoint"] = "savepoint"
    lets_the_stream_run = True


class SlicePhase(AwaitingStream, AwaitingReplica):
    name: Literal["slice"] = "slice"


class StopPhase(Triggering, AwaitingEnd, Searching):
    name: Literal["stop"] = "stop"
    was_failing: bool | None = None
    cancelling: bool = False

    @property
    def has_asked(self) -> bool:
        """The job may end at any moment, so this must be seen through."""
        return bool(self.trigger_id or self.cancelling)


class WorkPhase(AwaitingEnd, AwaitingReplica):
    name: Literal["work"] = "work"
    batch_id: str | None = None
    batch_seen: bool = False
    cutting_short: bool = False
    freed: str = ""
    """What a retired pipeline held at its source."""


class StartPhase(Searching):
    name: Literal["start"] = "start"


class VerifyPhase(Triggering, AwaitingEnd, AwaitingStream):
    name: Literal["verify"] = "verify"
    steady_as_of: float | None = None


class UndoPhase(AwaitingEnd, Searching):
    name: Literal["undo"] = "undo"
    state_is_useless: bool = False

    def anew(self) -> Phase:
        return UndoPhase(state_is_useless=self.state_is_useless)


class FinishPhase(AwaitingStream):
    name: Literal["finish"] = "finish"
    lets_the_stream_run = True


class DisposePhase(Phase):
    name: Literal["dispose"] = "dispose"
    lets_the_stream_run = True
    outcome: str = ""
    """The operation's last message."""


class Done(Phase):
    name: Literal["done"] = "done"


AnyPhase = (
    AlterPhase
    | SavepointPhase
    | SlicePhase
    | StopPhase
    | WorkPhase
    | StartPhase
    | VerifyPhase
    | UndoPhase
    | FinishPhase
    | DisposePhase
    | Done
)
