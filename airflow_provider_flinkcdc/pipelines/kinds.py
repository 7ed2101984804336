"""Every kind of pipeline."""

from __future__ import annotations

from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from airflow_provider_flinkcdc.flink.provider_jar import PROVIDER_JAR
from airflow_provider_flinkcdc.ledger.ledger import Ledger
from airflow_provider_flinkcdc.ledger.records import PipelineRecord
from airflow_provider_flinkcdc.model.connections import Connections
from airflow_provider_flinkcdc.model.custom import Definition
from airflow_provider_flinkcdc.model.custom_declarations import Pipeline
from airflow_provider_flinkcdc.model.errors import FlinkCdcError
from airflow_provider_flinkcdc.pipelines.plans import Planned, PlanOptions
from airflow_provider_flinkcdc.pipelines.servers import Servers
from airflow_provider_flinkcdc.pipelines.workload import Workload

_KINDS = {
    "mirror": "mirror.workload:MirrorWorkload",
    **dict.fromkeys(("sql", "jar", "cdc-yaml"), "custom.workload:CustomWorkload"),
}

AnyWorkload = Workload[Any, Definition]


def workload_class(of: Pipeline | Definition) -> type[AnyWorkload]:
    found: type[AnyWorkload] = resolve_name(f"{__package__}.{_KINDS[of.kind]}")
    return found


class Workloads:
    """Those of one pipeline's revisions, for one caller."""

    def __init__(self, servers: Servers, ledger: Ledger) -> None:
        self.servers = servers
        self.ledger = ledger
        self._known: list[AnyWorkload] = []

    def of(self, definition: Definition) -> AnyWorkload:
        for known in self._known:
            if known.definition is definition or known.definition == definition:
                return known
        self._known.append(workload_class(definition)(definition, self))
        return self._known[-1]

    def at(self, revision: int | None) -> AnyWorkload:
        return self.of(self.ledger.revision(revision or 0).definition)

    def plan(self, pipeline: Pipeline, record: PipelineRecord, options: PlanOptions) -> Planned:
        return workload_class(pipeline).plan(pipeline, self, record, options)

    def take_in_followed(self) -> bool:
        """Records what the job has followed as a new revision, unless an operation is open. True if there was any."""
        record = self.ledger.read()
        if (
            record.state.revision is None
            or record.open_operation
            or record.state.is_retired
            or record.state.earlier_job
        ):
            return False
        own = self.ledger.revision(record.state.revision)
        # Whoever needs those servers says that they cannot be reached.
        with suppress(FlinkCdcError):
            if revision := self.of(own.definition).followed(own):
                self.ledger.take_in(record, revision)
                return True
        return False

    def close(self) -> None:
        """Forgets what they have prepared."""
        while self._known:
            self._known.pop().close()


def jars_for(pipeline: Pipeline, connections: Connections) -> tuple[list[str], list[str]]:
    """Maven's coordinates, and a sentence for each thing that they leave out. No server is asked."""
    jars, notes = workload_class(pipeline).needed_jars(pipeline, connections)
    coordinates = sorted({each for jar in jars for each in jar.with_companions})
    return coordinates, list(dict.fromkeys([*notes, *(jar.note for jar in jars if jar.note)]))


def job_jars(pipeline: Pipeline) -> dict[str, bytes]:
    """By file name, those that an image must hold apart from `lib/`."""
    return {PROVIDER_JAR.name: PROVIDER_JAR.read_bytes(), **workload_class(pipeline).own_jars(pipeline)}
