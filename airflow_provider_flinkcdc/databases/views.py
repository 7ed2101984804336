"""Lists what can be read like a table, and is none."""

from __future__ import annotations

from airflow_provider_flinkcdc.databases.base import Database

_QUERIES = {
    "mysql": "SHOW FULL TABLES WHERE Table_type = 'VIEW'",
    "postgres": "SELECT relname FROM pg_class WHERE relkind IN ('v', 'm', 'f') AND pg_table_is_visible(oid)"
    " AND relnamespace <> 'pg_catalog'::regnamespace",
}


def view_names(database: Database) -> list[str]:
    """With PostgreSQL's materialized views and foreign tables. Other engines' views are not looked for."""
    query = _QUERIES.get(database.address.engine)
    return sorted(name for name, *_ in database.rows(query)) if query else []
