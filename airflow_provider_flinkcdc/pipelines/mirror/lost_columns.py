"""Which of the source's columns a check may pass over."""

from __future__ import annotations

from itertools import pairwise

from airflow_provider_flinkcdc.engines.sql.database import Database
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.state import PipelineState
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.pipelines.mirror.drift import ignored_columns


def excused_columns(
    mirror: Mirror, ledger: Ledger, state: PipelineState, source: Database
) -> dict[str, tuple[str, ...]]:
    """By table, the new columns that the stream leaves out without being told to.

    One that was there when a copied column vanished is not among them, since it may have taken that column's place.
    """
    excused = {}
    for table in mirror.tables:
        live = source.describe(table.name)
        if live and (ignored := ignored_columns(table, live, mirror.on_new_column)):
            ran = (ledger.revision(number).definition for number in state.earlier_revisions)
            versions = [
                each.table(table.name) for each in ran if isinstance(each, Mirror) and table.name in each.table_names
            ]
            successors = _possible_successors([*versions, table, table.but(source=live)])
            excused[table.name] = tuple(name for name in ignored if name not in successors)
    return excused


def _possible_successors(versions: list[MirroredTable]) -> set[str]:
    found: set[str] = set()
    for before, after in pairwise(versions):
        lost = {column.name for column in before.columns} | (found & {*before.ignored})
        renamed = {old for old, new in after.former_names if new}
        if not lost - renamed <= {*after.source.column_names}:
            found |= {*after.source.column_names}
    return found
