"""What every kind of pipeline is resolved to. A revision in the ledger stores one."""

from __future__ import annotations

from airflow_provider_flinkcdc.model.value import Value

SAVEPOINT_INTERVAL = 6 * 3600.0
KEEP_SAVEPOINTS = 5


class BaseDefinition(Value):
    name: str
    flink_conn_id: str
    parallelism: int = 1
    checkpoint_interval: float = 10
    checkpoint_dir: str
    savepoint_dir: str
    savepoint_interval: float = SAVEPOINT_INTERVAL
    keep_savepoints: int = KEEP_SAVEPOINTS

    @property
    def task_slots(self) -> int:
        return self.parallelism

    @property
    def own_savepoint_dir(self) -> str:
        """A savepoint's name holds only six digits of its job's id, which could not tell it from another pipeline's."""
        return f"{self.savepoint_dir.rstrip('/')}/{self.name}"


JOB_SETTINGS = tuple(name for name in BaseDefinition.model_fields if name != "name")
"""What a declaration and its definition have under the same name."""
