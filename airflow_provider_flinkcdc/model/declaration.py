"""What a user declares, in Python or YAML."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from airflow_provider_flinkcdc.model.value import Value

MAX_PARALLELISM = 128


class Totals(Value):
    """Row counts and sums over a whole table, optionally for each value (for a time, each day) of `by`."""

    by: str | None = None
    sum: tuple[str, ...] = ()


class Comparison(Value):
    """How one table, or one pair of queries, is checked."""

    where: str | None = None
    exclude_columns: tuple[str, ...] = ()
    tolerance: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """By column: the largest absolute difference that counts as equal; seconds for times."""
    totals: Totals | None = None
    changed_at: str | None = None
    """The column that tells when a row last changed."""
    expectations: tuple[dict[str, Any], ...] = ()
    """Great Expectations' own: each has `type` and that expectation's arguments."""


class QueryCheck(Comparison):
    """Compares the results of two queries, for targets that join or aggregate."""

    name: str
    source_query: str
    target_query: str
    key: tuple[str, ...] = Field(min_length=1)


class CheckOptions(Value):
    """A pipeline's defaults for every check."""

    sample: int | None = Field(default=None, ge=1)
    tolerance: float = Field(default=0.001, gt=0, lt=1)
    """Without `sample`: the share of differing rows that a pass must rule out."""
    confidence: float = Field(default=0.95, gt=0, lt=1)
    max_rows_per_second: int | None = Field(default=None, ge=1)
    replica_conn_id: str | None = None
    max_repair_rows: int = Field(default=1000, ge=1)


class MirrorTable(Value):
    name: str
    target: str | None = None
    exclude_columns: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    check: Comparison = Field(default_factory=Comparison)

    def __init__(self, name: str | None = None, /, **fields: Any) -> None:
        super().__init__(**fields if name is None else {"name": name, **fields})

    @property
    def target_name(self) -> str:
        return self.target or self.name


class MirrorPipeline(Value):
    version: Literal[1] = 1
    kind: Literal["mirror"] = "mirror"
    name: str
    flink_conn_id: str
    source_conn_id: str
    target_conn_id: str
    tables: tuple[MirrorTable, ...] = Field(min_length=1)
    parallelism: int = Field(default=1, ge=1, le=MAX_PARALLELISM)
    heartbeat: bool = True
    checkpoint_interval: float = Field(default=10, ge=0.1)
    """Seconds."""
    checkpoint_dir: str | None = None
    savepoint_dir: str | None = None
    check_options: CheckOptions = Field(default_factory=CheckOptions)
    checks: tuple[QueryCheck, ...] = ()

    @field_validator("tables", mode="before")
    @classmethod
    def _name_stands_for_table(cls, tables: Any) -> Any:
        if not isinstance(tables, list | tuple):
            return tables
        return [{"name": table} if isinstance(table, str) else table for table in tables]

    def locate(self, *path: str | int) -> str:
        """Where a part of the declaration stands, for messages: `locate("tables", 2)` gives `shop.yaml:9`."""
        return self.name
