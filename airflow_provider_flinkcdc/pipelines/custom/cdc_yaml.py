"""A Flink CDC pipeline file, submitted by Flink CDC's own client."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import yaml

from airflow_provider_flinkcdc.engines.certificates import java_truststore, own_authorities
from airflow_provider_flinkcdc.engines.connectors import cannot_honour
from airflow_provider_flinkcdc.engines.registry import connector_options
from airflow_provider_flinkcdc.model.custom import CdcYamlJob, Flow
from airflow_provider_flinkcdc.model.digests import digest
from airflow_provider_flinkcdc.model.secrets import is_secret
from airflow_provider_flinkcdc.pipelines.custom.credentials import CONN_ID
from airflow_provider_flinkcdc.pipelines.custom.files import parsed_yaml, restored
from airflow_provider_flinkcdc.pipelines.custom.flows import end_of, sink_of
from airflow_provider_flinkcdc.pipelines.custom.launcher import Launcher
from airflow_provider_flinkcdc.pipelines.workload import Submission
from airflow_provider_flinkcdc.runtimes.runtime import CdcFile

_AS_IN_SQL = {"mysql": "mysql-cdc", "kafka": "kafka", "elasticsearch": "elasticsearch-7"}
_ENDS = ("source", "sink")


def conn_ids_of(document: dict[str, Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(document[end][CONN_ID]) for end in _ENDS if CONN_ID in document[end]))


@dataclass
class CdcYamlLauncher(Launcher):
    job: CdcYamlJob

    def flows(self) -> tuple[Flow, ...]:
        document = self._document()
        source, sink = ({key: str(value) for key, value in document[end].items() if key != "name"} for end in _ENDS)
        appends = sink.get("type") == "kafka"
        place = sink_of("sink", sink | {"connector": "kafka"}) if appends else end_of("sink", sink)
        flow = Flow(
            sink=place.but(identity=digest([place.identity, document.get("route")])),
            sources=(end_of("source", source),),
            logic=digest(document.get("transform")),
            appends=appends,
        )
        return (flow,)

    def prepare(self) -> None:
        self.runtime.prepare_cdc_file()
        self._document()

    def submit(self, submission: Submission) -> None:
        self.runtime.prepare_cdc_file()
        document = self._document()
        secrets = [value for end in _ENDS for key, value in document[end].items() if is_secret(key, str(value))]
        # The client lists the source's tables itself, from this machine.
        conn_id = self._as_written()["source"].get(CONN_ID)
        authorities = own_authorities(self.connections.database(str(conn_id))) if conn_id else []
        trusted = java_truststore(authorities) if authorities else None
        file = CdcFile(yaml.safe_dump(document, sort_keys=False), self.config, secrets, trusted)
        submission.confirm()
        self.runtime.start_cdc_file(file, submission.job_id, submission.restore_from)

    def _as_written(self) -> dict[str, Any]:
        return parsed_yaml(restored(self.job.definition, is_sql=False), self.job.definition.path)

    def _document(self) -> dict[str, Any]:
        document = self._as_written()
        for end in _ENDS:
            if conn_id := document[end].pop(CONN_ID, None):
                document[end] = self._supplied(str(conn_id), document[end]) | document[end]
        if document["source"].get("type") == "mysql":
            last = self.first_server_id + self.custom.parallelism - 1
            document["source"].setdefault("server-id", f"{self.first_server_id}-{last}")
        own = {"name": self.custom.name, "parallelism": self.custom.parallelism}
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
