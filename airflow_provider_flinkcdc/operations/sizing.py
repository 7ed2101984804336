"""How many slots a mirror takes when its declaration does not say."""

from __future__ import annotations

from itertools import accumulate

from airflow_provider_flinkcdc.databases.engines import SQL_ENGINES
from airflow_provider_flinkcdc.model.mirror import Mirror
from airflow_provider_flinkcdc.operations.servers import Servers

LARGE_ROWS = 500_000
_FREE_SLOTS = 3
_LEEWAY = 5


def chosen_parallelism(servers: Servers, mirror: Mirror, deployed: Mirror | None) -> int:
    """Two for a large first copy: the connector reads a chunk and then writes it, so one slot leaves each side idle.

    The choice is made once. It is kept unless the tables shrink a lot, since estimates of their size waver.
    """
    source = servers.source(mirror.source_conn_id)
    is_measured = source.address.engine == "mysql" and mirror.target_engine in SQL_ENGINES
    if not is_measured or mirror.snapshot_rows_per_second or (deployed and deployed.parallelism != 2):
        return 1
    if deployed is None and servers.cluster(mirror.flink_conn_id).overview().slots_free < _FREE_SLOTS:
        return 1
    enough = LARGE_ROWS / _LEEWAY if deployed else LARGE_ROWS
    totals = accumulate(source.estimate_rows(name) or 0 for name in mirror.table_names)
    return 2 if any(rows >= enough for rows in totals) else 1
