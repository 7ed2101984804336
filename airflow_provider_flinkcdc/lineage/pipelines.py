"""The lineage of whatever is deployed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from airflow_provider_flinkcdc.lineage.datasets import Lineage
from airflow_provider_flinkcdc.lineage.mirrors import mirror_lineage
from airflow_provider_flinkcdc.lineage.scripts import backfill_lineage, program_lineage
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.model.program import Definition


def lineage_of(
    deployed: Definition,
    connections: Connections,
    tables: Sequence[str] = (),
    backfill: Mapping[str, object] | None = None,
) -> Lineage:
    """Of its stream; or of a backfill, given that one's variables."""
    if isinstance(deployed, Mirror):
        return mirror_lineage(deployed, connections, tables)
    if backfill is None:
        return program_lineage(deployed, connections)
    return backfill_lineage(deployed, connections, backfill)
