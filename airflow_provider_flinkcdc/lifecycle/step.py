"""What a decision is given, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar, cast

from airflow_provider_flinkcdc.ledger.operation import BackfillRun, Deletes, Handover, Operation, Tally, Traits
from airflow_provider_flinkcdc.ledger.phases import AnyPhase, Done, Phase
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.actions import Action
from airflow_provider_flinkcdc.model.advice import RECONCILE, RESYNC, sentence
from airflow_provider_flinkcdc.model.flink_jobs import Job, Observed, Trigger, while_alive
from airflow_provider_flinkcdc.model.names import joined, without
from airflow_provider_flinkcdc.model.value import Fields

_IDS_KEPT = 50
OUTAGE_SECONDS = 60
"""How long work waits for a server before it gives up, so that the stream can resume."""
SUBMIT_ATTEMPTS = 3

P = TypeVar("P", bound=Phase, covariant=True)
SomePhase = TypeVar("SomePhase", bound=Phase)


@dataclass(frozen=True, kw_only=True)
class Seen:
    now: float
    new_id: str
    """Unused, for a job or a trigger."""
    cluster_url: str | None = None
    stream: Observed | None = None
    batch: Observed | None = None
    trigger: Trigger | None = None
    late_jobs: tuple[Job, ...] = ()
    """Jobs that have run, or are running, after the ledger was done with them."""
    unknown_jobs: tuple[str, ...] = ()
    """Live jobs with the pipeline's name that the ledger does not know."""
    own_clusters: Mapping[str, str] = field(default_factory=dict)
    """By job, the connection on which it has a cluster of its own."""
    why_lost: str | None = None
    loaded: bool = False
    abort_reason: str | None = None

    @property
    def live_stream(self) -> Observed | None:
        return while_alive(self.stream)


