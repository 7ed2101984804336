"""Times a full check against reladiff on two MySQL tables, and a sampled check at two sizes."""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import pymysql

from sandbox.addresses import DatabaseAddress
from sandbox.cache import cached
from sandbox.lifetime import run_directory
from sandbox.mysql import MySQL

RELADIFF = "0.6.0"
CASES = ("equal", "some", "all")
ROWS_AN_INSERT = 250_000
COLUMNS = {
    "customer_id INT NOT NULL": "n * 104729 % 250000",
    "sku VARCHAR(32) NOT NULL": "CONCAT('ITEM-', n * 37 % 60000)",
    "warehouse CHAR(6)": "CONCAT('DC', 1000 + n % 25)",
    "quantity INT": "1 + n % 12",
    "price DECIMAL(12,2)": "n * 17 % 90000 / 100",
    "status VARCHAR(12)": "ELT(1 + n % 3, 'open', 'dispatched', 'refunded')",
    "note VARCHAR(200)": "IF(n % 6 = 0, NULL, MD5(-n))",
    "gift TINYINT(1)": "n % 9 = 0",
    "due_on DATE": "DATE '2025-01-01' + INTERVAL n % 600 DAY",
    "created_at DATETIME(6)": "TIMESTAMP '2025-01-01 00:00:00' + INTERVAL n * 999983 MICROSECOND",
    "updated_at DATETIME(3)": "TIMESTAMP '2025-03-01 00:00:00' + INTERVAL n SECOND",
}
KEYS = {"integer": ("BIGINT", "n"), "text": ("VARCHAR(20)", "CONCAT('o', LPAD(n, 10, '0'))")}


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str | None
    """None if the process was stopped for taking too long."""


def measure(command: list[str], stdin: str = "", limit: float = 86_400) -> Run:
    with TemporaryFile("w+") as given, TemporaryFile("w+") as printed, TemporaryFile("w+") as logged:
        given.write(stdin)
        given.seek(0)
        started = time.monotonic()
        process = subprocess.Popen(command, stdin=given, stdout=printed, stderr=logged)
        timer = threading.Timer(limit, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode and seconds < limit:
            logged.seek(0)
            sys.exit(f"{command[0]} failed with status {process.returncode}:\n{logged.read()}")
        printed.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, None if process.returncode else printed.read())


def execute(server: DatabaseAddress, *statements: str) -> None:
    login = pymysql.connect(host=server.host, port=server.port, user=server.user, password=server.password)
    with closing(login) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
            connection.commit()


def build(server: DatabaseAddress, table: str, rows: int, key: str) -> None:
    key_type, key_value = KEYS[key]
    execute(
        server,
        f"CREATE TABLE source.{table} (id {key_type} PRIMARY KEY, {', '.join(COLUMNS)})",
        f"CREATE TABLE target.{table} LIKE source.{table}",
        f"SET cte_max_recursion_depth = {ROWS_AN_INSERT}",
        *(
            f"INSERT INTO source.{table} WITH RECURSIVE s (n) AS (SELECT CAST({first} AS SIGNED) UNION ALL"
            f" SELECT n + 1 FROM s WHERE n < {min(rows, first + ROWS_AN_INSERT - 1)})"
            f" SELECT {key_value}, {', '.join(COLUMNS.values())} FROM s"
            for first in range(1, rows + 1, ROWS_AN_INSERT)
        ),
        f"INSERT INTO target.{table} SELECT * FROM source.{table}",
        f"ANALYZE TABLE source.{table}, target.{table}",
    )


def ours(server: DatabaseAddress, table: str, *, full: bool) -> tuple[Run, dict[str, float]]:
    login = {"host": server.host, "port": server.port, "user": server.user, "password": server.password}
    run = measure(
        [sys.executable, "-m", "benchmarks.one_check"], json.dumps({"login": login, "table": table, "full": full})
    )
    return run, json.loads(run.output or "{}")


def install_reladiff(folder: Path) -> None:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", f"--python={sys.executable}", str(folder / "venv")], check=True)
    subprocess.run([*uv, "pip", "install", f"--python={folder / 'venv'}", f"reladiff[mysql]=={RELADIFF}"], check=True)


def reladiff(server: DatabaseAddress, limit: float) -> Run:
    program = cached(f"reladiff-{RELADIFF}", install_reladiff) / "venv/bin/reladiff"
    url = f"mysql://{server.user}:{server.password}@{server.host}:{server.port}"
    # `hashdiff` is its way between servers; within one it would join the tables.
    options = ["-k", "id", "-c", "%", "--threads", "2", "--algorithm", "hashdiff", "--stats", "--json"]
    return measure([str(program), f"{url}/source", "orders", f"{url}/target", "orders", *options], limit=limit)


def damage(server: DatabaseAddress, case: str, rows: int, key: str) -> int:
    """Returns how many rows now differ."""
    if case == "all":
        execute(server, "UPDATE target.orders SET quantity = quantity + 1")
        return rows
    numbers = range(rows // 200, rows, rows // 100)[:100] if case == "some" else ()
    keys = [str(n) if key == "integer" else f"'o{n:010}'" for n in numbers]
    execute(server, *(f"UPDATE target.orders SET quantity = quantity + 1 WHERE id = {each}" for each in keys))
    return len(keys)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="at least 10,000")
    parser.add_argument("--key", choices=KEYS, default="integer")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="how many rows differ: 0, 100, all")
    parser.add_argument("--peer-limit", type=float, default=600, help="seconds to give reladiff; 0 leaves it out")
    options = parser.parse_args()
    if options.rows < 10_000:
        parser.error("--rows must be at least 10,000")

    with run_directory() as directory, MySQL(directory / "mysql") as mysql:
        server = mysql.address
        execute(server, "CREATE DATABASE source", "CREATE DATABASE target")
        sizes = {"few": options.rows // 20, "orders": options.rows}
        for table, rows in sizes.items():
            build(server, table, rows, options.key)
        for table, rows in sizes.items():
            print(f"A sample of {rows:,} rows: {ours(server, table, full=False)[1]['seconds']:.2f} s", flush=True)

        print("\n| rows that differ | ours, s | ours, MB | reladiff, s | reladiff, MB | time ratio | load |")
        print("|---|---|---|---|---|---|---|")
        for case in (case for case in CASES if case in options.cases):
            expected = damage(server, case, options.rows, options.key)
            run, found = ours(server, "orders", full=True)
            if found["differences"] != expected:
                sys.exit(f"The check found {found['differences']:,} differences, not {expected:,}.")
            cells = ["", "", ""]
            if options.peer_limit:
                peer = reladiff(server, options.peer_limit)
                if peer.output and not re.search(rf'"total":\s+{expected}\b', peer.output):
                    sys.exit(f"reladiff did not find {expected:,} differences: {peer.output}")
                over, under = ("", "") if peer.output else ("over ", "under ")
                ratio = run.seconds / peer.seconds
                cells = [f"{over}{peer.seconds:.1f}", f"{over}{peer.megabytes:.0f}", f"{under}{ratio:.2f}"]
            row = [f"{expected:,}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}", *cells, f"{os.getloadavg()[0]:.1f}"]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
