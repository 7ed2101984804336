"""What the verbs answer. `model_dump(mode="json")` of each is the public JSON."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import Field

from airflow_provider_flinkcdc.model.value import Value

Kind = Literal[
    "deploy", "adopt", "resync", "rollback", "stop", "resume", "retire", "savepoint", "reconcile", "backfill", "repair"
]

AlertKind = Literal[
    "unreachable",
    "dead",
    "restarting",
    "checkpoints",
    "lag",
    "held",
    "drift",
    "harmful_drift",
    "check",
    "retention",
    "operation",
]


class Result(Value):
    version: Literal[1] = 1
    pipeline: str


class Problem(Value):
    message: str
    fix: str
    warning: bool = False
    """A warning does not hold a deploy back."""
    in_declaration: bool = False
    """The declaration names something that does not exist."""

    @property
    def is_fixed_by_a_statement(self) -> bool:
        """Such a `fix` is worded `Run: STATEMENT;`. `init` keeps the table, and notes the statement beside it."""
        return self.fix.startswith("Run: ")

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"


class Drift(Value):
    """A difference between a source table and what the deployed revision knows of it."""

    table: str
    column: str | None = None
    kind: Literal[
        "added",
        "dropped",
        "renamed",
        "widened",
        "changed",
        "key changed",
        "table added",
        "table dropped",
        "table replaced",
    ]
    message: str
    """What happened, and what comes of it."""
    spoils_target: bool = False
    """Until the next deploy, the stream may write wrong values."""


class Plan(Result):
    action: Literal["start", "nothing", "redeploy", "resume", "refuse"]
    changes: tuple[str, ...] = ()
    costs: tuple[str, ...] = ()
    """What the deploy would copy, and how it would pause the stream."""
    drift: tuple[Drift, ...] = ()
    problems: tuple[Problem, ...] = ()
    ddl: tuple[str, ...] = ()
    """The statements that create or alter target tables."""
    hash: str

    @property
    def exit_code(self) -> int:
        if any(problem.in_declaration for problem in self.problems):
            return 2
        return 1 if self.action == "refuse" else 0


class BackfillProgress(Value):
    rows_copied: int
    rows_expected: int | None
    """From the source's statistics, which may be far off."""
    slices: int
    seconds_left: float | None
    longest_pause_seconds: float


class OperationReport(Result):
    id: int
    kind: Kind
    state: Literal["open", "succeeded", "failed"]
    message: str
    """While open, what it is doing; afterwards, what came of it."""
    outage: str | None = None
    """The server that an open operation is waiting for."""
    changed: bool = True
    """False where there was nothing to do."""
    caller: str
    revision: int | None = None
    job_id: str | None = None
    job_url: str | None = None
    savepoint: str | None = None
    warnings: tuple[str, ...] = ()
    progress: BackfillProgress | None = None
    pause_seconds: float | None = None
    """The longest time from asking the job to stop until the next one ran."""
    started_at: datetime
    finished_at: datetime | None = None
    is_lasting: bool = Field(default=False, exclude=True)
    """It has failed for a reason that another try would meet again."""
    driver: Literal["task", "triggerer", "either", "same"] = Field(default="either", exclude=True)
    """Who should take its next steps in Airflow: the task for rows, the triggerer for a batch job, and whoever has
    stopped the stream until it runs again."""


class Alert(Result):
    """One problem, from when the watch first saw it until it saw it gone."""

    kind: AlertKind
    state: Literal["firing", "cleared"]
    message: str
    """What is wrong, or was, and what to do."""
    started_at: datetime
    cleared_at: datetime | None = None


class TableCopy(Value):
    """How far the copy of one table is."""

    table: str
    rows: int
    rows_expected: int | None = None
    """From the source's statistics, which may be far off."""
    percent: float | None = None
    seconds_left: float | None = None
    waiting_for: str | None = None
    reason: str | None = None
    """What it is copied again after. None for its first copy."""
    after: str | None = Field(default=None, exclude=True)
    """The log's position up to which the target is right without this copy."""


class HeldRow(Value):
    """A row that the target cannot hold. Everything else flows, and the job tries it again every few seconds."""

    table: str
    key: tuple[str, ...]
    """Empty where the whole table is held."""
    column: str | None = None
    error: str

    def __str__(self) -> str:
        if not self.key:
            return f"`{self.table}`: {self.error}"
        column = f", column `{self.column}`" if self.column else ""
        return f"`{self.table}`, key ({', '.join(self.key)}){column}: {self.error}"


class Status(Result):
    wanted: Literal["running", "stopped"]
    job_id: str | None
    job_state: str | None
    """Flink's word; None if there is no job, or the cluster has forgotten it."""
    job_url: str | None = None
    revision: int | None = None
    phase: Literal[
        "not deployed",
        "changing",
        "stopped",
        "retired",
        "dead",
        "failing",
        "snapshot",
        "behind",
        "streaming",
        "unknown",
    ]
    lag_seconds: float | None = None
    """How long the job took to pass the source's position; or, while it is behind, the age of what it is writing."""
    copies: tuple[TableCopy, ...] = ()
    """The tables whose copy has not ended."""
    held_rows: tuple[HeldRow, ...] = ()
    """The first twenty of each table."""
    held_count: int = 0
    awaits_upgrade: bool = False
    """Release 0.1.0 deployed it, and its job tells neither lag nor progress."""
    last_checkpoint_at: datetime | None = None
    last_failure: str | None = None
    last_verdict: str | None = None
    suspect_tables: tuple[str, ...] = ()
    """A check found wrong rows in them that no later one has cleared, though the last may have passed on others."""
    held_log_bytes: int | None = None
    """The WAL that a PostgreSQL source keeps for this pipeline's slot."""
    drift: tuple[Drift, ...] | None = ()
    """None if the source could not be asked."""
    unfinished_tables: tuple[str, ...] = ()
    """Not right, however far the stream is, until an operation has finished them."""
    operation: OperationReport | None = None
    """The open one."""
    alerts: tuple[Alert, ...] = ()
    """Those that fired when the watch last ran."""


class Reading(Value):
    taken_at: datetime
    status: Status
    after: str | None = None
    """The operation, check or wait that ended with it. None for one by the watch."""


class RestorePoint(Value):
    path: str
    kind: Literal["savepoint", "checkpoint"]
    job_id: str
    revision: int
    taken_at: datetime
    disposed: bool = False


class RevisionSummary(Value):
    number: int
    created_at: datetime
    changes: tuple[str, ...]


class CheckSummary(Value):
    checked_at: datetime
    verdict: str
    differences: int
    partial: bool = False
    """It found nothing wrong in a part of the pipeline, which says nothing of the rest."""
    mended: bool = False
    """It failed, and each table that it failed for has passed a check of only some tables since."""


class RefusedAttempt(Value):
    refused_at: datetime
    verb: str
    caller: str
    reason: str


class History(Result):
    """The newest entries, newest first."""

    operations: tuple[OperationReport, ...]
    revision: int | None
    """The deployed one. `revisions` also has those that never ran."""
    revisions: tuple[RevisionSummary, ...]
    restore_points: tuple[RestorePoint, ...]
    checks: tuple[CheckSummary, ...]
    refusals: tuple[RefusedAttempt, ...] = ()
    """Attempts that ended before they became an operation or a check."""


class CaughtUp(Result):
    proved: bool
    basis: str
    """What the answer rests on, as a sentence."""
    waited_seconds: float
    job_id: str
    job_url: str | None
