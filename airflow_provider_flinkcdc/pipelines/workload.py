"""One kind of pipeline: how it is planned, launched, and shown to have caught up."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeVar

from airflow_provider_flinkcdc.checks.repair import Allowance
from airflow_provider_flinkcdc.checks.sweep import Swept
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.source import Slot
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.ledger.journal import Suspects
from airflow_provider_flinkcdc.ledger.operation import Load, Rules
from airflow_provider_flinkcdc.ledger.phases import Ddl
from airflow_provider_flinkcdc.ledger.records import PipelineRecord, Revision
from airflow_provider_flinkcdc.ledger.state import Bookmark, Exposure, PipelineState
from airflow_provider_flinkcdc.ledger.work import Batch, Rewrites
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.datasets import Lineage
from airflow_provider_flinkcdc.model.declaration import BasePipeline, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.definition import BaseDefinition
from airflow_provider_flinkcdc.model.errors import DeclarationError, NotCaughtUp, Refused
from airflow_provider_flinkcdc.model.flink_jobs import Checkpoint, Job, Vertex
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.requests import Backfill, Pacing, Repair
from airflow_provider_flinkcdc.model.results import Drift, Problem
from airflow_provider_flinkcdc.model.secrets import secrets_of
from airflow_provider_flinkcdc.model.verdicts import Key
from airflow_provider_flinkcdc.pipelines.plans import Planned, PlanOptions
from airflow_provider_flinkcdc.pipelines.proof import Proof
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.runtimes.runtime import LostJob, Runtime

if TYPE_CHECKING:
    from airflow_provider_flinkcdc.checks.differences import Stretch
    from airflow_provider_flinkcdc.pipelines.kinds import Workloads

Declared = TypeVar("Declared", bound=BasePipeline)
Defined = TypeVar("Defined", bound=BaseDefinition)


@dataclass(frozen=True)
class Submission:
    job_id: str
    first_server_id: int
    confirm: Callable[[], None]
    """To call at the last moment: getting that far can take seconds, and Flink cannot check a lease."""
    restore_from: str | None = None
    log_mark: str | None = None
    added: tuple[str, ...] = ()
    """Tables to copy, whatever an earlier job has recorded of them."""
    spared: tuple[str, ...] = ()
    """Tables whose target may hold rows that are not the job's to delete."""

    def require_restorable(self, slots: Iterable[Slot], mark: str | None) -> None:
        """A restore would otherwise skip changes in silence."""
        for slot in slots if self.restore_from else ():
            if fault := slot.restore_fault(mark):
                raise Refused(fault)


@dataclass(frozen=True)
class Upgrade:
    ddl: tuple[Ddl, ...]
    load: Load | None
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class SweepOptions:
    allowance: Allowance
    stream_runs: bool
    rate: int | None
    replica_conn_id: str | None


class Rows(Protocol):
    """What only a kind whose traits have `backfills` can do to its tables. Each call is one bounded step."""

    def run_ddl(self, ddl: Ddl) -> None: ...
    def log_mark(self, first_server_id: int) -> str | None: ...
    def await_replica(self, pacing: Pacing, position: tuple[str, ...] | None) -> tuple[tuple[str, ...], bool]: ...
    def expected_rows(self, bookmark: Bookmark, pacing: Pacing) -> int: ...
    def next_slice(self, bookmark: Bookmark, rows: int, pacing: Pacing, *, is_live: bool) -> Batch: ...
    def rewrite_live(self, job_id: str, batch: Batch, where: str | None, pacing: Pacing) -> bool: ...
    def differences(self, bookmark: Bookmark, pacing: Pacing) -> Iterator[Stretch]: ...
    def rewrite(self, table: str, keys: Sequence[Key], allowance: Allowance) -> int: ...
    def scrub(self, exposure: Exposure) -> Key | None: ...
    def column_id(self, exposure: Exposure) -> str: ...


