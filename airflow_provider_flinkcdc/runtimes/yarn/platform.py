"""Clusters on YARN, each an application that is found again by its tags."""

from __future__ import annotations

import time
from contextlib import closing, suppress
from functools import cached_property
from typing import cast

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.cluster_settings import YarnSettings
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.custom import JarJob
from airflow_provider_flinkcdc.model.errors import DeclarationError, FlinkCdcError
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
from airflow_provider_flinkcdc.runtimes.yarn import flink_client
from airflow_provider_flinkcdc.runtimes.yarn.resource_manager import LIVE_STATES, Application, ResourceManager

_TAG, _JOB_TAG, _FAMILY_TAG = "flinkcdc", "flinkcdc-job-", "flinkcdc-family-"
_TLS_TAG = "flinkcdc-tls"
_SHUTDOWN_SECONDS = 20


def open_runtime(address: ClusterAddress) -> ApplicationRuntime:
    return ApplicationRuntime(Yarn(address, cast(YarnSettings, address.settings)))


class Yarn(Platform):
    settings: YarnSettings

    def __init__(self, address: ClusterAddress, settings: YarnSettings) -> None:
        super().__init__(address, settings)
        if bool(settings.keytab) != bool(settings.principal):
            raise DeclarationError(f"Connection {address.conn_id} needs both `keytab` and `principal`, or neither.")
        self._applications: dict[str, str] = {}

    @cached_property
    def _manager(self) -> ResourceManager:
        return ResourceManager(self.address, self.settings)

    def describe(self) -> str:
        return f"YARN {self._manager.version()} answers."

    def identity(self) -> str:
        return self.address.rest_url

    def cluster_options(self) -> dict[str, str]:
        queue = {"yarn.application.queue": self.settings.queue} if self.settings.queue else {}
        return super().cluster_options() | {"yarn.containers.vcores": str(self.settings.task_manager_cpu)} | queue

    def path_in_image(self, jar: JarJob | None) -> None:
        return None

    def launch(self, launch: Launch) -> None:
        def has_arrived() -> bool:
            return bool(self.find(job_id=launch.job_id))

        settings = self.settings
        tags = [
            _TAG,
            _JOB_TAG + launch.job_id,
            _FAMILY_TAG + family_of(launch.job_name),
            # The connection's options may have changed by the time that the cluster is looked for.
            _TLS_TAG if has_tls(launch.config) else None,
            launch.config.get("yarn.tags"),
        ]
        options = {
            **launch.config,
            "yarn.application.name": launch.job_name,
            "yarn.tags": ",".join(filter(None, tags)),
            # As on a session cluster, a job's own classes come before those in `lib/`.
            "yarn.classpath.include-user-jar": "DISABLED",
            "security.kerberos.login.keytab": settings.keytab,
            "security.kerberos.login.principal": settings.principal,
            "security.kerberos.login.use-ticket-cache": settings.keytab and "false",
        }
        if not has_arrived():
            given = {key: value for key, value in options.items() if value}
            flink_client.submit(self.address, settings, launch, given, has_arrived)

    def find(self, *, job_id: str | None = None, family: str | None = None) -> list[OwnCluster]:
        if job_id:
            return [self._cluster(each) for each in self._manager.applications(_JOB_TAG + job_id)]
        tag = _FAMILY_TAG + family if family else _TAG
        return [self._cluster(each) for each in self._manager.applications(tag, LIVE_STATES)]

    def connect(self, cluster: OwnCluster) -> RestClient:
        # The ResourceManager's proxy passes on no POST.
        address = self.address
        return RestClient(
            ClusterAddress(
                conn_id=address.conn_id,
                rest_url=cluster.rest_url,
                verify=address.verify,
                client_cert=address.client_cert,
            )
        )

    def job_url(self, job_id: str) -> str | None:
        """Asks no server, so there is none for a job that has not been looked at."""
        application, base = self._applications.get(job_id), self.address.ui_url or self.address.rest_url
        return application and f"{base}/proxy/{application}/#/job/running/{job_id}/overview"

    def task_manager_fault(self, cluster: OwnCluster, waited: float) -> str | None:
        if waited <= self.settings.start_timeout:
            return None
        for application in self._manager.applications(_JOB_TAG + cluster.job_id, LIVE_STATES):
            if any(each.get("numContainers") for each in application.get("resourceRequests", ())):
                return f"queue {application['queue']} has had no room for a TaskManager for {waited:.0f} s"
        return None

    def remove(self, cluster: OwnCluster) -> None:
        """Flink deletes the files that it was sent with only if it is left to end by itself."""
        if cluster.phase == "up":
            with suppress(FlinkCdcError), closing(self.connect(cluster)) as client:
                client.shut_down()
                deadline = time.monotonic() + _SHUTDOWN_SECONDS
                while self._is_there(cluster) and time.monotonic() < deadline:
                    time.sleep(0.2)
        if self._is_there(cluster):
            self._manager.kill(cluster.name)

    def ended_with_staged_files(self) -> list[str]:
        return [each["id"] for each in self._manager.applications(_TAG, "FAILED,KILLED")]

    def renew(self, workbench: OwnCluster) -> None:
        self._manager.expire(workbench.name, time.time() + WORKBENCH_LEASE_SECONDS)

    def expired_workbenches(self) -> list[OwnCluster]:
        """YARN itself kills all but those whose process died before it had set their end."""
        return [
            self._cluster(application)
            for application in self._manager.applications(_FAMILY_TAG + family_of(WORKBENCH), LIVE_STATES)
            if application["elapsedTime"] > 1000 * WORKBENCH_LEASE_SECONDS
            and all(each["expiryTime"] == "UNLIMITED" for each in application.get("timeouts", {}).get("timeout", ()))
        ]

    def close(self) -> None:
        if "_manager" in vars(self):
            self._manager.close()

    def _is_there(self, cluster: OwnCluster) -> bool:
        return any(each.name == cluster.name and each.phase != "gone" for each in self.find(job_id=cluster.job_id))

    def _cluster(self, application: Application) -> OwnCluster:
        tags, state = application["applicationTags"].split(","), application["state"]
        job_id = next((tag.removeprefix(_JOB_TAG) for tag in tags if tag.startswith(_JOB_TAG)), "")
        name, since = application["id"], time.time() - application["elapsedTime"] / 1000
        said = " ".join(application.get("diagnostics", "").split())[:1000]
        self._applications[job_id] = name
        # For a moment after its JobManager has died, it is running with no address.
        if state == "RUNNING" and application.get("amRPCAddress"):
            url = f"{'https' if _TLS_TAG in tags else 'http'}://{application['amRPCAddress']}"
            return OwnCluster(name, job_id, application["name"], "up", since, url)
        if state not in LIVE_STATES.split(","):
            end = f"{name} is {state}: {said} See `yarn logs -applicationId {name}`"
            return OwnCluster(name, job_id, application["name"], "gone", since, fault=end)
        # One that has run before is waiting for its next attempt.
        is_overdue = not application.get("launchTime") and time.time() - since > self.settings.start_timeout
        fault = f"{name} is still waiting in queue {application['queue']}: {said}" if is_overdue else None
        return OwnCluster(name, job_id, application["name"], "starting", since, fault=fault)
