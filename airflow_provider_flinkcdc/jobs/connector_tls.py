"""A connection's TLS in the words of the job's drivers.

The CA file is on Airflow's machine. A driver that takes certificates as text is handed them, and the others verify by
the JVM's trust store.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from airflow_provider_flinkcdc.databases.certificates import own_authorities
from airflow_provider_flinkcdc.databases.libpq import SSL_MODES
from airflow_provider_flinkcdc.jobs.mysql.jdbc import tls_properties
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.tls import TlsMode

_DECIDING = re.compile(
    r"(^|\.)(ssl\.?mode|encrypt|trustServerCertificate|security\.protocol|identification\.algorithm)$", re.IGNORECASE
)


def jdbc_tls(address: DatabaseAddress) -> dict[str, str]:
    mode = address.tls.mode
    if address.engine == "mysql":
        return tls_properties(address)
    if address.engine == "mssql":
        if mode is TlsMode.OFF:
            return {"encrypt": "false"}
        return {"encrypt": "true", "trustServerCertificate": "true" if mode is TlsMode.REQUIRED else "false"}
    # The driver's default, for which Debezium has no word.
    if mode is None or mode is TlsMode.PREFERRED:
        return {}
    properties = {"sslmode": SSL_MODES[mode]}
    if not address.tls.verifies:
        return properties
    authorities = own_authorities(address)
    # Of a bundle, this factory would read only the first.
    if len(authorities) == 1:
        factory = "org.postgresql.ssl.SingleCertValidatingFactory"
        return properties | {"sslfactory": factory, "sslfactoryarg": authorities[0]}
    return properties | {"sslfactory": "org.postgresql.ssl.DefaultJavaSSLFactory"}


def kafka_tls(address: DatabaseAddress) -> dict[str, str]:
    properties = {"ssl.endpoint.identification.algorithm": ""} if address.tls.mode is TlsMode.VERIFY_CA else {}
    if authorities := own_authorities(address):
        on_one_line = " ".join("".join(authorities).split())
        properties |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": on_one_line}
    return properties


def refuse_overrides(address: DatabaseAddress, supplied: Mapping[str, str], own: Mapping[str, str]) -> None:
    """A script's own options win over those that its connection supplies, and so could switch TLS off."""
    if not address.tls.is_required:
        return
    if address.engine == "kafka":
        supplied = {"properties.ssl.endpoint.identification.algorithm": "https", **supplied}
    for name, value in own.items():
        if name == "url" and name in supplied:
            needed = [f"{key}={each}" for key, each in jdbc_tls(address).items() if _DECIDING.search(key)]
            deciding = {part for part in re.split("[?&;]", value) if _DECIDING.search(part.partition("=")[0])}
            if deciding != set(needed):
                raise cannot_honour(address, "The table's own 'url'", f"Leave it out, or add {' and '.join(needed)}.")
        elif name == "hosts" and "http://" in value.lower():
            raise cannot_honour(address, "The table's own 'hosts'", "Leave it out, or use https.")
        elif name in supplied and _DECIDING.search(name) and value.lower() != supplied[name].lower():
            raise cannot_honour(address, f"The table's own '{name}'", "Leave it out.")


def cannot_honour(address: DatabaseAddress, what: str, fix: str) -> DeclarationError:
    return DeclarationError(f"{what} cannot honour {address.tls.asked_by} of connection {address.conn_id}. {fix}")
