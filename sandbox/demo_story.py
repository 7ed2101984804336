"""What the demo shows: six DAG runs, each held to its expected outcome and to plain SELECTs."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console

from sandbox import shop
from sandbox.addresses import DatabaseAddress
from sandbox.airflow import Airflow
from sandbox.demo_runs import Run, run_dag
from sandbox.errors import SandboxError

_KINDS = ("missing", "extra", "different")
# As dags/pipelines/shop.yaml declares them: the source's table, the target's, and the columns that are copied.
_MIRRORED = (
    ("customers", "customers", "*"),
    ("orders", "orders", "*"),
    ("products", "dim_products", "id, name, price, stock"),
)
_PATIENCE = 180
_CLOSED = f"id <= {shop.CLOSED_ORDERS}"


@dataclass
class Story:
    airflow: Airflow
    mysql: DatabaseAddress
    shoppers: shop.Shoppers
    console: Console
    pipeline: str = "shop"
    source: str = "shop"
    target: str = "warehouse"
    runs: list[Run] = field(default_factory=list)

    def tell(self) -> None:
        """Raises `SandboxError` at the first outcome that is not the expected one."""
        self._chapter(1, "Deploy", "One Flink job copies three tables, then follows MySQL's binlog.")
        first = self._run("deploy", {}).results["deploy"]
        self._good(first["message"])
        self._confirm_equal()

        self._chapter(2, "Redeploy", "The job stops at a savepoint and a new one resumes from it, under writes.")
        second = self._run("deploy", {"restart": True}).results["deploy"]
        self._expect(second["job_id"] != first["job_id"] and second["savepoint"], "a new job, from a savepoint")
        self._good(second["message"])
        self._confirm_equal()

        self._chapter(3, "Change the shop", "A column is renamed and a table truncated, under writes. No DAG runs.")
        self._change_the_shop()
        self._confirm_equal()

        self._chapter(4, "Check", "A sample from both sides. Rows still on their way are not taken for damage.")
        self._show_check(self._run("check", {}))

        self._chapter(5, "Damage the warehouse", "Behind Flink's back, in old orders that the stream will not revisit.")
        damage = self._damage()

        self._chapter(6, "Check again", "Flink's job is still green. This run should fail.")
        found = self._show_check(self._run("check", {"full": True}, expected="failed"))
        self._expect(found == damage, f"the check to count what the SELECT did, {dict(damage)}")

        self._chapter(7, "Backfill", "The stream pauses, a batch job rewrites the range, and the stream resumes.")
        self._good(self._run("backfill", {"tables": ["orders"], "where": _CLOSED}).results["backfill"]["message"])

        self._chapter(8, "Check once more", "Every row, this time too.")
        self._show_check(self._run("check", {"full": True}))
        self._confirm_equal()

    def _run(self, verb: str, conf: dict[str, Any], expected: str = "success") -> Run:
        dag_id = f"flinkcdc_{self.pipeline}_{verb}"
        form = ", ".join(f"{key}={value!r}" for key, value in conf.items())
        self._say(f"Running {dag_id}{f' with {form}' if form else ''}")
        with self.console.status("queued") as status:
            run = run_dag(self.airflow, dag_id, conf, status.update)
        self.runs.append(run)
        self._expect(run.state == expected, f"the run to end as {expected}, not {run.state}. {run.failure}")
        self._good(f"The run {'succeeded' if expected == 'success' else 'failed, as it should'} ({run.seconds:.0f} s)")
        self._say(run.url, "dim")
        return run

    def _show_check(self, run: Run) -> Counter[str]:
        self._expect("check" in run.results, f"the check to reach a verdict. {run.failure}")
        found: Counter[str] = Counter()
        for table in run.results["check"]["tables"]:
            counts = +Counter({kind: table[kind] for kind in _KINDS})
            found += counts
            line = f"{table['table']:<10} {table['verdict']:<5} {table['compared']:>6,} rows compared"
            self._say(f"{line}: {_spelled(counts) or 'no difference found'}", "red" if counts else "")
        return found

    def _change_the_shop(self) -> None:
        for sql in (
            f"ALTER TABLE {self.source}.customers RENAME COLUMN city TO town",
            f"TRUNCATE TABLE {self.source}.products",
        ):
            self._say(sql)
            shop.query(self.mysql, sql)
        self._say(f"A new catalogue is loaded, with {shop.NEW_CATALOGUE} of the {shop.PRODUCTS} products.")
        shop.load_catalogue(self.mysql, self.source, shop.NEW_CATALOGUE)
        expected, deadline = (["id", "name", "town", "points"], shop.NEW_CATALOGUE), time.monotonic() + _PATIENCE
        while (found := self._columns_and_products()) != expected and time.monotonic() < deadline:
            time.sleep(0.3)
        self._expect(found == expected, f"the warehouse's columns and products to be {expected}, not {found}")
        self._good(f"In the warehouse, customers has `town` for `city`, and dim_products has {found[1]} rows")

    def _columns_and_products(self) -> tuple[list[str], int]:
        columns = [row[0] for row in shop.query(self.mysql, f"SHOW COLUMNS FROM {self.target}.customers")]
        return columns, shop.query(self.mysql, f"SELECT COUNT(*) FROM {self.target}.dim_products")[0][0]

    def _damage(self) -> Counter[str]:
        orders = f"{self.target}.orders"
        late_jobs = (f"({n}, 1, 1, 9.99, 'placed', '2025-03-01')" for n in shop.CANCELLED_ORDERS)
        for sql in (
            f"DELETE FROM {orders} WHERE id BETWEEN 101 AND 140",
            f"UPDATE {orders} SET total = total + 1 WHERE id BETWEEN 301 AND 325",
            f"INSERT INTO {orders} VALUES {', '.join(late_jobs)}",
        ):
            self._say(sql if len(sql) < 80 else f"{sql[:76]} ...")
            shop.query(self.mysql, sql)
        damage, _ = self._differences("orders", "orders", "*", _CLOSED)
        self._expect(damage == {"missing": 40, "different": 25, "extra": 5}, "all the damage to show")
        self._good(f"A plain SELECT on both sides shows it: {_spelled(damage)}")
        return damage

    def _confirm_equal(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        with self.shoppers.at_the_till:
            while True:
                compared = [self._differences(*table) for table in _MIRRORED]
                differences = sum((counts for counts, _ in compared), Counter[str]())
                if not differences or time.monotonic() > deadline:
                    break
                time.sleep(0.3)
        self._expect(not differences, f"equal tables, and a plain SELECT shows {_spelled(differences)}")
        self._expect(not self.shoppers.failure, f"the shop to keep writing, and it met {self.shoppers.failure}")
        total = sum(rows for _, rows in compared)
        self._good(f"A plain SELECT on both sides: all {total:,} rows equal, after {self.shoppers.writes:,} writes")

    def _differences(self, source: str, target: str, columns: str, where: str = "TRUE") -> tuple[Counter[str], int]:
        """How many rows differ in each way, and how many the source has."""
        ours, theirs = (
            {row[0]: row for row in shop.query(self.mysql, f"SELECT {columns} FROM {table} WHERE {where}")}
            for table in (f"{self.source}.{source}", f"{self.target}.{target}")
        )
        return Counter(
            "extra" if key not in ours else "missing" if key not in theirs else "different"
            for key in ours.keys() | theirs.keys()
            if ours.get(key) != theirs.get(key)
        ), len(ours)

    def _chapter(self, number: int, title: str, about: str) -> None:
        self.console.print(f"\n{number}/8  {title}", style="bold cyan")
        self._say(about, "italic")

    def _good(self, line: str) -> None:
        self.console.print(f"  ok {line}", style="green")

    def _say(self, line: str, style: str = "") -> None:
        self.console.print(f"     {line}", style=style)

    def _expect(self, holds: object, what: str) -> None:
        if not holds:
            raise SandboxError(f"THE DEMO WENT WRONG. It expected {what}\nAirflow's logs are in {self.airflow.log_dir}")


def _spelled(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in _KINDS if counts[kind])
