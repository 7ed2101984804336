"""Looks at the cluster, for the next decision."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.phases import Triggering, VerifyPhase, WorkPhase
from airflow_provider_flinkcdc.ledger.records import OperationRecord, PipelineRecord
from airflow_provider_flinkcdc.lifecycle.step import Seen
from airflow_provider_flinkcdc.model.flink_jobs import TriggerKind
from airflow_provider_flinkcdc.pipelines.kinds import Workloads
from airflow_provider_flinkcdc.pipelines.stream import late_jobs, new_id, observe_job, observe_stream, unknown_jobs


def observe(workloads: Workloads, record: PipelineRecord, current: OperationRecord) -> Seen:
    state, operation, phase = record.state, current.operation, current.operation.phase
    if not operation.host:
        return Seen(now=record.now, new_id=new_id(), abort_reason=current.abort_reason)
    runtime, trigger = workloads.at(operation.host).runtime, None
    # The trigger is read before the job, so that a checkpoint is never credited to a run that began after it.
    if state.job_id and isinstance(phase, Triggering) and phase.trigger_id:
        kind: TriggerKind = "checkpoints" if isinstance(phase, VerifyPhase) else "savepoints"
        trigger = runtime.trigger(state.job_id, kind, phase.trigger_id)
    jobs, elsewhere = runtime.jobs(), map(workloads.servers.runtime, operation.handover.elsewhere)
    return Seen(
        now=record.now,
        new_id=new_id(),
        cluster_url=runtime.address.rest_url,
        stream=observe_stream(runtime, state),
        batch=observe_job(runtime, phase.batch_id) if isinstance(phase, WorkPhase) else None,
        trigger=trigger,
        late_jobs=late_jobs([*jobs, *(job for other in elsewhere for job in other.jobs())], state),
        unknown_jobs=unknown_jobs(jobs, record.name, state),
        loaded=record.loaded,
        abort_reason=current.abort_reason,
    )
