"""How a mirror's job reaches PostgreSQL."""

from __future__ import annotations

from airflow_provider_flinkcdc.jobs.connector_options import jdbc_url
from airflow_provider_flinkcdc.jobs.postgres.types import DRIVER_JAR
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.job_plan import Endpoint

_DRIVER_SETTINGS = {
    "ApplicationName": "flinkcdc",
    "preferQueryMode": "simple",
    "tcpKeepAlive": "true",
    # Otherwise an error quotes the rows, and the ledger keeps errors.
    "logServerErrorDetail": "false",
}


def endpoint(address: DatabaseAddress, session: tuple[str, ...], **properties: str) -> Endpoint:
    return Endpoint(
        engine="postgres",
        driver=DRIVER_JAR.java_class,
        url=jdbc_url(address, **_DRIVER_SETTINGS, **properties),
        user=address.user,
        password=address.password,
        session=session,
    )
