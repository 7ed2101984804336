"""What the ledger needs of the database that holds it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import ClassVar

from sqlalchemy import Connection, Engine

from airflow_provider_flinkcdc.model.connections import DatabaseAddress

TIMEOUT = 30


class LedgerDatabase(ABC):
    clock: ClassVar[str]
    """SQL for the seconds since the epoch."""
    skips_by_group: ClassVar[bool] = False
    """It skips through an index for GROUP BY, where others do so for a subquery."""

    @abstractmethod
    def pool(self, address: DatabaseAddress) -> Engine: ...

    @abstractmethod
    def migration_lock(self, connection: Connection) -> AbstractContextManager[None]:
        """Keeps other processes from migrating, at least until the transaction ends."""
