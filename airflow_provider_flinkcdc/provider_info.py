"""What Airflow learns of this provider. It is read on every start of Airflow, so it imports nothing."""

from __future__ import annotations

from typing import Any

_PACKAGE = "airflow_provider_flinkcdc"
_OWN_CLUSTER_FIELDS = {
    "state_dir": ("State folder", "YARN, Kubernetes: a shared folder for state, such as s3://bucket/flink."),
    "job_manager_memory": ("JobManager memory", "YARN, Kubernetes: the whole process's memory, 1280m by default."),
    "task_manager_memory": ("TaskManager memory", "YARN, Kubernetes: the whole process's memory, 2g by default."),
    "job_manager_cpu": ("JobManager CPUs", "Kubernetes: the JobManager's CPUs, 1 by default."),
    "task_manager_cpu": ("TaskManager CPUs", "YARN, Kubernetes: the CPUs of each TaskManager, 1 by default."),
    "slots": ("Slots", "YARN, Kubernetes: the slots of each TaskManager, 1 by default."),
    "start_timeout": ("Start timeout", "YARN, Kubernetes: seconds to wait for room, 180 by default and at most 280."),
    "flink_config": ("Flink options", "YARN, Kubernetes: more of Flink's options, as a flat mapping with no secret."),
    "image": ("Image", "Kubernetes: Flink with the jars that `flinkcdc jars` fetches."),
    "kubernetes_conn_id": ("Kubernetes connection", "Kubernetes: a connection's id, kubernetes_default by default."),
    "namespace": ("Namespace", "Kubernetes: that of the Kubernetes connection by default."),
    "service_account": ("Service account", "Kubernetes: the account of Flink's pods, flinkcdc-job by default."),
    "flink_version": ("Flink version", "Kubernetes: as the operator names it, v1_20 by default."),
    "pod_template": ("Pod template", "Kubernetes: a Pod with no secret. Flink's container is flink-main-container."),
    "queue": ("Queue", "YARN: the cluster's own default, if empty."),
    "hadoop_conf_dir": ("Hadoop's settings", "YARN: a folder on the worker; $HADOOP_CONF_DIR by default."),
    "hadoop_classpath": ("Hadoop's class path", "YARN: $HADOOP_CLASSPATH by default."),
    "standby_url": ("Other ResourceManager", "YARN: the second ResourceManager's URL, if there are two."),
    "keytab": ("Keytab", "YARN: the path of a Kerberos keytab on the worker."),
    "principal": ("Principal", "YARN: the Kerberos principal of that keytab."),
}


def _text_field(label: str, description: str, **schema: object) -> dict[str, object]:
    return {"label": label, "description": description, "schema": {"type": ["string", "null"], **schema}}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-flinkcdc",
        "name": "Flink CDC",
        "description": "Deploy, redeploy, backfill and check Flink CDC pipelines",
        "extra-links": [f"{_PACKAGE}.links.FlinkJobLink"],
        "connection-types": [
            {
                "connection-type": "flinkcdc",
                "hook-class-name": f"{_PACKAGE}.hooks.flink.FlinkCdcRestHook",
                "hook-name": "Flink CDC",
                "ui-field-behaviour": {
                    "hidden-fields": ["schema"],
                    "relabeling": {
                        "host": "JobManager or ResourceManager",
                        "port": "REST port",
                        "password": "Password or token",
                    },
                    "placeholders": {"host": "jobmanager, or https://flink.example.com", "port": "8081"},
                },
                "conn-fields": {
                    "mode": _text_field(
                        "Mode",
                        "session (the default): one cluster for all jobs. yarn and kubernetes: a cluster for each job.",
                        enum=["session", "yarn", "kubernetes"],
                        default="session",
                    ),
                    "gateway_url": _text_field(
                        "SQL Gateway URL", "An optional gateway for your own SQL, such as http://gateway:8083."
                    ),
                    "ui_url": _text_field("Web UI URL", "Where browsers reach Flink, if not at the host."),
                    "auth_type": _text_field(
                        "Authentication",
                        "basic (the default) sends any login, bearer the password as a token. kerberos is for YARN.",
                        enum=["basic", "bearer", "kerberos"],
                        default="basic",
                    ),
                    "verify": _text_field("Verify TLS", "true (the default), false, or the path of a CA bundle."),
                    "client_cert": _text_field(
                        "Client certificate", "A PEM file's path, with a certificate and its key."
                    ),
                    "flink_home": _text_field("Flink home", "For YARN, PyFlink and CDC YAML: a Flink on the worker."),
                    "flink_cdc_home": _text_field("Flink CDC home", "For CDC YAML: a Flink CDC on the worker."),
                    "pyflink_python": _text_field("PyFlink's Python", "A Python with apache-flink, if not Airflow's."),
                    **{name: _text_field(*texts) for name, texts in _OWN_CLUSTER_FIELDS.items()},
                },
            }
        ],
    }
