"""What a mirror needs of the database whose log it follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.flink.clients import SqlClient
from airflow_provider_flinkcdc.jobs.connectors import Jar
from airflow_provider_flinkcdc.jobs.feed import Feed, Part, Piece, Portable
from airflow_provider_flinkcdc.jobs.markers import Markers
from airflow_provider_flinkcdc.jobs.zone import zone_warnings
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column


class Source(ABC):
    """One for each engine. It holds no connection."""

    jars: ClassVar[tuple[Jar, ...]]
    restores_other_tables: ClassVar[bool] = False
    """Whether its state still serves once the list of tables has changed. If not, that copies every table again."""
    throttles: ClassVar[bool] = True
    """Whether `rows` honours `seconds_per_row`."""
    retention_setting: ClassVar[str] = ""
    """The setting that `log_retention` reads."""

    @abstractmethod
    def portable(self, column: Column) -> Portable | None:
        """None for a type that only this engine has."""

    def kind(self, column: Column) -> str | None:
        value = self.portable(column)
        return value.kind if value else None

    @abstractmethod
    def changes(
        self, mirror: Mirror, address: DatabaseAddress, first_server_id: int, to: Engine
    ) -> tuple[Part, dict[str, Feed]]:
        """The stream's reader, and a feed for each table by name: for another engine, as `Portable` spells it.

        With `heartbeat`, the marker table has a feed too, of this pipeline's markers as the log changes them.
        `first_server_id` begins a block of numbers that no other pipeline has.
        """

    @abstractmethod
    def rows(
        self, mirror: Mirror, address: DatabaseAddress, name: str, piece: Piece, seconds_per_row: float, to: Engine
    ) -> tuple[Part, Feed]:
        """A batch job's reader of one piece, as a Flink table of this name."""

    @abstractmethod
    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        """Every problem and warning at once. Changes nothing."""

    @abstractmethod
    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        """What a deploy must still run here, such as the marker table's CREATE. Each is harmless to repeat."""

    @abstractmethod
    def run_ddl(self, database: Database, statement: str) -> None: ...

    @abstractmethod
    def log_retention(self, database: Database) -> float | None:
        """Seconds for which the log is kept; None if it is kept until it has been read."""

    def cluster_warnings(self, mirror: Mirror, gateway: SqlClient) -> list[Problem]:
        """What a snapshot would get wrong on this cluster."""
        return zone_warnings(gateway, mirror, lambda column: self.kind(column) == "datetime")

    def end_batch_reads(self, mirror: Mirror, database: Database) -> None:  # noqa: B027 - most end by themselves
        """Lets a batch job that is cancelling end now."""

    def before_start(self, mirror: Mirror, database: Database, first_server_id: int) -> None:  # noqa: B027 - as above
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
        if mirror.heartbeat and database.describe(database.dialect.fold(mirror.marker_table)):
            Markers(mirror, database).remove_all()
        return ""
