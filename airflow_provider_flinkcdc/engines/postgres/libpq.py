"""TLS in the words of PostgreSQL's drivers."""

from __future__ import annotations

from airflow_provider_flinkcdc.engines.certificates import ca_file
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.tls import TlsMode

SSL_MODES = dict(zip(TlsMode, ("disable", "prefer", "require", "verify-ca", "verify-full"), strict=True))


def tls_parameters(address: DatabaseAddress) -> dict[str, str]:
    if address.tls.mode is None:
        return {}
    return {"sslmode": SSL_MODES[address.tls.mode]} | (
        {"sslrootcert": ca_file(address)} if address.tls.verifies else {}
    )
