"""A Flink CDC pipeline file, submitted by Flink CDC's own client."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from airflow_provider_flinkcdc.databases.certificates import java_truststore, own_authorities
from airflow_provider_flinkcdc.flink import remote
from airflow_provider_flinkcdc.flink.session import STATEMENT_TIMEOUT, failure_of, submission_config
from airflow_provider_flinkcdc.jobs.connector_options import connector_options
from airflow_provider_flinkcdc.jobs.connector_tls import cannot_honour
from airflow_provider_flinkcdc.jobs.credentials import CONN_ID, is_secret
from airflow_provider_flinkcdc.jobs.programs.files import parsed_yaml, restored
from airflow_provider_flinkcdc.jobs.programs.flows import end_of, sink_of
from airflow_provider_flinkcdc.jobs.streaming import default_config, pinned_config
from airflow_provider_flinkcdc.model.connections import ClusterAddress, Connections
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.errors import DeclarationError, Unreachable
from airflow_provider_flinkcdc.model.program import CdcYamlJob, Flow, Program
from airflow_provider_flinkcdc.model.secrets import redact

_CLIENT = "org.apache.flink.cdc.cli.CliFrontend"
_NAME = "Flink CDC's client"
_AS_IN_SQL = {"mysql": "mysql-cdc", "kafka": "kafka", "elasticsearch": "elasticsearch-7"}
_ENDS = ("source", "sink")


def conn_ids_of(document: dict[str, Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(document[end][CONN_ID]) for end in _ENDS if CONN_ID in document[end]))


@dataclass(frozen=True)
class CdcYamlLauncher:
    program: Program
    job: CdcYamlJob
    address: ClusterAddress
    connections: Connections
    first_server_id: int

    def flow(self) -> Flow:
        document = self._document()
        source, sink = ({key: str(value) for key, value in document[end].items() if key != "name"} for end in _ENDS)
        appends = sink.get("type") == "kafka"
        place = sink_of("sink", sink | {"connector": "kafka"}) if appends else end_of("sink", sink)
        return Flow(
            sink=place.but(identity=digest([place.identity, document.get("route")])),
            sources=(end_of("source", source),),
            logic=digest(document.get("transform")),
            appends=appends,
        )

    def prepare(self) -> None:
        """The client has no dry run."""
        self._command()
        self._document()

    def submit(self, job_id: str, restore_from: str | None) -> None:
        document = self._document()
        secrets = [value for end in _ENDS for key, value in document[end].items() if is_secret(key, str(value))]
        settings = default_config(self.program) | pinned_config(self.program) | submission_config(job_id, restore_from)
        # Only its owner may enter the folder, where the file has its passwords.
        with tempfile.TemporaryDirectory(prefix="flinkcdc-client-") as folder:
            home = Path(folder)
            remote.write_config(self.address, _NAME, home, settings)
            (home / "pipeline.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
            command = [*self._command(*self._trust(home)), str(home / "pipeline.yaml"), "--flink-home", folder]
            try:
                ran = subprocess.run(
                    command, cwd=home, capture_output=True, text=True, errors="replace", timeout=STATEMENT_TIMEOUT
                )
            except subprocess.TimeoutExpired:
                raise Unreachable(f"{_NAME} did not end in {STATEMENT_TIMEOUT} s.") from None
        if ran.returncode:
            trace = ran.stderr.rpartition('Exception in thread "main" ')[2]
            raise failure_of(_NAME, redact(trace, secrets))

    def _command(self, *jvm_options: str) -> list[str]:
        java = shutil.which("java", path=Path(home, "bin") if (home := os.environ.get("JAVA_HOME")) else None)
        if java is None:
            raise DeclarationError(f"{_NAME} needs Java on this machine. Set JAVA_HOME, or put `java` on the PATH.")
        own = remote.library(self.address, "flink_cdc_home")
        # The SQL connectors hold another release of the same classes.
        flink = [jar for jar in remote.library(self.address, "flink_home") if "-cdc-" not in jar.name]
        classpath = os.pathsep.join(map(str, [*flink, *own]))
        jvm = [java, *remote.JVM_OPTIONS, *jvm_options, "-classpath", classpath]
        return [*jvm, _CLIENT, *(f"--jar={jar}" for jar in own)]

    def _trust(self, home: Path) -> list[str]:
        """The client lists the source's tables itself, from this machine."""
        conn_id = self._as_written()["source"].get(CONN_ID)
        if not (conn_id and (authorities := own_authorities(self.connections.database(str(conn_id))))):
            return []
        (home / "trusted.p12").write_bytes(java_truststore(authorities))
        return [f"-Djavax.net.ssl.trustStore={home / 'trusted.p12'}"]

    def _as_written(self) -> dict[str, Any]:
        return parsed_yaml(restored(self.job.definition, is_sql=False), self.job.definition.path)

    def _document(self) -> dict[str, Any]:
        document = self._as_written()
        for end in _ENDS:
            if conn_id := document[end].pop(CONN_ID, None):
                document[end] = self._supplied(str(conn_id), document[end]) | document[end]
        if document["source"].get("type") == "mysql":
            last = self.first_server_id + self.program.parallelism - 1
            document["source"].setdefault("server-id", f"{self.first_server_id}-{last}")
        own = {"name": self.program.name, "parallelism": self.program.parallelism}
        return document | {"pipeline": dict(document.get("pipeline") or {}) | own}

    def _supplied(self, conn_id: str, own: dict[str, Any]) -> dict[str, str]:
        address = self.connections.database(conn_id)
        if own.get("type") not in _AS_IN_SQL:
            if address.tls.is_required:
                fix = "Set its TLS options in the file, and name a connection that holds only the login."
                raise cannot_honour(address, f"The type {own.get('type')} is handed only a login, so it", fix)
            # Such as Doris and StarRocks, whose addresses are more than a host and a port.
            return {"username": address.user, "password": address.password}
        as_text = {name: str(value) for name, value in own.items()}
        options = connector_options(("connector", _AS_IN_SQL[own["type"]]), address, as_text)
        options.pop("database-name", None)
        return options
