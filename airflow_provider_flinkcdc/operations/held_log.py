"""The log that a source keeps for a pipeline's sake. A mirror's `Source` knows of it, and a script names its slots."""

from collections.abc import Iterator

from airflow_provider_flinkcdc.jobs.postgres.slot import Slot
from airflow_provider_flinkcdc.jobs.systems import source_for
from airflow_provider_flinkcdc.model.program import Definition, Program
from airflow_provider_flinkcdc.operations.servers import Servers


def size(servers: Servers, definition: Definition, first_server_id: int) -> int | None:
    """In bytes; None where the log is kept by age."""
    if isinstance(definition, Program):
        sizes = (slot.held_bytes() for slot in _slots(servers, definition))
        return max((held for held in sizes if held is not None), default=None)
    source = servers.source(definition.source_conn_id)
    return source_for(source.address).held_log_bytes(definition, source, first_server_id)


def shortages(servers: Servers, definition: Definition, first_server_id: int) -> Iterator[str]:
    if isinstance(definition, Program):
        yield from filter(None, (slot.shortage() for slot in _slots(servers, definition)))
        return
    source = servers.source(definition.source_conn_id)
    if shortage := source_for(source.address).log_shortage(definition, source, first_server_id):
        yield shortage


def restore_fault(servers: Servers, definition: Definition, first_server_id: int, mark: str | None) -> str | None:
    """Why a restore would skip changes in silence. Only a mirror's state has a `mark`."""
    if isinstance(definition, Program):
        return next(filter(None, (slot.restore_fault(mark="") for slot in _slots(servers, definition))), None)
    source = servers.source(definition.source_conn_id)
    return source_for(source.address).restore_fault(definition, source, first_server_id, mark)


def release(servers: Servers, definition: Definition, first_server_id: int) -> str:
    """Says what was freed."""
    if isinstance(definition, Program):
        for slot in _slots(servers, definition):
            slot.drop()
        return " ".join(
            f"The slot {slot.name} {'is dropped' if slot.conn_id else 'holds WAL until you drop it'}."
            for slot in definition.slots
        )
    source, _ = servers.databases_of(definition)
    return source_for(source.address).release(definition, source, first_server_id)


def _slots(servers: Servers, program: Program) -> list[Slot]:
    """Those that a connection leads to."""
    return [Slot(servers.source(slot.conn_id), slot.name) for slot in program.slots if slot.conn_id]
