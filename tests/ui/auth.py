"""An auth manager that grants DAGs one by one, as FAB's and Keycloak's can."""

from fnmatch import fnmatch

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

READABLE = {
    "admin": ["*"],
    "operator": ["flinkcdc_crm_*", *(f"flinkcdc_shop_{verb}" for verb in ("deploy", "backfill", "check", "watch"))],
    "developer": ["flinkcdc_shop_*", "flinkcdc_billing_check"],
    "guest": [],
}


class DagByDag(SimpleAuthManager):
    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        dag_id = details and details.id
        granted = not dag_id or any(fnmatch(dag_id, pattern) for pattern in READABLE[user.username])
        return granted and super().is_authorized_dag(
            method=method, user=user, access_entity=access_entity, details=details
        )
