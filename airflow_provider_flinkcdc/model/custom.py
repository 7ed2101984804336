"""A pipeline whose job the user wrote, resolved against its files and its cluster. It holds no secret."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from airflow_provider_flinkcdc.model.definition import BaseDefinition, Link
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.value import Value


class KeptFile(Value):
    path: str
    """Where the passwords that `text` masks are looked up."""
    text: str


class NamedSlot(Value):
    """The replication slot of a `postgres-cdc` table."""

    name: str
    conn_id: str | None
    """None where the script gives the server itself."""


class SqlJob(Value):
    kind: Literal["sql"] = "sql"
    script: KeptFile
    backfill_script: KeptFile | None = None
    variables: dict[str, str] = Field(default_factory=dict)
    python_files: dict[str, str] = Field(default_factory=dict)
    """Each module's text, by its file's name."""
    slots: tuple[NamedSlot, ...] = ()


class JarJob(Value):
    kind: Literal["jar"] = "jar"
    slots: ClassVar[tuple[NamedSlot, ...]] = ()
    path: str
    sha256: str
    entry_class: str | None = None
    args: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        """In an image, which may hold several pipelines' jars."""
        return f"job-{self.sha256[:16]}.jar"


class CdcYamlJob(Value):
    kind: Literal["cdc-yaml"] = "cdc-yaml"
    slots: ClassVar[tuple[NamedSlot, ...]] = ()
    definition: KeptFile


CustomJob = Annotated[SqlJob | JarJob | CdcYamlJob, Field(discriminator="kind")]


class End(Value):
    """A table that a job reads or writes."""

    name: str
    identity: str
    """A digest of the options that say which data it stands for."""
    startup: str = ""


class Flow(Value):
    """All that feeds one sink."""

    sink: End
    sources: tuple[End, ...]
    """In the order in which Flink hands their state out."""
    logic: str
    """A digest of the whole."""
    state: str = ""
    """A digest of the operators that keep rows, and of all that feeds them. Empty if there are none."""
    combines: bool = False
    """It joins or aggregates, so the sink's rows follow from its state."""
    appends: bool = False
    """Writing a row again would double it."""


class Sweep(Value):
    name: str
    source_query: str
    table: str
    key: tuple[str, ...]


class Custom(BaseDefinition):
    job: CustomJob
    flows: tuple[Flow, ...] = ()
    """None are known of a jar."""
    conn_ids: tuple[str, ...] = ()
    """Those whose credentials the job gets."""
    source_conn_id: str | None = None
    target_conn_id: str | None = None
    sweeps: tuple[Sweep, ...] = ()

    @property
    def kind(self) -> str:
        return self.job.kind

    @property
    def links(self) -> list[Link]:
        return [
            Link(
                tuple(dict.fromkeys(source.name for source in flow.sources)),
                flow.sink.name,
                (flow.sink.name,),
                note="joined or aggregated" if flow.combines else "",
            )
            for flow in self.flows
        ]

    @property
    def slots(self) -> tuple[NamedSlot, ...]:
        return self.job.slots

    @property
    def table_names(self) -> tuple[str, ...]:
        return tuple(sweep.name for sweep in self.sweeps)


Definition = Mirror | Custom
