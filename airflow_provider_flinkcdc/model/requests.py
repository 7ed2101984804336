"""What a caller asks of a pipeline."""

from __future__ import annotations

import hashlib
from typing import cast

from pydantic import Field

from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline
from airflow_provider_flinkcdc.model.fields import Text
from airflow_provider_flinkcdc.model.limits import COPIER_THREADS, MAX_READERS, MIN_PAUSE
from airflow_provider_flinkcdc.model.results import Kind
from airflow_provider_flinkcdc.model.value import Value


class Deploy(Value):
    pipeline: Pipeline
    restart: bool = False
    """Redeploy from a savepoint even if nothing changed."""
    expect: str | None = None
    """The hash of the plan that was reviewed."""


class Resync(Value):
    pipeline: Pipeline
    sinks_are_empty: bool = False
    """The caller's word that no row would be appended twice."""
    allow_deletes: int = Field(default=0, ge=0)
    """Permits a mass delete of up to so many rows."""


class Rollback(Value):
    to: int | None = Field(default=None, ge=1)
    """A revision that has run. By default the last one that differs from the deployed one."""


class Stop(Value):
    pass


class Resume(Value):
    """Starts the deployed revision again, whatever the declaration says by now."""


class Retire(Value):
    pass


class Savepoint(Value):
    pass


class Reconcile(Value):
    backs_off: bool = False
    """Leave a job that keeps dying down for a while."""


class Adopt(Value):
    pipeline: Pipeline
    job_id: str | None = Field(default=None, pattern="^[0-9a-f]{32}$")
    """By default the live job that has the pipeline's name."""


class Pacing(Value):
    """What a backfill may cost the source and the stream."""

    max_pause: float = Field(default=300, ge=MIN_PAUSE, allow_inf_nan=False)
    """Seconds for which the stream may be stopped at a time."""
    max_rows_per_second: int | None = Field(default=None, ge=1)
    replica_conn_id: str | None = None
    parallelism: int | None = Field(default=None, ge=1, le=MAX_READERS)
    """The most reads at once."""
    live: bool = False
    """The stream's own job rewrites the rows, and is not stopped."""

    @property
    def readers(self) -> int:
        return self.parallelism or COPIER_THREADS


class Backfill(Pacing):
    tables: tuple[str, ...] = ()
    """Source names; all of them when empty."""
    where: str | None = None
    variables: dict[str, Text] = Field(default_factory=dict)
    """For a `backfill_script`, on top of the declared ones."""
    from_start: bool = False
    """Do not go on from where an unfinished backfill of the same rows got to."""
    only_differences: bool = False
    """Compare with the stream running, and pause it only to rewrite the rows that differ."""
    allow_deletes: int = Field(default=0, ge=0)
    """Permits a mass delete of up to so many rows."""

    @property
    def pacing(self) -> Pacing:
        return Pacing(**{name: getattr(self, name) for name in Pacing.model_fields})


class Repair(Value):
    pipeline: MirrorPipeline
    keys: dict[str, tuple[tuple[str, ...], ...]]
    """By source table, the keys to rewrite, as a check gave them."""


Request = Deploy | Adopt | Resync | Rollback | Stop | Resume | Retire | Savepoint | Reconcile | Backfill | Repair


class Check(Value):
    """Unset fields fall back on the declaration's `check_options`."""

    tables: tuple[str, ...] = ()
    """Source names, or names of query checks; all of them when empty."""
    where: str | None = None
    """Narrows every chosen table, on top of its declared `where`."""
    full: bool = False
    sample: int | None = Field(default=None, ge=1)
    tolerance: float | None = Field(default=None, gt=0, lt=1)
    confidence: float | None = Field(default=None, gt=0, lt=1)
    seed: int | None = None
    max_rows_per_second: int | None = Field(default=None, ge=1)
    repair: bool = False
    allow_deletes: int = Field(default=0, ge=0)
    """Permits a mass delete of up to so many rows."""
    show_values: bool = False
    report_dir: str | None = None
    timeout: float = Field(default=3600, gt=0)
    max_lag: float = Field(default=120, gt=0)
    """Seconds to wait for the stream to catch up once."""


class Asked(Value):
    """What history shows of a request. A script's variables are left out, as nothing says what they hold."""

    tables: tuple[str, ...] = ()
    where: str | None = None
    options: tuple[str, ...] = ()

    @classmethod
    def of(cls, request: Request | Check) -> Asked:
        given = request.model_dump(exclude=_NOT_SHOWN, exclude_defaults=True)
        options = (
            name if value is True else f"{name} {str(value).removesuffix('.0')}" for name, value in given.items()
        )
        tables = tuple(request.keys) if isinstance(request, Repair) else getattr(request, "tables", ())
        return cls(tables=tables, where=getattr(request, "where", None), options=tuple(options))


_NOT_SHOWN = {"pipeline", "tables", "keys", "where", "variables", "backs_off", "timeout", "max_lag", "report_dir"}


def kind_of(request: Request) -> Kind:
    return cast(Kind, type(request).__name__.lower())


def request_digest(request: Request) -> str:
    """Tells one request from another."""
    return hashlib.sha256(f"{kind_of(request)} {request.model_dump_json()}".encode()).hexdigest()
