"""Keeps a batch job from copying a hidden column to a target that cannot take it back.

A batch reads columns by name, and a migration can give a hidden column a copied one's name while it leaves every name
in use. Only the stream, which reads the log, can tell. So it is asked before each pause.
"""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import StopPhase
from airflow_provider_flinkcdc.ledger.work import Batch, PausedSweep, Rewrites
from airflow_provider_flinkcdc.lifecycle.actions import VouchForNames
from airflow_provider_flinkcdc.lifecycle.causes import crash_loop
from airflow_provider_flinkcdc.lifecycle.step import AnyStep, Seen, Step
from airflow_provider_flinkcdc.model.flink_jobs import Observed
from airflow_provider_flinkcdc.model.names import among


def in_doubt(step: AnyStep) -> tuple[str, ...]:
    """The tables with hidden columns that this pause may copy, unless the stream has vouched for them."""
    work, bookmark = step.operation.work, step.state.bookmark
    batch = work.then if isinstance(work, Rewrites) else work
    tables = tuple(each.table for each in batch.ranges) if isinstance(batch, Batch) else ()
    if isinstance(work, PausedSweep) and step.operation.backfilling and bookmark:
        # It has a batch rewrite the rows that lie in its range by a wrong value.
        tables = bookmark.to_sweep[:1]
    return () if step.handover.is_vouched_for else among(tables, step.traits.hiding)


def ask_the_stream(step: Step[StopPhase], seen: Seen, stream: Observed, tables: tuple[str, ...]) -> AnyStep:
    reason = step.reason_to_give_up(seen) or (stream.keeps_failing and crash_loop(stream.cause))
    if reason:
        return step.blame(reason).end(f"The stream is left as it is. {step.unfinished}".strip())
    # The pause has yet to begin.
    step = step.track(since=seen.now).sliced(paused_at=seen.now)
    return step.do(VouchForNames(tables), f"Letting the stream catch up, since {tables[0]} has hidden columns.")


def unvouched(step: AnyStep, table: str) -> AnyStep:
    return step.blame(
        f"Only the stream can tell whether a hidden column of `{table}` has taken another's name, and it was not"
        " running. Try again once `flinkcdc deploy` has started it."
    )
