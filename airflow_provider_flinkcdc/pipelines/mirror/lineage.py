"""A mirror's tables, and which column feeds which."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence

from airflow_provider_flinkcdc.engines.registry import engine_of, open_database, portable_columns, table_at
from airflow_provider_flinkcdc.engines.sql.patterns import members
from airflow_provider_flinkcdc.engines.sql.predicate import columns_in
from airflow_provider_flinkcdc.engines.typed_values import flink_type
from airflow_provider_flinkcdc.model.connections import Connections, DatabaseAddress
from airflow_provider_flinkcdc.model.datasets import Ancestor, Dataset, Lineage
from airflow_provider_flinkcdc.model.declaration import EVERY_TABLE
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.model.locations import Location
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.model.names import counterpart
from airflow_provider_flinkcdc.model.schema import Table

log = logging.getLogger(__name__)

Shards = Sequence[MirroredTable]


def mirror_lineage(mirror: Mirror, connections: Connections, names: Sequence[str] = ()) -> Lineage:
    """Of the named source tables, or of all. A target that shards share comes with all of them."""
    source, target = connections.database(mirror.source_conn_id), connections.database(mirror.target_conn_id)
    groups = [(table.name, table.origin_column and table.target) for table in mirror.tables]
    chosen = set(members(names, groups) if names and EVERY_TABLE not in names else mirror.table_names)
    written = {name: shards for name, shards in mirror.by_target.items() if any(t.name in chosen for t in shards)}
    types = dict(_target_types(target, written))
    return Lineage(
        inputs=tuple(
            Dataset(_source_at(source, table), _types(table.source)) for shards in written.values() for table in shards
        ),
        outputs=tuple(
            Dataset(
                table_at(target, name),
                types.get(name, {}),
                _ancestors(source, shards, types.get(name, {})),
                filtered_by=tuple(_filtering(source, shards)),
            )
            for name, shards in written.items()
        ),
    )


def _source_at(source: DatabaseAddress, table: MirroredTable) -> Location:
    return table_at(source, table.source.bare_name, table.source.home)


def _filtering(source: DatabaseAddress, shards: Shards) -> Iterator[Ancestor]:
    for table in shards:
        uses = columns_in(table.row_filter, table.engine) if table.row_filter else ()
        for name in filter(None, dict.fromkeys(counterpart(use.name, table.source.column_names) for use in uses)):
            yield Ancestor(_source_at(source, table), name)


def _types(table: Table) -> dict[str, str]:
    return {column.name: column.full_type for column in table.columns}


def _target_types(address: DatabaseAddress, written: Mapping[str, Shards]) -> Iterator[tuple[str, dict[str, str]]]:
    if not engine_of(address).database:
        for name, shards in written.items():
            yield name, {column: flink_type(value) for column, value in portable_columns(shards[0].as_written).items()}
        return
    # A table that its owner made has types and columns of its own.
    try:
        with open_database(address) as database:
            yield from ((name, _types(table)) for name in written if (table := database.describe(name)))
    except FlinkCdcError as error:
        log.warning("The lineage lacks the target's schemas: %s", error)


def _ancestors(source: DatabaseAddress, shards: Shards, present: Mapping[str, str]) -> dict[str, tuple[Ancestor, ...]]:
    found: dict[str, tuple[Ancestor, ...]] = {}
    for table in shards:
        for column in table.columns:
            written = table.target_name_of(column.name)
            name = counterpart(written, list(present)) or written
            ancestor = Ancestor(_source_at(source, table), column.name, table.disguise_of(column.name))
            found[name] = (*found.get(name, ()), ancestor)
    return found