@dataclass(frozen=True)
class Step(Generic[P]):
    """What to record, and then what to do. `P` is the operation's phase."""

    state: PipelineState
    operation: Operation
    action: Action | None = None

    @property
    def phase(self) -> P:
        return cast(P, self.operation.phase)

    @property
    def handover(self) -> Handover:
        return self.operation.handover

    @property
    def traits(self) -> Traits:
        return self.operation.traits

    def during(self, phase: type[SomePhase]) -> Step[SomePhase]:
        if not isinstance(self.operation.phase, phase):
            raise TypeError(f"The phase {self.phase.name} is no {phase.__name__}.")
        return cast("Step[SomePhase]", self)

    # Each of these changes one part of what is recorded.

    def with_state(self, state: PipelineState) -> Step[P]:
        return replace(self, state=state)

    def set_state(self, **changes: Fields[PipelineState]) -> Step[P]:
        return self.with_state(self.state.model_copy(update=changes))

    def note(self, **changes: Fields[Operation]) -> Step[P]:
        return replace(self, operation=self.operation.model_copy(update=changes))

    def track(self, **changes: Fields[P]) -> Step[P]:
        return self.note(phase=self.operation.phase.model_copy(update=changes))

    def hand_over(self, **changes: Fields[Handover]) -> Step[P]:
        return self.note(handover=self.handover.model_copy(update=changes))

    def deleting(self, **changes: Fields[Deletes]) -> Step[P]:
        return self.note(deletes=self.operation.deletes.model_copy(update=changes))

    def tally(self, **changes: Fields[Tally]) -> Step[P]:
        return self.note(tally=self.operation.tally.model_copy(update=changes))

    def sliced(self, **changes: Fields[BackfillRun]) -> Step[P]:
        run = self.operation.backfill
        return self.note(backfill=run.model_copy(update=changes)) if run else self

    def enter(self, phase: SomePhase) -> Step[SomePhase]:
        return cast("Step[SomePhase]", self.note(phase=cast(AnyPhase, phase)))

    def wait(self, message: str) -> Step[P]:
        return self.note(message=message)

    def do(self, action: Action, message: str) -> Step[P]:
        return replace(self.wait(message), action=action)

    def warn(self, warning: str) -> Step[P]:
        return self.note(warnings=joined(self.operation.warnings, (warning,)))

    def blame(self, failure: str) -> Step[P]:
        """Adds to the reasons why the operation will end as failed."""
        return self.note(failure=" ".join(filter(None, [self.operation.failure, failure])))

    def rewrote(self, rows: int) -> Step[P]:
        return self.tally(rows_rewritten=self.operation.tally.rows_rewritten + rows)

    def abandon(self, job_id: str) -> Step[P]:
        return self.set_state(abandoned=joined(self.state.abandoned, (job_id,))[-_IDS_KEPT:])

    def saw_end_of(self, job_id: str) -> Step[P]:
        return self.set_state(
            abandoned=without(self.state.abandoned, (job_id,)),
            ended_jobs=joined(self.state.ended_jobs, (job_id,))[-_IDS_KEPT:],
        )

    def let_go(self, job_id: str, observed: Observed | None) -> Step[P]:
        """Of a job that has ended, or that the cluster does not know."""
        return self.saw_end_of(job_id) if observed else self.abandon(job_id)

    def at_newest_state(self) -> Step[P]:
        """No job has got further than the restore point."""
        return self.set_state(log_mark="").hand_over(marking_log=True) if self.traits.pins_log else self

    def must_backfill(self, tables: tuple[str, ...]) -> Step[P]:
        """Once the stream has passed the present moment."""
        return self.with_state(self.state.marked(tables, needs_backfill=True)).set_state(load=self.state.load + 1)

    def must_sweep(self, tables: tuple[str, ...], *, inherited_too: bool = False) -> Step[P]:
        """They are copied, which deletes nothing, and the log may have been skipped for them."""
        state = self.state.marked(self.state.tables, swept_through=None).marked(tables, is_loss_logged=False)
        state = state.marked(tables if inherited_too else without(tables, state.inherited), needs_sweep=True)
        return self.with_state(state.but(load=state.load + 1, sweep_refusal=None)).deleting(counts={})

    def after_replay(self, seen: Seen) -> Step[P]:
        """A job goes on from older state. A custom one may begin its snapshot anew; a mirror's misses nothing."""
        return self if seen.loaded or self.traits.backfills else self.must_sweep(self.handover.previous_tables)

    def swept(self, tables: tuple[str, ...]) -> Step[P]:
        """These hold no row that the source lacks."""
        state = self.state.marked(
            tables, needs_sweep=False, swept_through=None, is_inherited=False, is_loss_logged=False
        )
        return self.with_state(state.but(sweep_refusal=None))

    def end(self, outcome: str) -> Step[Done]:
        """`outcome` says what runs now."""
        operation, run, bookmark = self.operation, self.operation.backfill, self.state.bookmark
        counts = {
            "Rows compared": run.rows_compared if run else 0,
            "Rows copied": run.rows_copied if run else 0,
            "Rows rewritten": operation.tally.rows_rewritten,
            "Stale rows removed": operation.tally.rows_removed,
        }
        parts = [operation.failure or operation.goal, *(f"{label}: {n:,}." for label, n in counts.items() if n)]
        if run and run.longest_pause:
            parts.append(f"Slices: {run.slices:,}; the longest pause was {run.longest_pause:.1f} s.")
        parts.append(outcome)
        if operation.backfilling == "asked" and bookmark and bookmark.rows_done:
            parts.append("Run it again to go on from its last finished slice.")
        return self.sliced(differing={}, once_repaired=None).enter(Done()).wait(" ".join(filter(None, parts)))

    def reason_to_give_up(self, seen: Seen, attempts: int = 1) -> str | None:
        kind, phase = self.operation.kind, self.phase
        if len(phase.rejections) >= attempts:
            return f"The {kind} failed: {sentence(phase.rejections[-1])}"
        if phase.unreachable_since and seen.now - phase.unreachable_since > OUTAGE_SECONDS:
            return f"The {kind} failed: {sentence(phase.outage or '')}"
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
        advice = RESYNC if self.state.to_backfill and not self.traits.backfills else RECONCILE
        return f"{', '.join(tables)} may still hold wrong rows. {advice}" if tables else ""


AnyStep = Step[Phase]
