"""Looks at the cluster, for the next decision."""

from __future__ import annotations

from contextlib import suppress

from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.phases import StartPhase, Triggering, VerifyPhase, WorkPhase
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord
from airflow_provider_flinkcdc.lifecycle.step import Seen
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.flink_jobs import TriggerKind
from airflow_provider_flinkcdc.model.names import joined
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.stream import late_jobs, new_id, observe_job, observe_stream, unknown_jobs
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


def observe(workloads: Workloads, record: PipelineRecord, current: OperationRecord) -> Seen:
    state, operation, phase = record.state, current.operation, current.operation.phase
    if not operation.host:
        return Seen(now=record.now, new_id=new_id(), abort_reason=current.abort_reason)
    runtime, trigger = workloads.at(operation.host).runtime, None
    # The trigger is read before the job, so that a checkpoint is never credited to a run that began after it.
    if state.job_id and isinstance(phase, Triggering) and phase.trigger_id:
        kind: TriggerKind = "checkpoints" if isinstance(phase, VerifyPhase) else "savepoints"
        trigger = runtime.trigger(state.job_id, kind, phase.trigger_id)
    jobs, elsewhere = runtime.jobs(record.name), map(workloads.servers.runtime, operation.handover.elsewhere)
    stream = observe_stream(runtime, state)
    is_awaited = isinstance(phase, StartPhase | VerifyPhase) and not state.job_ended
    return Seen(
        now=record.now,
        new_id=new_id(),
        cluster_url=runtime.identity(),
        stream=stream,
        batch=observe_job(runtime, phase.batch_id) if isinstance(phase, WorkPhase) else None,
        trigger=trigger,
        late_jobs=late_jobs([*jobs, *(job for other in elsewhere for job in other.jobs(record.name))], state),
        unknown_jobs=unknown_jobs(jobs, record.name, state),
        own_clusters=_own_clusters(workloads, record, operation, runtime),
        why_lost=runtime.why_lost(state.job_id or "") if is_awaited and stream is None else None,
        loaded=record.loaded,
        abort_reason=current.abort_reason,
    )


def _own_clusters(
    workloads: Workloads, record: PipelineRecord, operation: Operation, runtime: Runtime
) -> dict[str, str]:
    found = dict.fromkeys(runtime.own_clusters(record.name), runtime.address.conn_id)
    handover = operation.handover
    for conn_id in record.state.clusters if handover.leaving else joined(handover.elsewhere, handover.untidy):
        # One that the pipeline has left may be gone for good.
        with suppress(FlinkCdcError):
            found = dict.fromkeys(workloads.servers.runtime(conn_id).own_clusters(record.name), conn_id) | found
    return found
