"""Why a pod does not run, from what Kubernetes and the operator say."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from datetime import datetime

from airflow_provider_flinkcdc.flink.http import root_cause
from airflow_provider_flinkcdc.runtimes.kubernetes.api import Resource
from airflow_provider_flinkcdc.runtimes.kubernetes.manifests import MAIN_CONTAINER

QUOTA_SECONDS = 15
"""A quota counts a pod for a moment after it has gone."""
_REMOVAL_SECONDS = 45
_CRASHES = 2
"""A JobManager with high availability may well recover from one."""
_HOPELESS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_REFUSED_POD = re.compile(
    r'pods "[^"]*" is forbidden: .*?(?=\. Received status|$)|pods is forbidden: .*?(?=\. Received status|$)', re.M
)
_EXCEPTION = re.compile(r"^(?:Exception in thread \S+ )?[\w.$]+(?:Exception|Error)\b", re.MULTILINE)


def created_at(resource: Resource) -> float:
    return datetime.fromisoformat(resource["metadata"]["creationTimestamp"]).timestamp()


def main_container(pod: Resource) -> Resource:
    statuses = pod["status"].get("containerStatuses", ())
    return next((status for status in statuses if status["name"] == MAIN_CONTAINER), {})


def is_crashing(pod: Resource) -> bool:
    status = main_container(pod)
    return status.get("restartCount", 0) >= _CRASHES and not status.get("ready")


def crash(pod: Resource, log: str) -> str:
    status = main_container(pod)
    ended = status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated", {})
    how = f"{ended.get('reason', 'Error')}, exit code {ended.get('exitCode')}"
    traces = list(_EXCEPTION.finditer(log))
    last = root_cause(log[traces[-1].start() :]) if traces else log.strip().rpartition("\n")[2][:300]
    return f"its JobManager crashed ({how}): {refused_pod(log) or last}".removesuffix(": ")


def refused_pod(log: str) -> str | None:
    """A JobManager asks for its TaskManagers itself, so only its log has the refusal."""
    return next(reversed(_REFUSED_POD.findall(log)), None)


def pod_fault(pod: Resource, patience: float) -> str | None:
    status, name = pod["status"], pod["metadata"]["name"]
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    waiting = [state for each in containers if (state := each.get("state", {}).get("waiting"))]
    reasons = [state for state in waiting if state.get("reason") in _HOPELESS]
    if not reasons and status.get("phase") == "Pending" and time.time() - created_at(pod) > patience:
        # Until then, an autoscaler may yet add a node.
        unmet = [each for each in status.get("conditions", ()) if each["status"] == "False" and each.get("reason")]
        reasons = [*waiting, *unmet, {"reason": "Pending"}]
    return f"pod {name} does not start: {_in_words(reasons[0])}" if reasons else None


def deployment_fault(deployment: Resource) -> str | None:
    for condition in deployment.get("status", {}).get("conditions", ()):
        if condition["type"] == "ReplicaFailure" and condition["status"] == "True":
            return f"its JobManager's pod is refused: {condition.get('message')}"
    return None


def operator_fault(resource: Resource, patience: float) -> str | None:
    """For a FlinkDeployment that has no Deployment yet."""
    if error := resource.get("status", {}).get("error"):
        with suppress(ValueError, KeyError, TypeError):
            told = json.loads(error)
            error = (told.get("throwableList") or [told])[-1]["message"]
        return f"the Flink operator says: {error}"
    if time.time() - created_at(resource) > patience:
        return f"the Flink operator has not taken it up in {patience:g} s. Does one run, and watch this namespace?"
    return None


def hold_up(resources: list[Resource]) -> str | None:
    """Of the first one that should have gone long ago."""
    for resource in resources:
        metadata = resource["metadata"]
        deleted_at = metadata.get("deletionTimestamp")
        if deleted_at and time.time() - datetime.fromisoformat(deleted_at).timestamp() > _REMOVAL_SECONDS:
            if node := resource["spec"].get("nodeName"):
                return f"pod {metadata['name']} may still run on node {node}. If that node is dead, delete the node."
            return f"the Flink operator has not let go of {metadata['name']}. See that it runs."
    return None


def _in_words(reason: Resource) -> str:
    return ": ".join(filter(None, [reason.get("reason"), reason.get("message")]))
