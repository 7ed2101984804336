"""How fast a mirror's snapshot reads.

The connector has no throttle, but it connects anew for each chunk. So chunks are cut to a second's worth of rows, and
each new connection sleeps for that second. The log's reader sleeps too, but only as it starts.
"""

from __future__ import annotations

from airflow_provider_flinkcdc.model.mirror import Mirror

CHUNK_ROWS = 50_000


def chunk_rows(mirror: Mirror) -> int:
    if not mirror.snapshot_rows_per_second:
        return CHUNK_ROWS
    # The count for a chunk includes the row that ends it, so with a size of one the cutting would never get on.
    return min(max(mirror.snapshot_rows_per_second // mirror.parallelism, 2), CHUNK_ROWS)


def source_options(mirror: Mirror) -> dict[str, str]:
    options = {"scan.incremental.snapshot.chunk.size": str(chunk_rows(mirror))}
    if rate := mirror.snapshot_rows_per_second:
        options |= {
            "debezium.database.initial.statements": f"DO SLEEP({chunk_rows(mirror) * mirror.parallelism / rate:.3f})",
            # Only a key with few gaps may be cut by arithmetic: otherwise one chunk could hold most of the rows.
            "chunk-key.even-distribution.factor.lower-bound": "0.8",
            "chunk-key.even-distribution.factor.upper-bound": "1.25",
        }
    return options
