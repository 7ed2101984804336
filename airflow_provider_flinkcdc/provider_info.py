"""What Airflow learns of this provider. It is read on every start of Airflow, so it imports nothing."""

from __future__ import annotations

from typing import Any

_PACKAGE = "airflow_provider_flinkcdc"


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
                    "relabeling": {"host": "JobManager host", "port": "REST port", "password": "Password or token"},
                    "placeholders": {"host": "jobmanager, or https://flink.example.com", "port": "8081"},
                },
                "conn-fields": {
                    "gateway_url": _text_field("SQL Gateway URL", "Such as http://gateway:8083. Jobs go through it."),
                    "ui_url": _text_field("Web UI URL", "Where browsers reach Flink, if not at the host above."),
                    "auth_type": _text_field(
                        "Authentication",
                        "basic sends the login and password, if any. bearer sends the password as a token.",
                        enum=["basic", "bearer"],
                        default="basic",
                    ),
                    "verify": _text_field("Verify TLS", "true (the default), false, or the path of a CA bundle."),
                    "client_cert": _text_field("Client certificate", "The path of a PEM file with it and its key."),
                    "flink_home": _text_field("Flink home", "For PyFlink and CDC YAML: a distribution on the worker."),
                    "flink_cdc_home": _text_field("Flink CDC home", "For CDC YAML: a distribution on the worker."),
                    "pyflink_python": _text_field("PyFlink's Python", "One that has apache-flink, if not Airflow's."),
                },
            }
        ],
    }
