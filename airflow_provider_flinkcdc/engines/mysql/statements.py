"""What MySQL's versions and MariaDB spell differently. 8.4 knows only the new names for replication."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.engines.sql.database import Database, remembered


def either(mysql: str, mariadb: str) -> str:
    """SQL that needs no look at the server: each of the two runs only the comment that is meant for it."""
    return f"/*!50700 {mysql}*/" + f"/*M! {mariadb}*/" * bool(mariadb)


SERVER = either("@@server_uuid", "CONCAT(MD5(CONCAT_WS(':', @@hostname, @@port, @@server_id)), '-mdb')")
"""MariaDB has no UUID. `MySqlSql` in `java/` has the same."""
GTID_MODE = either("@@gtid_mode", "'OFF'")


def all_digits(number: str) -> str:
    """As text, MySQL's FLOAT keeps six digits and a computed DOUBLE 22 characters. JSON keeps them all."""
    return f"CAST({number} * 1e0 AS {either('JSON', 'DOUBLE')})"


def is_mariadb(database: Database) -> bool:
    return "MariaDB" in _version(database)


@remembered
def _version(database: Database) -> str:
    return str(database.rows("SELECT @@version")[0][0])


def log_status(database: Database) -> str:
    return "SHOW BINARY LOG STATUS" if _is_at_least(database, 8, 2, 0) else "SHOW MASTER STATUS"


def replica_status(database: Database) -> str:
    return "SHOW REPLICA STATUS" if _is_at_least(database, 8, 0, 22) else "SHOW SLAVE STATUS"


def replicas(database: Database) -> str:
    return "SHOW REPLICAS" if _is_at_least(database, 8, 0, 22) else "SHOW SLAVE HOSTS"


def _is_at_least(database: Database, *version: int) -> bool:
    own = _version(database)
    return "MariaDB" not in own and tuple(map(int, re.findall(r"\d+", own)[:3])) >= version
