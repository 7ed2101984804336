"""Who sweeps a table after a TRUNCATE or the like: the job, or else an operation, which can be refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from airflow_provider_flinkcdc.ledger.neighbours import Neighbour
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.lifecycle.step import AnyStep
from airflow_provider_flinkcdc.model.job_plan import JobReport
from airflow_provider_flinkcdc.model.names import joined
from airflow_provider_flinkcdc.pipelines.kinds import AnyWorkload
from airflow_provider_flinkcdc.pipelines.ownership import owners


def spared_by_the_job(step: AnyStep, workload: AnyWorkload, neighbours: Sequence[Neighbour]) -> tuple[str, ...]:
    """Tables that may hold somebody else's rows, or whose sweep has yet to get consent."""
    state, load, writers = step.state, step.handover.load, owners(neighbours)
    tables = workload.definition.mirrored_names
    if step.traits.keeps_rows:
        return tables
    unswept = joined(state.to_sweep, load.to_sweep if load else ())
    is_in_doubt = state.sweep_refusal or not workload.definition.refuses_existing_rows
    shared = tuple(table for table in tables if workload.target_id(table) in writers)
    return joined(state.inherited, load.inherited if load else (), unswept if is_in_doubt else (), shared)


def stale_tables(state: PipelineState, workload: AnyWorkload, report: JobReport | None) -> dict[str, str]:
    """Those for which the job asks for a sweep that nobody has taken on, each with the job's token."""
    if report is None or not report.stale or workload.rules.traits.keeps_rows:
        return {}
    return {table: token for table, token in report.stale.items() if state.table(table).swept_for != token}


def taking_on(step: AnyStep, stale: Mapping[str, str]) -> AnyStep:
    if not stale:
        return step
    before, step = step.state, step.must_sweep(tuple(stale), inherited_too=True)
    for table, token in stale.items():
        # The log does not explain a loss that was known before.
        is_logged = before.table(table).is_loss_logged or not before.table(table).needs_sweep
        step = step.with_state(step.state.marked((table,), swept_for=token, is_loss_logged=is_logged))
    return step
