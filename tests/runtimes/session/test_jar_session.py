"""Scripts that are sent through the provider's jar."""

import json
import uuid
from contextlib import closing
from dataclasses import replace

import pytest
import requests

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table
from airflow_provider_flinkcdc.flink.sql_session import StatementRefused
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from airflow_provider_flinkcdc.runtimes.session.sql_client import SqlClient
from tests.fake_flink.cluster import Cluster
from tests.fake_flink.network import Endpoint, in_process, on_loopback
from tests.support.clusters import logs_of
from tests.support.waiting import wait_until

MARK = uuid.uuid4().hex
READER = create_table(
    "unread", {"n": "INT"}, {"connector": "postgres-cdc", "scan.incremental.snapshot.enabled": "true", "password": MARK}
)
"""A script that declares it needs the jar."""
TABLES = (
    create_table("numbers", {"n": "INT"}, {"connector": "datagen", "number-of-rows": "1"}),
    create_table("sink", {"n": "INT"}, {"connector": "blackhole"}),
)
SCRIPT = Script(
    config={"restart-strategy.type": "none"},
    setup=(READER, *TABLES),
    inserts=("INSERT INTO `sink` SELECT n FROM `numbers`",),
)


def address_of(cluster):
    return ClusterAddress(conn_id="flink", rest_url=cluster.rest_url, gateway_url=cluster.gateway_url)


def explain(address, script):
    with closing(SqlClient(address)) as client, client.session(script) as session:
        return session.explain()


def submit(address, script):
    with closing(SqlClient(address)) as client, client.session(script) as session:
        session.submit(job := uuid.uuid4().hex, None)
    return job


def run(address, script, until):
    job = submit(address, script)
    with closing(RestClient(address)) as rest:
        wait_until(lambda: rest.job(job).state.is_terminal, what="the job to end")
        assert rest.job(job).state is until, rest.failures(job)
    return job


def test_a_script_runs_with_its_own_settings(flink_cluster, tmp_path):
    files = {"connector": "filesystem", "path": tmp_path.as_uri(), "format": "json"}
    script = replace(
        SCRIPT,
        setup=(READER, "SET 'pipeline.name' = 'its own'", create_table("sink", {"text": "STRING"}, files)),
        inserts=("INSERT INTO `sink` VALUES ('naïve 😀')",),
    )

    job = run(address_of(flink_cluster), script, JobState.FINISHED)

    written = [json.loads(line) for file in tmp_path.glob("part-*") for line in file.read_text().splitlines()]
    assert written == [{"text": "naïve 😀"}]
    assert requests.get(f"{flink_cluster.rest_url}/jobs/{job}").json()["name"] == "its own"


def test_a_password_of_the_script_is_in_no_plan_error_rest_answer_or_log(flink_cluster):
    address = address_of(flink_cluster)
    crash = "INSERT INTO `sink` SELECT CAST('x' || CAST(n AS STRING) AS INT) FROM `numbers`"
    mistake = "INSERT INTO `sink` SELECT no_such_column FROM `numbers`"

    plan = explain(address, SCRIPT)
    with pytest.raises(StatementRefused, match="no_such_column") as refusal:
        explain(address, replace(SCRIPT, inserts=(mistake,)))
    job = run(address, replace(SCRIPT, inserts=(crash,)), JobState.FAILED)

    about_job = ("", "/plan", "/config", "/exceptions", "/jobmanager/config", "/jobmanager/environment")
    paths = ("jars", "jobmanager/config", *(f"jobs/{job}{each}" for each in about_job))
    answers = "".join(requests.get(f"{address.rest_url}/{path}").text for path in paths)
    logs = logs_of(flink_cluster)
    assert "numbers" in plan
    assert ("NumberFormatException" in answers, job in logs) == (True, True)
    assert [MARK in text for text in (plan, str(refusal.value), answers, logs)] == [False] * 4


def test_a_refusal_masks_the_scripts_secrets(flink_cluster):
    script = replace(SCRIPT, setup=(READER, "DROP TABLE `it's secret`"), secrets=("it's secret",))

    with pytest.raises(StatementRefused, match=r"\*\*\*.* does not exist"):
        explain(address_of(flink_cluster), script)


def test_the_jar_is_uploaded_once_and_again_after_a_restart():
    cluster = Cluster(1000)
    with on_loopback(Endpoint(cluster)) as port:
        url = f"http://127.0.0.1:{port}"
        address = ClusterAddress(conn_id="flink", rest_url=url, gateway_url=url)
        with closing(SqlClient(address)) as client, client.session(SCRIPT) as session:
            session.explain()
            session.explain()
            assert (len(cluster.jars), cluster.jobs) == (1, {})

            cluster.restart()
            session.submit("a" * 32, None)

    assert (len(cluster.jars), list(cluster.jobs)) == (1, ["a" * 32])


def test_a_restart_between_the_upload_and_the_run_is_worth_another_try():
    cluster = Cluster(1000)
    endpoint = Endpoint(cluster)

    def restarting(method, path, body):
        if path.endswith("/run"):
            cluster.restart()
        return endpoint(method, path, body)

    with in_process(restarting) as address, pytest.raises(Unreachable, match="lost the provider's jar"):
        submit(address, SCRIPT)


def test_the_fake_makes_the_same_job_of_a_script_whichever_way_it_comes():
    cluster = Cluster(1000)
    with in_process(Endpoint(cluster)) as address:
        jobs = [submit(address, script) for script in (SCRIPT, replace(SCRIPT, setup=TABLES))]

    by_jar, by_gateway = (cluster.jobs[job].definition for job in jobs)
    assert by_jar.inserts == by_gateway.inserts
    assert by_jar.config | {"$internal.pipeline.job-id": jobs[1]} == by_gateway.config


def test_a_cluster_that_takes_no_jars_refuses_the_plan():
    cluster = Cluster(1000)
    cluster.takes_jars = False

    with in_process(Endpoint(cluster)) as address, pytest.raises(Rejected, match=r"web\.submit\.enable: true"):
        explain(address, SCRIPT)
