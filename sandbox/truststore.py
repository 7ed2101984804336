"""The machine's trusted certificates, in the form that Java reads."""

import ssl
import warnings
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12


def write_truststore(store: Path) -> bool:
    """Write the certificates that Python trusts to `store`. False if it has no bundle of them."""
    bundle = ssl.get_default_verify_paths().cafile
    if bundle is None:
        return False
    # Some old roots break today's rules for serial numbers, and each draws a warning.
    with warnings.catch_warnings(action="ignore"):
        certificates = x509.load_pem_x509_certificates(Path(bundle).read_bytes())
        entries = [pkcs12.PKCS12Certificate(each, f"ca-{index}".encode()) for index, each in enumerate(certificates)]
        store.write_bytes(pkcs12.serialize_java_truststore(entries, NoEncryption()))
    return True
