"""The statements about replication, which MySQL has renamed. 8.4 knows only the new names."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.engines.sql.database import Database


def log_status(database: Database) -> str:
    return "SHOW BINARY LOG STATUS" if _is_at_least(database, 8, 2, 0) else "SHOW MASTER STATUS"


def replica_status(database: Database) -> str:
    return "SHOW REPLICA STATUS" if _is_at_least(database, 8, 0, 22) else "SHOW SLAVE STATUS"


def replicas(database: Database) -> str:
    return "SHOW REPLICAS" if _is_at_least(database, 8, 0, 22) else "SHOW SLAVE HOSTS"


def _is_at_least(database: Database, *version: int) -> bool:
    ((own,),) = database.rows("SELECT @@version")
    return "MariaDB" not in own and tuple(map(int, re.findall(r"\d+", own)[:3])) >= version
