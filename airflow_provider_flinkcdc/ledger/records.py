"""The ledger's rows."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.ledger.operation import Operation
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.routes import Route
from airflow_provider_flinkcdc.model.value import Value


class Revision(Value):
    number: int
    definition: Definition
    fingerprint: str
    changes: tuple[str, ...] = ()
    rollback_to: int | None = None
    """The revision whose definition this one brings back."""
    follows: int | None = None
    """The revision that somebody deployed, where this one only follows the source from there."""
    custom_routes: tuple[Route, ...] = ()

    @property
    def origin(self) -> int:
        return self.follows or self.number

    @property
    def routes(self) -> tuple[Route, ...]:
        return self.definition.routes or self.custom_routes


@dataclass(frozen=True)
class OperationRecord:
    id: int
    operation: Operation
    abort_reason: str | None
    started_at: float
    finished_at: float | None
    touched_at: float
    """When a driver last showed a sign of life."""

    @property
    def is_open(self) -> bool:
        return self.finished_at is None


@dataclass(frozen=True)
class PipelineRecord:
    name: str
    state: PipelineState
    version: int
    """Rises with every change of `state`."""
    first_server_id: int
    loaded: bool
    """The stream has been seen past its latest copy from scratch."""
    open_operation: OperationRecord | None
    now: float
    """The ledger's clock, which all machines share."""
