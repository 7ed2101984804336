"""Whether the deployed stream writes the tables that a check is about to compare."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_provider_flinkcdc.engines.sql.hashing import current_key
from airflow_provider_flinkcdc.engines.sql.resolve import key_of
from airflow_provider_flinkcdc.model.declaration import MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.mirror import Mirror, MirroredTable
from airflow_provider_flinkcdc.pipelines.servers import Servers


def require_following(
    servers: Servers, mirror: Mirror, pipeline: MirrorPipeline, tables: Sequence[MirrorTable]
) -> None:
    source = servers.source(pipeline.source_conn_id)
    if (
        not source.carries_on(mirror.source_identity)
        or servers.target_of(pipeline).identity() != mirror.target_identity
    ):
        raise NotCaughtUp("The stream was deployed between other databases than these. Run `flinkcdc plan`.")
    deployed = mirror.by_name
    if waiting := [table.name for table in tables if not _follows(deployed.get(table.name), table)]:
        raise NotCaughtUp(f"The stream does not follow {', '.join(waiting)} as declared. Run `flinkcdc plan`.")
    key_id = pipeline.hash_key_conn_id
    if any(table.hash_columns for table in tables):
        declared = key_id and current_key(key_id, source.passwords).fingerprint
        if declared != (mirror.hash_key and mirror.hash_key.fingerprint):
            raise NotCaughtUp("The stream does not hash with the key that is declared. Run `flinkcdc plan`.")


def _follows(table: MirroredTable | None, declared: MirrorTable) -> bool:
    if table is None:
        return False
    treated = (dict(table.renamed), set(table.hashed), dict(table.masked))
    if treated != (declared.rename_columns, set(declared.hash_columns), declared.mask_columns):
        return False
    row_filter = declared.row_filter and declared.row_filter.strip()
    if (table.row_filter, table.soft_delete, table.synced_at) != (row_filter, declared.soft_delete, declared.synced_at):
        return False
    return (table.target, table.key) == (declared.target_name, key_of(declared, table.source))
