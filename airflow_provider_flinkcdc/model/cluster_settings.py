"""The extras of a `flinkcdc` connection whose jobs each get a cluster of their own."""

from __future__ import annotations

import re
from typing import Annotated, Any, ClassVar, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator, Field

from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.model.value import Value

_SECRET_NAME = re.compile(
    r"(password|secret|secret[._-]?(access[._-]?)?key|token|jaas\.config|account[._-]key.*)$", re.I
)
_MEMORY = re.compile(r"([1-9]\d*) ?([mg])i?b?", re.IGNORECASE)


def holds_a_secret(option: str, value: str) -> bool:
    """Not one that only names a Secret, as `kubernetes.container.image.pull-secrets` does."""
    return bool(_SECRET_NAME.search(option)) or is_secret("", value)


def _mapping(value: object) -> object:
    """Airflow's form gives text."""
    if not isinstance(value, str):
        return value
    try:
        return yaml.safe_load(value)
    except (yaml.YAMLError, RecursionError):
        # Its own message quotes the text.
        raise ValueError("must be a mapping, in YAML or JSON") from None


def _memory(value: str) -> str:
    if found := _MEMORY.fullmatch(value.strip()):
        return f"{int(found[1]) * (1024 if found[2] in 'gG' else 1)}m"
    raise ValueError("must be like `1536m` or `2g`")


def _options(given: dict[str, Any]) -> dict[str, str]:
    for key, value in given.items():
        if isinstance(value, dict | list):
            raise ValueError(f"must be flat, with whole keys such as `state.backend.type`; `{key}` is not")
        if holds_a_secret(key, str(value)):
            raise ValueError(
                f"must hold no secret, and has `{key}`. On Kubernetes, give it through a Secret of your own in"
                " `pod_template`. On YARN, put it in the config.yaml of `flink_home`"
            )
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in given.items()}


def _pod_template(template: dict[str, Any]) -> dict[str, Any]:
    spec = template.get("spec") or {}
    try:
        containers = [*spec.get("containers", ()), *spec.get("initContainers", ())]
        written = [each["name"] for container in containers for each in container.get("env", ()) if each.get("value")]
        secret = next(filter(_SECRET_NAME.search, written), None)
    except (AttributeError, KeyError, TypeError):
        raise ValueError("must be like a Pod, with `spec.containers` a list") from None
    if secret:
        raise ValueError(f"must hold no secret, and has the value of `{secret}`. Use `valueFrom.secretKeyRef`")
    return template


def _directory(value: str) -> str:
    if not re.match(r"[a-z][a-z0-9+]*:/[^@?#]+$", value):
        raise ValueError("must be like `s3://bucket/flink` or `hdfs:///flink`, with no login")
    return value.rstrip("/")


_Memory = Annotated[str, AfterValidator(_memory)]


class OwnClusterSettings(Value):
    mode: ClassVar[str]

    state_dir: Annotated[str, AfterValidator(_directory)]
    job_manager_memory: _Memory = "1280m"
    task_manager_memory: _Memory = "2048m"
    slots: int = Field(1, ge=1, le=1000)
    start_timeout: float = Field(180, gt=0, le=280)
    """How long a cluster may wait for room."""
    flink_config: Annotated[dict[str, Any], BeforeValidator(_mapping), AfterValidator(_options)] = Field(
        default_factory=dict
    )


class KubernetesSettings(OwnClusterSettings):
    mode = "kubernetes"

    image: str = Field(pattern=r"^\S+$")
    kubernetes_conn_id: str = "kubernetes_default"
    namespace: str | None = Field(None, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
    service_account: str = "flinkcdc-job"
    flink_version: str = Field("v1_20", pattern=r"^v\d+_\d+$")
    job_manager_cpu: float = Field(1, gt=0)
    task_manager_cpu: float = Field(1, gt=0)
    pod_template: Annotated[dict[str, Any], BeforeValidator(_mapping), AfterValidator(_pod_template)] = Field(
        default_factory=dict
    )


class YarnSettings(OwnClusterSettings):
    mode = "yarn"

    flink_home: str
    hadoop_conf_dir: str | None = None
    hadoop_classpath: str | None = None
    standby_url: str | None = Field(None, pattern=r"^https?://[^@?# ]+$")
    queue: str | None = None
    task_manager_cpu: int = Field(1, ge=1)
    keytab: str | None = None
    principal: str | None = None
    auth_type: Literal["basic", "bearer", "kerberos"] = "basic"


SETTINGS_BY_MODE = {settings.mode: settings for settings in (YarnSettings, KubernetesSettings)}
