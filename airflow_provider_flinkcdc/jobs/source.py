"""What a mirror needs of the database whose log it follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.jobs.connectors import Jar
from airflow_provider_flinkcdc.jobs.feed import Portable
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint, JobReport, KeyColumn
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column


class Moment(ABC):
    """A point in the source's log that lies past everything committed before it was made."""

    basis = "The job has applied the source's log past the position that it had when the wait began."
    proves = True

    @abstractmethod
    def is_passed(self, report: JobReport) -> bool: ...

    def close(self) -> None:  # noqa: B027 - only a marker leaves anything behind
        pass


class Source(ABC):
    """One for each engine. It holds no connection."""

    jars: ClassVar[tuple[Jar, ...]]
    keeps_earlier_position: ClassVar[bool] = True
    """Whether the job can go on from the state of release 0.1.0. If not, the upgrade copies every table again."""
    retention_setting: ClassVar[str] = ""
    """The setting that `log_retention` reads."""

    @abstractmethod
    def portable(self, column: Column) -> Portable | None:
        """None for a type that only this engine has."""

    @abstractmethod
    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        """`first_server_id` begins a block of numbers that no other pipeline has."""

    @abstractmethod
    def select(self, column: Column) -> str:
        """How the copier reads the column: as the same text, or bytes, that the job makes of it in the log."""

    @abstractmethod
    def key_column(self, column: Column) -> KeyColumn: ...

    @abstractmethod
    def position(self, mirror: Mirror, database: Database) -> str:
        """Where a job that is submitted now begins to follow the log."""

    @abstractmethod
    def moment(self, mirror: Mirror, database: Database) -> Moment: ...

    @abstractmethod
    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        """Every problem and warning at once. Changes nothing."""

    @abstractmethod
    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        """What a deploy must still run here, such as a publication's CREATE. Each is harmless to repeat."""

    @abstractmethod
    def run_ddl(self, database: Database, statement: str) -> None: ...

    @abstractmethod
    def log_retention(self, database: Database) -> float | None:
        """Seconds for which the log is kept; None if it is kept until it has been read."""

    def before_start(self, mirror: Mirror, database: Database, first_server_id: int) -> None:  # noqa: B027 - most need nothing
        """Runs before each submission of the stream, with no job alive."""

    def log_mark(self, mirror: Mirror, database: Database, first_server_id: int) -> str | None:
        """How far the log has been let go of. None while the job's reader is still connected."""
        return ""

    def restore_fault(self, mirror: Mirror, database: Database, first_server_id: int, mark: str | None) -> str | None:
        """Why a restore would skip changes in silence. `mark` is the state's `log_mark`."""
        return None

    def held_log_bytes(self, mirror: Mirror, database: Database, first_server_id: int) -> int | None:
        """How much log the source keeps for this pipeline's sake."""
        return None

    def log_shortage(self, mirror: Mirror, database: Database, first_server_id: int) -> str | None:
        """For a log that is kept by size: says so if this pipeline's share is running out."""
        return None

    def release(self, mirror: Mirror, database: Database, first_server_id: int) -> str:
        """Frees what the pipeline holds at the source, and says what that was. Harmless to repeat."""
        return ""
