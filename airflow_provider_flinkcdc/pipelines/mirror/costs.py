"""What a deploy will cost the source, the target and the stream, in words."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.registry import target_class
from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.ledger.operation import Load
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.describe import duration
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.names import among, joined, without
from airflow_provider_flinkcdc.model.requests import Pacing
from airflow_provider_flinkcdc.pipelines.mirror.targets import Targets
from airflow_provider_flinkcdc.pipelines.plans import PAUSE

_UNASKED_PAUSE = 60
_UNSLICED_PAUSE = 6 * 3600


def own_pacing(mirror: Mirror) -> Pacing:
    """For the backfills that an edit or a recovery brings with it."""
    pause = _UNSLICED_PAUSE if target_class(mirror.target_engine).overwrites else _UNASKED_PAUSE
    return Pacing(max_pause=pause, max_rows_per_second=mirror.snapshot_rows_per_second)


def costs(
    mirror: Mirror, state: PipelineState, load: Load | None, targets: Targets, source: Database, *, pauses: bool
) -> Iterator[str]:
    def sized(names: tuple[str, ...]) -> str:
        rows, rate = sum(source.estimate_rows(name) or 0 for name in names), mirror.snapshot_rows_per_second
        pace = f", which takes {duration(rows / rate)} or more at {rate:,} a second" if rate else ""
        return f"{', '.join(names)} (about {rows:,} rows{pace})"

    load = load or Load(tables=())
    to_backfill = joined(state.to_backfill, targets.emptied, load.reshaped, load.retargeted)
    backfilled = () if load.from_empty_state else among(to_backfill, mirror.table_names)
    if pauses:
        yield PAUSE
    for table, found in targets.alterations.items():
        if found.modified:
            yield f"The server may rebuild the target of {table}, and hold up its writes meanwhile."
    if load.tables:
        yield f"The job copies {sized(load.tables)}."
    if backfilled:
        pause = duration(own_pacing(mirror).max_pause)
        yield f"A backfill rewrites {sized(backfilled)}, pausing the stream for at most {pause} at a time."
    if mirror.existing_rows != "keep" and (swept := among(joined(state.to_sweep, load.to_sweep), mirror.table_names)):
        yield f"Every key of {', '.join(swept)} is looked up, to delete the rows that the source no longer has."
    if spared := without(mirror.table_names, joined(load.tables, backfilled)):
        yield "Nothing is copied again." if spared == mirror.table_names else "No other table is copied again."
