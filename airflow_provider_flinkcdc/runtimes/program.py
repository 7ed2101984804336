"""A `main` that submits one job, and all that a cluster must know to run it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_flinkcdc.model.custom import JarJob

IGNORE_UNCLAIMED_STATE = "execution.state-recovery.ignore-unclaimed-state"


@dataclass(frozen=True)
class Program:
    entry_class: str | None
    args: Sequence[str] = field(repr=False)
    """They hold passwords."""
    config: Mapping[str, str] = field(repr=False)
    jar: JarJob | None = None
    """None for the provider's own."""

    @property
    def job_id(self) -> str:
        return self.config["$internal.pipeline.job-id"]

    @property
    def restore_from(self) -> str | None:
        return self.config.get("execution.state-recovery.path")

    @property
    def ignores_unclaimed_state(self) -> bool:
        return self.config.get(IGNORE_UNCLAIMED_STATE) == "true"

    def request_to_plan(self) -> dict[str, Any]:
        return {
            "entryClass": self.entry_class,
            # Flink neither logs nor shows a jar's arguments.
            "programArgsList": self.args,
            "parallelism": int(self.config.get("parallelism.default", 0)) or None,
            # A cluster may forbid a program to change these itself.
            "flinkConfiguration": self.config,
        }

    def request_to_run(self) -> dict[str, Any]:
        restoring = {"savepointPath": self.restore_from, "allowNonRestoredState": self.ignores_unclaimed_state}
        return self.request_to_plan() | {"jobId": self.job_id} | (restoring if self.restore_from else {})