class Workload(ABC, Generic[Declared, Defined]):
    """Its class methods take a declaration, and an instance has one revision's definition.

    An instance holds only what makes a step quicker. Another process, with none of it, takes the same steps.
    """

    reports_progress: ClassVar[bool]
    """Its job tells how far it is. Otherwise that is estimated, which takes a while."""

    def __init__(self, definition: Defined, workloads: Workloads) -> None:
        self.definition = definition
        self.workloads = workloads
        self.servers = workloads.servers

    @cached_property
    def runtime(self) -> Runtime:
        """It keeps the pipeline's passwords out of the failures that it reports."""
        runtime = self.servers.runtime(self.definition.flink_conn_id)
        runtime.keep_secret(*self._own_secrets())
        for conn_id in self._conn_ids():
            # An old revision's job must be stoppable after its connections have been renamed.
            with suppress(DeclarationError):
                runtime.keep_secret(*secrets_of(self.servers.connections.database(conn_id)))
        return runtime

    @abstractmethod
    def _conn_ids(self) -> Sequence[str]: ...

    @abstractmethod
    def _own_secrets(self) -> Iterator[str]: ...

    def close(self) -> None:
        pass

    # Before anything runs

    @classmethod
    @abstractmethod
    def needed_jars(cls, pipeline: Declared, connections: Connections) -> tuple[list[Jar], list[str]]:
        """Its jars, and a sentence for each thing that they leave out. Asks no server."""

    @classmethod
    def own_jars(cls, pipeline: Declared) -> dict[str, bytes]:
        """Those that the user has built, by their names in an image."""
        return {}

    @classmethod
    @abstractmethod
    def plan(
        cls, pipeline: Declared, workloads: Workloads, record: PipelineRecord, options: PlanOptions
    ) -> Planned: ...

    @abstractmethod
    def plan_rollback(self, record: PipelineRecord, own: Revision) -> Planned: ...

    @abstractmethod
    def adoption_problems(self, vertices: Sequence[Vertex], first_server_id: int) -> list[Problem]:
        """Why its job could not go on from the state of one that has these vertices."""

    def plan_following(self, record: PipelineRecord, own: Revision) -> Planned | None:
        """The deploy that takes in what has changed at the source, where its job cannot. None if none is called for."""
        return None

    def followed(self, own: Revision) -> Revision | None:
        """The revision that its job has become by following the source. None if that is still its own."""
        return None

    def in_present_names(self, pipeline: MirrorPipeline) -> MirrorPipeline:
        """A declaration that is spelled out, with the names that its columns have got at the source since."""
        return pipeline

    def plan_upgrade(self, record: PipelineRecord) -> Upgrade | None:
        """None unless release 0.1.0 left a job that must be replaced."""
        return None

    @abstractmethod
    def plan_backfill(self, request: Backfill, *, pauses: bool) -> tuple[str, ...] | Batch:
        """The tables to go through in slices, or else the one batch to run."""

    @classmethod
    def plan_repair(cls, request: Repair, servers: Servers, deployed: Definition | None) -> Rewrites:
        raise Refused(f"{request.pipeline.name} has no tables to repair.")

    @property
    @abstractmethod
    def rules(self) -> Rules:
        """Its pacing is for the backfills that an edit or a recovery brings with it."""

    # Its jobs

    @abstractmethod
    def prepare_stream(self, first_server_id: int) -> None:
        """Has Flink build the job while the old one still runs, so that the pause is not spent on that."""

    @abstractmethod
    def submit_stream(self, submission: Submission) -> None: ...

    @abstractmethod
    def submit_batch(self, batch: Batch, where: str | None, pacing: Pacing, submission: Submission) -> None: ...

    @abstractmethod
    def find_state(self, lost: LostJob) -> Checkpoint | None: ...

    @abstractmethod
    def slots(self, first_server_id: int) -> list[Slot]:
        """Those that hold a source's log for its sake, as far as connections lead to them."""

    @abstractmethod
    def release(self, first_server_id: int) -> str:
        """Frees what it holds outside Flink, and says what that was. Harmless to repeat."""

    # Whether its target is right

    @property
    @abstractmethod
    def proves_catching_up(self) -> bool: ...

    @abstractmethod
    def proof(self, job: Job, tables: Sequence[str] = ()) -> Proof: ...

    @abstractmethod
    def chosen_tables(self, names: Sequence[str]) -> tuple[str, ...]:
        """The deployed tables that the names stand for. No names means all."""

    def drift(self, tables: Sequence[str] = ()) -> tuple[Drift, ...]:
        return ()

    @property
    def fails_on_new_columns(self) -> bool:
        return False

    def require_same_databases(self) -> None:
        """Raises `Refused` if a connection has come to lead elsewhere."""

    def require_following(self, pipeline: MirrorPipeline, tables: Sequence[MirrorTable]) -> None:
        """For a check. Raises `NotCaughtUp` unless its stream writes these tables as they are declared."""
        if pipeline.tables:
            raise NotCaughtUp("What is deployed under this name is not a mirror. Run `flinkcdc plan`.")

    def excused_columns(self, state: PipelineState, source: Database) -> dict[str, tuple[str, ...]]:
        """By table, the source's columns that a check may pass over."""
        return {}

    def report(self, job_id: str) -> JobReport | None:
        """What its job says of itself, if it `reports_progress`."""
        return None

    def with_held_rows(self, suspects: dict[str, Suspects], job_id: str) -> dict[str, Suspects]:
        return suspects

    # Its tables

    @property
    def rows(self) -> Rows:
        raise Refused(f"{self.definition.name} is deployed as a {self.definition.kind} pipeline, not a mirror.")

    @abstractmethod
    def target_id(self, table: str) -> str: ...

    @abstractmethod
    def sweep_step(self, table: str, where: str | None, after: Key | None, options: SweepOptions) -> Swept: ...

    # Lineage

    @classmethod
    @abstractmethod
    def lineage(
        cls,
        deployed: Defined,
        connections: Connections,
        tables: Sequence[str] = (),
        backfill: Mapping[str, object] | None = None,
    ) -> Lineage:
        """Of its stream; or of a backfill, given that one's variables."""

    @classmethod
    @abstractmethod
    def checked_targets(
        cls, deployed: Defined, declared: Pipeline, connections: Connections
    ) -> dict[tuple[str, Location], list[str]]:
        """By a target table's name and place, the tables or query checks that speak for it."""
