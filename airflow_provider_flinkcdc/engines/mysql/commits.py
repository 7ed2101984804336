"""Commits that are in the log, and wait for a replica before a query shows them. See `CommitBarrier` in the job."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_flinkcdc.engines.mysql.statements import is_mariadb, log_status
from airflow_provider_flinkcdc.engines.sql.database import Database


def unseen_commits(server: Database) -> Iterator[None]:
    waits = _status(server, "Rpl_semi_sync%status")
    if "ON" not in (waits.get("Rpl_semi_sync_source_status"), waits.get("Rpl_semi_sync_master_status")):
        return
    file, offset = server.rows(log_status(server))[0][:2]
    if is_mariadb(server):
        while _shown_by_mariadb(server) < (len(file), file, offset):
            yield
        return
    # They commit in the log's order, so those that are on the way are its last.
    logged_since = 0
    while _on_the_way(server) > logged_since:
        yield
        for _, _, kind, _, end, _ in server.rows("SHOW BINLOG EVENTS IN %s FROM %s LIMIT 500", [file, offset]):
            if kind == "Rotate":
                return
            logged_since, offset = logged_since + ("Gtid" in kind), end


def _on_the_way(server: Database) -> int:
    ((owned,),) = server.rows("SELECT @@global.gtid_owned")
    return int(owned.count("#")) + sum(map(int, _status(server, "Ongoing_anonymous_transaction_count").values()))


def _shown_by_mariadb(server: Database) -> tuple[int, str, int]:
    file, offset = _status(server, "Binlog_snapshot%").values()
    return len(file), file, int(offset)


def _status(server: Database, names: str) -> dict[str, str]:
    return dict(server.rows("SHOW STATUS LIKE %s", [names]))
