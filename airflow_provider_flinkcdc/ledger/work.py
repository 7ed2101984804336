"""What an operation has still to do to the target's rows."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.value import Value
from airflow_provider_flinkcdc.model.verdicts import Key


class KeyRange(Value):
    """A part of a source table. An end that is None is open, so that the ranges of a table miss no key."""

    table: str
    after: Key | None
    through: Key | None
    rows: int
    keys: tuple[Key, ...] = ()
    """If there are any, just these rows: a sweep of the target from `after` to `through` found them misplaced."""


class Rewrite(Value):
    """Rows to copy one by one. It names its own databases, since a pipeline that was never deployed has no revision."""

    source_conn_id: str
    target_conn_id: str
    table: MirroredTable
    keys: tuple[Key, ...]


class Batch(Value):
    """Flink's jobs: one slice of a mirror's backfill, or the statements of a backfill script."""

    kind: Literal["batch"] = "batch"
    ranges: tuple[KeyRange, ...] = ()
    statements: tuple[int, ...] = ()
    """The places, in the script, of the jobs that have not finished."""
    variables: dict[str, str] = Field(default_factory=dict)
    live_id: str | None = None
    """Set for a slice that the stream's own job rewrites."""


class Rewrites(Value):
    """The rows that a check has found wrong."""

    kind: Literal["rewrites"] = "rewrites"
    tables: tuple[Rewrite, ...]
    then: Batch | None = None
    """Where only Flink writes rows: its job, for once the extra ones are deleted."""


class Differences(Value):
    """The rows that a backfill has found to differ."""

    kind: Literal["differences"] = "differences"


class PausedSweep(Value):
    """Of a target that cannot lock a row against the stream."""

    kind: Literal["sweep"] = "sweep"


class Retirement(Value):
    kind: Literal["retirement"] = "retirement"


RowWork = Rewrites | Differences | PausedSweep
Work = Batch | RowWork | Retirement
