"""What every kind of pipeline is resolved to. A revision in the ledger stores one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from airflow_provider_flinkcdc.model.routes import Route
from airflow_provider_flinkcdc.model.value import Value

SAVEPOINT_INTERVAL = 6 * 3600.0
KEEP_SAVEPOINTS = 5


@dataclass(frozen=True)
class Link:
    """All that feeds one target, for people to read."""

    sources: tuple[str, ...]
    target: str
    checked_as: tuple[str, ...]
    """The names that its verdicts have."""
    columns: tuple[str, ...] = ()
    """What becomes of those that are not copied as they are."""
    note: str = ""


class BaseDefinition(Value):
    name: str
    flink_conn_id: str
    parallelism: int = 1
    checkpoint_interval: float = 10
    checkpoint_dir: str
    savepoint_dir: str
    savepoint_interval: float = SAVEPOINT_INTERVAL
    keep_savepoints: int = KEEP_SAVEPOINTS
    # Left out where it is empty, since the ledger stores fingerprints of definitions.
    cluster_options: tuple[tuple[str, str], ...] = Field((), exclude_if=lambda options: not options)
    """The image, the resources and the other options of a cluster of its own, as its connection gave them."""

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @property
    @abstractmethod
    def table_names(self) -> tuple[str, ...]:
        """Those that can be swept."""

    @property
    @abstractmethod
    def links(self) -> list[Link]: ...

    @property
    def mirrored_names(self) -> tuple[str, ...]:
        return ()

    @property
    def routes(self) -> tuple[Route, ...]:
        """Those that are known without asking a server."""
        return ()

    @property
    def refuses_existing_rows(self) -> bool:
        return False

    def table_outlines(self) -> Iterator[tuple[str, dict[str, Any], dict[str, str]]]:
        """Each table's name, its settings, and its columns' types."""
        return iter(())

    @property
    def task_slots(self) -> int:
        return self.parallelism

    @property
    def own_savepoint_dir(self) -> str:
        """A savepoint's name holds only six digits of its job's id, which could not tell it from another pipeline's."""
        return f"{self.savepoint_dir.rstrip('/')}/{self.name}"


JOB_SETTINGS = tuple(name for name in BaseDefinition.model_fields if name not in ("name", "cluster_options"))
"""What a declaration and its definition have under the same name."""
