"""A real Airflow: API server, scheduler, DAG processor and triggerer."""

import os
import secrets
import sqlite3
import sys
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from sandbox.airflow_client import AirflowClient
from sandbox.cache import cached
from sandbox.ports import HOST, free_port
from sandbox.process import Command, run
from sandbox.server import Server, Service, probe, start_together

_SETTINGS = {
    # A task's exit can go unseen for this long. If it has resumed from a deferral by then, the scheduler fails it.
    "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    # The first call of a task makes the API server build its execution API, which takes a busy machine a minute.
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "180",
    "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
    "AIRFLOW__CORE__PARALLELISM": "3",
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__CORE__TEST_CONNECTION": "Enabled",
    "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
    # On a small machine, imports are slow while everything else starts.
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "150",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "5",
    "AIRFLOW__API__WORKERS": "1",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
}


class _Component(Server):
    """An `airflow` subcommand. It is ready when the API server's health report says that `health_key` is."""

    def __init__(
        self, args: Sequence[str], health_key: str, url: str, env: Mapping[str, str], log_dir: Path, *ports: int
    ) -> None:
        super().__init__(f"Airflow's {args[0]}", log_dir / f"{args[0]}.log", *ports)
        self._command = _airflow(args, env)
        self._health_key = health_key
        self._url = url

    def prepare(self) -> Command:
        return self._command

    def is_ready(self) -> bool:
        health = probe(f"{self._url}/api/v2/monitor/health")
        return bool(health.get(self._health_key, {}).get("status") == "healthy")


class Airflow(Service):
    """Airflow from this Python environment, with `directory` as its home and no login.

    :param env: more environment variables, such as ``AIRFLOW_CONN_*``. They override the sandbox's settings.
    :param port: the port of the UI and the REST API; a free one by default.
    :param url_path: such as ``/airflow``, for an Airflow that is not at the root of its host.
    """

    def __init__(
        self,
        directory: Path,
        dags_folder: Path,
        *,
        env: Mapping[str, str] | None = None,
        port: int | None = None,
        url_path: str = "",
    ) -> None:
        home = directory.absolute()
        port = port or free_port()
        self.url = f"http://{HOST}:{port}{url_path}"
        self.log_dir = home / "logs"
        self._database = home / "airflow.db"
        self.client = AirflowClient(self.url)
        # With this environment, the `airflow` command works on the same installation.
        self.env = {
            **_environment_without_airflow(),
            **_SETTINGS,
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            "no_proxy": ",".join(filter(None, [HOST, os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags_folder.absolute()),
            "AIRFLOW__CORE__FERNET_KEY": urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            # Four processes write to the one file, so each has to wait its turn.
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{self._database}?timeout=60",
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
            **(env or {}),
        }
        shared = self.url, self.env, self.log_dir
        self.api_server = _Component(["api-server", f"--host={HOST}", f"--port={port}"], "metadatabase", *shared, port)
        # The log servers would listen on every interface.
        self.scheduler = _Component(["scheduler", "--skip-serve-logs"], "scheduler", *shared)
        self.triggerer = _Component(["triggerer", "--skip-serve-logs"], "triggerer", *shared)
        self.dag_processor = _Component(["dag-processor"], "dag_processor", *shared)
        self._components = self.api_server, self.scheduler, self.triggerer, self.dag_processor

    def start(self) -> None:
        self._prepare()
        start_together(self.api_server, self.triggerer, self.dag_processor)
        try:
            # Last, since a scheduled task fails if it starts before the API server answers.
            self.scheduler.start()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        # The API server goes last, since running tasks report to it.
        for component in reversed(self._components):
            component.stop()

    def kill(self) -> None:
        for component in self._components:
            component.kill()

    def start_ui(self) -> None:
        """Only the API server, with the DAGs parsed once. Nothing is scheduled."""
        self._prepare()
        self.api_server.launch()
        try:
            run(_airflow(["dags", "reserialize"], self.env), self.log_dir / "reserialize.log", timeout=300)
            self.api_server.wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def _prepare(self) -> None:
        self.log_dir.mkdir(parents=True, exist_ok=True)
        if not self._database.exists():
            create_tables(self._database)


def create_tables(database: Path) -> None:
    """Make a SQLite file an empty metadata database. The migration is slow, so it runs once for each release."""

    def migrate(home: Path) -> None:
        env = {**_environment_without_airflow(), **_SETTINGS, "AIRFLOW_HOME": str(home)}
        run(_airflow(["db", "migrate"], env), home / "install.log")

    empty = cached(f"airflow-database-{version('apache-airflow-core')}", migrate) / "airflow.db"
    with closing(sqlite3.connect(empty)) as original, closing(sqlite3.connect(database)) as copy:
        original.backup(copy)


def _environment_without_airflow() -> dict[str, str]:
    # The user's own Airflow settings could point at a real metadata database.
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}


def _airflow(args: Sequence[str], env: Mapping[str, str]) -> Command:
    # -P keeps the working directory, which is the log folder, off the import path.
    return Command([sys.executable, "-P", "-m", "airflow", *args], env=env)
