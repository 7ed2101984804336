import json
import sqlite3
from contextlib import closing

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections


def count(database, table="items"):
    return database.rows(f"SELECT COUNT(*) FROM {table}")[0][0]


def add_stale(target, rows, table="items"):
    """Rows that no source has."""
    target.run(
        f"INSERT INTO {table} (id, label, amount) VALUES " + ", ".join(f"({-n - 1}, 'stale', 0)" for n in range(rows))
    )


def edit_ledger(table, column, pipeline, change):
    """Makes a pipeline's JSON what the release of before these rules could have left. `change` alters it in place."""
    name = "name" if table == "pipelines" else "pipeline"
    with closing(sqlite3.connect(AirflowConnections().database("flinkcdc_ledger").host)) as ledger, ledger:
        rows = ledger.execute(f"SELECT rowid, {column} FROM flinkcdc_{table} WHERE {name} = ?", [pipeline]).fetchall()
        for rowid, text in rows:
            change(body := json.loads(text))
            ledger.execute(f"UPDATE flinkcdc_{table} SET {column} = ? WHERE rowid = ?", [json.dumps(body), rowid])
