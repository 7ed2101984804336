"""Backfills a table beside a running stream, reports the peak memory of the process that drove it, and verifies."""

import argparse
import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pymysql

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.requests import Deploy
from airflow_provider_flinkcdc.operations.control import Control
from benchmarks.compare import execute, measure
from sandbox.addresses import ClusterAddress, DatabaseAddress
from sandbox.flink import Flink
from sandbox.lifetime import run_directory
from sandbox.mysql import MySQL

ROWS_AN_INSERT = 250_000
ROWS_A_STALE_ROW = 1000
PIPELINE = MirrorPipeline(
    name="bench", flink_conn_id="flink", source_conn_id="source", target_conn_id="target", tables=["orders"]
)


def connect(directory: Path, server: DatabaseAddress, cluster: ClusterAddress) -> None:
    os.environ.update(
        AIRFLOW_HOME=str(directory / "airflow"),
        AIRFLOW_CONN_FLINKCDC_LEDGER=json.dumps({"conn_type": "sqlite", "host": str(directory / "ledger.db")}),
        AIRFLOW_CONN_FLINK=cluster.airflow_json,
        AIRFLOW_CONN_SOURCE=server.airflow_json_for("source"),
        AIRFLOW_CONN_TARGET=server.airflow_json_for("target"),
    )


def fill(server: DatabaseAddress, rows: int) -> None:
    """Past the log, so that only the backfill can bring the source's rows and remove the target's."""

    def numbers(first: int, last: int) -> str:
        start = f"SELECT CAST({first} AS SIGNED)"
        return f"WITH RECURSIVE s (n) AS ({start} UNION ALL SELECT n + 1 FROM s WHERE n < {last})"

    execute(
        server,
        f"SET sql_log_bin = 0, cte_max_recursion_depth = {max(rows, ROWS_AN_INSERT)}",
        *(
            f"INSERT INTO source.orders {numbers(first, min(rows, first + ROWS_AN_INSERT - 1))}"
            " SELECT 2 * n, n * 37 % 60000, IF(n % 6, CONCAT('o', n), NULL) FROM s"
            for first in range(1, rows + 1, ROWS_AN_INSERT)
        ),
        f"INSERT INTO target.orders {numbers(1, rows // ROWS_A_STALE_ROW)}"
        f" SELECT 2 * n * {ROWS_A_STALE_ROW} - 1, 0, 'stale' FROM s",
        "ANALYZE TABLE source.orders",
    )


def verify(server: DatabaseAddress, rows: int) -> None:
    login = pymysql.connect(host=server.host, port=server.port, user=server.user, password=server.password)
    with closing(login) as connection, connection.cursor() as cursor:
        cursor.execute(
            "SELECT COUNT(*), SUM(s.id IS NOT NULL AND s.amount <=> t.amount AND s.label <=> t.label)"
            " FROM target.orders t LEFT JOIN source.orders s USING (id)"
        )
        ((held, equal),) = cursor.fetchall()
    if (held, equal) != (rows, rows):
        sys.exit(f"The target has {held:,} rows, of which {equal or 0:,} equal the source's. It should have {rows:,}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backfill", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="at least 10,000")
    rows = parser.parse_args().rows
    if rows < 10_000:
        parser.error("--rows must be at least 10,000")

    # The target's writes stay out of the stream's log, as they would on a server of its own.
    settings = {"binlog-do-db": "source"}
    with (
        run_directory() as directory,
        MySQL(directory / "mysql", settings=settings) as mysql,
        Flink(directory / "flink") as flink,
    ):
        server = mysql.address
        connect(directory, server, flink.address)
        table = "CREATE TABLE source.orders (id BIGINT PRIMARY KEY, amount INT NOT NULL, label VARCHAR(20))"
        execute(server, "CREATE DATABASE source", "CREATE DATABASE target", table)
        with Control(PIPELINE.name, AirflowConnections(), "the benchmark") as control:
            control.run(Deploy(pipeline=PIPELINE), timeout=1800)
            control.wait(timeout=1800)
        fill(server, rows)
        print(f"Backfilling {rows:,} rows.", flush=True)
        run = measure([sys.executable, "-m", "benchmarks.one_backfill", PIPELINE.name])
        print((run.output or "").strip().rpartition("\n")[2], flush=True)
        verify(server, rows)
        print(f"All {rows:,} rows are equal, and the target has no others.")
        print(f"Peak memory: {run.megabytes:.0f} MB. Time: {run.seconds:.0f} s. Load: {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
