"""What a step may do. Every action is harmless to repeat."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.ledger.work import Batch, Rewrites


@dataclass(frozen=True)
class _Action:
    pass


@dataclass(frozen=True)
class TakeSavepoint:
    then_stop: bool


class TakeCheckpoint(_Action):
    pass


@dataclass(frozen=True)
class Cancel:
    job_id: str


@dataclass(frozen=True)
class SubmitStream:
    restore_from: str | None


@dataclass(frozen=True)
class SubmitBatch:
    batch: Batch


@dataclass(frozen=True)
class RewriteLive:
    """Has the stream's own job rewrite a slice, or looks whether it has."""

    batch: Batch


class FindState(_Action):
    """Looks in Flink's storage for what a forgotten job left."""


@dataclass(frozen=True)
class Dispose:
    path: str


@dataclass(frozen=True)
class RemoveCluster:
    conn_id: str
    job_id: str


class RunDdl(_Action):
    pass


class CutSlice(_Action):
    pass


class AwaitReplica(_Action):
    pass


class AwaitCatchUp(_Action):
    pass


@dataclass(frozen=True)
class VouchForNames:
    """Looks whether the stream has passed the present moment, and holds none of these tables."""

    tables: tuple[str, ...]


class MarkLog(_Action):
    pass


class Release(_Action):
    """Frees what the pipeline holds at its source."""


@dataclass(frozen=True)
class CountRows:
    """Goes over the tables as a sweep would, and deletes nothing."""

    tables: tuple[str, ...]
    where: str | None


@dataclass(frozen=True)
class SweepRows:
    table: str


class SweepRange(_Action):
    """The bookmark's next rows."""


class CompareRange(_Action):
    """The bookmark's next rows."""


class RepairDifferences(_Action):
    """Those that `CompareRange` has found."""


class ScrubRows(_Action):
    """Of the state's next exposure."""


@dataclass(frozen=True)
class RewriteRows:
    """Those of the first table."""

    work: Rewrites


RowAction = CountRows | SweepRows | SweepRange | CompareRange | RepairDifferences | ScrubRows | RewriteRows
"""These read or write rows in the caller's own process."""
Action = (
    TakeSavepoint
    | TakeCheckpoint
    | Cancel
    | SubmitStream
    | SubmitBatch
    | RewriteLive
    | FindState
    | Dispose
    | RemoveCluster
    | RunDdl
    | CutSlice
    | AwaitReplica
    | AwaitCatchUp
    | VouchForNames
    | MarkLog
    | Release
    | RowAction
)
