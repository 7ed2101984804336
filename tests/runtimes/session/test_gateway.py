"""The gateway client against a real gateway."""

import uuid
from contextlib import closing

import pytest
import requests

from airflow_provider_flinkcdc.flink.gateway import GatewayClient
from airflow_provider_flinkcdc.flink.script import Script
from airflow_provider_flinkcdc.flink.sql import create_table, identifier, literal
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError, Rejected, Unreachable
from sandbox.flink import Gateway
from sandbox.ports import HOST, free_port
from tests.support.flink_jobs import gateway_of

ONE_ROW = Script(
    config={"pipeline.name": "gateway_test"},
    setup=(create_table("nowhere", {"n": "INT"}, {"connector": "blackhole"}),),
    inserts=("INSERT INTO nowhere VALUES (1)",),
)


@pytest.fixture
def gateway(flink_cluster):
    with closing(gateway_of(flink_cluster)) as client:
        yield client


@pytest.fixture(scope="module")
def bare_gateway(tmp_path_factory):
    """Without a cluster."""
    config = {
        "jobmanager.rpc.address": HOST,
        "rest.address": HOST,
        "rest.port": free_port(),
        "rest.retry.max-attempts": 1,
        "rest.retry.delay": 10,
    }
    with (
        Gateway(tmp_path_factory.mktemp("gateway"), config) as server,
        closing(gateway_of(server.address)) as client,
    ):
        yield client


def test_quoted_names_and_text_come_back_unchanged(gateway):
    text = "it's `a`; -- \\ /* é😀"
    with gateway.session() as session:
        session.execute(create_table(text, {text: f"INT COMMENT {literal(text)}"}, {"connector": "datagen"}))
        ((name, *_, comment),) = session.execute(f"DESCRIBE {identifier(text)}")
    assert (name, comment) == (text, text)
    assert gateway.version().startswith("1.20")


def test_a_prepared_session_submits_each_job_id_once(gateway, flink_cluster):
    first, second = uuid.uuid4().hex, uuid.uuid4().hex
    with gateway.session(ONE_ROW) as session:
        assert "nowhere" in session.explain()
        session.submit(first, None)
        with pytest.raises(Rejected, match=r"already been submitted|DuplicateJob"):
            session.submit(first, None)
        session.submit(second, None)
    for job in (first, second):
        assert requests.get(f"{flink_cluster.rest_url}/jobs/{job}", timeout=30).json()["name"] == "gateway_test"


def test_a_refusal_gives_its_cause_without_secrets_or_frames(gateway):
    script = Script(config={}, setup=("DROP TABLE `it's secret`",), inserts=(), secrets=("it's secret",))
    with pytest.raises(Rejected, match=r"\*\*\*.* does not exist") as refusal:
        gateway.session(script)
    assert "secret" not in str(refusal.value)
    assert ".java:" not in str(refusal.value)


def test_a_submission_that_the_cluster_does_not_answer_has_an_unknown_outcome(bare_gateway):
    with bare_gateway.session(ONE_ROW) as session, pytest.raises(Unreachable, match="no answer from its cluster"):
        session.submit(uuid.uuid4().hex, None)


def test_a_statement_that_outlasts_its_time_has_an_unknown_outcome(flink_cluster):
    with closing(gateway_of(flink_cluster, statement_timeout=0)) as hasty, pytest.raises(Unreachable, match="in 0 s"):
        hasty.session(ONE_ROW)


def test_a_connection_without_a_gateway_says_what_to_add():
    with pytest.raises(DeclarationError, match=r"flink_prod.*gateway_url"):
        GatewayClient(ClusterAddress(conn_id="flink_prod", rest_url="http://flink.invalid"))
