"""The FlinkDeployment and the Secret of one cluster."""

from __future__ import annotations

import base64
import json
from typing import Any

from airflow_provider_flinkcdc.model.custom import JarJob
from airflow_provider_flinkcdc.runtimes.application.platform import (
    ENTRY_CLASS,
    PROGRAM_FILE,
    Launch,
    family_of,
    has_tls,
)
from airflow_provider_flinkcdc.runtimes.kubernetes.api import GROUP, VERSION, Resource

MANAGED = {"app.kubernetes.io/managed-by": "flinkcdc"}
JOB_ID, FAMILY, JOB_NAME = "flinkcdc/job-id", "flinkcdc/family", "flinkcdc/job-name"
COMPLETE, EXPIRES = "flinkcdc/complete", "flinkcdc/expires"
MAIN_CONTAINER = "flink-main-container"
IMAGE, ACCOUNT = "kubernetes.container.image.ref", "kubernetes.service-account"
FLINK_VERSION, POD_TEMPLATE = "flink_version", "pod_template"
"""A revision keeps these among Flink's options."""
JOB_MANAGER_CPU, TASK_MANAGER_CPU = "kubernetes.jobmanager.cpu.amount", "kubernetes.taskmanager.cpu.amount"

_JOBS_FOLDER = "/opt/flink/jobs"
_PROGRAM_FOLDER = "/opt/flink/program"
_PROGRAM_VOLUME = "flinkcdc-program"

# The operator only makes and removes clusters. Each of these would let it start a job again, or delete a savepoint.
_HANDS_OFF = {
    "kubernetes.operator.jm-deployment-recovery.enabled": "false",
    "kubernetes.operator.cluster.health-check.enabled": "false",
    "kubernetes.operator.job.restart.failed": "false",
    "kubernetes.operator.deployment.rollback.enabled": "false",
    "kubernetes.operator.job.savepoint-on-deletion": "false",
    "kubernetes.operator.savepoint.cleanup.enabled": "false",
    "kubernetes.operator.savepoint.dispose-on-delete": "false",
    "kubernetes.operator.session.deletion.block-on-unmanaged-jobs": "false",
    "job.autoscaler.enabled": "false",
}
_REACHABLE = {
    # A pod is then ready only once its REST API answers.
    "kubernetes.operator.jm-deployment.startup.probe.enabled": "true",
    "kubernetes.operator.pod-template.merge-arrays-by-name": "true",
    "kubernetes.rest-service.exposed.type": "ClusterIP",
    # Without this, Flink's REST API does not take a cancellation either.
    "web.cancel.enable": "true",
}


def name_of(job_id: str) -> str:
    return f"flinkcdc-{job_id}"


def path_in_image(jar: JarJob | None) -> str:
    return f"{_JOBS_FOLDER}/{jar.file_name if jar else 'flinkcdc.jar'}"


def flink_deployment(launch: Launch, annotations: dict[str, str]) -> Resource:
    name, config = name_of(launch.job_id), {**launch.config, **_HANDS_OFF, **_REACHABLE}
    labels = {**MANAGED, JOB_ID: launch.job_id, FAMILY: family_of(launch.job_name)}
    template = json.loads(config.pop(POD_TEMPLATE))
    metadata = template.setdefault("metadata", {})
    metadata["labels"] = {**metadata.get("labels", {}), **labels}
    spec: dict[str, Any] = {
        "mode": "native",
        "image": config.pop(IMAGE),
        "flinkVersion": config.pop(FLINK_VERSION),
        "serviceAccount": config.pop(ACCOUNT),
        "flinkConfiguration": config,
        "podTemplate": template,
        "jobManager": _resources(config, "jobmanager", JOB_MANAGER_CPU),
        "taskManager": _resources(config, "taskmanager", TASK_MANAGER_CPU),
    }
    spec["jobManager"]["podTemplate"] = _job_manager_pod(name, launch)
    if program := launch.program:
        if program.jar:
            config["pipeline.classpaths"] = f"file://{path_in_image(None)}"
        spec["job"] = {
            "jarURI": f"local://{path_in_image(program.jar)}",
            "entryClass": ENTRY_CLASS,
            "args": [f"{_PROGRAM_FOLDER}/{PROGRAM_FILE}"],
            "parallelism": int(config.get("parallelism.default", 1)),
            # The spec is never changed, so there is no upgrade.
            "upgradeMode": "stateless",
            "allowNonRestoredState": program.ignores_unclaimed_state,
            **({"initialSavepointPath": program.restore_from} if program.restore_from else {}),
        }
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "FlinkDeployment",
        "metadata": {"name": name, "labels": labels, "annotations": {JOB_NAME: launch.job_name, **annotations}},
        "spec": spec,
    }


def secret(launch: Launch, owner: Resource) -> Resource:
    """Kubernetes deletes it with its owner."""
    metadata = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"]}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": metadata["name"],
            "labels": metadata["labels"],
            "ownerReferences": [reference | {"uid": metadata["uid"]}],
        },
        "immutable": True,
        "data": {PROGRAM_FILE: base64.b64encode(launch.program_file).decode()},
    }


def _resources(config: dict[str, str], role: str, cpu: str) -> dict[str, Any]:
    return {"resource": {"memory": config.pop(f"{role}.memory.process.size"), "cpu": float(config.pop(cpu))}}


def _job_manager_pod(name: str, launch: Launch) -> Resource:
    container: Resource = {"name": MAIN_CONTAINER}
    pod: Resource = {"containers": [container]}
    if launch.program:
        container["volumeMounts"] = [{"name": _PROGRAM_VOLUME, "mountPath": _PROGRAM_FOLDER, "readOnly": True}]
        pod["volumes"] = [{"name": _PROGRAM_VOLUME, "secret": {"secretName": name}}]
    if has_tls(launch.config):
        # The operator's own probe speaks plain HTTP.
        container["startupProbe"] = {"tcpSocket": {"port": "rest"}, "periodSeconds": 1, "failureThreshold": 600}
    return {"spec": pod}
