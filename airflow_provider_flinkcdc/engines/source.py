"""What a mirror needs of the database whose log it follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint, JobReport, KeyColumn
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column


class Moment(ABC):
    """A point in the source's log that lies past everything committed before it was made."""

    basis = "The job has applied the source's log past the position that it had when the wait began."

    @abstractmethod
    def is_passed(self, report: JobReport) -> bool: ...

    def precedes(self, position: str) -> bool:
        """Whether a job's position is known to be at or past it."""
        return False

    def close(self) -> None:  # noqa: B027 - only a heartbeat leaves anything behind
        pass


@dataclass(frozen=True)
class LogPosition(Moment):
    place: Any
    place_of: Callable[[str], Any]
    """Reads a job's position as something to compare with `place`."""

    def is_passed(self, report: JobReport) -> bool:
        return self.precedes(report.position)

    def precedes(self, position: str) -> bool:
        return bool(self.place_of(position) >= self.place)


class Slot(Protocol):
    """Has the source keep its log for one reader, and let go of what that has read."""

    def ensure(self) -> None: ...

    def mark(self) -> str | None:
        """How far the log has been let go of; empty if the slot is not there. None while it is being read."""

    def restore_fault(self, mark: str | None) -> str | None:
        """Why a restore would skip changes in silence. `mark` is the state's `log_mark`."""

    def held_bytes(self) -> int | None: ...

    def shortage(self) -> str | None:
        """Says so if its share of the log is running out."""

    def drop(self) -> None: ...


class Source(ABC):
    """One for each engine. It holds no connection."""

    jars: ClassVar[tuple[Jar, ...]]
    has_slots: ClassVar[bool] = False
    """Otherwise it keeps its log by age."""
    retention_setting: ClassVar[str] = ""
    """The setting that `log_retention` reads."""
    needs_heartbeat: ClassVar[bool] = False
    """Nothing else proves that its job has caught up."""
    keeps_earlier_position: ClassVar[bool] = True
    """Whether the job can go on from the state of release 0.1.0. If not, the upgrade copies every table again."""
    alike_types: ClassVar[tuple[set[str], ...]]
    """Within each of these, the stream writes a value as it is or fails, and never rounds it."""
    unicode_types: ClassVar[tuple[str, ...]] = ()
    """Where other text has fewer characters."""

    logs_renames: ClassVar[bool] = False
    """The job learns from the log that a column has another name."""
    folds_column_case: ClassVar[bool] = False
    logs_generated_columns: ClassVar[bool] = False
    mirrors_keyless: ClassVar[bool] = False
    """Its job applies each change exactly once, which a table with no key needs."""

    def samples(self) -> Iterable[tuple[str, Column]]:
        """For `TypeRule`: a pattern and the largest column, for all that are planned alike. The first match counts.

        With any, the job follows changes of this engine's columns.
        """
        return ()

    @abstractmethod
    def portable(self, column: Column) -> Portable | None:
        """None for a type that only this engine has."""

    def has_an_order(self, column: Column) -> bool:
        """Whether a target can index it."""
        value = self.portable(column)
        return value is not None and value.kind != "json"

    def is_unlogged(self, column: Column) -> bool:
        """Whether the job reads a changed row again, to get this value."""
        return column.generated and not self.logs_generated_columns

    def is_widened(self, before: Column, after: Column) -> bool:
        """Whether every old value reads back the same from the new type."""
        old, new = self.portable(before), self.portable(after)
        # Text with a scale is a time that only travels as text.
        if not (old and new) or (new.kind == "text" and after.scale):
            return False
        return new.holds(old) and (after.type in self.unicode_types or before.type not in self.unicode_types)

    @abstractmethod
    def endpoint(self, mirror: Mirror, address: DatabaseAddress, first_server_id: int) -> Endpoint:
        """`first_server_id` begins a block of numbers that no other pipeline has."""

    @staticmethod
    @abstractmethod
    def select(column: Column) -> str:
        """How the copier reads the column: as the same text, or bytes, that the job makes of it in the log."""

    @staticmethod
    @abstractmethod
    def key_column(column: Column) -> KeyColumn: ...

    @abstractmethod
    def position(self, mirror: Mirror, database: Database) -> str:
        """Where a job that is submitted now begins to follow the log."""

    @abstractmethod
    def moment(self, mirror: Mirror, database: Database) -> Moment: ...

    def has_logged(self, mirror: Mirror, database: Database, position: str) -> bool:
        """Of a server that has taken the source's place: whether it has all that came before a job's position."""
        return False

    def proves(self, mirror: Mirror) -> bool:
        """Whether passing a `moment` is a proof."""
        return mirror.heartbeat or not self.needs_heartbeat

    @abstractmethod
    def problems(self, mirror: Mirror, database: Database) -> list[Problem]:
        """Every problem and warning at once. Changes nothing."""

    def ddl(self, mirror: Mirror, database: Database, first_server_id: int) -> tuple[str, ...]:
        """What a deploy must still run here, such as a publication's CREATE. Each is harmless to repeat."""
        return ()

    def run_ddl(self, database: Database, statement: str) -> None:
        database.execute(statement)

    def log_retention(self, database: Database) -> float | None:
        """Seconds for which the log is kept; None if that is not by age, or cannot be seen."""
        return None

    def slot_named(self, database: Database, name: str) -> Slot | None:
        return None

    def slot(self, mirror: Mirror, database: Database, first_server_id: int) -> Slot | None:
        return None

    def release(self, mirror: Mirror, database: Database, first_server_id: int) -> str:
        """Frees what the pipeline holds at the source, and says what that was. Harmless to repeat."""
        return ""
