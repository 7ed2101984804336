"""The servers that may be killed, and the one pipeline that runs on them."""

import json
import shutil
import uuid
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

import psutil
import yaml

from sandbox.addresses import DatabaseAddress
from sandbox.airflow import Airflow
from sandbox.flink import Flink
from sandbox.mysql import SMALL, MySQL
from sandbox.server import local_session, start_together
from tests.chaos import data
from tests.chaos.postgres_source import PostgresSource
from tests.chaos.rounds import Shape
from tests.support.stack import ScratchDatabase, scratch_database
from tests.support.waiting import wait_until

# Each timeout is cut short, since a round mostly waits for a death to be noticed.
_FLINK = {
    "heartbeat.interval": "1 s",
    "heartbeat.timeout": "10 s",
    "cluster.registration.max-timeout": "1 s",
    "cluster.registration.refused-registration-delay": "500 ms",
}
_AIRFLOW = {
    "AIRFLOW__CORE__PARALLELISM": "1",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
    "AIRFLOW__TRIGGERER__JOB_HEARTBEAT_SEC": "2",
    "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "6",
}
_COPIED_ROWS_PER_SECOND = 1500
"""So that a first copy lasts long enough to be hit."""
_ENDED = ("FINISHED", "CANCELED", "FAILED")


class Arena(AbstractContextManager):
    """Its cluster has no SQL Gateway.

    :param lasting: The server for the ledger and a MySQL source. It is never killed.
    """

    def __init__(self, directory: Path, lasting: DatabaseAddress) -> None:
        self.directory = directory
        self.name = f"chaos_{uuid.uuid4().hex[:8]}"
        self.declaration = directory / "dags" / "pipeline.yaml"
        self.shape: Shape | None = None
        """What is deployed and known to be right. None before the first round, and after a failed one."""
        self._lasting = lasting
        self._flink = Flink(directory / "flink", slots=8, few_rows=True, systems=["postgres"], config=_FLINK)
        self._airflow: Airflow | None = None
        self.postgres = PostgresSource(directory / "postgres")
        self._running = ExitStack()
        self.servers = {
            "jobmanager": self._flink.job_manager,
            "taskmanager": self._flink.task_manager,
            "target": MySQL(directory / "target", settings=SMALL),
        }

    def __enter__(self) -> "Arena":
        shutil.copytree(Path(__file__).with_name("dags"), self.declaration.parent)
        with ExitStack() as running:
            self._mysql, self.ledger = (running.enter_context(scratch_database(self._lasting)) for _ in range(2))
            self.source = self._mysql
            self.target = ScratchDatabase(**vars(self.servers["target"].address), name="warehouse")
            for end in (self._flink.kill, self.servers["target"].kill, self.postgres.kill, self.end_airflow):
                running.callback(end)
            start_together(*self.servers.values())
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def choose_source(self, engine: str) -> None:
        if engine != self.source.engine:
            self.end_airflow()
            self.shape = None
        self.source = self.postgres.database if engine == "postgres" else self._mysql

    @property
    def connections(self) -> dict[str, str]:
        return {
            "AIRFLOW_CONN_FLINK": json.dumps(json.loads(self._flink.address.airflow_json) | {"extra": {}}),
            "AIRFLOW_CONN_SOURCE": self.source.airflow_json,
            "AIRFLOW_CONN_TARGET": self.target.airflow_json,
            "AIRFLOW_CONN_FLINKCDC_LEDGER": self.ledger.airflow_json,
        }

    def airflow(self) -> Airflow:
        """Started on first use."""
        if self._airflow is None:
            home = self.directory / f"airflow-{uuid.uuid4().hex[:8]}"
            self._airflow = Airflow(home, self.declaration.parent, env=_AIRFLOW | self.connections)
            self._airflow.start()
            self._airflow.client.wait_for_dag("repair")
            # A task parses its DAG's file for itself, and the DAGs' outline never changes.
            self._airflow.dag_processor.stop()
        return self._airflow

    def end_airflow(self) -> None:
        if self._airflow:
            # A task leads its own process group, and would outlive the scheduler's.
            kill_tasks(self._airflow)
            self._airflow.kill()
        self._airflow = None

    def wipe(self) -> None:
        """No job, fresh source tables, and an empty target and ledger."""
        self.shape = None
        start_together(*self.servers.values())
        for job in self.live_jobs():
            self.ask_flink(f"/jobs/{job['jid']}?mode=cancel", "PATCH")
        wait_until(lambda: not self.live_jobs(), timeout=120, what="the old jobs to end")
        if self.source.engine == "postgres":
            self.postgres.start()
            self.postgres.wipe()
        for database in (self._mysql, self.target, self.ledger):
            admin = ScratchDatabase(**vars(database) | {"name": "mysql"})
            admin.run(f"DROP DATABASE IF EXISTS {database.name}; CREATE DATABASE {database.name}")
        data.create_tables(self.source)

    def declare(self, shape: Shape, **settings: object) -> None:
        excluded = {} if shape.with_note else {"orders": ["note"]}
        declaration = {
            "name": self.name,
            **{f"{role}_conn_id": role for role in ("flink", "source", "target")},
            "parallelism": shape.parallelism,
            "checkpoint_interval": shape.checkpoint_interval,
            "snapshot_rows_per_second": _COPIED_ROWS_PER_SECOND,
            "tables": [{"name": table, "exclude_columns": excluded.get(table, [])} for table in data.mirrored(shape)],
        }
        self.declaration.write_text(yaml.safe_dump(declaration | settings))

    def ask_flink(self, path: str, method: str = "GET") -> dict:
        with local_session() as session:
            response = session.request(method, self._flink.address.rest_url + path, timeout=30)
        response.raise_for_status()
        return response.json()

    def live_jobs(self) -> list[dict]:
        """Of any name, since the cluster runs nothing else."""
        return [job for job in self.ask_flink("/jobs/overview")["jobs"] if job["state"] not in _ENDED]

    def save_ledger(self, file: Path) -> None:
        tables = {table: self.ledger.rows(f"SELECT * FROM {table}") for (table,) in self.ledger.rows("SHOW TABLES")}
        file.write_text(json.dumps(tables, indent=1, default=str))


def kill_tasks(airflow: Airflow) -> bool:
    """Whether there was one. Tasks are the children of the scheduler's workers."""
    killed = False
    with suppress(psutil.NoSuchProcess):
        for worker in psutil.Process(pid).children() if (pid := airflow.scheduler.pid) else []:
            for task in worker.children():
                task.kill()
                killed = True
    return killed
