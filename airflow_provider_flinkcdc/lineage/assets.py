"""Tells Airflow which tables are caught up and checked.

An Asset among a task's outlets would get an event at every success, and its URI would take a connection at parse time.
An alias needs only a name, and gets only the events that are added to it.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, AssetAlias, BaseOperator

from airflow_provider_flinkcdc.model.locations import escaped

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_flinkcdc.lineage.checks import CheckedTable
    from airflow_provider_flinkcdc.model.verdicts import CheckResult

log = logging.getLogger(__name__)


def alias_of(pipeline: str, table: str | None = None) -> AssetAlias:
    return AssetAlias(f"flinkcdc/{pipeline}" if table is None else f"flinkcdc/{pipeline}/{escaped(table)}")


def announce(
    task: BaseOperator,
    context: Context,
    result: CheckResult,
    tables: Sequence[CheckedTable],
    *,
    as_of: datetime,
    proved: bool,
    whole_pipeline: bool,
) -> None:
    """For a check that passed. Airflow records the events if the task goes on to succeed."""
    aliases = [*task.outlets]
    for table in tables:
        extra: dict[str, Any] = {
            "pipeline": result.pipeline,
            "as_of": as_of.isoformat(),
            "proved": proved,
            "mode": result.mode,
            "compared": sum(found.compared for found in table.verdicts),
            "bound": max((found.bound for found in table.verdicts if found.bound), default=None),
        }
        asset = Asset(table.location.uri)
        for alias in (alias_of(result.pipeline, table.name), *[alias_of(result.pipeline)] * whole_pipeline):
            context["outlet_events"][alias].add(asset, extra)
            aliases += [alias] * (alias not in aliases)
        log.info("Caught up and checked: %s, as the alias %s.", asset.uri, alias_of(result.pipeline, table.name).name)
    # Airflow drops the events of an alias that is not among the outlets when the task ends.
    task.outlets = aliases
