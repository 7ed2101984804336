"""Clusters on Kubernetes, each a FlinkDeployment of the Flink Kubernetes operator."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from functools import cached_property, partial
from typing import cast

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.cluster_settings import KubernetesSettings
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.custom import JarJob
from airflow_provider_flinkcdc.model.errors import DeclarationError, Rejected
from airflow_provider_flinkcdc.runtimes.application.platform import (
    WORKBENCH,
    WORKBENCH_LEASE_SECONDS,
    Launch,
    OwnCluster,
    Platform,
    family_of,
    has_tls,
)
from airflow_provider_flinkcdc.runtimes.application.runtime import ApplicationRuntime
from airflow_provider_flinkcdc.runtimes.kubernetes import faults, manifests
from airflow_provider_flinkcdc.runtimes.kubernetes.api import GROUP, PLURAL, KubernetesApi, Resource
from airflow_provider_flinkcdc.runtimes.kubernetes.manifests import (
    COMPLETE,
    EXPIRES,
    FAMILY,
    JOB_ID,
    JOB_NAME,
    MAIN_CONTAINER,
    MANAGED,
)

RIGHTS = {
    (GROUP, PLURAL): ("get", "list", "create", "patch", "delete"),
    ("", "secrets"): ("create",),
    ("", "pods"): ("list",),
    ("", "pods/log"): ("get",),
    ("", "services/proxy"): ("get", "create", "patch"),
    ("apps", "deployments"): ("get",),
    ("authorization.k8s.io", "localsubjectaccessreviews"): ("create",),
}
"""As `examples/kubernetes/rbac.yaml` grants them, beside reading the namespace."""
JOB_RIGHTS = {("", "pods"): ("get", "list", "watch", "create", "delete"), ("apps", "deployments"): ("get",)}
_MAX_SECRET_BYTES = 1 << 20


def open_runtime(address: ClusterAddress) -> ApplicationRuntime:
    return ApplicationRuntime(Kubernetes(address, cast(KubernetesSettings, address.settings)))


class Kubernetes(Platform):
    settings: KubernetesSettings

    @cached_property
    def _api(self) -> KubernetesApi:
        api_client, namespace = self.address.log_in() if self.address.log_in else (None, None)
        if not (namespace := self.settings.namespace or namespace):
            raise DeclarationError(f"Connection {self.address.conn_id} needs the extra `namespace`.")
        return KubernetesApi(self.address, api_client, namespace)

    @cached_property
    def _identity(self) -> str:
        # An API server has other addresses inside and outside its cluster.
        return f"namespace {self._api.namespace} ({self._api.namespace_uid()})"

    def describe(self) -> str:
        count = len(self._api.flink_deployments(_selector(MANAGED)))
        return f"Kubernetes answers. The provider has {count} clusters in namespace {self._api.namespace}."

    def identity(self) -> str:
        return self._identity

    def cluster_options(self) -> dict[str, str]:
        return super().cluster_options() | {
            manifests.IMAGE: self.settings.image,
            manifests.ACCOUNT: self.settings.service_account,
            manifests.FLINK_VERSION: self.settings.flink_version,
            manifests.POD_TEMPLATE: json.dumps(self.settings.pod_template, default=str),
            manifests.JOB_MANAGER_CPU: f"{self.settings.job_manager_cpu:g}",
            manifests.TASK_MANAGER_CPU: f"{self.settings.task_manager_cpu:g}",
        }

    def preflight(self) -> None:
        self._require(RIGHTS, f"Connection {self.settings.kubernetes_conn_id}")
        self._require(JOB_RIGHTS, f"Service account {self.settings.service_account}", self.settings.service_account)
        # A quota or a policy may forbid it.
        self._api.create_secret({"metadata": {"name": manifests.name_of("trial"), "labels": MANAGED}}, dry_run="All")

    def _require(self, rights: Mapping[tuple[str, str], tuple[str, ...]], who: str, account: str | None = None) -> None:
        needed = ((verb, group, resource) for (group, resource), verbs in rights.items() for verb in verbs)
        if lacking := [f"{right[0]} {right[2]}" for right in needed if not self._api.may(*right, account)]:
            raise Rejected(
                f"{who} may not {', '.join(lacking)} in namespace {self._api.namespace}."
                " Apply `examples/kubernetes/rbac.yaml` of the provider's repository."
            )

    def path_in_image(self, jar: JarJob | None) -> str:
        return manifests.path_in_image(jar)

    def launch(self, launch: Launch) -> None:
        if launch.program is None:
            lease = {COMPLETE: "true", EXPIRES: _lease_end()}
            self._api.create_flink_deployment(manifests.flink_deployment(launch, lease))
            return
        if len(launch.program_file) > _MAX_SECRET_BYTES:
            raise Rejected("The job's plan is over 1 MB when packed, which a Secret cannot hold. Split the pipeline.")
        # In this order no Secret is ever without its owner, and the provider needs no right to read or delete one.
        created = self._api.create_flink_deployment(manifests.flink_deployment(launch, {}))
        self._api.create_secret(manifests.secret(launch, created))
        self._api.annotate(created["metadata"]["name"], {COMPLETE: "true"})

    def find(self, *, job_id: str | None = None, family: str | None = None) -> list[OwnCluster]:
        labels = _selector({**MANAGED, JOB_ID: job_id, FAMILY: family})
        resources = {each["metadata"]["labels"][JOB_ID]: each for each in self._api.flink_deployments(labels)}
        pods: dict[str, list[Resource]] = {}
        for pod in self._api.pods(labels):
            pods.setdefault(pod["metadata"]["labels"].get(JOB_ID, ""), []).append(pod)
        return [
            *(self._cluster(each, pods.get(own, [])) for own, each in resources.items()),
            *(
                OwnCluster(manifests.name_of(own), own, "", "doomed", 0, hold_up=faults.hold_up(pods[own]))
                for own in pods
                if own and own not in resources
            ),
        ]

    def connect(self, cluster: OwnCluster) -> RestClient:
        return RestClient(ClusterAddress(conn_id=self.address.conn_id, rest_url=cluster.rest_url), self._api.route)

    def job_url(self, job_id: str) -> str | None:
        """A browser cannot log in to the API server, so there is none without `ui_url`."""
        base = self.address.ui_url and self.address.ui_url.replace("{name}", manifests.name_of(job_id))
        return base and f"{base}/#/job/running/{job_id}/overview"

    def task_manager_fault(self, cluster: OwnCluster, waited: float) -> str | None:
        pods = self._api.pods(_selector({JOB_ID: cluster.job_id}))
        for pod in pods:
            if fault := faults.pod_fault(pod, self.settings.start_timeout):
                return fault
        for pod in _job_managers(pods) if waited > faults.QUOTA_SECONDS else ():
            if refusal := faults.refused_pod(
                self._api.log(pod["metadata"]["name"], MAIN_CONTAINER, since_seconds=round(waited))
            ):
                return f"a TaskManager's pod is refused: {refusal}"
        return None

    def earlier_crash(self, cluster: OwnCluster) -> str | None:
        pods = _job_managers(self._api.pods(_selector({JOB_ID: cluster.job_id})))
        return next((self._crash(pod) for pod in pods if faults.main_container(pod).get("restartCount")), None)

    def remove(self, cluster: OwnCluster) -> None:
        self._api.delete_flink_deployment(cluster.name)

    def renew(self, workbench: OwnCluster) -> None:
        self._api.annotate(workbench.name, {EXPIRES: _lease_end()})

    def expired_workbenches(self) -> list[OwnCluster]:
        all_of_them = self._api.flink_deployments(_selector({**MANAGED, FAMILY: family_of(WORKBENCH)}))
        return [
            OwnCluster(metadata["name"], metadata["labels"][JOB_ID], WORKBENCH, "doomed", 0)
            for metadata in (each["metadata"] for each in all_of_them)
            if int(metadata["annotations"].get(EXPIRES, 0)) < time.time()
        ]

    def close(self) -> None:
        if "_api" in vars(self):
            self._api.close()

    def _cluster(self, resource: Resource, pods: list[Resource]) -> OwnCluster:
        metadata, managers = resource["metadata"], _job_managers(pods)
        name, annotations = metadata["name"], metadata.get("annotations", {})
        found = partial(OwnCluster, name, metadata["labels"][JOB_ID], annotations.get(JOB_NAME, ""))
        since = max(map(faults.created_at, (resource, *managers)))
        if metadata.get("deletionTimestamp"):
            return found(
                "doomed", since, fault="its FlinkDeployment was deleted", hold_up=faults.hold_up([*pods, resource])
            )
        if COMPLETE not in annotations:
            return found("doomed", since, fault="whoever made its FlinkDeployment gave it no Secret")
        if any(faults.main_container(pod).get("ready") for pod in managers):
            return found("up", since, self._rest_url(resource))
        for pod in filter(faults.is_crashing, managers):
            return found("doomed", since, fault=self._crash(pod))
        patience = self.settings.start_timeout
        if managers:
            return found("starting", since, fault=faults.pod_fault(managers[0], patience))
        if deployment := self._api.deployment(name):
            is_due = time.time() - since > faults.QUOTA_SECONDS
            return found("starting", since, fault=faults.deployment_fault(deployment) if is_due else None)
        if resource.get("status", {}).get("reconciliationStatus", {}).get("state") == "DEPLOYED":
            return found("doomed", since, fault="its JobManager's Deployment was deleted")
        return found("starting", since, fault=faults.operator_fault(resource, patience))

    def _crash(self, pod: Resource) -> str:
        return faults.crash(pod, self._api.log(pod["metadata"]["name"], MAIN_CONTAINER, previous=True))

    def _rest_url(self, resource: Resource) -> str:
        is_tls = has_tls(resource["spec"]["flinkConfiguration"])
        service = f"{'https' if is_tls else 'http'}:{resource['metadata']['name']}-rest:rest"
        return f"{self._api.url}/api/v1/namespaces/{self._api.namespace}/services/{service}/proxy"


def _job_managers(pods: list[Resource]) -> list[Resource]:
    """But for those that are on their way out, or were evicted."""
    return [
        pod
        for pod in pods
        if pod["metadata"]["labels"].get("component") == "jobmanager"
        and not (pod["metadata"].get("deletionTimestamp") or pod["status"].get("phase") == "Failed")
    ]


def _selector(labels: Mapping[str, str | None]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items() if value is not None)


def _lease_end() -> str:
    return str(int(time.time() + WORKBENCH_LEASE_SECONDS))
