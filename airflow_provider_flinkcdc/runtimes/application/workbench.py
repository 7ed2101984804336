"""A short-lived session cluster, for all that needs Flink's classes or storage and is no job of a pipeline.

It has the image and the settings that the job will have, so what is wrong with those shows before a stream is touched.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.errors import FlinkCdcError, Rejected, Unreachable
from airflow_provider_flinkcdc.runtimes.application.platform import (
    WORKBENCH,
    WORKBENCH_LEASE_SECONDS,
    Launch,
    Platform,
)
from airflow_provider_flinkcdc.runtimes.jars.jar_answers import ask

_POLL_SECONDS = 0.5
_LONGEST_START = 300
_SILENCE_SECONDS = 60


class Workbench:
    """Starts when it is first needed. If its process dies, its lease runs out, and anybody may remove it."""

    def __init__(self, platform: Platform, config: Mapping[str, str]) -> None:
        self._platform = platform
        # It has nothing to recover, and would leave files behind.
        self._config = {**config, "high-availability.type": "NONE", "web.submit.enable": "true"}
        self._id: str | None = None
        self._client: RestClient | None = None
        self._closed = threading.Event()

    def client(self) -> RestClient:
        """Raises `Rejected`, with the cause, if no cluster starts."""
        if self._client:
            with suppress(FlinkCdcError):
                self._client.overview()
                return self._client
            self.close()
        try:
            self._client = self._start()
        except BaseException:
            self.close()
            raise
        return self._client

    def remove_expired(self) -> None:
        for cluster in self._platform.expired_workbenches():
            if cluster.job_id != self._id:
                self._platform.remove(cluster)

    def delete_staged_files(self) -> None:
        """Those of ended clusters, where a program has its passwords. Only a cluster can reach that storage."""
        if self._client and (names := self._platform.ended_with_staged_files()):
            ask(self._client, {"staged": names})

    def close(self) -> None:
        self._closed.set()
        own, self._id, client, self._client = self._id, None, self._client, None
        if client:
            client.close()
        with suppress(FlinkCdcError):
            for cluster in self._platform.find(job_id=own) if own else ():
                self._platform.remove(cluster)

    def _start(self) -> RestClient:
        self._id, self._closed = secrets.token_hex(16), threading.Event()
        self.remove_expired()
        self._platform.launch(Launch(self._id, WORKBENCH, self._config))
        threading.Thread(target=self._keep, args=(self._id, self._closed), name=WORKBENCH, daemon=True).start()
        deadline, fault = time.monotonic() + _LONGEST_START, f"it has not come up in {_LONGEST_START} s"
        while time.monotonic() < deadline:
            cluster = next(iter(self._platform.find(job_id=self._id)), None)
            if cluster is None or cluster.fault or cluster.phase in ("doomed", "gone"):
                fault = (cluster and cluster.fault) or "it was removed as it started"
                break
            if cluster.phase == "up":
                client = self._platform.connect(cluster)
                try:
                    client.overview()
                    return client
                except Unreachable as silence:
                    client.close()
                    deadline = min(deadline, time.monotonic() + _SILENCE_SECONDS)
                    fault = f"its JobManager runs, and a firewall may be in the way: {silence}"
            time.sleep(_POLL_SECONDS)
        raise Rejected(f"Connection {self._platform.address.conn_id} cannot start a cluster: {fault.rstrip('.')}.")

    def _keep(self, own: str, closed: threading.Event) -> None:
        while not closed.is_set():
            with suppress(FlinkCdcError):
                for cluster in self._platform.find(job_id=own):
                    self._platform.renew(cluster)
            closed.wait(WORKBENCH_LEASE_SECONDS / 5)
