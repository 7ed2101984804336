"""What a mirror needs of the system that it fills."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar

from airflow_provider_flinkcdc.engines.feed import Feed, Part
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.portable import Portable
from airflow_provider_flinkcdc.engines.registry import may_become_null
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, EngineName
from airflow_provider_flinkcdc.model.job_plan import ColumnPlan, Endpoint, Index, Rule, TablePlan
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.secrets import secrets_of
from airflow_provider_flinkcdc.runtimes.runtime import Runtime


@dataclass(frozen=True)
class Alteration:
    sql: str
    result: Table
    added: tuple[str, ...]
    modified: tuple[str, ...]


def written_tables(mirror: Mirror) -> list[MirroredTable]:
    """Each of the target's tables once."""
    return [shards[0].as_written for shards in mirror.by_target.values()]


class Target(ABC):
    """Connects on first use. To define or write a table it is given `as_written`, so shards are no special case."""

    jars: ClassVar[tuple[Jar, ...]]
    layout_settings: ClassVar[tuple[str, ...]] = ()
    """The fields of `Layout` that it honours."""
    has_state: ClassVar[bool] = False
    """Its sinks keep state, which would go to the wrong one if the list of tables changed."""
    rewrites_rows: ClassVar[bool] = False
    """It is a `SqlTarget`, in which Python and the job can find and change single rows."""
    overwrites: ClassVar[bool] = False
    """A batch job replaces a table or a partition whole, so it is never swept."""
    has_catalog: ClassVar[bool] = False
    """Flink cannot plan a job until its tables are there."""
    runtime: Callable[[], Runtime]
    """The pipeline's."""

    def __init__(self, address: DatabaseAddress) -> None:
        self.address = address

    @property
    def secrets(self) -> tuple[str, ...]:
        return secrets_of(self.address)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def identity(self) -> str:
        """Tells it from any other, by whichever address it is reached."""

    @abstractmethod
    def table_names(self) -> list[str]: ...

    @abstractmethod
    def holds_rows(self, table: MirroredTable) -> bool:
        """Of a table that exists. For a shard, whether it holds rows of that one."""

    def holds_other_shards(self, shards: Sequence[MirroredTable]) -> bool:
        """Where `holds_rows` tells shards apart: whether their table has rows of none of them."""
        return False

    def has_columns(self, table: str, columns: Collection[str]) -> bool:
        """Of a table that exists. True where that cannot be told."""
        return True

    @abstractmethod
    def creation(self, table: MirroredTable) -> str:
        """A statement for `run_ddl`, which the plan shows."""

    @abstractmethod
    def alteration(self, table: MirroredTable, copied_so_far: Collection[str]) -> Alteration | None:
        """What makes a table that the pipeline has written follow its source. Never drops a column."""

    def position_table_ddl(self) -> str | None:
        """Creates the table in which the job records its progress, where the target has one."""
        return None

    def recorded_position(self, pipeline: str) -> str | None:
        """In that table."""
        return None

    @abstractmethod
    def run_ddl(self, statement: str) -> None:
        """Harmless to repeat."""

    @abstractmethod
    def problems(self, mirror: Mirror, tables: Sequence[MirroredTable], altered: Sequence[Table]) -> list[Problem]:
        """Every problem and warning at once. `altered` are its tables as the deploy would leave them."""

    def endpoint(self) -> Endpoint | None:
        """For a target that the job writes itself. Any other has `sinks`."""
        return None

    def sinks(self, tables: Sequence[tuple[MirroredTable, Sequence[Feed]]]) -> list[Part]:
        """Flink's connectors, which upsert and delete the feeds' rows."""
        return []

    def batch_sinks(self, copies: Sequence[tuple[MirroredTable, Feed]], where: str | None) -> list[Part]:
        return self.sinks([(table, [feed]) for table, feed in copies])

    def own_names(self, table: str, columns: Sequence[str]) -> Sequence[str]:
        """The columns, as an existing table spells them."""
        return columns

    def written_keys(self, table: TablePlan) -> TablePlan | None:
        """How the job reads the table's keys back. None if it cannot, or the table is not there yet."""
        return None

    def missing_indexes(self, table: MirroredTable) -> tuple[Index, ...]:
        return ()

    def surplus_indexes(self, table: MirroredTable) -> tuple[str, ...]:
        """Statements that drop those which a pipeline has built, and no longer wants."""
        return ()

    def cataloguing(self) -> AbstractContextManager[None]:
        """As a `Database`'s."""
        return nullcontext()

    def limited(self, plan: ColumnPlan, column: Column, value: Portable, source: EngineName) -> ColumnPlan:
        """With all that keeps the target from changing a value of this column in silence."""
        rules = self.rules(column, value, source)
        if may_become_null(column, source, self.address.engine):
            rules = ("zero_date_is_null", *rules)
        return plan.but(rules=rules, scale=value.scale)

    def rules(self, column: Column, value: Portable, source: EngineName) -> tuple[Rule, ...]:
        return ()

    @abstractmethod
    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        """Raises `Rejected` if it cannot pick those rows."""

    def earlier_views(self) -> list[str]:
        """Those through which release 0.1.0 wrote."""
        return []
