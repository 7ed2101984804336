"""What a mirror needs of the system that it fills."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from airflow_provider_flinkcdc.compare.differing import Stretch
from airflow_provider_flinkcdc.compare.mend import Allowance, Swept
from airflow_provider_flinkcdc.databases.base import Database
from airflow_provider_flinkcdc.databases.zero_dates import may_become_null
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.jobs.connectors import Jar
from airflow_provider_flinkcdc.jobs.credentials import secrets_of
from airflow_provider_flinkcdc.jobs.feed import Feed, Part, Portable
from airflow_provider_flinkcdc.ledger.records import Exposure
from airflow_provider_flinkcdc.model import advice
from airflow_provider_flinkcdc.model.connections import DatabaseAddress, Engine
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.job_plan import ColumnPlan, Endpoint, Rule
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.results import Problem
from airflow_provider_flinkcdc.model.schema import Column, Table
from airflow_provider_flinkcdc.model.verdicts import Key, TableVerdict


@dataclass(frozen=True)
class Alteration:
    sql: str
    result: Table
    added: tuple[str, ...]
    modified: tuple[str, ...]


@dataclass(frozen=True)
class Sweeping:
    rows: int
    """At most so many in one step."""
    replica: Database
    """The source itself, if there is none."""
    stream_runs: bool
    allowance: Allowance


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
    """It has `stretches`, `vet_repair`, `rewrite` and `scrub_step`."""
    overwrites: ClassVar[bool] = False
    """A batch job replaces a table or a partition whole, so it is never swept."""
    has_catalog: ClassVar[bool] = False
    """Flink cannot plan a job until its tables are there."""
    cluster: Callable[[], RestClient]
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

    def limited(self, plan: ColumnPlan, column: Column, value: Portable, source: Engine) -> ColumnPlan:
        """With all that keeps the target from changing a value of this column in silence."""
        rules = self.rules(column, value, source)
        if may_become_null(column, source, self.address.engine):
            rules = ("zero_date_is_null", *rules)
        return plan.but(rules=rules, scale=value.scale)

    def rules(self, column: Column, value: Portable, source: Engine) -> tuple[Rule, ...]:
        return ()

    @abstractmethod
    def try_selection(self, table: MirroredTable, where: str | None) -> None:
        """Raises `Rejected` if it cannot pick those rows."""

    @abstractmethod
    def sweep_step(
        self, source: Database, table: MirroredTable, where: str | None, after: Key | None, options: Sweeping
    ) -> Swept:
        """One bounded step of a walk that deletes the rows which the source lacks."""

    def stretches(
        self,
        source: Database,
        table: MirroredTable,
        where: str | None,
        after: Key | None,
        rate: int | None,
        *,
        keeps_rows: bool,
    ) -> Iterator[Stretch]:
        """A walk that finds the rows which differ. It yields nothing if they could not be rewritten one by one."""
        return iter(())

    def vet_repair(self, source: Database, pipeline: MirrorPipeline, found: TableVerdict) -> None:
        """Raises `Refused` if a repair could reach other rows than those found wrong."""
        raise self._cannot_rewrite(found.table)

    def rewrite(self, source: Database, table: MirroredTable, keys: Sequence[Key], allowance: Allowance) -> int:
        """Makes those rows equal to the source's. Returns how many it wrote or deleted."""
        raise self._cannot_rewrite(table.name)

    def scrub_step(self, source: Database, exposure: Exposure, writers: list[MirroredTable]) -> Key | None:
        """One bounded step of a walk that overwrites original values. Returns where the next starts, if there is one.

        A target that cannot do it has been deleted before the deploy.
        """
        return None

    def _cannot_rewrite(self, table: str) -> Refused:
        return Refused(
            f"Only Flink writes rows to {self.address.engine}, so a repair cannot. Nothing was changed."
            f" {advice.backfill(f'--table {table}')}"
        )
