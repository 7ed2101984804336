"""The settings that every pipeline's streaming job runs with."""

from __future__ import annotations

from airflow_provider_flinkcdc.model.declaration import MAX_PARALLELISM
from airflow_provider_flinkcdc.model.definition import BaseDefinition

_RESTART_FOR_EVER = {
    "restart-strategy.type": "exponential-delay",
    "restart-strategy.exponential-delay.initial-backoff": "500 ms",
    "restart-strategy.exponential-delay.backoff-multiplier": "1.5",
    "restart-strategy.exponential-delay.max-backoff": "30 s",
    "restart-strategy.exponential-delay.reset-backoff-threshold": "5 min",
    "restart-strategy.exponential-delay.attempts-before-reset-backoff": str(2**31 - 1),
}
# `state_search.py` finds a forgotten job's state by the files in its folders, and cannot see `_metadata`.
_FINDABLE_STATE = {
    "execution.checkpointing.data-inline-threshold": "0",
    "execution.checkpointing.create-subdir": "true",
    "execution.checkpointing.file-merging.enabled": "false",
}


def default_config(definition: BaseDefinition) -> dict[str, str]:
    """A script may set these otherwise."""
    return {
        **dict(definition.cluster_options),
        **_RESTART_FOR_EVER,
        "pipeline.max-parallelism": str(MAX_PARALLELISM),
        "execution.checkpointing.interval": f"{round(definition.checkpoint_interval * 1000)} ms",
        "execution.checkpointing.mode": "EXACTLY_ONCE",
    }


def pinned_config(definition: BaseDefinition) -> dict[str, str]:
    """Finding the job and its state again depends on these."""
    return {
        **_FINDABLE_STATE,
        "pipeline.name": definition.name,
        "execution.runtime-mode": "streaming",
        "parallelism.default": str(definition.parallelism),
        "execution.checkpointing.storage": "filesystem",
        "execution.checkpointing.dir": definition.checkpoint_dir,
        "execution.checkpointing.savepoint-dir": definition.savepoint_dir,
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
    }
