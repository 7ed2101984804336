"""Connections that ask for TLS, to servers that let their user in by TLS alone."""

import json
import secrets
import uuid
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.lifecycle.causes import explained
from airflow_provider_flinkcdc.model.errors import Rejected
from airflow_provider_flinkcdc.model.job_plan import JobPlan
from airflow_provider_flinkcdc.runtimes.jars import mirror_jar
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient
from sandbox.certificates import CERTIFIED_NAME, Authority, sandbox_authority
from sandbox.kafka import SASL_USER, sasl_password
from sandbox.postgres import TLS_ONLY
from tests.support.flink_jobs import Jobs
from tests.support.stack import ScratchDatabase, scratch_database
from tests.support.waiting import wait_until


@pytest.fixture(scope="session")
def ca():
    return str(sandbox_authority().certificate)


@pytest.fixture(scope="session")
def stranger(tmp_path_factory):
    """An authority that has signed for no shared server, and that Flink does not trust."""
    return Authority.create(tmp_path_factory.mktemp("stranger"))


@pytest.fixture
def connect(monkeypatch):
    """Defines an Airflow connection, and returns its address."""

    def define(conn_id, server, extra, **fields):
        if isinstance(server, str):
            own = {"conn_type": server, "host": "db", "schema": "shop"}
        else:
            own = json.loads(server.airflow_json) | {"host": CERTIFIED_NAME}
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(own | {"extra": extra} | fields))
        return AirflowConnections().database(conn_id)

    return define


@pytest.fixture
def secured(request):
    """Makes an empty database, or a prefix of topics. Returns its owner's login, and one that needs TLS."""

    def make(engine, server=None):
        if engine == "kafka":
            broker = request.getfixturevalue("shared_server")("kafka")
            owner = ScratchDatabase(**vars(broker), name=f"t{uuid.uuid4().hex[:8]}")
            return owner, replace(owner, port=broker.sasl_ssl_port, user=SASL_USER, password=sasl_password(broker))
        owner = made.enter_context(scratch_database(server or request.getfixturevalue(f"{engine}_server")))
        login = replace(owner, user=TLS_ONLY + owner.name, password=secrets.token_hex(12))
        if engine == "postgres":
            owner.run(f"CREATE ROLE {login.user} LOGIN SUPERUSER PASSWORD '{login.password}'")
            made.callback(owner.run, f"REASSIGN OWNED BY {login.user} TO {owner.user}; DROP ROLE {login.user}")
        else:
            owner.run(f"CREATE USER {login.user} IDENTIFIED BY '{login.password}' REQUIRE SSL")
            made.callback(owner.run, f"DROP USER {login.user}")
            owner.run(f"GRANT ALL ON *.* TO {login.user}")
        return owner, login

    with ExitStack() as made:
        yield make


@pytest.fixture
def failure(flink_cluster, monkeypatch):
    """Runs a script or a plan, whatever Python would say of its servers. Returns what a user is told of a failure."""

    def run(script):
        started.append(job := uuid.uuid4().hex)
        try:
            if isinstance(script, JobPlan):
                mirror_jar.submit(cluster, script, job, None)
            else:
                with closing(SqlClient(cluster.address)) as client, client.session(script) as session:
                    session.submit(job, None)
        except Rejected as rejection:
            return explained(str(rejection))
        wait_until(lambda: cluster.failures(job) or jobs.state(job) == "FINISHED", what="an outcome")
        return " ".join(explained(each.cause) for each in cluster.failures(job))

    started = []
    monkeypatch.setenv("AIRFLOW_CONN_FLINK", flink_cluster.airflow_json)
    with closing(Jobs(flink_cluster)) as jobs, closing(RestClient(AirflowConnections().cluster("flink"))) as cluster:
        yield run
        for job in started:
            jobs.cancel(job)
