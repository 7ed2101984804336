"""What a task read and wrote, free of OpenLineage's classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from airflow_provider_flinkcdc.model.locations import Location


@dataclass(frozen=True)
class Ancestor:
    """A source's column, from which a target's gets its values."""

    location: Location
    column: str
    disguise: str | None = None


@dataclass(frozen=True)
class Assertion:
    """What a check found of a table."""

    kind: str
    name: str
    """Of the source table or the query check."""
    success: bool
    column: str | None = None


@dataclass(frozen=True)
class Dataset:
    location: Location
    columns: Mapping[str, str] = field(default_factory=dict)
    """Their types. Empty where they are not known."""
    ancestors: Mapping[str, tuple[Ancestor, ...]] = field(default_factory=dict)
    assertions: tuple[Assertion, ...] = ()
    filtered_by: tuple[Ancestor, ...] = ()
    """The columns that decide which rows it has."""


@dataclass(frozen=True)
class Lineage:
    inputs: tuple[Dataset, ...] = ()
    outputs: tuple[Dataset, ...] = ()
