"""One step of an operation: take the lease, observe, record the intent, act once, let go."""

from __future__ import annotations

from contextlib import suppress

from airflow_provider_flinkcdc.ledger.ledger import Lease, Ledger
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.model.errors import LeaseLost, Refused, Rejected, Unreachable
from airflow_provider_flinkcdc.operations.decide import decide, decide_blind
from airflow_provider_flinkcdc.operations.observe import observe
from airflow_provider_flinkcdc.operations.perform import Performer
from airflow_provider_flinkcdc.operations.servers import Servers
from airflow_provider_flinkcdc.operations.steps import Step


def advance(operation_id: int, ledger: Ledger, servers: Servers, performer: Performer) -> None:
    """Does nothing if the operation has ended, or another process is taking a step."""
    with suppress(LeaseLost), ledger.lease(operation_id) as lease:
        # Decisions that need neither an action nor a wait follow each other at once, which shortens the stream's pause.
        while lease and _step(lease, ledger, servers, performer):
            pass


def _step(lease: Lease, ledger: Ledger, servers: Servers, performer: Performer) -> bool:
    """Whether the operation moved on to another phase."""
    record = ledger.read()
    current = record.open_operation
    if current is None:
        return False
    operation = current.operation
    cluster = servers.cluster_of(ledger.revision(operation.host).definition) if operation.host else None
    elsewhere = [servers.cluster(conn_id) for conn_id in operation.elsewhere]
    try:
        step = decide(record.state, operation, observe(cluster, record, current, elsewhere))
    except Unreachable as outage:
        step = decide_blind(record.state, operation, str(outage), current.abort_reason)
    if step != Step(record.state, operation):
        point = step.state.restore_point
        lease.save(step.state, step.operation, point if point != record.state.restore_point else None)
    after = _act(step, record, performer, lease)
    if after != step:
        lease.save(after.state, after.operation)
    return step.operation.phase not in (operation.phase, "done")


def _act(step: Step, record: PipelineRecord, performer: Performer, lease: Lease) -> Step:
    if step.action is None:
        return step
    operation = step.operation
    try:
        return performer.perform(step.action, step, record, lease).note(unreachable_since=None, outage=None)
    except (Rejected, Refused) as rejection:
        return step.note(rejections=(*operation.rejections[-9:], str(rejection)))
    except Unreachable as outage:
        since = operation.unreachable_since or record.now
        return step.note(unreachable_since=since, outage=str(outage)).wait(f"Waiting: {outage}")
