"""What the options of Flink's connectors have in common, whichever engine they lead to."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote, urlencode

from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError

INCREMENTAL = "scan.incremental.snapshot.enabled"

_DECIDING = re.compile(
    r"(^|\.)(ssl\.?mode|encrypt|trustServerCertificate|security\.protocol|identification\.algorithm)$", re.IGNORECASE
)


def login(address: DatabaseAddress) -> dict[str, str]:
    return {"username": address.user, "password": address.password}


def server(address: DatabaseAddress) -> str:
    return f"{address.host_for_flink}:{address.port_for_flink}"


def jdbc_url(scheme: str, address: DatabaseAddress, properties: Mapping[str, str]) -> str:
    database = quote(address.database, safe="")
    return f"jdbc:{scheme}://{server(address)}/{database}?{urlencode(properties)}".removesuffix("?")


def jdbc_catalog_options(scheme: str, address: DatabaseAddress) -> dict[str, str]:
    if address.tls.is_required:
        fix = "Declare its tables with the `jdbc` connector instead."
        raise cannot_honour(address, "A JDBC catalog takes no TLS options, so it", fix)
    return {"base-url": f"jdbc:{scheme}://{server(address)}", "default-database": address.database, **login(address)}


def cdc_options(address: DatabaseAddress) -> dict[str, str]:
    place = {"hostname": address.host_for_flink, "port": str(address.port_for_flink)}
    return {**place, "database-name": address.database, **login(address)}


def is_incremental(options: Mapping[str, str]) -> bool:
    return options.get(INCREMENTAL, "").strip().lower() == "true"


def refuse_overrides(
    address: DatabaseAddress, supplied: Mapping[str, str], own: Mapping[str, str], jdbc_tls: Mapping[str, str]
) -> None:
    """A script's own options win over those that its connection supplies, and so could switch TLS off."""
    if not address.tls.is_required:
        return
    for name, value in own.items():
        if name == "url" and name in supplied:
            needed = [f"{key}={each}" for key, each in jdbc_tls.items() if _DECIDING.search(key)]
            deciding = {part for part in re.split("[?&;]", value) if _DECIDING.search(part.partition("=")[0])}
            if deciding != set(needed):
                raise cannot_honour(address, "The table's own 'url'", f"Leave it out, or add {' and '.join(needed)}.")
        elif name == "hosts" and "http://" in value.lower():
            raise cannot_honour(address, "The table's own 'hosts'", "Leave it out, or use https.")
        elif name in supplied and _DECIDING.search(name) and value.lower() != supplied[name].lower():
            raise cannot_honour(address, f"The table's own '{name}'", "Leave it out.")


def cannot_honour(address: DatabaseAddress, what: str, fix: str) -> DeclarationError:
    return DeclarationError(f"{what} cannot honour {address.tls.asked_by} of connection {address.conn_id}. {fix}")
