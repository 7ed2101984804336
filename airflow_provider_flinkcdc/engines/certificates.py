"""The certificate authorities by which a connection verifies its server."""

from __future__ import annotations

import ssl
from collections.abc import Iterable
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, pkcs12

from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError


def own_authorities(address: DatabaseAddress) -> list[str]:
    """Each certificate of the connection's CA file as PEM text, and nothing else that the file holds, such as a key."""
    if address.tls.ca is None:
        return []
    try:
        certificates = x509.load_pem_x509_certificates(Path(address.tls.ca).read_bytes())
    except OSError as error:
        fault = f"cannot be read on this machine: {error.strerror}"
    except ValueError:
        fault = "must hold certificates in PEM form, each starting with -----BEGIN CERTIFICATE-----"
    else:
        return [certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates]
    raise DeclarationError(f"The CA file of connection {address.conn_id}, {address.tls.ca}, {fault}.")


def java_truststore(authorities: Iterable[str]) -> bytes:
    certificates = x509.load_pem_x509_certificates("".join(authorities).encode())
    entries = [pkcs12.PKCS12Certificate(each, f"ca-{place}".encode()) for place, each in enumerate(certificates)]
    return pkcs12.serialize_java_truststore(entries, NoEncryption())


def ca_file(address: DatabaseAddress) -> str:
    """The connection's own, or this machine's. A driver that bundles OpenSSL would not find the latter by itself."""
    if address.tls.ca and own_authorities(address):
        return address.tls.ca
    return ssl.get_default_verify_paths().cafile or certifi.where()
