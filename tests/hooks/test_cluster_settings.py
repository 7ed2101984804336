"""The extras of a connection to Kubernetes or YARN."""

import json

import pytest

from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.model.cluster_settings import SETTINGS_BY_MODE
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.provider_info import get_provider_info

KUBERNETES = {"mode": "kubernetes", "image": "flink:1", "state_dir": "s3://bucket/flink"}
YARN = {"mode": "yarn", "flink_home": "/opt/flink", "state_dir": "hdfs:///flink"}


@pytest.fixture
def connect(monkeypatch):
    def connect(extra, **fields):
        monkeypatch.setenv("AIRFLOW_CONN_FLINK", json.dumps({"conn_type": "flinkcdc", "extra": extra, **fields}))
        return AirflowConnections().cluster("flink")

    return connect


def test_airflows_form_gives_the_same_as_json(connect):
    typed = {
        "mode": " Kubernetes",
        "state_dir": "s3://bucket/flink/",
        "task_manager_memory": "3 Gi",
        "slots": "2",
        "flink_config": "s3.path.style.access: true\r\n",
        "auth_type": "basic",
        "gateway_url": None,
        "queue": "",
    }
    exact = {"task_manager_memory": "3072m", "slots": 2, "flink_config": {"s3.path.style.access": "true"}}

    assert connect(KUBERNETES | typed) == connect(KUBERNETES | exact)


def test_yarn_has_a_port_of_its_own_and_passes_a_keytab_on(connect):
    address = connect(YARN | {"keytab": "/etc/flink.keytab", "principal": "flink", "auth_type": "kerberos"}, host="rm")

    assert (address.rest_url, address.settings.keytab) == ("http://rm:8088", "/etc/flink.keytab")


def test_flinks_own_security_options_are_passed_on(connect):
    options = {"security.ssl.rest.enabled": "true", "kubernetes.container.image.pull-secrets": "registry"}

    assert connect(KUBERNETES | {"flink_config": options}).settings.flink_config == options


def test_airflows_form_has_every_extra():
    (connection_type,) = get_provider_info()["connection-types"]

    assert {name for each in SETTINGS_BY_MODE.values() for name in each.model_fields} <= {
        *connection_type["conn-fields"]
    }


def container(**fields):
    return {"pod_template": {"spec": {"containers": [fields]}}}


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ({"mode": "k8s"}, "`mode` must be session, yarn or kubernetes"),
        ({"image": ""}, "`mode: kubernetes` needs the extra `image`"),
        ({"imagee": "a"}, "has no extra `imagee`; it has `image`"),
        ({"gateway_url": "http://gateway"}, "has no extra `gateway_url`"),
        ({"state_dir": "/flink"}, "`state_dir` must be like `s3://"),
        ({"state_dir": "s3://key:hunter2@bucket/flink"}, "with no login"),
        ({"task_manager_memory": "2048"}, "must be like `1536m`"),
        ({"slots": 0}, "`slots` should be greater than or equal to 1"),
        ({"namespace": "a/b"}, "`namespace` should match"),
        ({"flink_config": {"s3": {"endpoint": "a"}}}, "must be flat"),
        ({"flink_config": "{hunter2"}, "must be a mapping"),
        *(
            ({"flink_config": {key: "hunter2"}}, "must hold no secret")
            for key in ("s3.secret-key", "fs.oss.accessKeySecret", "containerized.master.env.AWS_SECRET_ACCESS_KEY")
        ),
        (container(env=[{"name": "DB_PASSWORD", "value": "hunter2"}]), "Use `valueFrom.secretKeyRef`"),
        ({"pod_template": {"spec": {"containers": "hunter2"}}}, "must be like a Pod"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_shown(connect, extra, complaint):
    with pytest.raises(DeclarationError, match=f"Connection flink is malformed: .*{complaint}") as error:
        connect(KUBERNETES | extra)

    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("login", "complaint"),
    [(None, "Connection other is not defined"), ({"kube_config": "users: [hunter2"}, "other gives no login")],
)
def test_a_kubernetes_connection_that_is_of_no_use_is_named(connect, monkeypatch, login, complaint):
    connect(KUBERNETES | {"kubernetes_conn_id": "other"})
    if login:
        monkeypatch.setenv("AIRFLOW_CONN_OTHER", json.dumps({"conn_type": "kubernetes", "extra": login}))

    works, message = FlinkCdcRestHook("flink").test_connection()

    assert (works, complaint in message, "hunter2" in message) == (False, True, False), message
