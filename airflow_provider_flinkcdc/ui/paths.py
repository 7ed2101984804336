"""Where Airflow's API server is mounted, and the page within it."""

from __future__ import annotations

from urllib.parse import urlsplit

from airflow.configuration import conf

AIRFLOW_ROOT = urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/")
ROOT = f"{AIRFLOW_ROOT}/flinkcdc"
