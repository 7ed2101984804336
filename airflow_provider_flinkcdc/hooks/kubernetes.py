"""The official Kubernetes client, from Airflow's own `kubernetes` connection."""

from __future__ import annotations

import threading
from typing import Any

from airflow_provider_flinkcdc.model.errors import DeclarationError

# The hook loads a login into the client's one default configuration, and then copies that.
_loading = threading.Lock()


def log_in(conn_id: str, extras: dict[str, Any]) -> tuple[Any, str | None]:
    """Gives the client, and the connection's namespace."""
    try:
        from airflow.providers.cncf.kubernetes.hooks.kubernetes import KubernetesHook
    except ImportError:
        raise DeclarationError(
            "`mode: kubernetes` needs `pip install airflow-provider-flinkcdc[kubernetes]`."
        ) from None

    hook = KubernetesHook(conn_id=conn_id)
    # Outside a task, the hook would not look in Airflow's database.
    hook.conn_extras = extras
    try:
        with _loading:
            return hook.get_conn(), hook.get_namespace()
    except Exception as error:
        # Its message may quote the kubeconfig.
        raise DeclarationError(
            f"Connection {conn_id} gives no login to Kubernetes ({type(error).__name__}). Give it one of"
            " `in_cluster`, `kube_config_path` and `kube_config`, and see that `kubectl` can use that."
        ) from None
