"""A small pipeline on real databases, and `dag.test()` to run tasks on it."""

import json
import os
import signal
import uuid
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import pytest
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
from airflow.listeners import hookimpl
from airflow.models.xcom import XComModel
from airflow.sdk import DAG
from airflow.sdk.listener import get_listener_manager
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_provider_flinkcdc import MirrorPipeline
from airflow_provider_flinkcdc.control import Control
from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.requests import Deploy
from sandbox.airflow import create_tables
from tests.support.stack import ScratchDatabase, scratch_database


@dataclass
class Store:
    pipeline: MirrorPipeline
    source: ScratchDatabase
    target: ScratchDatabase
    rest_url: str

    def control(self, caller="the test"):
        return Control(self.pipeline.name, AirflowConnections(), caller)

    def operations(self):
        with self.control() as control:
            return control.history().operations

    def live_jobs(self):
        # Not through a hook: under `dag.test()`, a thread that looks up a connection breaks the running task.
        with closing(RestClient(ClusterAddress(conn_id="flink", rest_url=self.rest_url))) as flink:
            return [job.id for job in flink.jobs() if job.name.startswith(self.pipeline.name) and job.is_alive]

    def unequal_ids(self, table="orders"):
        source, target = (set(side.rows(f"SELECT * FROM {table}")) for side in (self.source, self.target))
        return {row[0] for row in source ^ target}


@pytest.fixture(scope="module")
def store_servers(mysql_server, cluster, tmp_path_factory):
    """Shared by a module's tests, since a first deploy is slow."""
    with ExitStack() as stack:
        source, target = (stack.enter_context(scratch_database(mysql_server)) for _ in range(2))
        source.run(
            "CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(50)); CREATE TABLE items LIKE orders;"
            "INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 50)"
            " SELECT i, CONCAT('cell-', i) FROM n; INSERT INTO items SELECT * FROM orders"
        )
        ledger = {"conn_type": "sqlite", "host": str(tmp_path_factory.mktemp("ledger") / "ledger.db")}
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("AIRFLOW_CONN_FLINK", cluster.airflow_json)
        environment.setenv("AIRFLOW_CONN_SOURCE", source.airflow_json)
        environment.setenv("AIRFLOW_CONN_TARGET", target.airflow_json)
        environment.setenv("AIRFLOW_CONN_FLINKCDC_LEDGER", json.dumps(ledger))
        connections = {"flink_conn_id": "flink", "source_conn_id": "source", "target_conn_id": "target"}
        pipeline = MirrorPipeline(
            name=f"store_{uuid.uuid4().hex[:8]}", tables=["orders", "items"], on_new_column="ignore", **connections
        )
        store = Store(pipeline, source, target, cluster.rest_url)
        yield store
        for job_id in store.live_jobs():
            FlinkCdcRestHook("flink").cancel(job_id)


@pytest.fixture
def store(store_servers):
    """Running, with a target that equals its source."""
    store = store_servers
    with store.control() as control:
        control.run(Deploy(pipeline=store.pipeline), timeout=240)
        control.wait(timeout=120)
    for table in ("orders", "items"):
        store.target.run(f"DELETE FROM {table}; INSERT INTO {table} SELECT * FROM {store.source.name}.{table}")
    return store


@pytest.fixture
def undeployed(store_servers):
    return MirrorPipeline(**store_servers.pipeline.model_dump() | {"name": "never_deployed"})


@dataclass(eq=False)
class Run:
    state: str = ""
    tasks: dict = field(default_factory=dict)
    tries: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)
    xcoms: dict = field(default_factory=dict)

    @hookimpl
    def on_task_instance_failed(self, task_instance, error):
        """Under Airflow 3.2's `dag.test()`, a callback is not given the error."""
        self.errors[task_instance.task_id] = str(error)


@pytest.fixture(scope="session")
def run_dag():
    home = Path(os.environ["AIRFLOW_HOME"])
    if not (home / "dags").exists():
        create_tables(home / "airflow.db")
        (home / "dags").mkdir()
        DagBundlesManager().sync_bundles_to_db()

    def run(dag, conf=None, **options):
        # `dag.test()` runs only DAGs that Airflow has stored, and these are in no DAGs folder.
        dag.relative_fileloc = Path(dag.fileloc).name
        bag = DagBag(collect_dags=False)
        bag.dags[dag.dag_id] = dag
        sync_bag_to_db(bag, "dags-folder", None)
        outcome = Run()
        for task in dag.tasks:
            task.retry_delay = timedelta(0)
        get_listener_manager().add_listener(outcome)
        # Each task takes SIGTERM over, and never gives it back.
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            dag_run = dag.test(run_conf=conf, **options)
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
            get_listener_manager().pm.unregister(outcome)
        outcome.state = dag_run.state
        for instance in dag_run.get_task_instances():
            outcome.tasks[instance.task_id] = instance.state
            outcome.tries[instance.task_id] = instance.try_number
        with create_session() as session:
            for xcom in session.scalars(select(XComModel).where(XComModel.dag_run_id == dag_run.id)):
                outcome.xcoms[xcom.task_id, xcom.key] = xcom.value
        return outcome

    return run


@pytest.fixture
def run_task(run_dag):
    """Runs one task, named `task`, that may retry once."""

    def run(operator, *, params=None, native=False, **arguments):
        with DAG(f"one_task_{uuid.uuid4().hex[:8]}", params=params, render_template_as_native_obj=native) as dag:
            operator(task_id="task", **{"retries": 1, "retry_delay": 0} | arguments)
        return run_dag(dag)

    return run
